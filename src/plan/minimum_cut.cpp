// The method of Edmonds and Karp: once no more can flow from left to right, the full edges are the cheapest cut.
#include "plan/minimum_cut.h"

#include <algorithm>

namespace ingot {

i64 MinimumCut::add_item() {
    edges_from_.emplace_back();
    return length(edges_from_) - 1;
}

void MinimumCut::charge(i64 left, i64 right, i64 cost) {
    if (cost > 0 && left != right) {
        edges_from_[left].push_back(length(edges_));
        edges_.push_back({.to = right, .room = cost});
        edges_from_[right].push_back(length(edges_));
        edges_.push_back({.to = left, .room = 0});
    }
}

std::vector<i64> MinimumCut::search() const {
    std::vector<i64> arrival(edges_from_.size(), -1);
    std::vector<i64> queue{kLeft};
    for (std::size_t next = 0; next < queue.size() && arrival[kRight] < 0; ++next) {
        for (const i64 number : edges_from_[queue[next]]) {
            if (const Edge& edge = edges_[number]; edge.room > 0 && edge.to != kLeft && arrival[edge.to] < 0) {
                arrival[edge.to] = number;
                queue.push_back(edge.to);
            }
        }
    }
    return arrival;
}

std::vector<bool> MinimumCut::solve() {
    std::vector<i64> arrival = search();
    for (; arrival[kRight] >= 0; arrival = search()) {
        i64 flow = kForbidden;
        for (i64 item = kRight; item != kLeft; item = edges_[arrival[item] ^ 1].to) {
            flow = std::min(flow, edges_[arrival[item]].room);
        }
        for (i64 item = kRight; item != kLeft; item = edges_[arrival[item] ^ 1].to) {
            edges_[arrival[item]].room -= flow;
            edges_[arrival[item] ^ 1].room += flow;
        }
    }
    std::vector<bool> on_right;
    for (i64 item = 0; item < length(arrival); ++item) {
        on_right.push_back(item != kLeft && arrival[item] < 0);
    }
    return on_right;
}

}  // namespace ingot
