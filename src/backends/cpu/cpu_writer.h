#pragma once

#include <variant>

#include "backends/common/kernel_writer.h"
#include "plan/method.h"

namespace ingot::cpu {

/// Writes the body of `void kernel(const Task& task, i64 begin, i64 end)` in C++.
class CpuWriter final : public KernelWriter {
public:
    struct Field {
        const char* name;
        std::variant<Size, std::string> value;
    };

    CpuWriter(std::string name, Tuning tuning, const std::string& header);

    void link(const std::string& source) { launch().kernel.sources.insert(source); }
    void define(const std::string& text) { launch().kernel.definitions.insert(text); }

    /// For `inspect` and `create`.
    void multiplies_in(const std::string& arithmetic, u32 features = 0) {
        launch().kernel.arithmetic = arithmetic;
        launch().kernel.features |= features;
    }

    /// A `void*` to so many bytes after the scratch that `finish` is told of. All who ask share one room.
    std::string room(const Size& bytes) {
        room_bytes_ = max(room_bytes_.value_or(bytes), bytes);
        return "room";
    }

    /// Writes a call. The arguments of a list are evaluated in order, so buffers get the same numbers on every host.
    void call(const std::string& function, const std::vector<std::string>& arguments) {
        line("{}({});", function, join(arguments));
    }

    /// An initializer that names its fields, so that the C++ compiler checks them.
    std::string fields(const std::vector<Field>& list);

    // These two hold until the current scope ends.
    /// From here on a variable `lanes` selects consecutive values of this index. See `is_vectorizable`.
    void use_lanes(i64 index_id) { scope().lane_index = index_id; }
    /// Says what gives the lanes of `expr`, which is then not computed.
    void name_vector(const Expr& expr, std::string text) {
        scope().expressions[expr] = {.text = std::move(text), .varying = true};
    }

    /// Computes now what `expr` always evaluates and what depends only on the indices named so far.
    void hoist(const Expr& expr);

    /// Writes `const auto NAME = [&](auto lanes, i64 row, i64 column, auto value) {...};`, which applies an epilogue to
    /// a vector of accumulators. The column is the last axis of `shape`, and the row counts through all the others.
    void epilogue(const std::string& name, const Expr& expr, const Shape& shape, DType accumulator_type = DType::kF32);
    /// The same with the lanes down a column. Where they cannot be, it takes one accumulator, and this returns false.
    bool epilogue_by_columns(const std::string& name, const Expr& expr, const Shape& shape);

    Launch finish(Work work);

private:
    const char* type_of(const Size& /*size*/) const override { return "i64"; }
    std::string type_of(DType dtype, bool varying) const override;
    std::string suffix_for(const Atom& /*atom*/) const override { return ""; }
    Operand compute(const Expr& expr, std::vector<Operand> operands) override;
    bool is_ready(const Expr& expr);
    void write_epilogue(const std::string& name, const Expr& element, DType accumulator_type, std::optional<i64> lanes);

    std::optional<Size> room_bytes_;
};

}  // namespace ingot::cpu
