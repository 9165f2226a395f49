#include "plan/size_text.h"

#include <cmath>

#include "support/error.h"

namespace ingot {
namespace {

std::string integer_text(i64 number) {
    return number == std::numeric_limits<i64>::min() ? fmt::format("({} - 1)", number + 1) : std::to_string(number);
}

}  // namespace

std::string size_text(const Size& size, const AtomNamer& name_atom) {
    std::vector<std::string> parts;
    for (const Term& term : size.terms()) {
        const std::string factors = join(term.factors, " * ", std::cref(name_atom));
        parts.push_back(term.coefficient == 1 ? factors : factors + " * " + integer_text(term.coefficient));
    }
    if (size.constant_term() != 0 || parts.empty()) {
        parts.push_back(integer_text(size.constant_term()));
    }
    return size.is_constant() || size.as_atom() != nullptr ? parts.front() : "(" + join(parts, " + ") + ")";
}

std::string atom_formula(const Atom& atom, const std::function<std::string(const Size&)>& argument_text,
                         std::string_view suffix) {
    const std::vector<std::string> texts = mapped(atom.arguments, argument_text);
    const auto folded = [&](const char* function) {
        std::string text = texts.front();
        for (const std::string& next : std::span(texts).subspan(1)) {
            text = fmt::format("{}{}({}, {})", function, suffix, text, next);
        }
        return text;
    };
    switch (atom.kind) {
        case Atom::Kind::kFloorDiv: {
            const bool natural = provably_at_most(0, atom.arguments[0]) && provably_at_most(0, atom.arguments[1]);
            return folded(natural ? "natural_div" : "floor_div");
        }
        case Atom::Kind::kMin: return folded(suffix.empty() ? "min" : "minimum");
        case Atom::Kind::kMax: return folded(suffix.empty() ? "max" : "maximum");
        case Atom::Kind::kBroadcast: return folded("broadcast");
        case Atom::Kind::kLess: return join(texts, " < ");
        case Atom::Kind::kEqual: return join(texts, " == ");
        case Atom::Kind::kSelect: return fmt::format("{} != 0 ? {} : {}", texts[0], texts[1], texts[2]);
        default: fail<InternalError>("a symbol or index has no formula");
    }
}

std::string literal_text(DType dtype, Scalar value) {
    return with_type(dtype, [&]<class T>(T) {
        const T number = value.as<T>();
        if constexpr (std::is_same_v<T, bool>) {
            return fmt::format("{}", number);
        } else if constexpr (std::is_floating_point_v<T>) {
            // The shortest digits that read back exactly; infinities and NaN go by their bits.
            return std::isfinite(number)
                       ? fmt::format("{:#}{}", number, sizeof(T) == 4 ? "F" : "")
                       : fmt::format("bit_cast<{}>(u{}{{{:#x}}})", dtype, 8 * sizeof(T), value.as<u64>());
        } else if constexpr (std::is_same_v<T, u64>) {
            return fmt::format("u64{{{}U}}", number);
        } else {
            return fmt::format("{}{{{}}}", dtype, integer_text(number));
        }
    });
}

}  // namespace ingot
