// What the methods that call the block product share: how rows and columns are cut up, and the text of its operands.
#pragma once

#include "backends/common/panels.h"
#include "backends/cpu/cpu_writer.h"

namespace ingot::cpu {

/// See `Partition` in kernels/matmul/product.h.
struct Blocks {
    Size row_blocks;
    Size span;
    Size columns;

    Size units() const { return row_blocks * ceil_div(columns, span); }
    std::string text(CpuWriter& out) const;
};

/// The width of the groups that `columns` are computed in: as equal as panels allow, and at most four of them.
i64 column_group(const Size& columns);

/// An even number of blocks, unless one will do. Two cores then keep the same halves of an image from layer to layer.
Size even_blocks(const Size& count, const Size& most);

constexpr i64 kSmallBlockRows = 96;

/// The most rows in a block of floats, and the columns in a unit of work.
std::pair<i64, Size> block_shape(const Size& rows, double floats_per_row, const Size& depth, const Size& columns,
                                 i64 percent);
Blocks blocks_of_floats(const Size& rows, const Size& depth, const Size& columns, i64 percent);

/// Of `rows` times a matrix of `weights` elements, which is read once for each block.
Cost product_cost(double rows, double weights, i64 block_rows = kMostBlockRows);

/// For a matrix of constant weights. Under `--precision` its rows are rounded, if it is large enough to gain by that.
Storage storage_for(const Request& request, const Size& depth, const Size& columns);
/// What `product` costs where the weights are stored so, and `rounded` elements of the rows are read.
Cost cost_with(const Storage& storage, Cost product, double rounded);

/// Whether kernels/matmul/thin.cpp may take that many columns. Its weights are float32, whatever `format` asks for.
bool are_few_columns(const Size& columns, const std::string& format);
/// Of that engine, where each row has `runs` of that length.
Cost thin_cost(double rows, i64 runs, const Size& run, const Size& columns);

/// A pointer to that element.
std::string address_in(CpuWriter& out, Value* value, const Size& offset);

/// Links the engine `multiply_NAME` for elements of that type, and returns its name.
std::string use_engine(CpuWriter& out, const std::string& name, const char* source, DType dtype);
/// A `PreparedBlock*` with that much room.
std::string prepared_text(CpuWriter& out, const Size& bytes);
/// What the panels' engine needs of that for a block of so many rows.
Size prepared_bytes(const Panels& panels, const Size& rows = kMostBlockRows);
/// A `Weights<float>` or `Weights<double>`, for blocks of at most `rows`. Of none if the kernel rounds them itself.
/// So many `blocks` can stay prepared.
std::string weights_text(CpuWriter& out, const Panels& panels, const Size& offset = 0,
                         const Size& rows = kMostBlockRows, const Size& blocks = 1);
/// `kernel`, and the format unless that is float32. All kernels with thin weights have one name.
std::string with_format(const std::string& kernel, const Panels& panels);

/// The last is along the rows too, and has a second form that drives the matrix unit.
enum class EpilogueLanes : u8 { kAlongRows, kDownColumns, kBesideMatrixUnit };

inline EpilogueLanes lanes_for(const Panels& panels) {
    if (panels.rounds_rows && panels.format == "bf16") {
        return EpilogueLanes::kBesideMatrixUnit;
    }
    return panels.format == kThin ? EpilogueLanes::kDownColumns : EpilogueLanes::kAlongRows;
}

/// Defines a function of that name, and returns the `Epilogue` for it. `sum` is the type of the accumulator.
std::string write_epilogue(CpuWriter& out, const std::string& name, const Expr& epilogue, const Shape& shape, DType sum,
                           EpilogueLanes lanes = EpilogueLanes::kAlongRows, const Value* residual = nullptr);

/// Defines `destination`.
void write_destination(CpuWriter& out, const Node& node, DType sum = DType::kF32,
                       EpilogueLanes lanes = EpilogueLanes::kAlongRows);

}  // namespace ingot::cpu
