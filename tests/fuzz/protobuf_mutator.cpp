// Changes one field of a protocol buffer, and mends the lengths around it. Changing bytes at random nearly always
// breaks one of those, and the input then never gets past the reader.
#include <algorithm>
#include <array>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <random>

#include "onnx/import/operator_table.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t capacity);

namespace ingot {
namespace {

using Wire = protozero::pbf_wire_type;

struct Field {
    u32 tag = 0;
    Wire wire = Wire::varint;
    u64 number = 0;
    std::string bytes;
    std::vector<Field> inner;  // if the bytes are a message
};
using Fields = std::vector<Field>;

/// Empty if the bytes are no message. Names and data may pass for one by chance, which does no harm.
Fields parse(const std::string& bytes, int depth) {
    constexpr int kDeepest = 24;
    constexpr u32 kLargestTag = 30;
    Fields fields;
    try {
        for (protozero::pbf_reader message(bytes); depth < kDeepest && message.next();) {
            Field& field = fields.emplace_back(Field{.tag = message.tag(), .wire = message.wire_type()});
            if (field.tag > kLargestTag || field.wire == Wire::fixed64) {
                return {};
            }
            if (field.wire == Wire::length_delimited) {
                field.bytes = message.get_string();
                field.inner = parse(field.bytes, depth + 1);
            } else {
                field.number = field.wire == Wire::varint ? message.get_uint64() : message.get_fixed32();
            }
        }
    } catch (const protozero::exception&) {
        return {};
    }
    return fields;
}

std::string serialize(const Fields& fields) {
    std::string bytes;
    protozero::pbf_writer writer(bytes);
    for (const Field& field : fields) {
        if (field.wire == Wire::length_delimited) {
            writer.add_string(field.tag, field.inner.empty() ? field.bytes : serialize(field.inner));
        } else if (field.wire == Wire::varint) {
            writer.add_uint64(field.tag, field.number);
        } else {
            writer.add_fixed32(field.tag, static_cast<u32>(field.number));
        }
    }
    return bytes;
}

class Mutator {
public:
    Mutator(Fields& root, u32 seed) : random_(seed) { collect(root); }

    void mutate() {
        const auto [siblings, position] = pick(places_);
        Field& field = (*siblings)[position];
        const u64 choice = random_() % 10;
        if (choice == 0) {
            siblings->erase(siblings->begin() + position);
        } else if (choice == 1) {
            siblings->insert(siblings->begin() + position, like(field));
        } else if (choice < 4 || !field.inner.empty()) {
            field = like(field);
        } else if (field.wire != Wire::length_delimited) {
            field.number = awkward_number();
        } else {
            change_bytes(field.bytes);
        }
    }

private:
    void collect(Fields& fields) {
        for (i64 position = 0; position < length(fields); ++position) {
            places_.emplace_back(&fields, position);
            collect(fields[position].inner);
        }
    }

    template <class Items>
    Items::value_type pick(const Items& items) {
        return items[random_() % items.size()];
    }

    /// Another field that may well mean the same kind of thing, such as another name or attribute.
    Field like(const Field& field) {
        for (std::size_t attempt = 0; attempt < places_.size(); ++attempt) {
            const auto [siblings, position] = pick(places_);
            const Field& other = (*siblings)[position];
            if (other.tag == field.tag && other.wire == field.wire && other.inner.empty() == field.inner.empty()) {
                return other;
            }
        }
        return field;
    }

    u64 awkward_number() {
        const u64 large = (u64{1} << pick(std::array{8U, 16U, 31U, 32U, 47U, 62U, 63U})) - (random_() % 2);
        const u64 number = random_() % 4 == 0 ? large : random_() % pick(std::array{3U, 8U, 26U});
        return random_() % 5 == 0 ? 0 - number : number;
    }

    void change_bytes(std::string& bytes) {
        static const std::vector<onnx::Family> kFamilies = onnx::operator_families();
        if (onnx::find_operator(bytes) != nullptr) {
            bytes = pick(pick(kFamilies).operators()).name;
        } else if (!bytes.empty() && bytes.size() % sizeof(u64) == 0) {
            const u64 number = awkward_number();
            bytes.replace(random_() % bytes.size() / sizeof(u64) * sizeof(u64), sizeof(u64),
                          reinterpret_cast<const char*>(&number), sizeof(u64));
        } else if (!bytes.empty()) {
            bytes.resize(LLVMFuzzerMutate(bytes.data(), bytes.size(), bytes.size()));
        }
    }

    std::mt19937_64 random_;
    std::vector<std::pair<Fields*, i64>> places_;
};

}  // namespace
}  // namespace ingot

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t capacity, unsigned seed) {
    ingot::Fields root = ingot::parse({data, size}, 0);
    if (!root.empty() && seed % 8 != 0) {
        ingot::Mutator(root, seed).mutate();
        if (const std::string bytes = ingot::serialize(root); bytes.size() <= capacity) {
            return bytes.copy(data, capacity);
        }
    }
    return LLVMFuzzerMutate(data, size, capacity);
}
