#pragma once

#include "backends/cpu/cpu_writer.h"

namespace ingot::cpu {

/// Opens a lambda whose last parameters are the query and the key of an attention's score. `start` is all before them.
void open_for_score(CpuWriter& out, const std::string& start);

/// Writes the statements that bound an attention's `score` over the variable `patch`, for an accumulator within the
/// variable `products`. Returns what holds the `Interval`.
std::string write_score_bounds(CpuWriter& out, const Expr& score);

}  // namespace ingot::cpu
