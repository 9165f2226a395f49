#include "tools/symbols/msvc_demangler.h"

#include <utility>

#include "tools/symbols/msvc_parser.h"

namespace ingot::symbols {
namespace {

// Digits can repeat what holds digits, so the text can grow exponentially with the name.
constexpr std::size_t kMostRepeatedBytes = 1 << 22;

constexpr const char* kAccess[] = {"private: ", "protected: ", "public: "};

// Indexed by 0 to 9 and A to Z, after "?", "?_" and "?__". Empty entries are read elsewhere or do not exist.
// clang-format off
constexpr std::string_view kOperators[3][36] = {
    {"", "", "operator new", "operator delete", "operator=", "operator>>", "operator<<", "operator!", "operator==",
     "operator!=", "operator[]", "", "operator->", "operator*", "operator++", "operator--", "operator-", "operator+",
     "operator&", "operator->*", "operator/", "operator%", "operator<", "operator<=", "operator>", "operator>=",
     "operator,", "operator()", "operator~", "operator^", "operator|", "operator&&", "operator||", "operator*=",
     "operator+=", "operator-="},
    {"operator/=", "operator%=", "operator>>=", "operator<<=", "operator&=", "operator|=", "operator^=", "", "", "",
     "`typeof'", "", "", "`vbase dtor'", "`vector deleting dtor'", "`default ctor closure'", "`scalar deleting dtor'",
     "`vector ctor iterator'", "`vector dtor iterator'", "`vector vbase ctor iterator'", "`virtual displacement map'",
     "`eh vector ctor iterator'", "`eh vector dtor iterator'", "`eh vector vbase ctor iterator'",
     "`copy ctor closure'", "", "", "", "", "`local vftable ctor closure'", "operator new[]", "operator delete[]", "",
     "`placement delete closure'", "`placement delete[] closure'", ""},
    {"", "", "", "", "", "", "", "", "", "", "`managed vector ctor iterator'", "`managed vector dtor iterator'",
     "`EH vector copy ctor iterator'", "`EH vector vbase copy ctor iterator'", "", "", "`vector copy ctor iterator'",
     "`vector vbase copy constructor iterator'", "`managed vector vbase copy constructor iterator'", "", "",
     "operator co_await", "operator<=>"}};
// clang-format on

}  // namespace

std::optional<std::string> demangle_msvc(std::string_view mangled) {
    try {
        return MsvcParser(mangled).whole_symbol();
    } catch (const MsvcParser::Malformed&) {
        return std::nullopt;
    }
}

std::string MsvcParser::whole_symbol() {
    if (rest_.starts_with("??_C@_")) {
        return "`string'";
    }
    std::string text = symbol().text;
    require(rest_.empty());
    return text;
}

char MsvcParser::letter() {
    require(!rest_.empty());
    const char first = rest_[0];
    rest_.remove_prefix(1);
    return first;
}

/// A digit stands for 1 to 10. Any other number is hexadecimal in the letters A to P, closed by "@".
i64 MsvcParser::number() {
    const bool negative = take("?");
    u64 value = 0;
    if (next_is_digit()) {
        value = letter() - '0' + 1;
    } else {
        while (!take("@")) {
            require(next_is("ABCDEFGHIJKLMNOP"));
            value = value * 16 + (letter() - 'A');
        }
    }
    return static_cast<i64>(negative ? 0 - value : value);
}

std::string MsvcParser::offsets(int count) {
    std::string text;
    for (int index = 0; index < count; ++index) {
        text += fmt::format("{}{}", index == 0 ? "" : ", ", static_cast<i32>(number()));
    }
    return text;
}

std::string MsvcParser::recall(const std::vector<std::string>& table) {
    const std::size_t index = letter() - '0';
    require(index < table.size());
    repeated_ += table[index].size();
    require(repeated_ < kMostRepeatedBytes);
    return table[index];
}

void MsvcParser::remember(const std::string& name) {
    if (memory_.names.size() < 10 && std::ranges::find(memory_.names, name) == memory_.names.end()) {
        memory_.names.push_back(name);
    }
}

MsvcParser::Declaration MsvcParser::symbol() {
    const Nesting nesting(depth_);
    require(take("?"));
    if (const std::optional<std::string> text = generated_symbol()) {
        return {*text};
    }
    return declaration();
}

MsvcParser::Declaration MsvcParser::declaration() {
    Identifier name = identifier();
    std::string owner;
    const std::string prefix = scope(&owner);
    if (name.form == Identifier::kConstructor || name.form == Identifier::kDestructor) {
        repeated_ += owner.size();
        require(!owner.empty() && repeated_ < kMostRepeatedBytes);
        name.text = (name.form == Identifier::kDestructor ? "~" : "") + owner;
    }
    const std::string last = name.text + name.arguments;
    return {next_is("01234") ? variable(prefix + last) : function(prefix, name), last};
}

/// The symbols that the compiler makes up, each with a grammar of its own.
std::optional<std::string> MsvcParser::generated_symbol() {
    if (!rest_.starts_with("?_")) {
        return std::nullopt;
    }
    constexpr std::pair<std::string_view, std::string_view> kTables[] = {{"?_7", "`vftable'"},
                                                                         {"?_8", "`vbtable'"},
                                                                         {"?_S", "`local vftable'"},
                                                                         {"?_R4", "`RTTI Complete Object Locator'"}};
    for (const auto& [code, name] : kTables) {
        if (take(code)) {
            return table(name);
        }
    }
    if (take("?_R0")) {
        const Type described = result_type();
        require(take("@8"));
        return described.declare("`RTTI Type Descriptor'");
    }
    if (take("?_R")) {
        const std::string name = take("1")   ? "`RTTI Base Class Descriptor at (" + offsets(4) + ")'"
                                 : take("2") ? "`RTTI Base Class Array'"
                                 : take("3") ? "`RTTI Class Hierarchy Descriptor'"
                                             : "";
        const std::string prefix = scope();
        require(!name.empty() && take("8"));
        return prefix + name;
    }
    if (take("?_9")) {
        const std::string prefix = scope();
        require(take("$B"));
        const i64 offset = number();
        require(take("A"));
        return fmt::format("[thunk]: {} {}`vcall'{{{}, {{flat}}}}", convention(), prefix, offset);
    }
    if (const bool per_thread = take("?__J"); per_thread || take("?_B")) {
        const std::string name = scope() + (per_thread ? "`local static thread guard'" : "`local static guard'");
        require(take("4IA") || take("5"));
        return rest_.empty() ? name : name + '{' + offsets(1) + '}';
    }
    if (take("?__E")) {
        return initializer("`dynamic initializer for ");
    }
    if (take("?__F")) {
        return initializer("`dynamic atexit destructor for ");
    }
    return std::nullopt;
}

std::string MsvcParser::table(std::string_view name) {
    const std::string prefix = scope();
    require(take("6") || take("7"));
    const std::string text = qualifier_text(cv_qualifiers()) + ' ' + prefix + std::string(name);
    std::vector<std::string> bases;
    while (!take("@")) {
        bases.push_back(type_name());
    }
    return text.substr(1) + (bases.empty() ? "" : "{for `" + join(bases, "'s `") + "'}");
}

std::string MsvcParser::initializer(std::string_view what) {
    const bool is_member = take("?");
    const Identifier last = identifier();
    std::string name = scope() + last.text + last.arguments;
    if (next_is("01234")) {
        name = '`' + variable(name);
        require(take(is_member ? "@@" : "@"));
    } else {
        name = '\'' + name;
    }
    return function("", {.text = std::string(what) + name + "''"});
}

std::string MsvcParser::variable(const std::string& name) {
    const int storage = letter() - '0';
    Type declared = type();
    if (declared.shape == Type::kPointer) {  // what follows repeats the target's qualifiers and class
        declared.qualifiers |= pointer_qualifiers();
        const bool is_member = next_is("QRST");
        cv_qualifiers();
        if (is_member) {
            type_name();
        }
    } else {
        declared.qualifiers = cv_qualifiers();
    }
    return (storage < 3 ? std::string(kAccess[storage]) + "static " : "") + declared.declare(name);
}

std::string MsvcParser::function(const std::string& scope, const Identifier& identifier) {
    std::string name = scope + identifier.text + identifier.arguments;
    const std::string linkage = take("$$J0") ? "extern \"C\" " : "";
    if (take("9")) {  // a C function, as the scope of its static variables
        return "extern \"C\" " + name;
    }
    std::string prefix;
    std::string adjustment;
    bool has_this = true;
    if (take("$")) {
        const bool extended = take("R");
        require(next_is("012345"));
        prefix = fmt::format("[thunk]: {}virtual ", kAccess[(letter() - '0') / 2]);
        adjustment = (extended ? "`vtordispex{" : "`vtordisp{") + offsets(extended ? 4 : 2) + "}'";
    } else if (take("Y") || take("Z")) {
        has_this = false;
    } else {
        // Eight letters for each access, two for each sort of member.
        enum Sort { kOrdinary, kStatic, kVirtual, kThunk };
        const int code = letter() - 'A';
        require(code >= 0 && code < 24);
        const int sort = code % 8 / 2;
        has_this = sort != kStatic;
        prefix = std::string(sort == kThunk ? "[thunk]: " : "") + kAccess[code / 8] +
                 (sort == kOrdinary ? ""
                  : sort == kStatic ? "static "
                                    : "virtual ");
        adjustment = sort == kThunk ? "`adjustor{" + offsets(1) + "}'" : "";
    }
    const Type signature = function_type(has_this);
    if (identifier.form == Identifier::kConversion) {
        repeated_ += signature.result.size();
        require(repeated_ < kMostRepeatedBytes);
        name += ' ' + signature.result;
    }
    return prefix + linkage + signature.declare(name + adjustment);
}

std::string MsvcParser::simple_name() {
    const std::size_t end = rest_.find('@');
    require(end != kNowhere && end > 0);
    std::string name(rest_.substr(0, end));
    rest_.remove_prefix(end + 1);
    remember(name);
    return name;
}

MsvcParser::Identifier MsvcParser::identifier() {
    if (take("?$")) {
        return template_name();
    }
    return take("?") ? operator_name() : Identifier{.text = name_piece()};
}

MsvcParser::Identifier MsvcParser::operator_name() {
    if (next_is("01")) {
        return {letter() == '0' ? Identifier::kConstructor : Identifier::kDestructor};
    }
    if (take("B")) {
        return {Identifier::kConversion, "operator"};
    }
    if (take("__K")) {
        return {.text = "operator \"\"" + simple_name()};
    }
    const int group = take("__") ? 2 : take("_") ? 1 : 0;
    const char code = letter();
    require(is_digit(code) || (code >= 'A' && code <= 'Z'));
    const std::string_view name = kOperators[group][is_digit(code) ? code - '0' : code - 'A' + 10];
    require(!name.empty());
    return {.text = std::string(name)};
}

MsvcParser::Identifier MsvcParser::template_name() {
    const Nesting nesting(depth_);
    Memory outer = std::exchange(memory_, {});
    Identifier name = identifier();
    std::string arguments;
    while (!take("@")) {
        if (!(take("$S") || take("$$V") || take("$$$V") || take("$$Z"))) {  // empty packs, and the end of a pack
            arguments += arguments.empty() ? "" : ", ";
            arguments += template_argument();
        }
    }
    name.arguments = '<' + arguments + '>';
    memory_ = std::move(outer);
    return name;
}

std::string MsvcParser::template_argument() {
    if (take("$M")) {  // an `auto` parameter: its type, then its value
        type();
        return template_value();
    }
    if (take("$$Y")) {
        return type_name();
    }
    if (!rest_.starts_with("$$") && take("$")) {
        return template_value();
    }
    take("$$B");
    return type().declare("");
}

std::string MsvcParser::template_value() {
    const char code = letter();
    if (code == '0') {
        const char* sign = take("?") ? "-" : "";
        return sign + std::to_string(static_cast<u64>(number()));
    }
    if (code == 'E') {
        return symbol().text;
    }
    if (code == 'F' || code == 'G') {
        return '{' + offsets(code - 'F' + 2) + '}';
    }
    require(code == '1' || code == 'H' || code == 'I' || code == 'J');
    Declaration target;
    if (next_is("?")) {
        target = symbol();
        remember(target.identifier);
    }
    if (code == '1') {
        return '&' + target.text;
    }
    return '{' + target.text + (target.text.empty() ? "" : ", ") + offsets(code - 'H' + 1) + '}';
}

std::string MsvcParser::name_piece() {
    if (next_is_digit()) {
        return recall(memory_.names);
    }
    if (!take("?$")) {
        return simple_name();
    }
    const Identifier name = template_name();
    std::string text = name.text + name.arguments;
    remember(text);
    return text;
}

std::string MsvcParser::scope_piece() {
    if (rest_.starts_with("?$") || !take("?")) {
        return name_piece();
    }
    if (take("A")) {
        const std::size_t end = rest_.find('@');
        require(end != kNowhere);
        rest_.remove_prefix(end + 1);
        memory_.names.emplace_back("`anonymous namespace'");
        return memory_.names.back();
    }
    const i64 block = number();  // inside a function
    require(take("?"));
    return fmt::format("`{}'::`{}'", symbol().text, block);
}

/// "outer::inner::", or nothing at global scope.
std::string MsvcParser::scope(std::string* innermost) {
    std::string text;
    while (!take("@")) {
        const std::string piece = scope_piece();
        if (innermost != nullptr && text.empty()) {
            *innermost = piece;
        }
        text.insert(0, piece + "::");
    }
    return text;
}

std::string MsvcParser::type_name() {
    const std::string last = name_piece();
    return scope() + last;
}

}  // namespace ingot::symbols
