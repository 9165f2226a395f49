// Products beyond MatMul. An Einsum is taken two operands at a time, in the order that is least work, and each pair
// that shares a summed axis is a MatMul.
#include <algorithm>
#include <map>

#include "ir/operations/linear.h"
#include "onnx/common/axes.h"
#include "onnx/import/operator_table.h"
#include "support/text.h"

namespace ingot::onnx {
namespace {

/// One for each axis: its letter, or for the axes of an ellipsis -1, -2 and so on from the last.
using Labels = std::vector<i64>;

struct Factor {
    Value* value;
    Labels labels;
};

bool has(const Labels& labels, i64 label) { return std::ranges::find(labels, label) != labels.end(); }

/// The labels that pass the test, each once.
Labels those(const Labels& labels, const std::function<bool(i64)>& test) {
    Labels chosen;
    for (const i64 label : labels) {
        if (test(label) && !has(chosen, label)) {
            chosen.push_back(label);
        }
    }
    return chosen;
}

Labels parse_term(std::string_view term, i64 ellipsis_rank) {
    Labels labels;
    const std::size_t ellipsis = term.find("...");
    for (std::size_t position = 0; position < term.size(); ++position) {
        const char letter = term[position];
        if (position == ellipsis) {
            for (i64 label = -ellipsis_rank; label < 0; ++label) {
                labels.push_back(label);
            }
            position += 2;
        } else if (is_letter(letter)) {
            labels.push_back(letter);
        } else {
            fail("the term {} of its equation may hold only letters and one ellipsis", in_quotes(term));
        }
    }
    return labels;
}

std::vector<Factor> parse_operands(std::string_view terms, const Values& operands) {
    if (std::ranges::count(terms, ',') + 1 != length(operands)) {
        fail("its equation has {} terms, but it has {} inputs", std::ranges::count(terms, ',') + 1, operands.size());
    }
    std::vector<Factor> factors;
    for (Value* operand : operands) {
        const std::string_view term = terms.substr(0, terms.find(','));
        terms.remove_prefix(std::min(term.size() + 1, terms.size()));
        const Labels labels = parse_term(term, operand->rank() - length(parse_term(term, 0)));
        if (length(labels) != operand->rank()) {
            fail("the term {} of its equation does not fit an input with {} axes", in_quotes(term), operand->rank());
        }
        factors.push_back({.value = operand, .labels = labels});
    }
    return factors;
}

Labels labels_of(std::span<const Factor> factors) {
    Labels all;
    for (const Factor& factor : factors) {
        append(all, factor.labels);
    }
    return all;
}

Labels parse_result(std::string_view term, const Labels& used) {
    const Labels labels = parse_term(term, length(those(used, [](i64 label) { return label < 0; })));
    if (those(labels, [&](i64 label) { return has(used, label); }) != labels) {
        fail("the result {} of its equation repeats a letter, or has one that no input has", in_quotes(term));
    }
    return labels;
}

Labels implicit_result(const Labels& used) {
    Labels labels = those(used, [&](i64 label) { return label < 0 || std::ranges::count(used, label) == 1; });
    std::ranges::sort(labels);
    return labels;
}

/// How work grows with the sizes that are not known yet counts first, and then a guess at its amount.
struct Work {
    i64 open_sizes = 0;
    double amount = 0;

    Work operator+(const Work& other) const { return {std::max(open_sizes, other.open_sizes), amount + other.amount}; }
    bool operator<(const Work& other) const {
        return std::pair(open_sizes, amount) < std::pair(other.open_sizes, other.amount);
    }
};

/// Two factors, whose product takes the place of the first.
struct Pairing {
    i64 left = 0;
    i64 right = 1;
    Work work;  // of that product, and perhaps of those that follow
};

/// The labels that the result or a factor outside the pair has.
Labels needed_after(const Pairing& pair, const std::vector<Factor>& factors, Labels result) {
    for (i64 other = 0; other < length(factors); ++other) {
        if (other != pair.left && other != pair.right) {
            append(result, factors[other].labels);
        }
    }
    return result;
}

std::vector<Factor> with_product(std::vector<Factor> factors, const Pairing& pair, Factor product) {
    factors[pair.left] = std::move(product);
    factors.erase(factors.begin() + pair.right);
    return factors;
}

class Contraction {
public:
    Contraction(Builder& builder, const std::vector<Factor>& factors) : builder_(builder) {
        for (const Factor& factor : factors) {
            for (i64 axis = 0; axis < factor.value->rank(); ++axis) {
                Size& extent = extents_.try_emplace(factor.labels[axis], 1).first->second;
                extent = builder.broadcast_shapes({extent}, {factor.value->dim(axis)}).front();
            }
        }
    }

    /// `factor` with exactly the axes `kept`, and summed over its others.
    Value* arranged(const Factor& factor, const Labels& kept) const {
        const Labels summed = those(factor.labels, [&](i64 label) { return !has(kept, label); });
        return builder_.reduce(Reduction::kSum, shape_of(kept), shape_of(summed),
                               [&](const Shape& at, const Shape& inner) {
                                   return element(factor, joined({kept, summed}), joined({at, inner}));
                               });
    }

    /// The product of the two, summed over the axes that are not `needed` later.
    Factor multiplied(const Factor& left, const Factor& right, const Labels& needed) const {
        const auto shared = [&](i64 label) { return has(left.labels, label) && has(right.labels, label); };
        const auto free = [&](i64 label) { return !shared(label) && has(needed, label); };
        const Labels batch = those(left.labels, [&](i64 label) { return shared(label) && has(needed, label); });
        const Labels depth = those(left.labels, [&](i64 label) { return shared(label) && !has(needed, label); });
        const Labels rows = those(left.labels, free);
        const Labels columns = those(right.labels, free);
        const auto matrices = [&](const Factor& factor, const Labels& down, const Labels& across) {
            const Shape shape = joined({shape_of(batch), {product(shape_of(down)), product(shape_of(across))}});
            return builder_.reshape(arranged(factor, joined({batch, down, across})), shape);
        };
        const Values sides{matrices(left, rows, depth), matrices(right, depth, columns)};
        Value* result = depth.empty() ? builder_.elementwise(sides, [](const Exprs& pair) { return pair[0] * pair[1]; })
                                      : matmul(builder_, sides[0], sides[1]);
        const Labels labels = joined({batch, rows, columns});
        return {.value = builder_.reshape(result, shape_of(labels)), .labels = labels};
    }

    /// The pair to multiply next. For a few factors all orders are tried; else the cheapest pair of the first few wins.
    Pairing best_pairing(const std::vector<Factor>& factors, const Labels& result) const {
        constexpr i64 kMostTriedWhole = 6;
        constexpr i64 kMostCompared = 16;
        std::optional<Pairing> best;
        for (i64 right = 1; right < std::min(length(factors), kMostCompared); ++right) {
            for (i64 left = 0; left < right; ++left) {
                Pairing pair{.left = left, .right = right};
                const Labels needed = needed_after(pair, factors, result);
                const Labels& first = factors[left].labels;
                const Labels& second = factors[right].labels;
                const Labels looped = those(joined({first, second}), [&](i64 label) {
                    return has(needed, label) || (has(first, label) && has(second, label));
                });
                pair.work = work_over(looped);
                if (length(factors) <= kMostTriedWhole) {
                    const Factor product{nullptr, those(looped, [&](i64 label) { return has(needed, label); })};
                    pair.work = pair.work + best_pairing(with_product(factors, pair, product), result).work;
                }
                best = !best || pair.work < best->work ? pair : best;
            }
        }
        return best.value_or(Pairing{});
    }

private:
    Work work_over(const Labels& labels) const {
        Work work{.amount = 1};
        for (const i64 label : labels) {
            work.open_sizes += extents_.at(label).is_constant() ? 0 : 1;
            work.amount *= estimate(extents_.at(label));
        }
        return work;
    }

    Shape shape_of(const Labels& labels) const {
        return mapped(labels, [&](i64 label) { return extents_.at(label); });
    }

    /// The factor's element where each of `labels` has its entry in `at` as index.
    Expr element(const Factor& factor, const Labels& labels, const Shape& at) const {
        const auto index = [&](i64 label) { return at[std::ranges::find(labels, label) - labels.begin()]; };
        return load_broadcast(factor.value, mapped(factor.labels, index), shape_of(factor.labels));
    }

    Builder& builder_;
    std::map<i64, Size> extents_;
};

void import_einsum(NodeImport& node) {
    std::string equation = node.text("equation");
    std::erase(equation, ' ');
    const std::size_t arrow = equation.find("->");
    std::vector<Factor> factors = parse_operands(equation.substr(0, arrow), node.inputs());
    const Labels used = labels_of(factors);
    const Labels result =
        arrow != std::string::npos ? parse_result(equation.substr(arrow + 2), used) : implicit_result(used);
    const Contraction contraction(node.builder(), factors);
    while (factors.size() > 1) {
        const Pairing pair = contraction.best_pairing(factors, result);
        const Labels needed = needed_after(pair, factors, result);
        factors = with_product(factors, pair, contraction.multiplied(factors[pair.left], factors[pair.right], needed));
    }
    node.set_output(contraction.arranged(factors.front(), result));
}

void import_grouped_matmul(NodeImport& node) {
    Builder& builder = node.builder();
    Value* tokens = node.input(0, 2, 2);
    Value* weights = node.flag("transB") ? builder.transpose(node.input(1, 3, 3), {0, 2, 1}) : node.input(1, 3, 3);
    Value* choices = node.input(2, 2, 2);
    Value* bias = node.optional_input(3);
    const Size depth = builder.require_equal(tokens->dim(1), weights->dim(1), "the inner sizes of the matrix product");
    require_shape(builder, choices, {tokens->dim(0), choices->dim(1)}, "group_indices");
    if (bias != nullptr) {
        require_shape(builder, bias, {weights->dim(0), weights->dim(2)}, "bias");
    }
    const auto in_group = [&](const Shape& at, const std::function<Expr(const Expr&)>& use) {
        return with_checked_index(load(choices, Shape{at[0], at[1]}), weights->dim(0), use);
    };
    const Shape shape{tokens->dim(0), choices->dim(1), weights->dim(2)};
    Value* sums = builder.reduce(Reduction::kSum, shape, {depth}, [&](const Shape& at, const Shape& step) {
        return load(tokens, Shape{at[0], step[0]}) *
               in_group(at, [&](const Expr& group) { return load(weights, {group, step[0], at[2]}); });
    });
    node.set_output(bias == nullptr ? sums : builder.map(shape, [&](const Shape& at) {
        return load(sums, at) + in_group(at, [&](const Expr& group) { return load(bias, {group, at[2]}); });
    }));
}

}  // namespace

Operators einsum_operators() {
    return {
        {"Einsum", 12, import_einsum},
        {"GroupedMatMul", 29, import_grouped_matmul, "general kernel only"},
    };
}

}  // namespace ingot::onnx
