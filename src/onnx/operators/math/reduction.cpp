#include "onnx/common/axes.h"
#include "onnx/common/elementwise.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

/// What a reduction works on. Its results keep the reduced axes, with size 1.
struct Reducer {
    Builder& builder;
    Value* data;
    Shape marks;

    Value* reduce(Reduction reduction, Value* terms) const { return builder.reduce_axes(reduction, terms, marks); }
    Value* sum(Value* terms) const { return reduce(Reduction::kSum, terms); }

    Value* as_reals() const { return builder.cast(data, real_type(data->dtype())); }
};

Expr square(const Expr& x) { return x * x; }

template <Reduction Kind>
Value* plain(const Reducer& in) {
    return in.reduce(Kind, in.data->dtype() == DType::kBool ? in.builder.cast(in.data, DType::kI32) : in.data);
}

Value* largest(const Reducer& in) {
    Value* found = plain<Reduction::kMax>(in);
    return in.data->dtype() == DType::kBool ? in.builder.each(found, [](const Expr& x) { return less(0, x); }) : found;
}

Value* mean(const Reducer& in) {
    Size count = 1;
    for (i64 axis = 0; axis < in.data->rank(); ++axis) {
        count *= select(in.marks[axis], in.data->dim(axis), 1);
    }
    const DType dtype = in.data->dtype();
    const DType wide = is_float(dtype) || dtype == DType::kU64 ? dtype : DType::kI64;
    // The mean of nothing is 0, as in ONNX Runtime. Exporters rely on that for an empty bag of embeddings.
    return in.builder.each(in.sum(in.builder.cast(in.data, wide)),
                           [&](const Expr& sum) { return sum / size_as(wide, max(count, 1)); });
}

Value* sum_of_squares(const Reducer& in) { return in.sum(in.builder.each(in.data, square)); }

Value* l1_norm(const Reducer& in) { return in.sum(in.builder.each(in.data, abs)); }

Value* l2_norm(const Reducer& in) { return in.builder.each(in.sum(in.builder.each(in.as_reals(), square)), sqrt); }

Value* log_sum(const Reducer& in) { return in.builder.each(in.sum(in.as_reals()), log); }

/// The largest element is taken out of the sum, so that no exponential overflows.
Value* log_sum_exp(const Reducer& in) {
    Value* reals = in.as_reals();
    Value* shift = in.builder.each(in.reduce(Reduction::kMax, reals),
                                   [](const Expr& x) { return select(is_finite(x), x, like(x, 0)); });
    Value* terms = in.builder.map(reals->shape(), [&](const Shape& at) {
        return exp(load(reals, at) - load_broadcast(shift, at, reals->shape()));
    });
    return in.builder.elementwise({in.sum(terms), shift}, [](const Exprs& x) { return log(x[0]) + x[1]; });
}

void set_reduced_output(NodeImport& node, const Axes& axes, Value* reduced) {
    const Binding kept = node.typed(reduced);
    node.set_output(0, node.flag("keepdims", true) ? kept : axes.removed_from(node.builder(), kept));
}

template <Value* (*Compute)(const Reducer&), int AxesInputSince = 18>
void import_reduce(NodeImport& node) {
    Builder& builder = node.builder();
    Value* data = node.input(0);
    Shape given = attribute_or_input(node, "axes", 1, AxesInputSince).value_or(Shape());
    if (data->rank() == 0) {
        given.clear();  // as in ONNX Runtime, for what a Squeeze has left of one element
    }
    const bool empty_means_none = node.flag("noop_with_empty_axes");
    const Axes axes(builder, given.empty() && !empty_means_none ? counting(data->rank()) : given, data->rank(),
                    Axes::Repeats::kAllowed);
    Value* reduced = Compute({.builder = builder, .data = data, .marks = axes.marks()});
    set_reduced_output(node, axes, builder.cast(reduced, data->dtype()));
}

template <Reduction First, Reduction Last>
void import_position(NodeImport& node) {
    Builder& builder = node.builder();
    Value* data = node.input(0);
    if (data->rank() == 0) {
        node.ignore("axis", "keepdims", "select_last_index");
        node.set_output(builder.scalar(Size(0)));
        return;
    }
    const i64 axis = node.axis("axis", data->rank(), 0);
    const Axes axes(builder, {axis}, data->rank());
    builder.require(either(less(0, data->dim(axis)), equal(product(axes.spread({1}, data->shape(), "sizes")), 0)),
                    fmt::format("axis {} is empty, so it has no largest or smallest element", axis));
    set_reduced_output(node, axes,
                       builder.reduce_axes(node.flag("select_last_index") ? Last : First, data, axes.marks()));
}

void import_hardmax(NodeImport& node) {
    Builder& builder = node.builder();
    Value* data = node.input(0, 1);
    const bool flattens = node.opset() < 13;
    const i64 first = node.axis("axis", data->rank(), flattens ? 1 : -1);
    const i64 last = flattens ? data->rank() : first + 1;
    const Axes axes(builder, counting(last - first, first), data->rank());
    Value* winners = builder.reduce_axes(Reduction::kFirstMax, data, axes.marks());
    node.set_output(builder.map(data->shape(), [&](const Shape& at) {
        const Expr own = linearize(part_of(at, first, last), part_of(data->shape(), first, last));
        return cast(data->dtype(), equal(load_broadcast(winners, at, data->shape()), own));
    }));
}

}  // namespace

Operators reduction_operators() {
    using enum Reduction;
    return {
        {"ArgMax", 1, import_position<kFirstMax, kLastMax>},
        {"ArgMin", 1, import_position<kFirstMin, kLastMin>},
        {"Hardmax", 1, import_hardmax},
        {"ReduceL1", 1, import_reduce<l1_norm>},
        {"ReduceL2", 1, import_reduce<l2_norm>},
        {"ReduceLogSum", 1, import_reduce<log_sum>},
        {"ReduceLogSumExp", 1, import_reduce<log_sum_exp>},
        {"ReduceMax", 1, import_reduce<largest>},
        {"ReduceMean", 1, import_reduce<mean>},
        {"ReduceMin", 1, import_reduce<plain<kMin>>},
        {"ReduceProd", 1, import_reduce<plain<kProduct>>},
        {"ReduceSum", 1, import_reduce<plain<kSum>, 13>},
        {"ReduceSumSquare", 1, import_reduce<sum_of_squares>},
    };
}

}  // namespace ingot::onnx
