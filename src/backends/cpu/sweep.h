// How the loops of a map or a reduction pass over its result.
#pragma once

#include "backends/cpu/cpu_writer.h"

namespace ingot::cpu {

/// A result seen as a matrix, with as many axes in a row as can be read with one stride. Neighbouring columns share a
/// vector.
struct Sweep {
    Size rows;
    Size columns;
    /// The result's own indices, for each of the neighbouring elements that make one column. There are several where
    /// the last axes are short, or the index of the last is divided, as in a pixel shuffle.
    std::vector<Shape> phases;
    /// So many columns at each end are computed one by one. Between them no window meets its padding.
    i64 margin = 0;
    Shape edge_indices;  // for those, by the element's position in the row

    /// For scalars.
    static Sweep plain(const Shape& shape, const Exprs& expressions);
    /// The cheapest in which all the expressions have a vector form, if there is one.
    static std::optional<Sweep> in_lanes(const Shape& shape, const Exprs& expressions, i64 most_phases);

    /// Of computing `expr` once for each element.
    Cost cost(const Expr& expr) const;

    /// Writes the loop over pieces of rows, around `inside`, which covers the columns from `first` to `last` and stores
    /// them in `line`. `scalar` gives an element of the margins. Each element visits `depth` terms.
    Launch emit(CpuWriter& out, const Node& node, const Expr& hoisted, const Size& depth, i64 cost,
                const std::function<std::string(const Shape& indices)>& scalar,
                const std::function<void()>& inside = nullptr) const;

    /// Says that the variable `column` holds the column, in a scope of `inside`.
    void name_column(CpuWriter& out) const;
};

/// Of computing `expr` at `count` points, with the lanes along an index of that extent.
Cost cost_in_lanes(const Expr& expr, i64 index_id, double extent, double count);

}  // namespace ingot::cpu
