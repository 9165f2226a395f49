// Products and convolutions: the choice of a tile, how far the depth is split, and the code around `multiply_tile`.
#include <algorithm>
#include <array>
#include <cmath>

#include "backends/common/convolution.h"
#include "backends/common/product.h"
#include "backends/gpu/gpu_writer.h"
#include "ir/operations/linear.h"

namespace ingot::gpu {
namespace {

/// As in kernels/gpu/tile.h.
struct Tile {
    i64 rows;
    i64 columns;
    i64 threads;
};

// The largest first. It reads least memory for its arithmetic.
constexpr std::array<Tile, 6> kTiles = {
    {{128, 64, 256}, {64, 64, 256}, {64, 32, 128}, {32, 32, 128}, {16, 64, 128}, {64, 16, 128}}};

/// As kernels/gpu/operands.h numbers them.
constexpr std::array kFormats = {"f32", "f16", "bf16", "int16", "int8", "int4", "int2", "book4"};

/// A part of the depth is a multiple of this, which is a whole step at every precision.
constexpr i64 kShareUnit = 64;

/// A product or a convolution, as `batches` products of `rows` by `depth` times `depth` by `columns`. The batches of
/// a convolution are its groups, which lie side by side in the result. In the offsets, index 0 is the batch.
struct Problem {
    const char* name = "";
    Size batches;
    bool batches_in_columns = false;
    Size rows;
    Size columns;
    Size depth;

    Value* left = nullptr;
    Size left_offset;
    Shape strides;  // of the images, y, x and the channels
    Axis<Size> y;
    Axis<Size> x;
    Size channels;
    bool planar = false;

    Panels weights;
    Size weights_offset;
};

struct Split {
    Tile tile;
    Size parts;  // of the depth
    Size share;  // the depth of each

    Shape grid(const Problem& problem) const {
        return {problem.batches, parts, ceil_div(problem.rows, tile.rows), ceil_div(problem.columns, tile.columns)};
    }
};

/// At batch 1 there are too few tiles for a large GPU, so several blocks share each one's depth.
Split plan_with(const Problem& problem, const Tile& tile, bool split) {
    const Size tiles = problem.batches * ceil_div(problem.rows, tile.rows) * ceil_div(problem.columns, tile.columns);
    const Size units = max(ceil_div(problem.depth, kShareUnit), 1);
    const Size wanted = split ? clamp(floor_div(kThreadsToFill / tile.threads, max(tiles, 1)), 1, units) : Size(1);
    const Size units_each = ceil_div(units, wanted);
    return {.tile = tile, .parts = split ? ceil_div(units, units_each) : Size(1), .share = units_each * kShareUnit};
}

/// In cycles of an H100, from its data sheet. It has never been compared with a measurement.
double estimated_cycles(const Problem& problem, const Split& plan) {
    constexpr double kStep = 32;
    constexpr double kMultiplyAdds = 128;  // these are for each multiprocessor and cycle
    constexpr double kSharedFloats = 128;  // counted as threads receive them, so with broadcasts
    constexpr double kCachedFloats = 8;
    constexpr double kLatency = 700;  // of one step, if nothing else hides it
    constexpr double kLaunch = 3500;
    const auto rows = static_cast<double>(plan.tile.rows);
    const auto columns = static_cast<double>(plan.tile.columns);
    const auto threads = static_cast<double>(plan.tile.threads);
    const double parts = estimate(plan.parts);
    const double blocks = estimate(product(plan.grid(problem)));
    const double steps = std::ceil(std::min(estimate(plan.share), estimate(problem.depth)) / kStep) + 1;
    const double arithmetic = rows * columns / kMultiplyAdds;
    const double staged = ((rows * columns / 4) + (4 * threads)) / kSharedFloats;
    const double step = kStep * std::max(arithmetic + (staged / 2), (rows + columns) / kCachedFloats);
    const double own = steps * std::max(std::ceil(blocks / kMultiprocessors) * step, kLatency);
    const double sums = parts * estimate(problem.batches * problem.rows * problem.columns);
    return own + (parts > 1 ? kLaunch + (2 * sums / (kMultiprocessors * kCachedFloats)) : 0);
}

Split best_plan(const Problem& problem, std::span<const Tile> tiles) {
    std::vector<Split> plans;
    for (const Tile& tile : tiles) {
        plans.insert(plans.end(), {plan_with(problem, tile, false), plan_with(problem, tile, true)});
    }
    return std::ranges::min(plans, {}, [&](const Split& plan) { return estimated_cycles(problem, plan); });
}

/// The tile is chosen for a guess at the sizes that are not known, and the split is then left to each run.
Split choose_plan(const Problem& problem) {
    constexpr i64 kLongDepth = 256;  // from here on a split can repay its second launch
    Problem guess = problem;
    for (Size* size : {&guess.batches, &guess.columns, &guess.depth}) {
        *size = static_cast<i64>(std::clamp(estimate(*size), 1.0, size->is_constant() ? 0x1p31 : 0x1p12));
    }
    guess.rows = static_cast<i64>(std::clamp(estimate(problem.rows), 1.0, 0x1p24));
    if (problem.rows.is_constant()) {
        const Split best = best_plan(guess, kTiles);
        return plan_with(problem, best.tile, best.parts != 1);
    }
    // Only an image's pixels are sure to be many. A batch or a sequence may be short, and waste most of the tallest
    // tile.
    const bool many = !problem.y.output.is_constant() && !problem.x.output.is_constant();
    const Tile tile = best_plan(guess, std::span(kTiles).subspan(many ? 0 : 1)).tile;
    return plan_with(problem, tile, guess.depth.value() > kLongDepth);
}

bool is_in_quads(const Problem& problem) {
    const auto is_aligned = [](const Size& size) { return floor_mod(size, 4) == 0; };
    return !problem.planar && problem.strides[3] == 1 && is_aligned(problem.channels) &&
           is_aligned(problem.left_offset) && std::ranges::all_of(std::span(problem.strides).first(3), is_aligned);
}

std::string axis_text(GpuWriter& out, const Axis<Size>& axis, const Size& stride) {
    // The windows' corners must fit as well.
    out.narrowed(axis.reach(axis.output) + max(axis.pad, -axis.pad));
    const std::string sizes = join(Shape{axis.input, axis.output, axis.taps, axis.stride, axis.dilation, axis.pad},
                                   ", ", [&](const Size& size) { return out.narrowed(size); });
    return fmt::format("{{{}, {:d}, {}}}", sizes, !is_unpadded(axis), out.size(stride));
}

void write_windows(GpuWriter& out, const Problem& problem, const Size& batch) {
    const std::string data = out.input(problem.left) + " + ";
    const std::vector<std::string> fields{data + out.size(substitute_indices(problem.left_offset, {batch})),
                                          out.size(problem.strides[0]),
                                          axis_text(out, problem.y, problem.strides[1]),
                                          axis_text(out, problem.x, problem.strides[2]),
                                          out.narrowed(problem.channels),
                                          out.size(problem.strides[3])};
    out.line("const Windows windows = {{{}, {:d}, {:d}}};", join(fields), problem.planar, is_in_quads(problem));
}

void write_panels(GpuWriter& out, const Problem& problem, const Size& batch) {
    const Panels& weights = problem.weights;
    const auto bytes = [&](Value* value) {
        return value != nullptr ? "(GPU_GLOBAL const char*)" + out.input(value) : "0";
    };
    const std::vector<std::string> fields{
        bytes(weights.data),         out.size(substitute_indices(problem.weights_offset, {batch})),
        out.narrowed(problem.depth), std::to_string(std::ranges::find(kFormats, weights.format) - kFormats.begin()),
        bytes(weights.scales),       bytes(weights.zeros),
        bytes(weights.book)};
    out.line("const Panels panels = {{{}, {}, {:d}, {:d}, {:d}, {:d}}};", join(fields), weights.block, weights.across,
             weights.zeros != nullptr, weights.scales != nullptr && weights.scales->dtype() == DType::kU16,
             weights.rounds_to_halves);
}

/// The indices of the result's element at this row and column of one batch.
Shape result_indices(const Node& node, const Problem& problem, const Size& batch, const Size& row, const Size& column) {
    const std::span<const Size> leading = std::span(node.result()->shape()).first(node.result()->rank() - 1);
    Shape indices = delinearize(problem.batches_in_columns ? row : batch * problem.rows + row, leading);
    indices.push_back(problem.batches_in_columns ? batch * problem.columns + column : column);
    return indices;
}

std::string parts_scratch(GpuWriter& out, const Node& node, const Size& parts) {
    return out.scratch(DType::kF32, node.result()->count() * parts * less(1, parts));
}

/// Takes the tile's sums through the epilogue to the result, or else to this part's place in the scratch memory.
void write_tile_out(GpuWriter& out, const Node& node, const Problem& problem, const Split& plan, const Size& batch,
                    const std::optional<Size>& part) {
    const Tile& tile = plan.tile;
    out.line("#pragma unroll 4");
    out.open(fmt::format("for (i32 line = thread_index() / {}; line < lines; line += {}) {{", tile.columns,
                         tile.threads / tile.columns));
    const Size row = out.define_index(kRowIndex, problem.rows, "row", "rows.first + line");
    const Shape indices = result_indices(node, problem, batch, row, Size::index(kColumnIndex, problem.columns));
    const std::string sum = fmt::format("shared[line * GPU_TILE_STRIDE({0}) + thread_index() % {0}]", tile.columns);
    if (part) {
        const std::string position =
            out.size(*part * node.result()->count() + linearize(indices, node.result()->shape()));
        out.line("{}[{}] = {};", parts_scratch(out, node, plan.parts), position, sum);
    } else {
        out.store(node, *node.operation().epilogue(), indices, DType::kF32, sum);
    }
    out.close();
}

Launch emit_tiles(const Node& node, const Problem& problem, const Split& plan) {
    const Tile& tile = plan.tile;
    const Shape grid = plan.grid(problem);
    GpuWriter out(fmt::format("{}.{}x{}", problem.name, tile.rows, tile.columns), tile.threads, "product.h");
    out.line("GPU_SHARED float shared[GPU_TILE_FLOATS({}, {})];", tile.rows, tile.columns);
    out.line("const Tile tile = {{{}, {}, {}}};", tile.rows, tile.columns, tile.threads);
    const Shape at = delinearize(out.define_index(kBlockIndex, product(grid), "block", "block_x()"), grid);
    write_windows(out, problem, at[0]);
    write_panels(out, problem, at[0]);
    const auto write_span = [&](const char* name, const Size& first, const std::string& last) {
        out.line("const Span {} = {{(i32){}, (i32){}}};", name, out.size(first), last);
    };
    write_span("rows", at[2] * tile.rows, out.narrowed(problem.rows));
    write_span("columns", at[3] * tile.columns, out.narrowed(problem.columns));
    write_span("depth", at[1] * plan.share,
               out.size(plan.parts == 1 ? problem.depth : min((at[1] + 1) * plan.share, problem.depth)));
    out.line("multiply_tile(tile, &windows, &panels, rows, columns, depth, shared);");

    out.define_index(kColumnIndex, problem.columns, "column",
                     fmt::format("columns.first + thread_index() % {}", tile.columns));
    out.line("const i32 lines = column < columns.last ? GPU_MIN({}, rows.last - rows.first) : 0;", tile.rows);
    if (plan.parts.is_constant()) {
        write_tile_out(out, node, problem, plan, at[0], plan.parts == 1 ? std::nullopt : std::optional(at[1]));
    } else {
        out.line("if ({} == 1) {{", out.size(plan.parts));
        write_tile_out(out, node, problem, plan, at[0], std::nullopt);
        out.line("}} else {{");
        write_tile_out(out, node, problem, plan, at[0], at[1]);
        out.line("}}");
    }
    if (tile.rows == kTiles.front().rows) {
        out.take_all_registers();
    }
    return out.finish(product(grid), node.result()->count() * problem.depth * 2);
}

Launch emit_sum_of_parts(const Node& node, const Problem& problem, const Size& parts) {
    const Size count = node.result()->count();
    GpuWriter out(fmt::format("{}.sum_parts", problem.name), kThreads, "product.h");
    const Shape indices = delinearize(out.each_element(count), node.result()->shape());
    const std::vector<std::string> arguments{parts_scratch(out, node, parts) + " + element", out.size(count),
                                             out.size(parts)};
    out.store(node, *node.operation().epilogue(), indices, DType::kF32,
              fmt::format("sum_of_parts({})", join(arguments)));
    return out.finish_elements(count * less(1, parts), count * parts);
}

Launches emit_problem(const Node& node, const Problem& problem) {
    const Split plan = choose_plan(problem);
    if (plan.parts == 1) {
        return {emit_tiles(node, problem, plan)};
    }
    return {emit_tiles(node, problem, plan), emit_sum_of_parts(node, problem, plan.parts)};
}

Launches emit_depthwise(const Node& node, const Problem& problem) {
    const Size count = node.result()->count();
    GpuWriter out("conv.depthwise", kThreads, "operands.h");
    const Shape at = delinearize(out.each_element(count), Shape{problem.rows, problem.columns});
    write_windows(out, problem, 0);
    out.narrowed(problem.rows);
    const std::vector<std::string> arguments{out.input(problem.weights.data), out.size(at[0]), out.size(at[1])};
    out.store(node, *node.operation().epilogue(), result_indices(node, problem, 0, at[0], at[1]), DType::kF32,
              fmt::format("depthwise_sum(&windows, {})", join(arguments)));
    return {out.finish_elements(count, count * problem.y.taps * problem.x.taps * 2)};
}

struct Product final : ProductOffer {
    using ProductOffer::ProductOffer;

    bool bears_epilogue(const Expr& longer) const override { return surely_fits(longer); }

    Launches launches(const Node& node) const override {
        return emit_problem(node, {.name = "matmul",
                                   .batches = batches,
                                   .rows = rows,
                                   .columns = node.result()->dim(-1),
                                   .depth = depth,
                                   .left = left,
                                   .left_offset = left_offset,
                                   .strides = {row_stride, 0, 0, 1},
                                   .channels = depth,
                                   .weights = weights,
                                   .weights_offset = weights_offset});
    }
};

/// Its weights are packed as the CPU's direct and depthwise methods pack them, so that a library holds them once.
struct Convolution final : ConvOffer {
    std::string format;
    bool is_planar = conv.has_few_channels();
    bool is_depthwise = make_depthwise();

    Convolution(const Node& node, const Request& request) : ConvOffer(node, false), format(request.weights) {
        conv.parts[0].view = part_of(node.as<Conv>()->input, is_planar).view;
        cost.multiply_adds = estimate(node.result()->count() * weights.data->dim(1) * conv.taps());
    }

    void pack(Builder& builder) override {
        if (is_depthwise) {
            pack_depthwise(builder);
        } else {
            weights = packed_direct(builder, {format}, is_planar);
        }
    }

    bool bears_epilogue(const Expr& longer) const override { return surely_fits(longer); }

    Launches launches(const Node& node) const override {
        const View& view = conv.parts[0].view;
        const Size group = Size::index(0, conv.groups);
        const i64 depth = conv.taps() * conv.channels;
        const Problem problem{.name = "conv",
                              .batches = conv.groups,
                              .batches_in_columns = true,
                              .rows = conv.pixels(),
                              .columns = conv.filters,
                              .depth = depth,
                              .left = view.base,
                              .left_offset = view.offset + group * conv.channels * view.strides[3],
                              .strides = view.strides,
                              .y = conv.y,
                              .x = conv.x,
                              .channels = conv.channels,
                              .planar = is_planar,
                              .weights = weights,
                              .weights_offset = group * round_up(conv.filters, kPanelWidth) * depth};
        return is_depthwise ? emit_depthwise(node, problem) : emit_problem(node, problem);
    }
};

template <class Own>
Answer checked_offer(const Node& node, const Request& request, const char* reason) {
    if (reason != nullptr) {
        return reason;
    }
    Own offer(node, request);
    offer.layer_shape.clear();  // records are for the CPU
    reason = objection_to(node, [&] { return offer.launches(node); });
    return reason != nullptr ? Answer(reason) : offer;
}

Answer offer_product(const Node& node, const Request& request) {
    if (is_for_tensor_cores(request.precision) && node.as<MatMul>()->left_side == LeftSide::kNeedsAllDigits) {
        return "it needs more digits than the tensor cores keep";
    }
    return checked_offer<Product>(node, request, why_not_packed(node));
}

Answer offer_convolution(const Node& node, const Request& request) {
    return checked_offer<Convolution>(node, request, why_not_floats(node));
}

}  // namespace

Methods products_methods() {
    return {{"matmul.tiled", "matmul", offer_product, true}, {"conv.tiled", "conv", offer_convolution, true}};
}

}  // namespace ingot::gpu
