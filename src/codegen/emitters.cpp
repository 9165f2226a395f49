#include "codegen/emitters.h"

#include <map>

#include "codegen/emit_custom.h"
#include "codegen/emit_numeric.h"
#include "codegen/emit_quantized.h"
#include "codegen/emit_selection.h"
#include "support/error.h"

namespace ingot {

Launches emit_node(const Node& node, Tuning tuning) {
    static const std::map<std::string_view, Launches (*)(const Node&, Tuning)> kEmitters = {
        {"attention", emit_attention},
        {"concat", emit_concat},
        {"custom", emit_custom},
        {"integer_conv", emit_integer_conv},
        {"value_range", emit_value_range},
        {"cumulative", emit_cumulative},
        {"determinant", emit_determinant},
        {"fourier", emit_fourier},
        {"uniform", emit_uniform},
        {"map", emit_map},
        {"normalize_rows", emit_normalize_rows},
        {"reduce", emit_reduce},
        {"scatter", emit_scatter},
        {"tiled_conv", emit_tiled_conv},
        {"tiled_product", emit_tiled_product},
        {"group_rows", emit_group_rows},
        {"list_flags", emit_list_flags},
        {"pool_regions", emit_pool_regions},
        {"suppress", emit_suppress},
        {"top_k", emit_top_k},
    };
    const auto found = kEmitters.find(node.operation().name());
    if (found == kEmitters.end()) {
        fail<InternalError>("no kernel for {}", node);
    }
    return found->second(node, tuning);
}

}  // namespace ingot
