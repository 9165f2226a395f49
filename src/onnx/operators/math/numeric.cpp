// Running totals and determinants.
#include "ir/operations/numeric.h"
#include "onnx/common/axes.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

void accumulate(NodeImport& node, Cumulative cumulative, const Size& axis) {
    Builder& builder = node.builder();
    Value* data = node.input(0, 1);
    if (data->dtype() == DType::kBool) {
        fail("it needs numbers, not bools; cast the operand");
    }
    cumulative.source = builder.reshape(data, Axes(builder, {axis}, data->rank()).fold_around(data->shape()));
    node.set_output(builder.reshape(builder.add(cumulative, cumulative.source->type()), data->shape()));
}

template <Cumulative::Total Total>
void import_cumulative(NodeImport& node) {
    Cumulative cumulative;
    cumulative.total = Total;
    cumulative.reverse = node.flag("reverse");
    cumulative.exclusive = node.flag("exclusive");
    accumulate(node, cumulative, node.size(1));
}

void import_log_cum_sum_exp(NodeImport& node) {
    real_input(node, 0, 1);
    Cumulative cumulative;
    cumulative.total = Cumulative::Total::kLogSumExp;
    accumulate(node, cumulative, node.integer("axis", 0));
}

void import_det(NodeImport& node) {
    Value* matrices = real_input(node, 0, 2);
    node.builder().require_equal(matrices->dim(-2), matrices->dim(-1), "the height and the width of the matrices");
    const Type type{.dtype = matrices->dtype(), .shape = part_of(matrices->shape(), 0, matrices->rank() - 2)};
    node.set_output(node.builder().add(Determinant(matrices), type));
}

}  // namespace

Operators numeric_operators() {
    return {
        {"CumProd", 26, import_cumulative<Cumulative::Total::kProduct>},
        {"CumSum", 11, import_cumulative<Cumulative::Total::kSum>},
        {"Det", 11, import_det},
        {"LogCumSumExp", 29, import_log_cum_sum_exp},
    };
}

}  // namespace ingot::onnx
