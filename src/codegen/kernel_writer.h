#pragma once

#include <optional>
#include <set>
#include <unordered_map>

#include "ir/graph.h"
#include "support/code_writer.h"

namespace ingot {

/// General kernels are compiled once, for the baseline. Tuned ones are compiled for each instruction set.
enum class Tuning : u8 { kGeneral, kTuned };

struct Work {
    Size units;          // the kernel is called with ranges of these, on any threads
    Size operations;     // a multiply-add is two
    Size scratch_bytes;  // for each thread
};

/// Memory of the instance that starts as zeros and lasts from run to run. Launches that give one name share it.
struct State {
    std::string name;
    i64 bytes = 0;
};

/// One call of a kernel.
struct Launch {
    std::string kernel_name;  // what `inspect` shows
    Tuning tuning = Tuning::kGeneral;
    std::set<std::string> headers;
    std::set<std::string> sources;  // files under kernels/ that are compiled once for each instruction set
    std::string definitions;        // whatever else the body needs, outside any namespace; a unit has equal ones once
    std::string body;  // of `void kernel(const Task& task, i64 begin, i64 end)`; equal bodies are compiled once
    Values buffers;
    State state;  // if it has any bytes, its address follows those of `buffers`
    Shape sizes;
    Work work;
};

using Launches = std::vector<Launch>;

/// Index numbers for a kernel that sees its result as a matrix. No operation has this many axes of its own.
constexpr i64 kRowIndex = 62;
constexpr i64 kColumnIndex = 63;

/// Writes the body of one kernel. Values and run-time sizes become its arguments as they are mentioned, and constant
/// sizes stay in the text, so the same kernel source serves fixed and dynamic shapes.
class KernelWriter : public CodeWriter {
public:
    /// `header` is the file under kernels/ that the body needs.
    KernelWriter(std::string kernel_name, Tuning tuning, const std::string& header);

    void include(const std::string& header) { launch_.headers.insert(header); }
    void link(const std::string& source) { launch_.sources.insert(source); }

    /// The name of a typed pointer to the value's memory.
    std::string input(Value* value);
    std::string output(Value* value);

    /// An i64 expression. A size without indices adds no statement, so it may be printed anywhere.
    std::string size(const Size& size);
    std::string sizes(const Shape& list) {
        return join(list, ", ", [&](const Size& one) { return size(one); });
    }

    /// Writes a line that ends in "{" and starts a scope; and ends the scope.
    void open(std::string_view text);
    void close(std::string_view text = "}");

    // These hold until the current scope ends.
    /// Says what the variable of an index is called.
    void name_index(i64 id, std::string name);
    /// From here on a variable `lanes` selects consecutive values of this index. See `is_vectorizable`.
    void use_lanes(i64 index_id) { scopes_.back().lane_index = index_id; }
    /// Says what holds the accumulator: a vector if lanes are in use, otherwise a scalar.
    void name_accumulator(DType dtype, std::string name);
    /// Says what gives the lanes of `expr`, which is then not computed.
    void name_vector(const Expr& expr, std::string text) {
        scopes_.back().expressions[expr] = {.text = std::move(text), .varying = true};
    }

    /// Writes the statements that compute `expr`, and returns what holds it: a vector if lanes are in use.
    std::string expression(const Expr& expr);
    /// Computes now what `expr` always evaluates and what depends only on the indices named so far.
    void hoist(const Expr& expr);

    /// Writes `const auto NAME = [&](auto lanes, i64 row, i64 column, auto value) {...};`, which applies an epilogue to
    /// a vector of accumulators. The column is the last axis of `shape`, and the row counts through all the others.
    void epilogue(const std::string& name, const Expr& expr, const Shape& shape, DType accumulator_type = DType::kF32);

    Launch finish(Work work);

private:
    struct Operand {
        std::string text;
        bool varying = false;  // a vector
    };

    struct Scope {
        std::unordered_map<Expr, Operand> expressions;
        std::unordered_map<Size, std::string> atoms;
        std::unordered_map<i64, std::string> indices;
        std::optional<i64> lane_index;
    };

    std::string buffer(Value* value, const char* qualifier, const char* stem);
    std::string atom(const AtomPointer& atom);
    bool is_ready(const Expr& expr) const;
    Operand operand(const Expr& expr);
    Operand compute(const Expr& expr);
    Operand compute_load(const Expr& expr);
    Operand compute_guard(const Expr& expr);
    Operand compute_call(const Expr& expr, const std::string& function);
    bool varies(const Expr& expr) const;
    std::string new_name(char stem) { return fmt::format("{}{}", stem, next_name_++); }

    Launch launch_;
    CodeWriter arguments_;
    std::unordered_map<const Value*, std::string> buffer_names_;
    std::vector<Scope> scopes_{1};
    int next_name_ = 0;
};

}  // namespace ingot
