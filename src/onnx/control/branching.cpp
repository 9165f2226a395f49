#include "onnx/control/branching.h"

#include <algorithm>
#include <array>

#include "ir/operations/control_flow.h"
#include "onnx/control/form.h"
#include "onnx/control/open_rank.h"
#include "onnx/file/node_order.h"
#include "support/text.h"

namespace ingot::onnx {
namespace {

constexpr i64 kMostPaths = 16;

using Names = std::vector<std::string>;

/// The elements of a small integer tensor, such as a shape, if they are known.
std::optional<Shape> elements_of(const Binding& binding) {
    constexpr i64 kLongest = 64;
    const i64 count = binding.is_tensor() ? binding.value->count().constant().value_or(0) : 0;
    return count > 0 && count <= kLongest ? known_sizes(binding.value) : std::nullopt;
}

/// Sizes that are the same on both sides need not pass through the If, after which they would be mere data.
Binding same_sizes(Builder& builder, const Body& body, const Binding& a, const Binding& b) {
    const Binding& first = a.exists() ? a : b;
    const Binding& second = b.exists() ? b : a;
    const std::optional<Shape> elements = elements_of(first);
    if (!elements || elements != elements_of(second) || first.value->type() != second.value->type() ||
        std::ranges::any_of(*elements, [&](const Size& size) { return body.is_local(size); })) {
        return {};
    }
    return {.value = builder.sizes(*elements, first.value->type()), .type = first.type};
}

bool is_ranked_outside(const Body& body, const Binding& binding) {
    return binding.value != nullptr && !body.is_local(rank_of(binding));
}

Bindings add_if(Builder& builder, const Size& condition, Body& then_body, const Bindings& then_results, Body& else_body,
                const Bindings& else_results) {
    Bindings results;
    std::vector<std::pair<std::size_t, Form>> passed;
    Values then_parts;
    Values else_parts;
    std::vector<Type> types;
    Shape symbols;
    for (std::size_t position = 0; position < then_results.size(); ++position) {
        const Binding& first = then_results[position];
        const Binding& second = else_results[position];
        const Form form = common_form(form_outside(then_body, first), form_outside(else_body, second));
        if (!results.emplace_back(same_sizes(builder, then_body, first, second)).exists() && form.type) {
            passed.emplace_back(position, form);
            append(then_parts, to_parts(then_body.builder(), form, first));
            append(else_parts, to_parts(else_body.builder(), form, second));
            append(types, part_types(builder, form, "a result of node " + in_quotes(builder.name()), symbols));
        }
    }
    If branch;
    branch.condition = condition;
    branch.arguments = then_body.arguments();
    branch.then_body = then_body.finish(then_parts);
    branch.else_body = else_body.finish(else_parts);
    Node& node = builder.add_node(branch, types);
    node.binds = symbols;
    std::span<Value* const> parts = node.results();
    for (const auto& [position, form] : passed) {
        results[position] = from_parts(builder, form, parts);
        // As a formula, a rank can still be traced to the inputs that decide it.
        if (results[position].rank && is_ranked_outside(then_body, then_results[position]) &&
            is_ranked_outside(else_body, else_results[position])) {
            const Size rank = select(condition, rank_of(then_results[position]), rank_of(else_results[position]));
            results[position] = with_rank(builder, results[position], rank);
        }
    }
    return results;
}

struct Fork;

/// One way through the Ifs that are still open.
class Path {
public:
    explicit Path(Scope& scope) : scope_(scope) {}

    void import_nodes(const GraphProto& graph);
    void join_all();

private:
    using Group = std::vector<Path*>;

    void attempt(const std::function<void(Path&, i64 side)>& work);
    void for_each_end(const std::function<void(Path&)>& work);
    void step(const NodeProto& node);
    bool import_unforked(const NodeProto& node);
    void import_cases(const NodeProto& node);
    void import_if(const NodeProto& node);
    void import_branch(const NodeProto& node, const GraphProto& branch);
    void open_fork(const Size& condition, const std::string& name);
    void settle(const NodeProto& node);
    std::vector<Group> groups_by_rank();
    void join_groups(const std::vector<Group>& groups);
    Bindings close(const std::function<Bindings(Path&)>& results_of);
    Bindings look_up(const Names& names);

    Scope& scope_;
    std::unique_ptr<Fork> fork_;
};

struct Arm {
    Body body;
    Scope scope;
    Path path{scope};
    std::optional<std::string> failure;

    Arm(Scope& outer, const std::shared_ptr<Values>& arguments)
        : body(outer.builder(), arguments), scope(outer, body) {}
};

struct Fork {
    Size condition;
    std::string name;
    std::array<std::unique_ptr<Arm>, 2> arms;
    Names live;  // what its paths have defined and later nodes read; kept up only in the outermost fork
};

void Path::import_nodes(const GraphProto& graph) {
    const auto is_forked = [&](std::string_view name) { return std::ranges::count(fork_->live, name) != 0; };
    for (const NodeProto& node : graph.nodes) {
        if (fork_ && node.op_type != "If" && std::ranges::none_of(names_read_by(node), is_forked) &&
            import_unforked(node)) {
            continue;
        }
        step(node);
        if (fork_) {
            on_behalf_of(node, [&] { settle(node); });
        }
    }
}

/// Does `work` on both arms of the fork. An error ends that arm; if neither is left, it is this path's error.
void Path::attempt(const std::function<void(Path&, i64 side)>& work) {
    std::string latest;
    for (const i64 side : {1, 0}) {
        Arm& arm = *fork_->arms.at(side);
        try {
            if (!arm.failure) {
                work(arm.path, side);
            }
        } catch (const Error& error) {
            arm.failure = latest = error.what();
        }
    }
    if (fork_->arms[0]->failure && fork_->arms[1]->failure) {
        fail("{}", latest);
    }
}

void Path::for_each_end(const std::function<void(Path&)>& work) {
    if (fork_) {
        attempt([&](Path& arm, i64 /*side*/) { arm.for_each_end(work); });
    } else {
        work(*this);
    }
}

void Path::step(const NodeProto& node) {
    for_each_end([&](Path& end) {
        if (node.op_type == "If") {
            on_behalf_of(node, [&] { end.import_if(node); });
        } else {
            end.import_cases(node);
        }
    });
}

/// Imports the node before the open Ifs, unless it would fork.
bool Path::import_unforked(const NodeProto& node) {
    try {
        scope_.import_node(node);
        return true;
    } catch (const Undecided&) {
        return false;
    }
}

void Path::import_cases(const NodeProto& node) {
    try {
        scope_.import_node(node);
        return;
    } catch (const Undecided& undecided) {
        open_fork(undecided.condition, label_of(node));
    }
    attempt([&](Path& arm, i64 /*side*/) { arm.import_cases(node); });
}

void Path::import_if(const NodeProto& node) {
    NodeImport import = scope_.start_node(node);
    const std::array branches{&import.graph("then_branch"), &import.graph("else_branch")};
    import.refuse_unread_attributes();
    const Size condition = scope_.decided(import.condition(0));
    if (condition.is_constant()) {
        import_branch(node, *branches.at(condition == 0 ? 1 : 0));
        return;
    }
    open_fork(condition, label_of(node));
    attempt([&](Path& arm, i64 side) {
        Value* known = arm.scope_.builder().map(import.input(0)->shape(), holds(1 - side));
        arm.scope_.define(node.inputs[0], {.value = known, .type = ElementType::kBool});
        arm.import_branch(node, *branches.at(side));
    });
}

void Path::import_branch(const NodeProto& node, const GraphProto& branch) {
    if (branch.outputs.size() != node.outputs.size()) {
        fail("it has {} outputs, but one of its branches has {}", node.outputs.size(), branch.outputs.size());
    }
    import_nodes(branch);
    for_each_end([&](Path& end) {
        for (std::size_t position = 0; position < node.outputs.size(); ++position) {
            end.scope_.define(node.outputs[position], end.scope_.look_up(branch.outputs[position].name));
        }
    });
}

void Path::open_fork(const Size& condition, const std::string& name) {
    const auto arguments = std::make_shared<Values>();
    fork_ = std::make_unique<Fork>(
        Fork{.condition = condition,
             .name = name,
             .arms = {std::make_unique<Arm>(scope_, arguments), std::make_unique<Arm>(scope_, arguments)}});
    fork_->arms[0]->scope.assume(condition);
    fork_->arms[1]->scope.assume(negation(condition));
}

void Path::settle(const NodeProto& node) {
    append(fork_->live, node.outputs);
    std::erase_if(fork_->live, [&](const std::string& name) { return !scope_.index().is_read_after(name, node); });
    const std::vector<Group> groups = groups_by_rank();
    if (groups.size() == 1 || length(groups) > kMostPaths) {
        join_all();
    } else if (std::ranges::any_of(groups, [](const Group& group) { return group.size() > 1; })) {
        join_groups(groups);
    }
}

/// Shapes of different lengths are ranks in the making, so they too can keep paths apart.
std::vector<Path::Group> Path::groups_by_rank() {
    Group ends;
    for_each_end([&](Path& end) { ends.push_back(&end); });
    std::vector<std::vector<i64>> keys(ends.size());
    for (const std::string& name : fork_->live) {
        const auto is_shape = [&](const Path* end) { return elements_of(end->scope_.peek(name)).has_value(); };
        const bool by_length = std::ranges::all_of(ends, is_shape);
        for (std::size_t position = 0; position < ends.size(); ++position) {
            const Binding& binding = ends[position]->scope_.peek(name);
            keys[position].push_back(binding.is_tensor() ? binding.value->rank() : -1);
            keys[position].push_back(by_length ? binding.value->count().value() : -1);
        }
    }
    std::map<std::vector<i64>, std::size_t> numbers;
    std::vector<Group> groups;
    for (std::size_t position = 0; position < ends.size(); ++position) {
        const std::size_t number = numbers.try_emplace(keys[position], groups.size()).first->second;
        groups.resize(numbers.size());
        groups[number].push_back(ends[position]);
    }
    return groups;
}

Bindings Path::look_up(const Names& names) {
    return mapped(names, [&](const std::string& name) { return scope_.look_up(name); });
}

void Path::join_all() {
    if (!fork_) {
        return;
    }
    const Names live = fork_->live;
    const Bindings results = close([&](Path& end) { return end.look_up(live); });
    for (std::size_t position = 0; position < live.size(); ++position) {
        scope_.define(live[position], results[position]);
    }
}

// The Ifs are closed with one set of results for each group, and the number of the group that ran. A new fork on that
// number then has just one path for each group.
void Path::join_groups(const std::vector<Group>& groups) {
    const Names live = fork_->live;
    const std::string name = fork_->name;
    std::vector<Shape> facts;
    for (const Group& group : groups) {
        std::erase_if(facts.emplace_back(group[0]->scope_.facts()), [&](const Size& fact) {
            return std::ranges::any_of(group, [&](const Path* end) { return end->scope_.decided(fact) != 1; });
        });
    }
    const Bindings results = close([&](Path& end) {
        const auto has_end = [&](const Group& group) { return std::ranges::count(group, &end) != 0; };
        const i64 number = std::ranges::find_if(groups, has_end) - groups.begin();
        Bindings all(groups.size() * live.size());
        std::ranges::copy(end.look_up(live), all.begin() + (number * length(live)));
        all.push_back({.value = end.scope_.builder().scalar(Size(number)), .type = ElementType::kInt64});
        return all;
    });
    const Size chosen = scope_.builder().read_sizes(results.back().value)[0];
    Path* rest = this;
    for (i64 number = 0; number < length(groups); ++number) {
        Scope* scope = &rest->scope_;
        if (number + 1 < length(groups)) {
            rest->open_fork(equal(chosen, number), name);
            scope = &rest->fork_->arms[0]->scope;
            rest = &rest->fork_->arms[1]->path;
        }
        for (i64 position = 0; position < length(live); ++position) {
            scope->define(live[position], scope->bring(scope_, results[(number * length(live)) + position]));
        }
        std::ranges::for_each(facts[number], [&](const Size& fact) { scope->assume(fact); });
    }
    fork_->live = live;
}

/// Adds the open Ifs to the graph, and returns what `results_of` gives at the end of whichever path runs.
Bindings Path::close(const std::function<Bindings(Path&)>& results_of) {
    if (!fork_) {
        return results_of(*this);
    }
    const std::unique_ptr<Fork> fork = std::move(fork_);
    Arm& first = *fork->arms[0];
    Arm& second = *fork->arms[1];
    Builder& builder = scope_.builder();
    builder.set_name(fork->name);
    if (first.failure || second.failure) {
        Arm& survivor = first.failure ? second : first;
        const Size needed = first.failure ? negation(fork->condition) : fork->condition;
        const Bindings results = survivor.path.close(results_of);
        builder.require(needed, std::string(kDroppedBranch) +
                                    without_placeholders(first.failure ? *first.failure : second.failure.value()));
        for (const Size& fact : survivor.scope.facts()) {
            if (scope_.decided(fact) != 1) {
                scope_.assume(fact);
            }
        }
        return survivor.body.dissolve(results);
    }
    const Bindings then_results = first.path.close(results_of);
    return add_if(builder, fork->condition, first.body, then_results, second.body, second.path.close(results_of));
}

}  // namespace

Bindings import_graph(Scope& scope, const GraphProto& graph) {
    Path path(scope);
    path.import_nodes(graph);
    path.join_all();
    Bindings outputs;
    for (const ValueInfo& output : graph.outputs) {
        if (!outputs.emplace_back(scope.look_up(output.name)).exists()) {
            fail("output {} of a graph has no name; export the model again", outputs.size() - 1);
        }
    }
    return outputs;
}

}  // namespace ingot::onnx
