#pragma once

#include <vector>

#include "support/basics.h"

namespace ingot {

/// Puts each of some items on one of two sides, so that the sum of the costs that were stated is least.
class MinimumCut {
public:
    /// The items that define the sides.
    static constexpr i64 kLeft = 0;
    static constexpr i64 kRight = 1;
    /// A cost that is never paid if it can be avoided.
    static constexpr i64 kForbidden = i64{1} << 60;

    i64 add_item();
    /// `cost` is paid if `left` ends on the left and `right` on the right.
    void charge(i64 left, i64 right, i64 cost);
    /// For each item, whether it is on the right. Where the cost is the same, it is.
    std::vector<bool> solve();

private:
    struct Edge {
        i64 to;
        i64 room;
    };

    /// For each item the edge by which `kLeft` reaches it, or -1.
    std::vector<i64> search() const;

    std::vector<Edge> edges_;  // each is followed or preceded by its reverse
    std::vector<std::vector<i64>> edges_from_{2};
};

}  // namespace ingot
