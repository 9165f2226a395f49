#pragma once

#include <set>
#include <unordered_map>

#include "codegen/kernel_writer.h"

namespace ingot {

/// One call of a kernel on the device.
struct GpuLaunch {
    std::string kernel_name;  // what `inspect` shows
    std::set<std::string> headers;
    std::string definition;            // from the parameters on; equal ones are compiled once
    i64 threads = 0;                   // of each block
    bool needs_all_registers = false;  // so that a multiprocessor may hold only one block
    Size blocks;
    Size operations;
    Values buffers;  // null stands for the node's scratch memory
    Shape sizes;
    /// A kernel that has any takes the fault record first, and the number of the first of these last.
    std::vector<std::string> faults;
    Shape narrowed;  // sizes that the kernel holds in 32 bits, though they are not known to fit
};

/// What one node does on the device.
struct GpuWork {
    std::vector<GpuLaunch> launches;
    Size scratch_words;  // of 32 bits, which the launches share
};

/// The most that a narrowed size may be, with room to add a tile to it.
constexpr i64 kLargestNarrowedSize = (i64{1} << 31) - (i64{1} << 16);

/// Indices for a kernel's own use, beside `kRowIndex` and `kColumnIndex`.
constexpr i64 kBlockIndex = 61;
constexpr i64 kElementIndex = 60;
constexpr i64 kStepIndex = 59;

/// The name of a type in kernels/gpu/.
std::string gpu_type(DType dtype);

/// Writes one kernel in the language of kernels/gpu/portable.h, as `KernelWriter` does for the CPU. A GPU's 64-bit
/// arithmetic is slow, so a size whose range allows it is computed in 32 bits.
class GpuWriter : public CodeWriter {
public:
    /// `header` is a file under kernels/gpu/ that the body needs.
    GpuWriter(std::string kernel_name, i64 threads, const std::string& header = "arithmetic.h");

    /// The name of a typed pointer to the value's memory.
    std::string input(Value* value);
    std::string output(Value* value);
    std::string scratch(DType dtype);
    /// The pointer that `raise_fault` takes, and its number for `message`, with a comma between them.
    std::string fault(const std::string& message);

    /// An i32 or i64 expression. A size without indices adds no statement, so it may be printed anywhere.
    std::string size(const Size& size);
    /// An i32 expression, for a size without indices. The run fails if it does not fit.
    std::string narrowed(const Size& size);
    /// "i32" or "i64": a type in which a loop can count a block of threads past `extent`.
    static const char* counter_type(const Size& extent);

    /// Writes a line that ends in "{" and starts a scope; and ends the scope.
    void open(std::string_view text);
    void close(std::string_view text = "}");

    // These hold until the current scope ends.
    /// Says what the variable of an index is called, and returns the index.
    Size name_index(i64 id, const Size& extent, std::string name);
    /// The same for a new variable.
    Size define_index(i64 id, const Size& extent, const std::string& name, const std::string& value);
    void name_accumulator(DType dtype, std::string name);

    /// Defines `element`, which numbers the grid's threads, and ends those from `count` on.
    Size each_element(const Size& count);

    /// Writes the statements that compute `expr`, and returns what holds it.
    std::string expression(const Expr& expr);

    GpuLaunch finish(const Size& blocks, const Size& operations);
    /// For a kernel that began with `each_element`.
    GpuLaunch finish_elements(const Size& count, const Size& operations);

private:
    struct Scope {
        std::unordered_map<Expr, std::string> expressions;
        std::unordered_map<Size, std::string> atoms;
        std::unordered_map<i64, std::string> indices;
    };

    std::string buffer(Value* value, const std::string& type, const char* stem);
    std::string atom(const AtomPointer& atom);
    std::string formula(const Atom& atom);
    std::string compute(const Expr& expr);
    std::string compute_load(const Expr& expr);
    std::string compute_guard(const Expr& expr);
    std::string new_name(char stem) { return fmt::format("{}{}", stem, next_name_++); }

    GpuLaunch launch_;
    std::vector<std::string> buffer_declarations_;  // "type, name"
    std::unordered_map<const Value*, std::string> buffer_names_;
    std::vector<Scope> scopes_{1};
    int next_name_ = 0;
};

}  // namespace ingot
