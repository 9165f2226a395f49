// What every file of the compiler uses: short integer names, helpers for lists, and `fmt::format`.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace ingot {

using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

/// One of Ingot's types that has a `to_string`. `fmt::format` accepts all of them.
template <class T>
concept Printable = requires(const T& value) {
    declared_by_ingot(value);
    to_string(value);
};

/// Declared after the concept, so that only argument-dependent lookup finds it there.
template <class T>
void declared_by_ingot(const T& value);

template <class Items>
i64 length(const Items& items) {
    return static_cast<i64>(items.size());
}

/// `function` of each item, called in order. It may be a pointer to a member.
template <class Items, class Function>
auto mapped(const Items& items, const Function& function) {
    std::vector<std::decay_t<std::invoke_result_t<const Function&, decltype(*std::begin(items))>>> results;
    results.reserve(std::size(items));
    for (const auto& item : items) {
        results.push_back(std::invoke(function, item));
    }
    return results;
}

template <class List, class Items = List>
void append(List& list, const Items& more) {
    list.insert(list.end(), more.begin(), more.end());
}

/// One list after the other.
template <class List>
List joined(std::initializer_list<List> lists) {
    List all;
    for (const List& list : lists) {
        append(all, list);
    }
    return all;
}

/// The position of `item` in `list`, to which it is added if it is not there.
template <class Item>
i64 find_or_add(std::vector<Item>& list, const Item& item) {
    const i64 position = std::ranges::find(list, item) - list.begin();
    if (position == length(list)) {
        list.push_back(item);
    }
    return position;
}

template <class Items, class Print>
std::string join(const Items& items, std::string_view separator, Print print) {
    std::string text;
    std::string_view before;
    for (const auto& item : items) {
        text += before;
        text += print(item);
        before = separator;
    }
    return text;
}

template <class Items>
std::string join(const Items& items, std::string_view separator = ", ") {
    return join(items, separator, [](const auto& item) { return fmt::format("{}", item); });
}

/// `text` in single quotes, made `inert`.
std::string in_quotes(std::string_view text);

/// The same on every host, so that whatever is ordered by hash is too.
constexpr u64 mix_hash(u64 seed, u64 value) {
    u64 mixed = (seed ^ (seed >> 29U)) * 0x9E3779B97F4A7C15U + value;
    mixed = (mixed ^ (mixed >> 32U)) * 0xD6E8FEB86659FD93U;
    return mixed ^ (mixed >> 32U);
}

u64 hash_bytes(std::string_view bytes);

}  // namespace ingot

template <ingot::Printable T>
struct fmt::formatter<T, char> {
    constexpr auto parse(format_parse_context& context) { return context.begin(); }

    template <class Context>
    auto format(const T& value, Context& context) const {
        auto out = context.out();
        for (const char letter : to_string(value)) {
            *out++ = letter;
        }
        return out;
    }
};
