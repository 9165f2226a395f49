// With stride s, output position `q * s + r` of a transposed convolution takes only every s-th tap, starting at `r`.
// So an ordinary convolution with s times the filters computes all phases `r` for each `q`, and a map interleaves them.
//
// Where s does not divide the window, some phases have a tap less. They get a convolution of their own, because a tap
// of zero would carry an infinity to results that do not read it.
#include <numeric>
#include <ranges>

#include "ir/graph/builder.h"
#include "ir/operations/linear.h"
#include "optimize/passes.h"

namespace ingot {
namespace {

constexpr i64 kFewestLanes = 8;

/// The phases along an axis that start at the taps `[first, first + count)`, and have equally many.
struct Phases {
    i64 first;
    i64 count;
    i64 taps;
};

/// Pixel `i` and tap `t` go to the position `i * stride + t * dilation - pad`.
struct Axis {
    i64 taps;
    i64 stride;
    i64 dilation;
    Size pad;
    Size output;
    i64 common = std::gcd(stride, dilation);
    i64 period = stride / common;     // from one tap of a phase to its next
    i64 spacing = dilation / common;  // between the pixels that these read

    std::vector<Phases> kinds() const {
        const i64 longer = taps % period;
        std::vector<Phases> found{{0, longer, (taps / period) + 1}, {longer, period - longer, taps / period}};
        std::erase_if(found, [](const Phases& phases) { return phases.count == 0 || phases.taps == 0; });
        return found;
    }

    /// The tap that starts the phase of a position, if any tap reaches it.
    Size first_tap(const Size& position) const {
        i64 inverse = 1;
        while (inverse * spacing % period != 1 % period) {
            ++inverse;
        }
        return floor_mod(floor_mod(floor_div(position + pad, common), period) * inverse, period);
    }

    /// The pixel that this tap takes to the position.
    Size pixel(const Size& position, const Size& tap) const {
        return floor_div(position + pad - tap * dilation, stride);
    }
    Size first_pixel(const Phases& phases) const { return pixel(stride - 1, phases.first + phases.count - 1); }
};

class Untransposer {
public:
    Untransposer(Builder& builder, const Conv& conv, const Shape& result)
        : builder_(builder), conv_(conv), result_(result), at_(indices_of(result)) {
        for (i64 axis = 0; axis < length(conv.window.strides); ++axis) {
            axes_.push_back({.taps = conv.weights->dim(axis + 2).value(),
                             .stride = conv.window.strides[axis],
                             .dilation = conv.window.dilations[axis],
                             .pad = conv.window.pads[axis],
                             .output = result[axis + 1]});
        }
    }

    Value* run() { return builder_.map(result_, element()); }

private:
    /// Such a layer stays depthwise, over one copy of the channels for each phase.
    bool is_depthwise() const {
        return conv_.groups >= kFewestLanes && conv_.weights->dim(0) == conv_.groups && conv_.weights->dim(1) == 1;
    }

    /// The result where the position is of the kinds chosen so far.
    Expr element() {
        if (chosen_.size() == axes_.size()) {
            return element_of_chosen();
        }
        const Axis& axis = axes_[chosen_.size()];
        const Size& position = at_[chosen_.size() + 1];
        const Expr zero = literal(DType::kF32, 0);
        const std::vector<Phases> kinds = axis.kinds();
        Expr found = zero;
        for (const Phases& phases : std::views::reverse(kinds)) {
            chosen_.push_back(phases);
            found = guard(holds(less(axis.first_tap(position), phases.first + phases.count)), element(), found);
            chosen_.pop_back();
        }
        return guard(holds(equal(floor_mod(position + axis.pad, axis.common), 0)), found, zero);
    }

    Expr element_of_chosen() {
        const Size filters = is_depthwise() ? conv_.groups : conv_.weights->dim(1);
        Shape filter_axes{is_depthwise() ? 1 : conv_.groups};  // of the new convolution: group, phases, old filter
        Shape filter{floor_div(at_.back(), filters)};
        Shape shape{result_.front()};
        Shape source{at_.front()};
        Conv direct = conv_;
        direct.transposed = false;
        direct.window = {.strides = std::vector<i64>(axes_.size(), 1)};
        for (std::size_t number = 0; number < axes_.size(); ++number) {
            const Axis& axis = axes_[number];
            const Phases& phases = chosen_[number];
            const Size first = axis.first_pixel(phases);
            const Size tap = phases.count == 1 ? phases.first : axis.first_tap(at_[number + 1]);
            direct.window.dilations.push_back(axis.spacing);
            direct.window.pads.push_back((phases.taps - 1) * axis.spacing - first);
            shape.push_back(max(axis.pixel(axis.output - 1, phases.first) + 1 - first, 1));
            source.push_back(axis.pixel(at_[number + 1], axis.first_tap(at_[number + 1])) - first);
            filter_axes.emplace_back(phases.count);
            filter.push_back(tap - phases.first);
        }
        filter_axes.push_back(filters);
        filter.push_back(floor_mod(at_.back(), filters));
        shape.push_back(product(filter_axes));
        source.push_back(linearize(filter, filter_axes));
        direct.weights = weights_of_chosen(filter_axes);
        if (is_depthwise()) {
            direct.groups = shape.back().value();
            direct.input = repeated_input(direct.groups / conv_.groups);
        }
        return load(builder_.add(direct, {.dtype = DType::kF32, .shape = shape}), source);
    }

    /// A convolution reads a few parts where they lie.
    Value* repeated_input(i64 times) {
        constexpr i64 kFewParts = 16;
        const i64 last = length(result_) - 1;
        if (times <= kFewParts) {
            return builder_.concat(Values(times, conv_.input), last);
        }
        return builder_.map(with_entry(conv_.input->shape(), last, times * conv_.groups), [&](const Shape& at) {
            return load(conv_.input, with_entry(at, last, floor_mod(at.back(), conv_.groups)));
        });
    }

    Value* weights_of_chosen(const Shape& filter_axes) {
        const Size channels = floor_div(conv_.weights->dim(0), conv_.groups);
        Shape shape{product(filter_axes), channels};
        for (const Phases& phases : chosen_) {
            shape.emplace_back(phases.taps);
        }
        return builder_.map(shape, [&](const Shape& at) {
            const Shape filter = delinearize(at[0], filter_axes);
            Shape source =
                is_depthwise() ? Shape{filter.back(), 0} : Shape{filter.front() * channels + at[1], filter.back()};
            for (std::size_t number = 0; number < axes_.size(); ++number) {
                const Phases& phases = chosen_[number];
                source.push_back((phases.taps - 1 - at[number + 2]) * axes_[number].period + phases.first +
                                 filter[number + 1]);
            }
            return load(conv_.weights, source);
        });
    }

    Builder& builder_;
    const Conv& conv_;
    Shape result_;
    Shape at_;
    std::vector<Axis> axes_;
    std::vector<Phases> chosen_;  // for the first axes
};

}  // namespace

void untranspose_convolutions(Graph& graph) {
    rewrite_each<Conv>(graph, [](Builder& builder, const Conv& conv, const Node& node) {
        const bool suits =
            conv.transposed && conv.finish == accumulator(DType::kF32) && node.result()->rank() <= 5 &&
            constants_of(conv.weights->shape()) && conv.weights->count() != 0 &&
            estimate(node.result()->count()) * estimate(conv.weights->dim(0)) >= worth_packing(conv.weights);
        return suits ? Untransposer(builder, conv, node.result()->shape()).run() : nullptr;
    });
}

}  // namespace ingot
