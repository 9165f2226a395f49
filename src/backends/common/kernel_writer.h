#pragma once

#include <optional>
#include <unordered_map>

#include "plan/launch.h"
#include "support/code_writer.h"

namespace ingot {

/// Index numbers for a kernel that sees its result as a matrix. No operation has this many axes of its own.
constexpr i64 kRowIndex = 62;
constexpr i64 kColumnIndex = 63;

/// Writes the body of one kernel, in the dialect of a derived class. Values and run-time sizes become its arguments as
/// they are mentioned, and constant sizes stay in the text, so the same kernel source serves fixed and dynamic shapes.
class KernelWriter : public CodeWriter {
public:
    /// `header` is the file under kernels/ that the body needs.
    KernelWriter(std::string name, const std::string& header)
        : launch_{{.name = std::move(name), .headers = {header}}} {}
    virtual ~KernelWriter() = default;

    void include(const std::string& header) { launch_.kernel.headers.insert(header); }

    /// The name of a typed pointer to the value's memory.
    std::string input(Value* value);
    std::string output(Value* value) { return buffer({.value = value, .is_written = true}, value->dtype()); }

    /// An integer expression. A size without indices adds no statement, so it may be printed anywhere.
    virtual std::string size(const Size& size);
    std::string sizes(const Shape& list) {
        return join(list, ", ", [&](const Size& one) { return size(one); });
    }

    /// The same for a position in the memory of `value`. Its fixed part becomes an argument even if it is a constant,
    /// so that the steps of an unrolled loop share a kernel.
    virtual std::string offset_in(Value* value, const Size& position);
    /// The name of an argument that has this size, which has no index.
    std::string argument(const Size& size);

    /// Writes a line that ends in "{" and starts a scope; and ends the scope.
    void open(std::string_view text);
    void close(std::string_view text = "}");

    // These hold until the current scope ends.
    /// Says what the variable of an index is called.
    void name_index(i64 id, std::string name) { scope().indices[id] = std::move(name); }
    /// Says what holds the accumulator: a vector if lanes are in use, otherwise a scalar.
    void name_accumulator(DType dtype, std::string name);

    /// Writes the statements that compute `expr`, and returns what holds it: a vector if lanes are in use.
    std::string expression(const Expr& expr);

protected:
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

    struct Pointer {
        std::string name;
        DType dtype;
        const char* qualifier;
    };

    // The dialect.
    virtual const char* type_of(const Size& size) const = 0;
    virtual std::string type_of(DType dtype, bool varying) const = 0;
    virtual std::string suffix_for(const Atom& atom) const = 0;
    /// Of any kind but a load or a guard.
    virtual Operand compute(const Expr& expr, std::vector<Operand> operands) = 0;

    Scope& scope() { return scopes_.back(); }
    Operand operand(const Expr& expr);
    std::string buffer(const Argument& argument, DType dtype);
    std::string atom(const AtomPointer& atom);
    const std::vector<Pointer>& pointers() const { return pointers_; }
    Launch& launch() { return launch_; }
    Launch finish_with(std::string body, Work work);

private:
    Operand compute_load(const Expr& expr);
    Operand compute_guard(const Expr& expr);
    bool varies(const Expr& expr) const;
    std::string new_name(char stem) { return fmt::format("{}{}", stem, next_name_++); }

    Launch launch_;
    std::vector<Pointer> pointers_;                    // one for each of the launch's buffers
    std::unordered_map<const Value*, Shape> origins_;  // from which `offset_in` has counted
    std::vector<Scope> scopes_{1};
    int next_name_ = 0;
};

}  // namespace ingot
