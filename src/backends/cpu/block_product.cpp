#include "backends/cpu/block_product.h"

#include <algorithm>
#include <cmath>

#include "backends/common/weight_formats.h"
#include "kernels/matmul/prepared.h"

namespace ingot::cpu {
namespace {

constexpr double kBlockFloats = 100'000;  // of input, which stay in the second-level cache while the columns go by
constexpr double kFewWeights = 32'768;    // these stay there instead, and small blocks write whole rows of the result
constexpr i64 kWarmFloats = 32'768;

bool reads_at(const Expr& element, const Size& offset, DType dtype = DType::kF32) {
    if (element.kind() != Expr::Kind::kLoad || byte_width(element.dtype()) != byte_width(dtype)) {
        return false;
    }
    const Address address = address_of(element);
    return address.data_terms.empty() && address.offset == offset;
}

/// Takes `function(rest, bound)` off the outside of `epilogue`, and returns the bound.
Expr peel_bound(Expr& epilogue, Function function, double otherwise) {
    const std::optional<double> bound = epilogue.is(function) ? epilogue.argument(1).as_number() : std::nullopt;
    if (!bound || std::isnan(*bound)) {
        return literal(DType::kF32, otherwise);
    }
    epilogue = Expr(epilogue.argument(0));
    return literal(DType::kF32, *bound);
}

/// Takes the addition of an element at `offset` off the outside of `epilogue`, and returns its tensor, or null.
Value* peel_addend(Expr& epilogue, const Size& offset, const std::function<bool(const Value*)>& suits) {
    for (const i64 side : {1, 0}) {
        if (epilogue.is(Function::kAdd) && reads_at(epilogue.argument(side), offset) &&
            suits(epilogue.argument(side)->source)) {
            Value* addend = epilogue.argument(side)->source;
            epilogue = Expr(epilogue.argument(1 - side));
            return addend;
        }
    }
    return nullptr;
}

/// The `PlainEpilogue` of kernels/matmul/outlet.h, which applies only if the epilogue has its form.
std::string plain_epilogue_text(CpuWriter& out, Expr epilogue, const Shape& shape, const Value* residual) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    const Shape indices = indices_of(shape);
    const Expr high = peel_bound(epilogue, Function::kMinimum, kInfinity);
    const Expr low = peel_bound(epilogue, Function::kMaximum, -kInfinity);
    const bool adds_residual =
        peel_addend(epilogue, linearize(indices, shape), [&](const Value* one) { return one == residual; }) != nullptr;
    Value* bias = peel_addend(epilogue, indices.back(), [](const Value*) { return true; });
    if (epilogue.kind() != Expr::Kind::kAccumulator) {
        return "{}";
    }
    return out.fields({{"applies", "true"},
                       {"bias", bias != nullptr ? out.input(bias) : "nullptr"},
                       {"adds_residual", adds_residual ? "true" : "false"},
                       {"low", out.expression(low)},
                       {"high", out.expression(high)}});
}

struct EngineSource {
    std::string name;
    const char* source;
};

EngineSource engine_for(const Panels& panels) {
    if (panels.data->dtype() == DType::kF64) {
        return {"f64", "matmul/doubles.cpp"};
    }
    if (!panels.rounds_rows) {
        return {panels.format, panels.format == kThin ? "matmul/thin.cpp" : "matmul/floats.cpp"};
    }
    return {"rounded_" + panels.format, panels.format == "int16"  ? "matmul/shorts.cpp"
                                        : panels.format == "bf16" ? "matmul/bfloats.cpp"
                                                                  : "matmul/row_bytes.cpp"};
}

/// Of panels whose tensor counts lines of words.
Size padded_depth(const Panels& panels) { return panels.data->dim(1) * (32 / bits_in(panels.format)); }

/// What must be asked for, if an engine that rounds the rows is to use it.
Features features_for(const std::string& format, const Size& rows, const Size& depth) {
    if (format == "bf16") {
        return kBfloatDotProduct | kMatrixUnit;
    }
    const bool never_splits = less(rows, kFewestSplitRows) == 1 || less(depth, kLeastSplitDepth) == 1;
    return format == "int16" && !never_splits ? kMatrixUnit : 0;
}

}  // namespace

std::string Blocks::text(CpuWriter& out) const {
    return out.fields({{"row_blocks", row_blocks}, {"span", span}, {"group", column_group(columns)}});
}

i64 column_group(const Size& columns) {
    if (!columns.is_constant() || columns == 0) {
        return kGroupWidth;
    }
    return round_up(ceil_div(columns, ceil_div(columns, kGroupWidth)), kPanelWidth).value();
}

Size even_blocks(const Size& count, const Size& most) {
    const Size blocks = ceil_div(count, most);
    return min(select(less(1, blocks), round_up(blocks, 2), blocks), count);
}

std::pair<i64, Size> block_shape(const Size& rows, double floats_per_row, const Size& depth, const Size& columns,
                                 i64 percent) {
    const auto scaled = [&](i64 most) { return std::min(most * percent / 100, kMostBlockRows); };
    if (columns.is_constant() && estimate(depth * columns) <= kFewWeights && estimate(rows) >= 7 * kSmallBlockRows) {
        return {scaled(kSmallBlockRows), round_up(columns, kPanelWidth)};
    }
    const auto fitting = static_cast<i64>(kBlockFloats / std::max(floats_per_row, 1.0));
    // With few columns it is the rows that must give every thread some work.
    const auto shared_out = static_cast<i64>(std::min(estimate(rows * ceil_div(columns, kGroupWidth)) / 8, 1e6));
    return {scaled(std::clamp<i64>(std::min(std::max<i64>(fitting, 100), shared_out), 25, kMostBlockRows)),
            column_group(columns)};
}

Blocks blocks_of_floats(const Size& rows, const Size& depth, const Size& columns, i64 percent) {
    const auto [most_rows, span] = block_shape(rows, estimate(depth), depth, columns, percent);
    return {.row_blocks = even_blocks(rows, most_rows), .span = span, .columns = columns};
}

// A model's weights do not stay in the cache from run to run.
Cost product_cost(double rows, double weights, i64 block_rows) {
    const double passes = std::max(std::ceil(rows / static_cast<double>(block_rows)), 1.0);
    return {
        .multiply_adds = rows * weights, .floats_from_memory = weights, .floats_from_cache = (passes - 1) * weights};
}

Storage storage_for(const Request& request, const Size& depth, const Size& columns) {
    constexpr double kLeastSide = 24;
    constexpr double kFewestWeights = 1536;
    constexpr double kNegligibleWeights = 8192;
    if (!is_for_processors(request.precision)) {
        return {.format = request.weights};
    }
    const bool gains =
        std::min(estimate(depth), estimate(columns)) >= kLeastSide && estimate(depth * columns) >= kFewestWeights;
    return {.format = gains || estimate(depth * columns) > kNegligibleWeights ? request.weights : "f32",
            .multiplies_in_it = gains};
}

// Of AVX2's integers. Whether a processor will multiply bfloat16 faster is not known.
Cost cost_with(const Storage& storage, Cost product, double rounded) {
    constexpr double kGain = 1.45;
    if (storage.multiplies_in_it && storage.format == "int16") {
        product.multiply_adds /= kGain;
        product.vector_operations += rounded / 2;
        product.floats_from_memory /= 2;
        product.floats_from_cache /= 2;
    }
    return product;
}

bool are_few_columns(const Size& columns, const std::string& format) {
    return columns.is_constant() && columns.value() <= (format == "f32" ? 3 : 1) * kPanelWidth / 2;
}

// Adding up the lanes costs about what the epilogue saves on four columns.
Cost thin_cost(double rows, i64 runs, const Size& run, const Size& columns) {
    constexpr double kSlowerThanTiles = 1.35;
    constexpr double kMultiplyAddsForTotal = 24;
    const double weights = estimate(round_up(run, 8) * runs * columns);
    const double totals = std::max(estimate(columns) - 4, 0.0);
    return {.multiply_adds = rows * ((kSlowerThanTiles * weights) + (totals * kMultiplyAddsForTotal)),
            .floats_from_memory = weights};
}

std::string address_in(CpuWriter& out, Value* value, const Size& offset) {
    const std::string base = out.input(value);
    return base + " + " + out.offset_in(value, offset);
}

std::string use_engine(CpuWriter& out, const std::string& name, const char* source, DType dtype) {
    out.link(source);
    out.define(fmt::format("namespace ingot::INGOT_ISA {{\nEngine<{}> multiply_{};\n}}\n", dtype, name));
    return "multiply_" + name;
}

std::string prepared_text(CpuWriter& out, const Size& bytes) {
    return fmt::format("static_cast<PreparedBlock*>({})", out.room(bytes));
}

// Each engine takes two bytes for a step of the depth.
Size prepared_bytes(const Panels& panels, const Size& rows) {
    return panels.rounds_rows ? host::prepared_block_bytes(rows, padded_depth(panels) * 2) : 0;
}

std::string weights_text(CpuWriter& out, const Panels& panels, const Size& offset, const Size& rows,
                         const Size& blocks) {
    const DType dtype = panels.data->dtype() == DType::kF64 ? DType::kF64 : DType::kF32;
    const bool is_narrow = panels.format != "f32" && panels.format != kThin;
    const EngineSource engine = engine_for(panels);
    if (dtype == DType::kF32 && panels.format != kThin) {
        out.link("matmul/floats.cpp");
        out.link("matmul/passes.cpp");
    }
    std::vector<CpuWriter::Field> fields{{"engine", use_engine(out, engine.name, engine.source, dtype)},
                                         {"data", out.input(panels.data)},
                                         {"offset", offset}};
    if (is_narrow) {
        out.link(fmt::format("matmul/formats/{}.cpp", panels.format));
        out.define(fmt::format("namespace ingot::INGOT_ISA {{\nWidener widen_{};\n}}\n", panels.format));
        fields.push_back({"widen", "widen_" + panels.format});
    }
    if (panels.scales != nullptr) {
        fields.push_back(
            {"scales", out.fields({{"data", out.input(panels.scales)},
                                   {"zeros", panels.zeros != nullptr ? out.input(panels.zeros) : "nullptr"},
                                   {"block", panels.block},
                                   {"across", panels.across ? "true" : "false"},
                                   {"in_halves", panels.scales->dtype() == DType::kU16 ? "true" : "false"},
                                   {"rounds", panels.rounds_to_halves ? "true" : "false"},
                                   {"book", panels.book != nullptr ? out.input(panels.book) : "nullptr"}})});
    }
    if (panels.rounds_rows && panels.format == "int16") {
        out.link("matmul/short_tiles.cpp");
    }
    if (panels.rounds_rows) {
        fields.push_back({"prepared", prepared_text(out, prepared_bytes(panels, rows) * blocks)});
        fields.push_back({"features", "task.features"});
        out.multiplies_in(bits_in(panels.format) < 16 ? "int8" : (panels.format == "bf16" ? "bfloat16" : "int16"),
                          features_for(panels.format, rows, padded_depth(panels)));
    }
    return out.fields(fields);
}

std::string with_format(const std::string& kernel, const Panels& panels) {
    const std::string stem = panels.format == kThin ? kernel.substr(0, kernel.find('.')) : kernel;
    return panels.format == "f32" ? kernel : stem + "." + panels.format;
}

std::string write_epilogue(CpuWriter& out, const std::string& name, const Expr& epilogue, const Shape& shape, DType sum,
                           EpilogueLanes lanes, const Value* residual) {
    out.epilogue(name, epilogue, shape, sum);
    std::string text = fmt::format("epilogue_of<{}, {}>({}, {})", sum, epilogue.dtype(), name,
                                   sum == DType::kF32 ? plain_epilogue_text(out, epilogue, shape, residual) : "{}");
    if (lanes != EpilogueLanes::kBesideMatrixUnit) {
        return text;
    }
    out.include("matmul/matrix_steps.h");
    return fmt::format("beside_matrix_unit<{}>({}, {})", epilogue.dtype(), text, name);
}

void write_destination(CpuWriter& out, const Node& node, DType sum, EpilogueLanes lanes) {
    const Expr& finish = *node.operation().epilogue();
    const Shape& shape = node.result()->shape();
    Value* residual = nullptr;
    for (const Expr& element : loads_in(finish)) {
        residual = reads_at(element, linearize(indices_of(shape), shape), finish.dtype()) ? element->source : residual;
    }
    const std::string epilogue =
        lanes != EpilogueLanes::kDownColumns
            ? write_epilogue(out, "finish", finish, shape, sum, lanes, residual)
            : fmt::format("epilogue_by_columns<{}, {}>(finish)", sum, out.epilogue_by_columns("finish", finish, shape));
    const Size is_cold = less(kWarmFloats * 4, node.result()->count() * byte_width(finish.dtype()));
    out.line("const Destination<{}> destination{};", sum,
             out.fields({{"data", out.output(node.result())},
                         {"stride", shape.back()},
                         {"epilogue", epilogue},
                         {"is_cold", out.size(is_cold) + " != 0"},
                         {"residual", residual != nullptr ? out.input(residual) : "nullptr"}}));
}

}  // namespace ingot::cpu
