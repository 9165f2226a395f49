// The three operators for trees. The first two name their nodes by a tree and a number in it.
#include <cmath>
#include <set>

#include "onnx/common/elementwise.h"
#include "onnx/common/forest.h"
#include "onnx/common/scores.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

enum class Aggregate : u8 { kAverage, kSum, kMin, kMax };  // with ONNX's numbers

template <class List>
List of_length(List list, i64 count, const std::string& name) {
    if (length(list) != count) {
        fail("the attribute {} has {} entries, but needs {}", in_quotes(name), list.size(), count);
    }
    return list;
}

std::vector<i64> integers_for(NodeImport& node, const std::string& name, i64 count) {
    return of_length(node.integers(name, std::vector<i64>()), count, name);
}

/// As in ONNX Runtime, the list may end early.
std::vector<i64> nan_directions(NodeImport& node, i64 count) {
    std::vector<i64> flags = node.integers("nodes_missing_value_tracks_true", std::vector<i64>());
    flags.resize(count);
    return flags;
}

Value* tree_rows(NodeImport& node) {
    node.ignore("nodes_hitrates", "nodes_hitrates_as_tensor");
    return feature_rows(node, node.input(0)->dtype() == DType::kF64 ? DType::kF64 : DType::kF32);
}

/// Each node is listed among the branches, and has the leaf of the same number, though it is only one of the two.
class NamedNodes {
public:
    explicit NamedNodes(NodeImport& node)
        : trees_(node.integers("nodes_treeids")), ids_(integers_for(node, "nodes_nodeids", length(trees_))) {
        const Attribute* modes = node.attribute("nodes_modes", Attribute::Kind::kStrings);
        const std::vector<std::string_view> names{"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                                                  "BRANCH_EQ",  "BRANCH_NEQ", "LEAF"};
        for (i64 number = 0; modes != nullptr && number < length(modes->strings); ++number) {
            const auto found = std::ranges::find(names, modes->strings[number]);
            if (found == names.end()) {
                fail("a node has the mode {}, which is not one of {}", in_quotes(modes->strings[number]), join(names));
            }
            tests_.push_back(*found == "LEAF" ? std::nullopt
                                              : std::optional(static_cast<Forest::Test>(found - names.begin())));
        }
        tests_ = of_length(std::move(tests_), length(trees_), "nodes_modes");
        order_ = axes_from(0, length(trees_));
        if (!std::ranges::is_sorted(order_, {}, name_of())) {
            std::ranges::sort(order_, {}, name_of());
        }
        if (const auto twice = std::ranges::adjacent_find(order_, {}, name_of()); twice != order_.end()) {
            fail("tree {} has two nodes with the number {}", trees_[*twice], ids_[*twice]);
        }
    }

    /// `stem` starts the names of the attributes with the weights.
    Forest read(NodeImport& node, const std::string& stem, i64 target_count) const {
        const i64 count = length(trees_);
        const std::vector<i64> features = integers_for(node, "nodes_featureids", count);
        const std::vector<i64> if_true = integers_for(node, "nodes_truenodeids", count);
        const std::vector<i64> if_false = integers_for(node, "nodes_falsenodeids", count);
        const std::vector<i64> nan_is_true = nan_directions(node, count);
        const std::vector<double> values =
            of_length(numbers_in(node, {"nodes_values", "nodes_values_as_tensor"}), count, "nodes_values");
        Forest forest{.leaf_count = count, .target_count = target_count};
        forest.branches.resize(count);
        std::set<i64> started;
        for (i64 at = 0; at < count; ++at) {
            if (tests_[at]) {
                forest.branches[at] = {*tests_[at],
                                       features[at],
                                       values[at],
                                       nan_is_true[at] != 0,
                                       child(trees_[at], if_true[at]),
                                       child(trees_[at], if_false[at])};
            }
            if ((at == 0 || trees_[at] != trees_[at - 1]) && started.insert(trees_[at]).second) {
                forest.roots.push_back(child(trees_[at], ids_[at]));
            }
        }
        const std::vector<double> weights = numbers_in(node, {stem + "_weights", stem + "_weights_as_tensor"});
        const std::vector<i64> trees = integers_for(node, stem + "_treeids", length(weights));
        const std::vector<i64> ids = integers_for(node, stem + "_nodeids", length(weights));
        const std::vector<i64> targets = integers_for(node, stem + "_ids", length(weights));
        for (i64 at = 0; at < length(weights); ++at) {
            if (const i64 leaf = ~child(trees[at], ids[at]); leaf >= 0) {  // old converters weigh branches too
                forest.weights.push_back({.leaf = leaf, .target = targets[at], .value = weights[at]});
            }
        }
        return forest;
    }

private:
    struct NameOf {
        const NamedNodes* nodes;
        std::pair<i64, i64> operator()(i64 at) const { return {nodes->trees_[at], nodes->ids_[at]}; }
    };
    NameOf name_of() const { return {this}; }

    i64 child(i64 tree, i64 id) const {
        const auto found = std::ranges::lower_bound(order_, std::pair(tree, id), {}, name_of());
        if (found == order_.end() || name_of()(*found) != std::pair(tree, id)) {
            fail("tree {} has no node {}", tree, id);
        }
        return tests_[*found] ? *found : ~*found;
    }

    std::vector<i64> trees_;
    std::vector<i64> ids_;
    std::vector<std::optional<Forest::Test>> tests_;  // nothing for a leaf
    std::vector<i64> order_;                          // by tree and number
};

/// A target that no leaf weighs gets zero.
Value* aggregated(Builder& builder, Value* rows, const Forest& forest, Aggregate aggregate) {
    using Combination = TreeEnsemble::Combination;
    if (aggregate == Aggregate::kSum || aggregate == Aggregate::kAverage) {
        const i64 divisor = aggregate == Aggregate::kAverage ? length(forest.roots) : 1;
        Value* sums = add_forest(builder, rows, forest, Combination::kSum);
        return divisor == 1 ? sums : builder.each(sums, [&](const Expr& sum) { return sum / divisor; });
    }
    const bool is_min = aggregate == Aggregate::kMin;
    return builder.each(
        add_forest(builder, rows, forest, is_min ? Combination::kMin : Combination::kMax),
        [&](const Expr& x) { return select(equal(x, is_min ? kInfinite : -kInfinite), like(x, 0), x); });
}

std::vector<double> base_values_of(NodeImport& node) {
    return numbers_in(node, {"base_values", "base_values_as_tensor"});
}

void import_tree_ensemble_regressor(NodeImport& node) {
    Builder& builder = node.builder();
    const std::vector<std::string> names{"AVERAGE", "SUM", "MIN", "MAX"};
    const std::string name = node.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
    const Forest forest = NamedNodes(node).read(node, "target", node.integer("n_targets"));
    Value* scores = aggregated(builder, tree_rows(node), forest,
                               static_cast<Aggregate>(std::ranges::find(names, name) - names.begin()));
    scores = with_offsets(builder, scores, base_values_of(node));
    node.set_output(transformed(builder, builder.cast(scores, DType::kF32), post_transform_of(node)));
}

/// Two classes, of which the trees weigh only one. Weights that are never negative are taken for its probability.
std::pair<Value*, Value*> classify_by_one_score(NodeImport& node, Value* rows, Forest forest) {
    Builder& builder = node.builder();
    const i64 weighed = forest.weights[0].target;
    const bool is_probability =
        std::ranges::all_of(forest.weights, [](const Forest::Weight& weight) { return weight.value >= 0; });
    forest.target_count = 1;
    for (Forest::Weight& weight : forest.weights) {
        weight.target = 0;
    }
    const std::vector<double> bases = base_values_of(node);
    Value* sums = aggregated(builder, rows, forest, Aggregate::kSum);
    sums = weighed < length(bases) ? with_offsets(builder, sums, {bases[weighed]}) : sums;
    Value* chosen = is_above(builder, sums, is_probability ? 0.5 : 0);
    Value* score = builder.cast(sums, DType::kF32);
    if (weighed == 0 && bases.size() < 2) {
        return {chosen, for_two_classes(builder, score, post_transform_of(node), is_probability)};
    }
    Value* both = builder.map({score->dim(0), 2}, [&](const Shape& at) {
        return select(holds(equal(at[1], weighed)), load(score, Shape{at[0], 0}), literal(DType::kF32, 0));
    });
    return {chosen, transformed(builder, both, post_transform_of(node))};
}

std::pair<Value*, Value*> classify_by_highest_score(NodeImport& node, Value* rows, Forest forest) {
    Builder& builder = node.builder();
    std::vector<double> bases = base_values_of(node);
    Value* sums = aggregated(builder, rows, forest, Aggregate::kSum);
    const bool all_compete = length(bases) == forest.target_count || weighs_every_target(sums);
    const i64 based = length(bases);
    if (based > 0 && based < forest.target_count) {
        bases.resize(forest.target_count);
    }
    Value* scores = with_offsets(builder, sums, bases);
    Value* competing = scores;
    if (!all_compete) {  // a class that has neither a weight nor a base value cannot win
        for (Forest::Weight& weight : forest.weights) {
            weight.value = 1;
        }
        Value* counts = aggregated(builder, rows, forest, Aggregate::kSum);
        competing = builder.map(scores->shape(), [&](const Shape& at) {
            return select(less(0, load(counts, at)) | holds(less(at[1], based)), load(scores, at),
                          literal(scores->dtype(), -kInfinite));
        });
    }
    return {best_columns(builder, competing),
            transformed(builder, builder.cast(scores, DType::kF32), post_transform_of(node))};
}

void import_tree_ensemble_classifier(NodeImport& node) {
    const Binding labels = required_list(node, {"classlabels_strings", "classlabels_int64s"});
    Forest forest = NamedNodes(node).read(node, "class", labels.value->count().value());
    const auto weighs_only = [&](i64 target) {
        return !forest.weights.empty() &&
               std::ranges::count(forest.weights, target, &Forest::Weight::target) == length(forest.weights);
    };
    const bool has_one_score = forest.target_count == 2 && (weighs_only(0) || weighs_only(1));
    const auto [chosen, scores] =
        (has_one_score ? classify_by_one_score : classify_by_highest_score)(node, tree_rows(node), std::move(forest));
    node.set_output(0, entries_at(node.builder(), labels, chosen));
    node.set_output(1, {.value = scores});
}

template <class Enum>
Enum numbered(const char* name, double number, Enum last) {
    if (!(number >= 0 && number <= static_cast<double>(last))) {
        fail("the attribute {} has {}, but only numbers from 0 to {} mean something", in_quotes(name), number,
             static_cast<int>(last));
    }
    return static_cast<Enum>(static_cast<int>(number));
}

void read_numbered_branches(NodeImport& node, Forest& forest) {
    const std::vector<double> values = numbers_in(node, {"nodes_splits"});
    const i64 count = length(values);
    const auto children = [&](const std::string& side) {
        std::vector<i64> ids = integers_for(node, "nodes_" + side + "nodeids", count);
        const std::vector<i64> are_leaves = integers_for(node, "nodes_" + side + "leafs", count);
        for (i64 at = 0; at < count; ++at) {
            ids[at] = ids[at] < 0 ? count : (are_leaves[at] != 0 ? ~ids[at] : ids[at]);  // which does not exist either
        }
        return ids;
    };
    const std::vector<double> modes = of_length(numbers_in(node, {"nodes_modes"}), count, "nodes_modes");
    const std::vector<i64> features = integers_for(node, "nodes_featureids", count);
    const std::vector<i64> nan_is_true = nan_directions(node, count);
    const std::vector<i64> if_true = children("true");
    const std::vector<i64> if_false = children("false");
    const std::vector<double> members = numbers_in(node, {"membership_values"});
    auto next_set = members.begin();
    for (i64 at = 0; at < count; ++at) {
        const Forest::Test test = numbered("nodes_modes", modes[at], Forest::Test::kMember);
        forest.branches.push_back({test, features[at], values[at], nan_is_true[at] != 0, if_true[at], if_false[at]});
        if (test == Forest::Test::kMember) {
            const auto end = std::find_if(next_set, members.end(), [](double member) { return std::isnan(member); });
            forest.members[at].assign(next_set, end);
            next_set = end == members.end() ? end : end + 1;
        }
    }
}

void import_tree_ensemble(NodeImport& node) {
    Builder& builder = node.builder();
    const std::vector<double> weights = numbers_in(node, {"leaf_weights"});
    const std::vector<i64> targets = integers_for(node, "leaf_targetids", length(weights));
    Forest forest{
        .roots = node.integers("tree_roots"), .leaf_count = length(weights), .target_count = node.integer("n_targets")};
    if (std::ranges::any_of(forest.roots, [](i64 root) { return root < 0; })) {
        fail("the attribute 'tree_roots' has a negative entry");
    }
    for (i64 leaf = 0; leaf < forest.leaf_count; ++leaf) {
        forest.weights.push_back({.leaf = leaf, .target = targets[leaf], .value = weights[leaf]});
    }
    read_numbered_branches(node, forest);
    const auto choice = [&](const char* name, i64 otherwise, auto last) {
        return numbered(name, static_cast<double>(node.integer(name, otherwise)), last);
    };
    Value* scores = aggregated(builder, tree_rows(node), forest, choice("aggregate_function", 1, Aggregate::kMax));
    // This operator has no classifier beside it, so one target is how it gives the probability of two classes.
    const PostTransform transform = choice("post_transform", 0, PostTransform::kProbit);
    node.set_output(transform == PostTransform::kLogistic ? logistic(builder, scores)
                                                          : transformed(builder, scores, transform));
}

}  // namespace

Operators tree_ensembles_operators() {
    return {
        {"ai.onnx.ml::TreeEnsemble", 5, import_tree_ensemble},
        {"ai.onnx.ml::TreeEnsembleClassifier", 1, import_tree_ensemble_classifier},
        {"ai.onnx.ml::TreeEnsembleRegressor", 1, import_tree_ensemble_regressor},
    };
}

}  // namespace ingot::onnx
