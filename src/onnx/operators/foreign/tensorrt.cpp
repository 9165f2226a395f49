// TensorRT's plugins for non-maximum suppression, and MMDeploy's variant. Each gives a fixed number of detections.
//
// A candidate is one class of one box. Its number is `box * classes + class`, and -1 stands for none.
#include <cmath>

#include "ir/operations/selection.h"
#include "onnx/common/axes.h"
#include "onnx/common/detection.h"
#include "onnx/common/elementwise.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

/// No schema checks these attributes, and exporters write them as integers, reals or lists of one.
double number(NodeImport& node, const std::string& name, std::optional<double> otherwise = std::nullopt) {
    const Attribute* given = node.attribute(name, Attribute::Kind::kUndefined);
    if (given == nullptr) {
        return node.real(name, otherwise);
    }
    if (given->ints.size() + given->floats.size() > 1 || !given->strings.empty()) {
        fail("the attribute {} must be one number", in_quotes(name));
    }
    return given->ints.empty() ? (given->floats.empty() ? 0 : given->floats[0]) : static_cast<double>(given->ints[0]);
}

i64 count_of(NodeImport& node, const std::string& name) {
    const double count = number(node, name);
    if (!(count >= 1 && count <= std::numeric_limits<i32>::max())) {
        fail("the attribute {} is {}, but must be a positive count", in_quotes(name), count);
    }
    return static_cast<i64>(count);
}

/// The positions of the `count` largest along the middle axis, best first.
Value* best_of(Builder& builder, Value* scores, const Size& count) {
    TopK top;
    top.source = scores;
    return builder.add(top, {DType::kI64, {scores->dim(0), min(count, scores->dim(1)), scores->dim(2)}});
}

/// The operands, and what is made of them once the detections are chosen.
class Candidates {
public:
    explicit Candidates(NodeImport& node) : node_(node), builder_(node.builder()) {
        node.ignore("plugin_version", "plugin_namespace");
        Value* scores = builder_.cast(real_input(node, 1, 3, 4), DType::kF32);
        Value* boxes = builder_.cast(real_input(node, 0, 3, 4), DType::kF32);
        classes_ = product(part_of(scores->shape(), 2));
        const Size count = builder_.require_equal(boxes->dim(1), scores->dim(1), "the numbers of boxes and of scores");
        batch_ = builder_.require_equal(boxes->dim(0), scores->dim(0), "the batch sizes of the boxes and the scores");
        const Size variants = boxes->rank() == 4 ? boxes->dim(2) : 1;
        builder_.require(equal(boxes->dim(-1), 4), "a box needs 4 numbers, not {}", {boxes->dim(-1)});
        builder_.require(broadcasts_to(variants, classes_), "it has boxes for {} classes, but scores for {}",
                         {variants, classes_});
        boxes_ = builder_.reshape(boxes, {batch_, count, variants, 4});
        scores_ = builder_.reshape(scores, {batch_, count, classes_});
    }

    const Size& batch() const { return batch_; }
    const Size& classes() const { return classes_; }
    Expr box_of(const Expr& candidate) const { return candidate / Expr(classes_); }
    Expr class_of(const Expr& candidate) const { return apply(Function::kRemainder, {candidate, classes_}); }

    /// The scores `[batch, boxes, classes]`, with minus infinity for those that are out of the running.
    Value* admitted(const std::function<Expr(const Expr&)>& passes, double background) const {
        return builder_.map(scores_->shape(), [&](const Shape& at) {
            const Expr score = load(scores_, at);
            const Expr is_object = negation(equal(size_as(DType::kF32, at[2]), background));
            return select(passes(score) & is_object, score, like(score, -kInfinite));
        });
    }

    Expr score(const Size& image, const Expr& candidate) const {
        return load(scores_, {image, box_of(candidate), class_of(candidate)});
    }

    Expr variant_of(const Expr& candidate) const { return class_of(candidate) * Expr(less(1, boxes_->dim(2))); }
    Expr coordinate(const Size& image, const Expr& candidate, const Size& which) const {
        return load(boxes_, {image, box_of(candidate), variant_of(candidate), which});
    }
    /// Its place among the boxes of its image.
    Expr row_of(const Expr& candidate) const {
        return box_of(candidate) * Expr(boxes_->dim(2)) + variant_of(candidate);
    }

    /// Keeps the `count` best of `survivors [batch, any]`.
    void choose(Value* survivors, i64 count) {
        Value* scores = builder_.map({batch_, survivors->dim(1), 1}, [&](const Shape& at) {
            const Expr candidate = load(survivors, Shape{at[0], at[1]});
            return guard(at_most(0, candidate), score(at[0], candidate), literal(DType::kF32, -kInfinite));
        });
        Value* best = best_of(builder_, scores, count);
        chosen_ = builder_.map({batch_, count}, [&](const Shape& at) {
            return guard(holds(less(at[1], best->dim(1))), load(survivors, {at[0], load(best, Shape{at[0], at[1], 0})}),
                         Size(-1));
        });
    }

    /// An output `[batch, detections, inner...]`, which is `padding` past the last detection.
    Binding each_chosen(const Shape& inner, ElementType type, double padding,
                        const std::function<Expr(const Shape& at, const Expr& candidate)>& element) const {
        const DType dtype = traits(type).carrier;
        Value* result = builder_.map(joined({chosen_->shape(), inner}), [&](const Shape& at) {
            const Expr candidate = load(chosen_, part_of(at, 0, 2));
            return guard(at_most(0, candidate), cast(dtype, element(at, candidate)), literal(dtype, padding));
        });
        return {.value = result, .type = type};
    }

    Binding labels(ElementType type, double padding) const {
        return each_chosen({}, type, padding, [&](const Shape&, const Expr& candidate) { return class_of(candidate); });
    }

    Binding counts(const Shape& shape) const {
        Value* flags =
            each_chosen({}, ElementType::kInt32, 0, [](const Shape&, const Expr&) { return holds(1); }).value;
        return {.value = builder_.reshape(builder_.reduce_axes(Reduction::kSum, flags, {0, 1}), shape),
                .type = ElementType::kInt32};
    }

    ElementType real_type() const { return node_.input_type(0); }

private:
    NodeImport& node_;
    Builder& builder_;
    Size batch_;
    Size classes_;
    Value* boxes_ = nullptr;
    Value* scores_ = nullptr;
    Value* chosen_ = nullptr;
};

/// For `boxes [rows, count, 4]` in the order of their scores, and flags `[rows, classes, count]` that say which take
/// part: the first `limit` of each class that no earlier one overlaps by more than `threshold`.
Value* surviving_places(Builder& builder, Value* boxes, Value* flags, float threshold, i64 limit) {
    Suppress suppress;
    suppress.boxes = boxes;
    suppress.scores = builder.cast(flags, DType::kF32);
    suppress.overlap_threshold = literal(DType::kF32, threshold);
    suppress.score_threshold = literal(DType::kF32, 0);
    return builder.add(suppress, {DType::kI64, {flags->dim(0), flags->dim(1), min(limit, flags->dim(2))}});
}

/// A corner of a box of EfficientNMS_TRT. With anchors, the boxes that it is given are corrections of those.
Expr decoded(const std::function<Expr(const Size&)>& given, const std::function<Expr(const Size&)>& anchor,
             bool centred, const Size& which) {
    const Size first = floor_mod(which, 2);
    const Expr is_lower = holds(less(which, 2));
    if (centred) {
        const Expr centre = anchor ? given(first) * anchor(first + 2) + anchor(first) : given(first);
        const Expr side = anchor ? exp(given(first + 2)) * anchor(first + 2) : given(first + 2);
        return select(is_lower, centre - side * 0.5, centre + side * 0.5);
    }
    const auto ordered = [&](const auto& box) {
        return select(is_lower, minimum(box(first), box(first + 2)), maximum(box(first), box(first + 2)));
    };
    return anchor ? ordered(given) + ordered(anchor) : given(which);
}

Value* anchors_of(const NodeImport& node, const Size& batch) {
    Builder& builder = node.builder();
    Value* anchors = builder.cast(real_input(node, 2, 3, 3), DType::kF32);
    builder.require(both(broadcasts_to(anchors->dim(0), batch),
                         both(equal(anchors->dim(1), node.input(0)->dim(1)), equal(anchors->dim(2), 4))),
                    "it needs an anchor of 4 numbers for each box, for one image or for each");
    return anchors;
}

void import_efficient_nms(NodeImport& node) {
    constexpr i64 kMostCandidates = 4096;  // of one image; the plugin looks at no more
    Builder& builder = node.builder();
    Candidates candidates(node);
    const Size& batch = candidates.batch();
    const i64 count = count_of(node, "max_output_boxes");
    const bool centred = number(node, "box_coding", 0) != 0;
    const bool agnostic = number(node, "class_agnostic", 0) != 0;
    const auto activated = [sigmoid = number(node, "score_activation", 0) != 0](const Expr& score) {
        return sigmoid ? apply(Function::kSigmoid, {score}) : score;
    };
    Value* anchors = node.has_input(2) ? anchors_of(node, batch) : nullptr;
    const auto corner = [&](const Shape& at, const Expr& candidate) {
        const std::function<Expr(const Size&)> anchor = [&](const Size& which) {
            return load(anchors, {broadcast_index(at[0], anchors->dim(0)), candidates.box_of(candidate), which});
        };
        return decoded([&](const Size& which) { return candidates.coordinate(at[0], candidate, which); },
                       anchors != nullptr ? anchor : nullptr, centred, at[2]);
    };

    Value* scores = candidates.admitted(
        [&](const Expr& score) { return at_most(number(node, "score_threshold"), activated(score)); },
        number(node, "background_class", -1));
    scores = builder.reshape(scores, {batch, scores->dim(1) * scores->dim(2), 1});
    Value* best = best_of(builder, scores, kMostCandidates);
    const auto candidate_at = [&](const Size& image, const Expr& place) { return load(best, {image, place, Size(0)}); };
    Value* boxes =
        builder.map({batch, best->dim(1), 4}, [&](const Shape& at) { return corner(at, candidate_at(at[0], at[1])); });
    Value* flags = builder.map({batch, agnostic ? 1 : candidates.classes(), best->dim(1)}, [&](const Shape& at) {
        const Expr candidate = candidate_at(at[0], at[2]);
        const Expr is_admitted = less(-kInfinite, load(scores, {at[0], candidate, Size(0)}));
        return agnostic ? is_admitted : is_admitted & equal(candidates.class_of(candidate), Expr(at[1]));
    });
    // This plugin also drops a box whose overlap equals the threshold.
    const float threshold = std::nextafter(static_cast<float>(number(node, "iou_threshold")), -1.0F);
    Value* places = surviving_places(builder, ordered_corners(builder, boxes, false), flags, threshold, count);
    places = builder.reshape(places, {batch, places->dim(1) * places->dim(2)});
    Value* survivors = builder.map(places->shape(), [&](const Shape& at) {
        return guard(at_most(0, load(places, at)), candidate_at(at[0], load(places, at)), Size(-1));
    });
    candidates.choose(survivors, count);

    node.set_output(0, candidates.counts({batch, 1}));
    node.set_output(1, candidates.each_chosen({4}, candidates.real_type(), 0, corner));
    node.set_output(2, candidates.each_chosen({}, candidates.real_type(), 0, [&](const Shape& at, const Expr& one) {
        return activated(candidates.score(at[0], one));
    }));
    node.set_output(3, candidates.labels(ElementType::kInt32, 0));
}

/// The settings of the plugins that take the best boxes of each class apart.
struct Batched {
    i64 considered = 0;  // of each class
    i64 kept = 0;        // of all classes
    double score_threshold = 0;
    double overlap_threshold = 0;
    double background = -1;
    bool counts_last_pixel = false;
    bool clips = false;

    void choose(Builder& builder, Candidates& candidates) const {
        const Size& classes = candidates.classes();
        Value* scores =
            candidates.admitted([&](const Expr& score) { return less(score_threshold, score); }, background);
        Value* best = best_of(builder, scores, considered);
        const Shape lists{candidates.batch(), classes, best->dim(1)};
        const auto box_at = [&](const Shape& at, const Expr& place) { return load(best, {at[0], place, at[1]}); };
        const auto candidate_at = [&](const Shape& at, const Expr& place) {
            return box_at(at, place) * Expr(classes) + Expr(at[1]);
        };
        Value* boxes = builder.map(joined({lists, {4}}), [&](const Shape& at) {
            return candidates.coordinate(at[0], candidate_at(at, at[2]), at[3]);
        });
        boxes = ordered_corners(builder, builder.reshape(boxes, {lists[0] * classes, lists[2], 4}), false);
        Value* flags = builder.map(
            lists, [&](const Shape& at) { return less(-kInfinite, load(scores, {at[0], box_at(at, at[2]), at[1]})); });
        Value* places = surviving_places(builder, counts_last_pixel ? with_last_pixel(builder, boxes) : boxes,
                                         builder.reshape(flags, {lists[0] * classes, 1, lists[2]}),
                                         static_cast<float>(overlap_threshold), kept);
        places = builder.reshape(places, {lists[0], classes, places->dim(2)});
        Value* survivors = builder.map(places->shape(), [&](const Shape& at) {
            return guard(at_most(0, load(places, at)), candidate_at(at, load(places, at)), Size(-1));
        });
        candidates.choose(builder.reshape(survivors, {lists[0], classes * places->dim(2)}), kept);
    }

    Expr clipped(const Expr& coordinate) const { return clips ? minimum(maximum(coordinate, 0), 1) : coordinate; }
};

/// The plugin for dynamic shapes gives the counts a second axis.
template <bool Dynamic>
void import_batched_nms(NodeImport& node) {
    // The shapes tell the first two, and the last trades digits for speed.
    node.ignore("shareLocation", "numClasses", "scoreBits");
    const bool normalized = number(node, "isNormalized", 1) != 0;
    const Batched batched{.considered = count_of(node, "topK"),
                          .kept = count_of(node, "keepTopK"),
                          .score_threshold = number(node, "scoreThreshold"),
                          .overlap_threshold = number(node, "iouThreshold"),
                          .background = number(node, "backgroundLabelId", -1),
                          .counts_last_pixel = number(node, "caffeSemantics", 1) != 0 && !normalized,
                          .clips = number(node, "clipBoxes", 1) != 0 && normalized};
    Candidates candidates(node);
    batched.choose(node.builder(), candidates);
    const ElementType type = candidates.real_type();
    node.set_output(0, candidates.counts(Dynamic ? Shape{candidates.batch(), 1} : Shape{candidates.batch()}));
    node.set_output(1, candidates.each_chosen({4}, type, 0, [&](const Shape& at, const Expr& one) {
        return batched.clipped(candidates.coordinate(at[0], one, at[2]));
    }));
    node.set_output(2, candidates.each_chosen({}, type, 0, [&](const Shape& at, const Expr& one) {
        return candidates.score(at[0], one);
    }));
    node.set_output(3, candidates.labels(type, -1));
}

void import_mmdeploy_nms(NodeImport& node) {
    node.ignore("num_classes");
    node.ignore("return_index");  // the third output tells
    const bool normalized = number(node, "is_normalized", 1) != 0;
    const Batched batched{.considered = number(node, "topk") > 0 ? count_of(node, "topk") : kLargestExtent,
                          .kept = count_of(node, "keep_topk"),
                          .score_threshold = number(node, "score_threshold"),
                          .overlap_threshold = number(node, "iou_threshold"),
                          .background = number(node, "background_label_id", -1),
                          .clips = number(node, "clip_boxes", 1) != 0 && normalized};
    Candidates candidates(node);
    batched.choose(node.builder(), candidates);
    node.set_output(0, candidates.each_chosen({5}, candidates.real_type(), 0, [&](const Shape& at, const Expr& one) {
        return select(holds(less(at[2], 4)), batched.clipped(candidates.coordinate(at[0], one, min(at[2], 3))),
                      candidates.score(at[0], one));
    }));
    node.set_output(1, candidates.labels(ElementType::kInt32, -1));
    node.set_output(2, candidates.each_chosen({}, ElementType::kInt32, -1,
                                              [&](const Shape&, const Expr& one) { return candidates.row_of(one); }));
}

}  // namespace

// TensorRT finds a plugin by its name alone, so exporters put them in any domain.
Operators tensorrt_operators() {
    return {
        {"*::BatchedNMSDynamic_TRT", 0, import_batched_nms<true>},
        {"*::BatchedNMS_TRT", 0, import_batched_nms<false>},
        {"*::EfficientNMS_TRT", 0, import_efficient_nms},
        {"*::TRTBatchedNMS", 0, import_mmdeploy_nms},
    };
}

}  // namespace ingot::onnx
