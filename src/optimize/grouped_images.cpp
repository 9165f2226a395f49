#include "optimize/grouped_images.h"

#include <algorithm>

#include "ir/graph/views.h"
#include "ir/operations/normalization.h"

namespace ingot {
namespace {

/// `of_group(batch, group)` for each channel, in the image's rank. Kernels can then load it in whole vectors.
Value* by_channel(Builder& builder, const GroupedImage& image, const std::function<Expr(const Shape&)>& of_group) {
    Shape shape(image.pixels->rank(), 1);
    shape.front() = image.pixels->dim(0);
    shape.back() = image.pixels->dim(-1);
    return builder.map(
        shape, [&](const Shape& at) { return of_group({at.front(), floor_div(at.back(), image.group_width), 0}); });
}

}  // namespace

std::optional<GroupedImage> as_grouped_image(Value* value) {
    Value* planes = without_reshapes(value);
    const std::optional<Transposition> moved = as_transposition(planes);
    if (value->rank() != 3 || planes == value || !moved || planes->rank() < 3 || value->dim(0) != planes->dim(0)) {
        return std::nullopt;
    }
    const i64 channels = planes->dim(1).constant().value_or(0);
    const i64 groups = value->dim(1).constant().value_or(0);
    const std::vector<i64> channels_first = joined({{0, planes->rank() - 1}, axes_from(1, planes->rank() - 1)});
    if (moved->order != channels_first || groups == 0 || channels < 8 || channels % groups != 0) {
        return std::nullopt;
    }
    return GroupedImage{.pixels = moved->source, .groups = groups, .group_width = channels / groups};
}

Value* group_scores(Builder& builder, const GroupedImage& image, double epsilon) {
    const std::vector<i64> places = axes_from(1, image.pixels->rank() - 1);
    const auto grouped = [&](Value* channels) {
        return builder.reshape(channels, {channels->dim(0), image.groups, image.group_width});
    };
    const auto spread = [&](Value* groups) {
        return by_channel(builder, image, [&](const Shape& at) { return load(groups, at); });
    };
    const auto mean_of = [&](Value* terms) {
        return mean_over(builder, grouped(mean_over(builder, terms, places)), {2});
    };

    Centre centre;
    centre.pivot = spread(pivot_of(builder, grouped(pivot_of(builder, image.pixels, places)), {2}));
    centre.shift = spread(mean_of(combined(builder, image.pixels, Function::kSubtract, centre.pivot)));
    Value* variance =
        mean_of(builder.each(deviations_from(builder, image.pixels, centre), [](const Expr& x) { return x * x; }));
    return combined(builder, deviations_from(builder, image.pixels, centre), Function::kMultiply,
                    spread(inverse_deviation(builder, variance, epsilon)));
}

Value* map_before_grouping(Builder& builder, const Shape& shape, const Expr& body) {
    const Exprs loads = length(shape) == 3 ? loads_in(body) : Exprs();
    const auto along_rest = [](const Expr& part) { return uses_index(part, 2); };
    const auto element = std::ranges::find_if(loads, along_rest);
    if (element == loads.end() || (*element)->source->shape() != shape ||
        static_indices(*element) != indices_of(shape)) {
        return nullptr;
    }
    const std::optional<GroupedImage> image = as_grouped_image((*element)->source);
    const Expr marked = with_part_replaced(body, *element, accumulator(element->dtype()));
    const auto is_conditional = [](const Expr& part) {
        return part.kind() == Expr::Kind::kGuard || part.kind() == Expr::Kind::kFault;
    };
    if (!image || image->group_width == 1 || along_rest(marked) || has_part(marked, is_conditional) ||
        !std::ranges::all_of(loads, [](const Expr& one) { return static_indices(one).has_value(); })) {
        return nullptr;
    }
    const Shape at = indices_of(image->pixels->shape());
    Expr moved = substitute_indices(marked, {at.front(), floor_div(at.back(), image->group_width), 0});
    for (const Expr& parameter : loads_in(marked)) {
        Value* table =
            by_channel(builder, *image, [&](const Shape& own) { return substitute_indices(parameter, own); });
        moved = with_part_replaced(
            moved, substitute_indices(parameter, {at.front(), floor_div(at.back(), image->group_width), 0}),
            load(table, at));
    }
    return builder.map(image->pixels->shape(), substitute_accumulator(moved, load(image->pixels, at)));
}

}  // namespace ingot
