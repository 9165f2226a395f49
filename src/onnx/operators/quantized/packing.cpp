// Pack and Unpack. A row is a stream of bits, lowest first, that is cut either into group indices or into words.
#include <bit>

#include "onnx/import/element_types.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

/// A group of codes is one number, whose digits they are.
struct Grouping {
    u64 radix = 0;
    std::vector<u64> powers{1};  // of the radix, one for each digit and one more

    explicit Grouping(NodeImport& node) {
        const bool by_bits = node.has_attribute("bits");
        if (by_bits == node.has_attribute("radix") || by_bits == node.has_attribute("group_size")) {
            fail("it needs either the attribute 'bits', or both 'radix' and 'group_size'");
        }
        const i64 given = node.integer(by_bits ? "bits" : "radix");
        const i64 digits = node.integer("group_size", 1);
        if (given < (by_bits ? 1 : 2) || given > (by_bits ? 8 : 256) || digits < 1) {
            fail("'bits' must be from 1 to 8, 'radix' from 2 to 256, and 'group_size' at least 1");
        }
        radix = by_bits ? u64{1} << given : given;
        while (size() < digits) {
            if (powers.back() > std::numeric_limits<i64>::max() / radix) {
                fail("a group of {} codes of radix {} does not fit in 63 bits; lower 'group_size'", digits, radix);
            }
            powers.push_back(powers.back() * radix);
        }
    }

    i64 size() const { return length(powers) - 1; }
    i64 bits() const { return static_cast<i64>(std::bit_width(powers.back() - 1)); }
    Value* power_table(Builder& builder) const { return builder.constant(Tensor::of({length(powers)}, powers)); }
};

Expr wide(u64 number) { return literal(DType::kU64, Scalar::of(number)); }

/// Combines the elements of `source` from `first(position)` on along `axis`, those past the end aside, into each of
/// `count` uint64s. `term` gets an element, its distance from the first, and the position of the result.
Value* sum_windows(Builder& builder, Value* source, i64 axis, const Size& count, i64 width,
                   const std::function<Size(const Size&)>& first,
                   const std::function<Expr(const Expr&, const Size&, const Size&)>& term) {
    const Shape shape = with_entry(source->shape(), axis, count);
    return builder.reduce(Reduction::kSum, shape, {width}, [&](const Shape& at, const Shape& step) {
        const Size position = first(at[axis]) + step[0];
        const Expr element = cast(DType::kU64, load(source, with_entry(at, axis, position)));
        return guard(holds(less(position, source->dim(axis))), term(element, step[0], at[axis]), wide(0));
    });
}

/// Cuts each row of `old_bits`-bit numbers into `count` numbers of `new_bits` bits.
Value* recut(Builder& builder, Value* source, i64 axis, i64 old_bits, i64 new_bits, const Size& count) {
    const auto first = [&](const Size& position) { return floor_div(position * new_bits, old_bits); };
    const auto share = [&](const Expr& number, const Size& step, const Size& position) {
        const Size shift = ((first(position) + step) * old_bits) - (position * new_bits);
        const Expr lowered = apply(Function::kShiftRight, {number, cast(DType::kU64, max(-shift, 0))});
        return apply(Function::kShiftLeft, {lowered, cast(DType::kU64, max(shift, 0))}) &
               wide((u64{1} << new_bits) - 1);
    };
    return sum_windows(builder, source, axis, count, ceil_div(new_bits - 1, old_bits).value() + 1, first, share);
}

Expr checked_below(const Expr& number, u64 limit, const std::string& what) {
    return guard(less(number, wide(limit)), number,
                 fault(DType::kU64, what + " {} is out of range; the largest is {}", {number, wide(limit - 1)}));
}

i64 word_bits_of(ElementType type) {
    if (type != ElementType::kUint8 && type != ElementType::kUint32) {
        fail("packed words must be uint8 or uint32, not {}", type);
    }
    return traits(type).bits;
}

void import_pack(NodeImport& node) {
    Builder& builder = node.builder();
    Value* codes = node.input(0, 1);
    if (node.input_type(0) != ElementType::kUint8) {
        fail("its codes must be uint8, not {}; cast them", node.input_type(0));
    }
    const Grouping grouping(node);
    const i64 axis = node.axis("axis", codes->rank(), -1);
    const ElementType type = element_type(node.integer("output_type", static_cast<i64>(ElementType::kUint8)));
    const i64 word_bits = word_bits_of(type);
    const Size groups = ceil_div(codes->dim(axis), grouping.size());
    Value* powers = grouping.power_table(builder);
    Value* indices = sum_windows(
        builder, codes, axis, groups, grouping.size(), [&](const Size& group) { return group * grouping.size(); },
        [&](const Expr& code, const Size& digit, const Size&) {
            return checked_below(code, grouping.radix, "the code") * load(powers, Shape{digit});
        });
    Value* words =
        recut(builder, indices, axis, grouping.bits(), word_bits, ceil_div(groups * grouping.bits(), word_bits));
    node.set_output(builder.cast(words, traits(type).carrier));
}

void import_unpack(NodeImport& node) {
    Builder& builder = node.builder();
    Value* words = node.input(0, 1);
    const Grouping grouping(node);
    const i64 axis = node.axis("axis", words->rank(), -1);
    const i64 word_bits = word_bits_of(node.input_type(0));
    const Size count = builder.require_extent(builder.read_sizes(node.input(1, 0, 0))[0], "the number of codes");
    const Size groups = ceil_div(count, grouping.size());
    builder.require_equal(words->dim(axis), ceil_div(groups * grouping.bits(), word_bits),
                          "the words that it is given and those that its count needs");
    Value* powers = grouping.power_table(builder);
    Value* indices = recut(builder, words, axis, word_bits, grouping.bits(), groups);
    Value* codes = builder.map(with_entry(words->shape(), axis, count), [&](const Shape& at) {
        const Expr index = load(indices, with_entry(at, axis, floor_div(at[axis], grouping.size())));
        const Expr digits = checked_below(index, grouping.powers.back(), "the packed group") /
                            load(powers, Shape{floor_mod(at[axis], grouping.size())});
        return cast(DType::kU8, apply(Function::kRemainder, {digits, wide(grouping.radix)}));
    });
    node.set_output(0, {.value = codes, .type = ElementType::kUint8});
}

}  // namespace

Operators packing_operators() {
    return {
        {"Pack", 29, import_pack},
        {"Unpack", 29, import_unpack},
    };
}

}  // namespace ingot::onnx
