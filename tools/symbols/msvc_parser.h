// A recursive-descent parser of Microsoft's C++ names. msvc_demangler.cpp reads names, and msvc_types.cpp types.
//
// "?f@ns@@YAHPEBD0@Z" is `int __cdecl ns::f(char const *, char const *)`: the name from the inside out and closed by
// "@", Y for a free function, A for __cdecl, H for the result, then the parameters. A digit repeats one of the first
// ten names or parameter types, and each template's argument list counts afresh.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/symbols/text.h"

namespace ingot::symbols {

class MsvcParser {
public:
    struct Malformed {};

    explicit MsvcParser(std::string_view mangled) : rest_(mangled) {}

    /// Throws `Malformed`.
    std::string whole_symbol();

private:
    enum Qualifier : unsigned { kConst = 1, kVolatile = 2, kRestrict = 4, kUnaligned = 8 };

    /// C declares from the inside out, so a type is the text to the left of a name and the text to its right.
    struct Type {
        enum Shape { kPlain, kPointer, kArray, kFunction };
        Shape shape = kPlain;
        std::string left;
        std::string right;
        unsigned qualifiers = 0;
        std::string_view convention;  // of a function
        std::string result;           // of a function

        std::string qualified_left() const;
        std::string declare(std::string_view name) const;
    };

    struct Identifier {
        enum Form { kOrdinary, kConstructor, kDestructor, kConversion };
        Form form = kOrdinary;
        std::string text;
        std::string arguments;  // of a template
    };

    struct Declaration {
        std::string text;
        std::string identifier;
    };

    struct Memory {
        std::vector<std::string> names;
        std::vector<std::string> parameters;
    };

    /// Bounds the recursion, so that no name can exhaust the stack.
    class Nesting {
    public:
        explicit Nesting(int& depth) : depth_(depth) { require(++depth_ < 200); }
        Nesting(const Nesting&) = delete;
        Nesting& operator=(const Nesting&) = delete;
        ~Nesting() { --depth_; }

    private:
        int& depth_;
    };

    static void require(bool condition) {
        if (!condition) {
            throw Malformed();
        }
    }

    bool take(std::string_view prefix) { return consume(rest_, prefix); }
    bool next_is(std::string_view letters) const { return !rest_.empty() && letters.find(rest_[0]) != kNowhere; }
    bool next_is_digit() const { return !rest_.empty() && is_digit(rest_[0]); }
    char letter();
    i64 number();
    std::string offsets(int count);
    std::string recall(const std::vector<std::string>& table);
    void remember(const std::string& name);

    Declaration symbol();
    Declaration declaration();
    std::optional<std::string> generated_symbol();
    std::string table(std::string_view name);
    std::string initializer(std::string_view what);
    std::string variable(const std::string& name);
    std::string function(const std::string& scope, const Identifier& identifier);

    std::string simple_name();
    Identifier identifier();
    Identifier operator_name();
    Identifier template_name();
    std::string template_argument();
    std::string template_value();
    std::string name_piece();
    std::string scope_piece();
    std::string scope(std::string* innermost = nullptr);
    std::string type_name();

    Type type();
    Type qualified_type();
    Type result_type();
    Type pointer_type(std::string_view sign, unsigned qualifiers);
    Type array_type();
    Type function_type(bool has_this);
    std::string primitive_type();
    std::string parameters();
    std::string_view convention();
    unsigned cv_qualifiers();
    unsigned pointer_qualifiers();
    static std::string qualifier_text(unsigned qualifiers);

    std::string_view rest_;
    Memory memory_;
    int depth_ = 0;
    std::size_t repeated_ = 0;  // bytes copied for digits
};

}  // namespace ingot::symbols
