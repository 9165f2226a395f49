#include "tools/symbols/msvc_parser.h"

namespace ingot::symbols {
namespace {

std::string spaced(std::string text) {
    const char last = text.empty() ? ' ' : text.back();
    return is_letter(last) || is_digit(last) || last == '>' ? std::move(text) + ' ' : text;
}

}  // namespace

std::string MsvcParser::qualifier_text(unsigned qualifiers) {
    return std::string((qualifiers & kConst) != 0 ? " const" : "") +
           ((qualifiers & kVolatile) != 0 ? " volatile" : "") + ((qualifiers & kRestrict) != 0 ? " __restrict" : "");
}

std::string MsvcParser::Type::qualified_left() const {
    if (qualifiers == 0) {
        return left;
    }
    const std::string words = qualifier_text(qualifiers);
    return left + std::string(shape == kPointer ? trimmed(words) : words);
}

std::string MsvcParser::Type::declare(std::string_view name) const {
    std::string text = qualified_left().append(convention);
    if (!name.empty()) {
        text = text.ends_with('_') ? text + ' ' : spaced(std::move(text));
    }
    return text.append(name).append(right);
}

unsigned MsvcParser::cv_qualifiers() {
    require(next_is("ABCDQRST"));
    return static_cast<unsigned>(letter() - 'A') % 4;
}

unsigned MsvcParser::pointer_qualifiers() {
    take("E");  // 64 bits wide
    const unsigned restricted = take("I") ? kRestrict : 0U;
    return restricted | (take("F") ? kUnaligned : 0U);
}

std::string_view MsvcParser::convention() {
    constexpr std::string_view kPairs[] = {"__cdecl", "__pascal",  "__thiscall", "__stdcall",   "__fastcall",
                                           "",        "__clrcall", "__eabi",     "__vectorcall"};
    if (take("w")) {
        return "__regcall";
    }
    require(next_is("ABCDEFGHIJMNOPQ"));
    return kPairs[(letter() - 'A') / 2];
}

std::string MsvcParser::primitive_type() {
    constexpr std::pair<std::string_view, std::string_view> kTypes[] = {{"X", "void"},
                                                                        {"H", "int"},
                                                                        {"D", "char"},
                                                                        {"C", "signed char"},
                                                                        {"E", "unsigned char"},
                                                                        {"F", "short"},
                                                                        {"G", "unsigned short"},
                                                                        {"I", "unsigned int"},
                                                                        {"J", "long"},
                                                                        {"K", "unsigned long"},
                                                                        {"M", "float"},
                                                                        {"N", "double"},
                                                                        {"O", "long double"},
                                                                        {"_N", "bool"},
                                                                        {"_J", "__int64"},
                                                                        {"_K", "unsigned __int64"},
                                                                        {"_L", "__int128"},
                                                                        {"_M", "unsigned __int128"},
                                                                        {"_W", "wchar_t"},
                                                                        {"_Q", "char8_t"},
                                                                        {"_S", "char16_t"},
                                                                        {"_U", "char32_t"},
                                                                        {"_P", "auto"},
                                                                        {"_T", "decltype(auto)"},
                                                                        {"$$T", "std::nullptr_t"}};
    for (const auto& [code, name] : kTypes) {
        if (take(code)) {
            return std::string(name);
        }
    }
    throw Malformed();
}

MsvcParser::Type MsvcParser::type() {
    const Nesting nesting(depth_);
    if (next_is("TUVW")) {
        constexpr const char* kTags[] = {"union ", "struct ", "class ", "enum "};
        const char code = letter();
        require(code != 'W' || take("4"));
        return {.left = kTags[code - 'T'] + type_name()};
    }
    if (next_is("PQRS")) {
        return pointer_type("*", static_cast<unsigned>(letter() - 'P'));
    }
    if (next_is("AB")) {
        return pointer_type("&", letter() == 'B' ? kVolatile : 0U);
    }
    if (take("$$Q")) {
        return pointer_type("&&", 0);
    }
    if (take("Y")) {
        return array_type();
    }
    if (take("$$A")) {
        const bool has_this = take("8@@");
        require(has_this || take("6"));
        return function_type(has_this);
    }
    if (take("$$C")) {
        return qualified_type();
    }
    if (take("?")) {  // a placeholder such as <auto>
        Type placeholder{.left = name_piece()};
        require(take("@"));
        return placeholder;
    }
    return {.left = primitive_type()};
}

MsvcParser::Type MsvcParser::qualified_type() {
    const unsigned qualifiers = cv_qualifiers();
    Type inner = type();
    inner.qualifiers |= qualifiers;
    return inner;
}

MsvcParser::Type MsvcParser::result_type() { return take("?") ? qualified_type() : type(); }

MsvcParser::Type MsvcParser::pointer_type(std::string_view sign, unsigned qualifiers) {
    qualifiers |= pointer_qualifiers();
    std::string owner;  // of a pointer to a member
    Type target;
    if (take("6")) {
        target = function_type(false);
    } else if (take("8")) {
        owner = type_name() + "::";
        target = function_type(true);
    } else {
        const bool is_member = next_is("QRST");
        const unsigned target_qualifiers = cv_qualifiers();
        owner = is_member ? type_name() + "::" : "";
        target = type();
        target.qualifiers |= target_qualifiers;
    }
    Type pointer{.shape = Type::kPointer, .left = spaced(target.qualified_left()), .qualifiers = qualifiers};
    pointer.left += (qualifiers & kUnaligned) != 0 ? "__unaligned " : "";
    if (target.shape == Type::kArray || target.shape == Type::kFunction) {
        pointer.left.append("(").append(target.convention).append(target.shape == Type::kFunction ? " " : "");
        pointer.right = ")";
    }
    pointer.left.append(owner).append(sign);
    pointer.right += target.right;
    return pointer;
}

MsvcParser::Type MsvcParser::array_type() {
    std::string extents;
    for (i64 rank = number(); rank > 0; --rank) {
        const i64 extent = number();
        extents += extent == 0 ? "[]" : fmt::format("[{}]", extent);
    }
    const unsigned qualifiers = take("$$C") ? cv_qualifiers() : 0;
    const Type element = type();
    return {Type::kArray, element.qualified_left(), extents + element.right, qualifiers};
}

MsvcParser::Type MsvcParser::function_type(bool has_this) {
    unsigned qualifiers = 0;
    const char* reference = "";
    if (has_this) {
        qualifiers = pointer_qualifiers();
        reference = take("G") ? " &" : take("H") ? " &&" : "";
        qualifiers |= cv_qualifiers();
    }
    Type function{.shape = Type::kFunction, .convention = convention()};
    Type result;
    if (!take("@")) {  // constructors and destructors have none
        result = result_type();
        function.left = result.qualified_left() + ' ';
        function.result = result.declare("");
    }
    function.right = '(' + parameters() + ')' + qualifier_text(qualifiers);
    function.right += (qualifiers & kUnaligned) != 0 ? " __unaligned" : "";
    if (take("_E")) {
        function.right += " noexcept";
    } else {
        require(take("Z"));
    }
    function.right.append(reference).append(result.right);
    return function;
}

std::string MsvcParser::parameters() {
    if (take("X")) {
        return "void";
    }
    std::string text;
    for (const char* separator = ""; !take("@"); separator = ", ") {
        text += separator;
        if (take("Z")) {
            return text + "...";
        }
        if (next_is_digit()) {
            text += recall(memory_.parameters);
            continue;
        }
        const std::size_t before = rest_.size();
        const std::string parameter = type().declare("");
        if (before - rest_.size() > 1 && memory_.parameters.size() < 10) {  // a digit would save nothing on one letter
            memory_.parameters.push_back(parameter);
        }
        text += parameter;
    }
    return text;
}

}  // namespace ingot::symbols
