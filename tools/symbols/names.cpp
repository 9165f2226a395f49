#include "tools/symbols/names.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

#include "tools/symbols/msvc_demangler.h"
#include "tools/symbols/text.h"

namespace ingot::symbols {
namespace {

std::optional<std::string> demangle_itanium(std::string_view symbol) {
    int status = 0;
    const std::unique_ptr<char, void (*)(void*)> text(
        abi::__cxa_demangle(std::string(symbol).c_str(), nullptr, nullptr, &status), std::free);
    return text ? std::optional<std::string>(text.get()) : std::nullopt;
}

/// The length of the bracketed or `quoted' group that starts `text`.
std::size_t group_length(std::string_view text) {
    const char open = text[0];
    const char close = open == '<' ? '>' : open == '(' ? ')' : open == '[' ? ']' : open == '{' ? '}' : '\'';
    int depth = 0;
    for (std::size_t at = 0; at < text.size(); ++at) {
        depth += text[at] == open ? 1 : text[at] == close ? -1 : 0;
        if (depth == 0) {
            return at + 1;
        }
    }
    return text.size();
}

/// The length of "operator<<", "operator new[]" or "operator bool" at the start of `text`, or zero.
std::size_t operator_length(std::string_view text) {
    const std::size_t whole = text.size();
    if (!consume(text, "operator") || text.empty() || is_word(text[0])) {
        return 0;
    }
    if (text[0] == ' ' || text[0] == '"') {
        return whole - text.size() + std::min(text.find_first_of("(<"), text.size());
    }
    // "operator<<int>" is a template of `<`, while "operator<<<int>" and "operator<<(" are `<<`.
    const bool is_less = text.starts_with("<<") && text.size() > 2 && is_word(text[2]);
    for (const std::string_view sign : {"()", "[]", "<=>", "<<=", "<<", "<="}) {
        if (!is_less && consume(text, sign)) {
            return whole - text.size();
        }
    }
    return whole - text.size() + (text[0] == '<' ? 1 : std::min(text.find_first_not_of("+-*/%^&|~!=>,"), text.size()));
}

/// Whether the parameter list that starts `text` belongs to a function in which the name is local.
bool opens_local_scope(std::string_view text) {
    text.remove_prefix(group_length(text));
    consume(text, " const");
    return text.starts_with("::");
}

/// Takes "vtable for " and the like from the start of an Itanium name, and gives it as a member's name.
std::string take_special_prefix(std::string_view& text) {
    for (const std::string_view prefix : {"vtable for ", "VTT for ", "typeinfo for ", "typeinfo name for ",
                                          "guard variable for ", "non-virtual thunk to ", "virtual thunk to "}) {
        if (consume(text, prefix)) {
            return fmt::format("`{}'", prefix.substr(0, prefix.rfind(' ', prefix.size() - 2)));
        }
    }
    return {};
}

}  // namespace

CName parse_c_name(std::string_view symbol, Machine machine) {
    CName parsed{symbol};
    const std::size_t mark = symbol.rfind('@');
    if (mark != kNowhere && mark > 0 && (machine == Machine::X86 || symbol[mark - 1] == '@')) {
        parsed.argument_bytes = number_from(symbol.substr(mark + 1));
    }
    if (parsed.argument_bytes) {
        parsed.name = symbol.substr(0, mark);
        if (parsed.name.ends_with('@')) {
            return {symbol.substr(0, mark - 1), "__vectorcall", parsed.argument_bytes};
        }
        parsed.convention = symbol.starts_with('@') ? "__fastcall" : "__stdcall";
    }
    if (machine == Machine::X86) {
        consume(parsed.name, parsed.convention == "__fastcall" ? "@" : "_");
    }
    return parsed;
}

Name demangle(std::string_view symbol, Machine machine) {
    if (symbol.starts_with('?')) {
        return {Mangling::Msvc, demangle_msvc(symbol).value_or(std::string(symbol))};
    }
    const std::string_view name = parse_c_name(symbol, machine).name;
    if (name.starts_with("_Z")) {
        if (std::optional<std::string> text = demangle_itanium(name)) {
            return {Mangling::Itanium, std::move(*text)};
        }
    }
    return {Mangling::C, std::string(name)};
}

std::string readable_name(const Symbol& symbol, Machine machine) {
    if (symbol.role == Role::Export || symbol.role == Role::Import) {
        return demangle(symbol_for_export(symbol.name, machine), machine).text;
    }
    std::string_view name = symbol.name;
    const bool imported = consume(name, kImportPrefix);
    return (imported ? "__declspec(dllimport) " : "") + demangle(name, machine).text;
}

std::string symbol_for_export(std::string_view name, Machine machine) {
    // Microsoft exports __stdcall as `_f@8`, and MinGW as `f@8`.
    const bool complete = machine != Machine::X86 || is_listed(name, "?* @*") || contains(name, "@@") ||
                          (name.starts_with('_') && !name.starts_with("_Z") && contains(name, "@"));
    return (complete ? "" : "_") + std::string(name);
}

std::string_view export_for_symbol(std::string_view symbol, Machine machine) {
    if (machine == Machine::X86 && !contains(symbol, "@")) {
        consume(symbol, "_");
    }
    return symbol;
}

std::vector<std::string> name_path(std::string_view declaration) {
    std::string_view rest = trimmed(declaration);
    const std::string special = take_special_prefix(rest);
    std::vector<std::string> path(1);
    bool in_name = false;
    while (!rest.empty()) {
        std::size_t step = 1;
        if (rest.starts_with("::")) {
            path.emplace_back();
            step = 2;
        } else if (const std::size_t count = path.back().empty() ? operator_length(rest) : 0; count > 0) {
            path.back() = trimmed(rest.substr(0, count));
            break;
        } else if (rest[0] == '`' || rest.starts_with("(anonymous namespace)")) {
            step = group_length(rest);
            path.back() += rest.substr(0, step);
        } else if (contains("<[{", rest.substr(0, 1)) || (rest[0] == '(' && in_name && opens_local_scope(rest))) {
            step = group_length(rest);
            step += rest.substr(step).starts_with(" const::") ? 6 : 0;
        } else if (rest[0] == ')' || (rest[0] == '(' && in_name && path.back() != "decltype")) {
            break;
        } else if (contains(" *&(", rest.substr(0, 1))) {  // what came before was part of the type
            path.assign(1, "");
        } else {
            path.back() += rest[0];
        }
        in_name = !contains(" *&", rest.substr(step - 1, 1));
        rest.remove_prefix(step);
    }
    if (!special.empty()) {
        path.push_back(special);
    }
    return path;
}

}  // namespace ingot::symbols
