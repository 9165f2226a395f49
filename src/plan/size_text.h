// Sizes and literals as C++ text.
#pragma once

#include "ir/expr/scalar.h"

namespace ingot {

using AtomNamer = std::function<std::string(const AtomPointer&)>;

/// An i64 expression, in parentheses unless it is one name or number. `name_atom` says what each atom is called.
std::string size_text(const Size& size, const AtomNamer& name_atom);

/// What an atom other than a symbol or an index computes. The names of functions end in `suffix`.
std::string atom_formula(const Atom& atom, const std::function<std::string(const Size&)>& argument_text,
                         std::string_view suffix = "");

std::string literal_text(DType dtype, Scalar value);

}  // namespace ingot
