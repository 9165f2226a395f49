#pragma once

#include "backends/common/kernel_writer.h"
#include "plan/method.h"

namespace ingot::gpu {

/// Of a block in which each thread has an element.
constexpr i64 kThreads = 256;
/// As many must fit a multiprocessor at once, which leaves each 128 registers.
constexpr i64 kResidentThreads = 512;
/// Those of an H100 or H200.
constexpr i64 kMultiprocessors = 132;
constexpr i64 kThreadsToFill = kMultiprocessors * kResidentThreads;

/// Indices for a kernel's own use, beside `kRowIndex` and `kColumnIndex`.
constexpr i64 kBlockIndex = 61;
constexpr i64 kElementIndex = 60;
constexpr i64 kStepIndex = 59;

/// The name of a type in kernels/gpu/.
std::string gpu_type(DType dtype);

/// Writes one kernel in the language of kernels/gpu/portable.h. A GPU's 64-bit arithmetic is slow, so a size whose
/// range allows it is computed in 32 bits.
class GpuWriter final : public KernelWriter {
public:
    /// `header` is a file under kernels/gpu/ that the body needs.
    GpuWriter(std::string name, i64 threads, const std::string& header = "arithmetic.h");

    /// A pointer to `count` elements that the node's launches share.
    std::string scratch(DType dtype, const Size& count);
    /// The pointer that `raise_fault` takes, and its number for `message`, with a comma between them.
    std::string fault(const std::string& message);
    /// Lets a multiprocessor hold only one block.
    void take_all_registers() { launch().kernel.resident_blocks = 1; }

    std::string size(const Size& size) override;
    /// Constants stay in the text, since only launches without sizes are replayed.
    std::string offset_in(Value* /*value*/, const Size& position) override { return size(position); }
    /// An i32 expression, for a size without indices. The run fails if it does not fit.
    std::string narrowed(const Size& size);
    /// "i32" or "i64": a type in which a loop can count a block of threads past `extent`.
    static const char* counter_type(const Size& extent);

    /// Says what the variable of an index is called until the scope ends, and returns the index.
    Size name_index(i64 id, const Size& extent, std::string name);
    /// The same for a new variable.
    Size define_index(i64 id, const Size& extent, const std::string& name, const std::string& value);
    /// Defines `element`, which numbers the grid's threads, and ends those from `count` on.
    Size each_element(const Size& count);

    /// Stores one element of the node's result: `epilogue`, with `value` as its accumulator.
    void store(const Node& node, const Expr& epilogue, const Shape& indices, DType value_type,
               const std::string& value);

    Launch finish(const Size& blocks, const Size& operations);
    /// For a kernel that began with `each_element`.
    Launch finish_elements(const Size& count, const Size& operations);

private:
    const char* type_of(const Size& size) const override { return counter_type(size); }
    std::string type_of(DType dtype, bool /*varying*/) const override { return gpu_type(dtype); }
    std::string suffix_for(const Atom& atom) const override;
    Operand compute(const Expr& expr, std::vector<Operand> operands) override;
};

/// Why some device would not accept the kernels that `launches` writes for the node, or null.
const char* objection_to(const Node& node, const std::function<Launches()>& launches);
/// Whether an epilogue that grows after that check cannot give cause for one.
bool surely_fits(const Expr& epilogue);

/// A method for every node of its operation that all devices can run, unless `refusal` gives a reason.
Method device_method(const char* name, const char* operation, Launches (*launches)(const Node&),
                     const char* (*refusal)(const Node&) = nullptr);

}  // namespace ingot::gpu
