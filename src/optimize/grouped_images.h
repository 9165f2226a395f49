// A group norm sees its image as `[batch, groups, the rest]`, which needs the channels first. These functions do the
// same work with the channels last, so that the image need not be transposed there and back.
#pragma once

#include "ir/graph/builder.h"

namespace ingot {

struct GroupedImage {
    Value* pixels = nullptr;  // with the channels last
    i64 groups = 0;
    i64 group_width = 0;
};

std::optional<GroupedImage> as_grouped_image(Value* value);

// These two give images with the channels last.
/// The standard scores within each group.
Value* group_scores(Builder& builder, const GroupedImage& image, double epsilon);
/// Of a map that combines a grouped image, where it lies, with parameters of its groups. Null for any other.
Value* map_before_grouping(Builder& builder, const Shape& shape, const Expr& body);

}  // namespace ingot
