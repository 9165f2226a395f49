// Sizes and literals as C++ text.
#pragma once

#include "ir/scalar.h"

namespace ingot {

using AtomNamer = std::function<std::string(const AtomPointer&)>;

/// An i64 expression, in parentheses unless it is one name or number. `name_atom` says what each atom is called.
std::string size_text(const Size& size, const AtomNamer& name_atom);

/// What an atom other than a symbol or an index computes from its arguments.
std::string atom_formula(const Atom& atom, const AtomNamer& name_atom);

std::string literal_text(DType dtype, Scalar value);

}  // namespace ingot
