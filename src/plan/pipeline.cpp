#include "plan/pipeline.h"

#include <chrono>

#include "ir/operations/control_flow.h"
#include "optimize/edits.h"
#include "optimize/passes.h"
#include "plan/choice.h"

namespace ingot {
namespace {

using Pass = std::function<void(Graph&)>;

void apply_with_bodies(Graph& graph, const Pass& pass) {
    for (const Node* node : graph.nodes()) {
        for (Graph* body : node->bodies()) {
            apply_with_bodies(*body, pass);
        }
    }
    pass(graph);
    graph.sweep();
}

void own_results_of_bodies(Graph& graph) {
    for (const Node* node : graph.nodes()) {
        const auto* loop = node->as<Loop>();
        for (Graph* body : node->bodies()) {
            own_results(*body, loop != nullptr ? length(loop->initial) : 0);
        }
    }
}

}  // namespace

void lower(Model& model, const Backend& backend, const Request& request, const AfterPass& after_pass) {
    const auto run = [&](const std::string& name, const Pass& pass) {
        const auto start = std::chrono::steady_clock::now();
        apply_with_bodies(*model.graph, pass);
        remove_dead_code(model);
        if (after_pass) {
            after_pass(name, model, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
        }
        verify(model);
    };

    run("import", [](Graph&) {});
    if (request.optimize) {
        i64 budget = folding_budget(*model.graph);
        i64 room = room_to_grow(constant_bytes(*model.graph), request);
        const auto fold = [&](Graph& graph) { fold_constants(graph, budget); };
        run("merge duplicates", merge_duplicates);
        // Before folding, which then rearranges its weights.
        run("untranspose convolutions", untranspose_convolutions);
        // Before folding turns dequantized weights into floats.
        if (!backend.machine.rates.multiplies_bytes) {
            run("compute in floats", compute_in_floats);
        } else {
            run("keep integers", [&](Graph& graph) { keep_integers(graph, budget); });
        }
        run("slice volumes", slice_volumes);
        run("fold constants", fold);
        run("skip padding", skip_padding);
        // While the graph still has the form that the exporter gave it.
        run("recognize normalization", recognize_normalization);
        run("merge projections", merge_projections);
        run("recognize attention", recognize_attention);
        run("read attention in place", read_attention_in_place);
        run("share masks", merge_duplicates);
        run("fold masks and merged weights", fold);
        run("join slices", join_slices);
        run("propagate layout", propagate_layout);
        run("choose row kernels", choose_row_kernels);
        // Before any fusion, which moves work later.
        run("read before editing", read_before_editing);
        // First among themselves, so that an activation that reads its input twice is one user of the convolution.
        run("fuse element-wise work", fuse_elementwise);
        run("fuse epilogues", fuse_epilogues);
        run("fold output scales", fold_output_scales);
        const LayerRequests requests(*model.graph, request);
        // While the views on their operands are still nodes of their own.
        run("choose methods", [&](Graph& graph) { choose_early_methods(graph, backend, requests, room); });
        run("fuse pairs", fuse_pairs);
    }
    // Whatever no method has claimed.
    run("decompose", decompose);
    if (request.optimize) {
        run("fuse maps", fuse_maps);
        run("fuse remaining epilogues", fuse_epilogues);
        run("stage reductions", stage_reductions);
        run("remove fences", remove_fences);
        // Once every product has its panels, and all at once, because a table may share those of another body.
        run("store tables", [&](Graph& graph) {
            if (&graph == model.graph.get() && backend.store_tables != nullptr) {
                backend.store_tables(graph, request.weights);
            }
        });
    }
    // Last, because any other pass would remove the copies.
    own_results(*model.graph, 0);
    run("own results", own_results_of_bodies);
}

}  // namespace ingot
