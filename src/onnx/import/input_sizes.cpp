#include "onnx/import/input_sizes.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "ir/operations/attention.h"
#include "ir/operations/basic.h"
#include "ir/operations/linear.h"
#include "ir/operations/normalization.h"

namespace ingot::onnx {
namespace {

/// The conditions that every run must meet.
Shape conditions_of(const Graph& graph) {
    Shape conditions;
    for (const Node* node : graph.nodes()) {
        if (const auto* check = node->as<Check>()) {
            conditions.push_back(check->condition);
        }
    }
    return conditions;
}

const Shape& arguments_of(const Size& size, Atom::Kind kind) {
    static const Shape kNone;
    return size.as_atom() != nullptr && size.as_atom()->kind == kind ? size.as_atom()->arguments : kNone;
}

/// Whether a product of two batches of matrices follows a softmax.
bool has_attention(const Graph& graph) {
    bool after_softmax = false;
    return std::ranges::any_of(graph.nodes(), [&](const Node* node) {
        const auto* normalize = node->as<Normalize>();
        const auto* product = node->as<MatMul>();
        after_softmax = after_softmax || (normalize != nullptr && normalize->kind == Normalization::kSoftmax);
        return node->as<Attention>() != nullptr ||
               (after_softmax && product != nullptr && product->right->rank() > 2) ||
               std::ranges::any_of(node->bodies(), [](const Graph* body) { return has_attention(*body); });
    });
}

/// Disjoint sets of sizes. A constant stands for its set, or else the size with the earliest symbol.
class Sets {
public:
    Size leader(Size size) const {
        while (leaders_.contains(size)) {
            size = leaders_.at(size);
        }
        return size;
    }

    void join(const Size& a, const Size& b) {
        const auto order = [](const Size& size) {
            return size.is_constant() ? -1 : (size.as_atom() != nullptr ? size.as_atom()->id : 0);
        };
        Size first = leader(a);
        Size second = leader(b);
        if (order(second) < order(first)) {
            std::swap(first, second);
        }
        if (first != second && !second.is_constant()) {
            leaders_[second] = first;
            members_.insert(members_.end(), {first, second});
        }
    }

    /// Those that are not alone, some more than once.
    const Shape& members() const { return members_; }

private:
    std::unordered_map<Size, Size> leaders_;
    Shape members_;
};

void join_broadcast_sizes(const Graph& graph, Sets& sets) {
    for (const Node* node : graph.nodes()) {
        for (const Value* result : node->results()) {
            for (const Size& size : result->shape()) {
                std::ranges::for_each(arguments_of(size, Atom::Kind::kBroadcast),
                                      [&](const Size& part) { sets.join(part, size); });
            }
        }
        std::ranges::for_each(node->bodies(), [&](const Graph* body) { join_broadcast_sizes(*body, sets); });
    }
}

/// The one value of `symbol` that no condition rules out, if there is just one.
std::optional<i64> only_value(const Size& symbol, const Shape& conditions) {
    std::vector<i64> possible;
    for (i64 value = symbol.range().low; value <= symbol.range().high; ++value) {
        const Replacement assumed = [&](const Atom& atom) {
            return atom.id == symbol.as_atom()->id ? std::optional<Size>(value) : std::nullopt;
        };
        if (std::ranges::none_of(conditions, [&](const Size& one) { return substitute(one, assumed) == 0; })) {
            possible.push_back(value);
        }
    }
    return possible.size() == 1 ? std::optional(possible[0]) : std::nullopt;
}

/// The sizes of the inputs that are taken as equal.
class Ties {
public:
    /// Only symbols of one name can be tied, and only those with the empty name can become constants.
    void add(const Size& symbol, const std::string& name) {
        names_[symbol] = name;
        by_id_[symbol.as_atom()->id] = symbol;
        first_of_name_.try_emplace(name, symbol);
    }

    Size leader(const Size& size) const { return ties_.leader(size); }

    void note_equal(const Size& a, const Size& b) {
        const auto name_of = [&](const Size& size) -> std::optional<std::string> {
            return names_.contains(size) ? std::optional(names_.at(size))
                                         : (size.is_constant() ? std::optional("") : std::nullopt);
        };
        if (name_of(a) && name_of(a) == name_of(b)) {
            ties_.join(a, b);
        }
    }

    /// Ties the symbols by which two sizes of a set differ, if that is all they differ by.
    void note_meeting(const Sets& met) {
        const Replacement by_name = [&](const Atom& atom) {
            return by_id_.contains(atom.id) ? std::optional(first_of_name_.at(names_.at(by_id_.at(atom.id))))
                                            : std::nullopt;
        };
        std::unordered_map<Size, std::unordered_map<Size, Size>> first_of_form;
        for (const Size& size : met.members()) {
            // The parts of a broadcast are members themselves, and a choice is there because its sizes may differ.
            if (!arguments_of(size, Atom::Kind::kBroadcast).empty() ||
                !arguments_of(size, Atom::Kind::kSelect).empty()) {
                continue;
            }
            const Size& first =
                first_of_form[met.leader(size)].try_emplace(substitute(size, by_name), size).first->second;
            tie_differences(size, first);
            tie_differences(first, size);
        }
    }

private:
    Shape symbols_in(const Size& size) const {
        Shape symbols;
        for_each_symbol(size, [&](const Atom& atom) {
            if (by_id_.contains(atom.id) && std::ranges::count(symbols, by_id_.at(atom.id)) == 0) {
                symbols.push_back(by_id_.at(atom.id));
            }
        });
        return symbols;
    }

    /// A symbol that only `a` has is tied to the one that only `b` has in its place, or else to those that both have.
    void tie_differences(const Size& a, const Size& b) {
        const Shape own = symbols_in(a);
        const Shape others = symbols_in(b);
        Shape partners = others;
        std::erase_if(partners, [&](const Size& other) { return std::ranges::count(own, other) != 0; });
        for (const Size& symbol : own) {
            if (std::ranges::count(others, symbol) == 0) {
                std::ranges::for_each(partners.empty() ? others : partners,
                                      [&](const Size& other) { note_equal(symbol, other); });
            }
        }
    }

    std::unordered_map<Size, std::string> names_;
    std::unordered_map<i64, Size> by_id_;
    std::map<std::string, Size> first_of_name_;
    Sets ties_;
};

}  // namespace

std::optional<std::vector<Port>> narrowed_inputs(const Model& model) {
    const Shape conditions = conditions_of(*model.graph);
    std::vector<Port> ports = model.inputs;
    Ties ties;
    for (Port& port : ports) {
        const std::optional<i64> rank = port.rank ? only_value(*port.rank, conditions) : std::nullopt;
        if (rank) {
            port.shape.erase(port.shape.begin(), port.shape.end() - *rank);
            port.axis_names.resize(*rank);
            port.rank.reset();
            port.has_rank = true;
        }
        for (i64 axis = 0; port.is_tensor() && port.has_rank && axis < length(port.shape); ++axis) {
            if (!port.shape[axis].is_constant() && (rank || !port.axis_names[axis].empty())) {
                ties.add(port.shape[axis], port.axis_names[axis]);
            }
        }
    }
    Sets met;
    for (const Size& condition : conditions) {
        if (const Shape& pair = arguments_of(condition, Atom::Kind::kEqual); !pair.empty()) {
            ties.note_equal(pair[0], pair[1]);
            if (!pair[0].is_constant() && !pair[1].is_constant()) {
                met.join(pair[0], pair[1]);
            }
        }
    }
    if (has_attention(*model.graph)) {
        join_broadcast_sizes(*model.graph, met);
        ties.note_meeting(met);
    }
    for (Port& port : ports) {
        std::ranges::transform(port.shape, port.shape.begin(), [&](const Size& size) { return ties.leader(size); });
    }
    const auto is_same = [](const Port& a, const Port& b) { return a.shape == b.shape && a.has_rank == b.has_rank; };
    return std::ranges::equal(ports, model.inputs, is_same) ? std::nullopt : std::optional(ports);
}

}  // namespace ingot::onnx
