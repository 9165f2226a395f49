// DequantizePacked: the block formats of GGUF files. Each is a function from a block to one of its elements.
#include <algorithm>
#include <array>

#include "onnx/import/element_types.h"
#include "onnx/import/operator_table.h"

namespace ingot::onnx {
namespace {

Expr real(const Expr& number) { return cast(DType::kF32, number); }
Expr shifted_right(const Expr& bits, const Size& count) {
    return apply(Function::kShiftRight, {bits, cast(DType::kI32, count)});
}

/// One block of the payload, and the element of it that is wanted. Fields are read as int32.
struct Block {
    Builder* builder = nullptr;
    Value* payload = nullptr;
    Size start;
    Size element;

    Expr byte(const Size& offset) const { return cast(DType::kI32, load(payload, Shape{start + offset})); }
    Expr signed_byte(const Size& offset) const { return (byte(offset) ^ 128) - 128; }
    Expr word(const Size& offset) const { return byte(offset) + (byte(offset + 1) * 256); }
    Expr single(i64 offset) const { return bit_cast(DType::kF32, word(offset) + (word(offset + 2) * 65536)); }
    Expr half(i64 offset) const { return decode_float(ElementType::kFloat16, word(offset)); }

    /// Code `number` of an array where each `group` bytes hold `group` codes in their lowest `bits` bits, the next
    /// `group` codes in the bits above, and so on.
    Expr code(const Size& offset, i64 bits, i64 group, const Size& number) const {
        const i64 codes = group * 8 / bits;
        const Expr holder = byte(offset + (floor_div(number, codes) * group) + floor_mod(number, group));
        return shifted_right(holder, floor_div(floor_mod(number, codes), group) * bits) & ((1 << bits) - 1);
    }
    Expr code(i64 offset, i64 bits, i64 group) const { return code(offset, bits, group, element); }

    /// The number of the element's sub-block.
    Size part(i64 elements) const { return floor_div(element, elements); }

    Expr look_up(const std::vector<float>& table, const Expr& index) const {
        return load(builder->constant(Tensor::of({length(table)}, table)), {index});
    }
    Expr nonlinear(const Expr& index) const {
        return look_up({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}, index);
    }
    Expr doubled_float4(const Expr& index) const {
        return look_up({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, index);
    }
};

Expr five_bit_code(const Block& b, i64 offset) { return b.code(offset + 4, 4, 16) + (b.code(offset, 1, 1) * 16); }

Expr decode_q2_k(const Block& b) {
    const Expr scales = b.byte(b.part(16));
    return (b.half(80) * real(scales & 15) * real(b.code(16, 2, 32))) - (b.half(82) * real(shifted_right(scales, 4)));
}

Expr decode_q3_k(const Block& b) {
    const Expr scale = b.code(96, 4, 8, b.part(16)) + (b.code(104, 2, 4, b.part(16)) * 16) - 32;
    return b.half(108) * real(scale) * real(b.code(32, 2, 32) + (b.code(0, 1, 32) * 4) - 4);
}

/// Q4_K and Q5_K: eight scales and eight minima of six bits, of which the last four borrow bits from the first.
Expr with_six_bit_scales(const Block& b, const Expr& code) {
    const Size column = floor_mod(b.part(32), 4);
    const auto field = [&](i64 row) {
        const Expr first = b.byte(4 + (4 * row) + column);
        const Expr last = (shifted_right(b.byte(12 + column), 4 * row) & 15) + (shifted_right(first, 6) * 16);
        return real(select(holds(less(b.element, 128)), first & 63, last));
    };
    return (b.half(0) * field(0) * real(code)) - (b.half(2) * field(1));
}

Expr decode_q6_k(const Block& b) {
    return b.half(208) * real(b.signed_byte(192 + b.part(16))) *
           real(b.code(0, 4, 64) + (b.code(128, 2, 32) * 16) - 32);
}

Expr decode_iq4_xs(const Block& b) {
    const Expr scale = b.code(4, 4, 1, b.part(32)) + (b.code(2, 2, 1, b.part(32)) * 16) - 32;
    return b.half(0) * real(scale) * b.nonlinear(b.code(8, 4, 16));
}

/// Five base-3 digits to a byte, stored as a fraction of 256, in runs of 32, 16 and 4 bytes.
Expr decode_tq1_0(const Block& b) {
    const auto digit = [&](i64 first_element, i64 offset, i64 width) {
        const Size number = max(b.element - first_element, 0);
        const Expr power = b.look_up({1, 3, 9, 27, 81}, min(floor_div(number, width), 4));
        return shifted_right(((b.byte(offset + floor_mod(number, width)) * cast(DType::kI32, power)) & 255) * 3, 8);
    };
    const Expr later = select(holds(less(b.element, 240)), digit(160, 32, 16), digit(240, 48, 4));
    return b.half(52) * real(select(holds(less(b.element, 160)), digit(0, 0, 32), later) - 1);
}

Expr decode_mxfp4(const Block& b) {
    const Expr exponent = b.byte(0);
    const Expr bits = select(less(exponent, 2), (exponent + 1) * (1 << 21), (exponent - 1) * (1 << 23));
    return bit_cast(DType::kF32, bits) * b.doubled_float4(b.code(1, 4, 16));
}

Expr decode_nvfp4(const Block& b) {
    const Expr stored = b.byte(b.part(16));
    // The top bit is not a sign, and with it the pattern that would be NaN is the number after the largest.
    const Expr magnitude =
        select(equal(stored, 255), literal(DType::kF32, 480), decode_float(ElementType::kFloat8E4M3FN, stored & 127));
    const Expr scale = select(equal(stored, 127), literal(DType::kF32, 0), magnitude * 0.5);
    return scale * b.doubled_float4(b.code(4, 4, 8));
}

struct Format {
    const char* name;
    i64 elements;
    i64 bytes;
    Expr (*decode)(const Block& b);
};

constexpr auto kFormats = std::to_array<Format>({
    {"gguf:q4_0", 32, 18, [](const Block& b) { return b.half(0) * real(b.code(2, 4, 16) - 8); }},
    {"gguf:q4_1", 32, 20, [](const Block& b) { return (b.half(0) * real(b.code(4, 4, 16))) + b.half(2); }},
    {"gguf:q5_0", 32, 22, [](const Block& b) { return b.half(0) * real(five_bit_code(b, 2) - 16); }},
    {"gguf:q5_1", 32, 24, [](const Block& b) { return (b.half(0) * real(five_bit_code(b, 4))) + b.half(2); }},
    {"gguf:q8_0", 32, 34, [](const Block& b) { return b.half(0) * real(b.signed_byte(2 + b.element)); }},
    {"gguf:q8_1", 32, 36, [](const Block& b) { return b.half(0) * real(b.signed_byte(4 + b.element)); }},
    {"gguf:q2_k", 256, 84, decode_q2_k},
    {"gguf:q3_k", 256, 110, decode_q3_k},
    {"gguf:q4_k", 256, 144, [](const Block& b) { return with_six_bit_scales(b, b.code(16, 4, 32)); }},
    {"gguf:q5_k", 256, 176,
     [](const Block& b) { return with_six_bit_scales(b, b.code(48, 4, 32) + (b.code(16, 1, 32) * 16)); }},
    {"gguf:q6_k", 256, 210, decode_q6_k},
    {"gguf:q8_k", 256, 292, [](const Block& b) { return b.single(0) * real(b.signed_byte(4 + b.element)); }},
    {"gguf:iq4_nl", 32, 18, [](const Block& b) { return b.half(0) * b.nonlinear(b.code(2, 4, 16)); }},
    {"gguf:iq4_xs", 256, 136, decode_iq4_xs},
    {"gguf:tq1_0", 256, 54, decode_tq1_0},
    {"gguf:tq2_0", 256, 66, [](const Block& b) { return b.half(64) * real(b.code(0, 2, 32) - 1); }},
    {"gguf:mxfp4", 32, 17, decode_mxfp4},
    {"gguf:nvfp4", 64, 36, decode_nvfp4},
    {"gguf:q1_0", 128, 18, [](const Block& b) { return b.half(0) * real((b.code(2, 1, 1) * 2) - 1); }},
    {"gguf:q2_0", 64, 18, [](const Block& b) { return b.half(0) * real(b.code(2, 2, 1) - 1); }},
});

const Format& read_format(NodeImport& node) {
    const std::string name = node.text("format");
    if (const auto* found = std::ranges::find(kFormats, name, &Format::name); found != kFormats.end()) {
        return *found;
    }
    fail("the format {} is not supported; convert the weights to one of {}", in_quotes(name),
         join(kFormats, ", ", [](const Format& format) { return format.name; }));
}

void import_dequantize_packed(NodeImport& node) {
    Builder& builder = node.builder();
    Value* payload = node.input(0, 1, 1);
    const Format& format = read_format(node);
    const ElementType type = element_type(node.integer("output_dtype", static_cast<i64>(ElementType::kFloat32)));
    if (node.input_type(0) != ElementType::kUint8 || !is_float(traits(type).carrier)) {
        fail("it turns uint8 into floats, not {} into {}", node.input_type(0), type);
    }
    const std::vector<i64> extents = node.integers("shape");
    if (extents.empty() || std::ranges::min(extents) < 0 || extents.back() % format.elements != 0) {
        fail("the attribute 'shape' is [{}], but needs sizes of which the last is a multiple of {}", join(extents),
             format.elements);
    }
    const Shape shape(extents.begin(), extents.end());
    const Size blocks = floor_div(product(shape), format.elements);
    builder.require_equal(payload->dim(0), blocks * format.bytes, "the bytes that it is given and those of its shape");
    Value* values = builder.map({blocks, format.elements}, [&](const Shape& at) {
        const Block block{.builder = &builder, .payload = payload, .start = at[0] * format.bytes, .element = at[1]};
        return convert_to(type, format.decode(block));
    });
    node.set_output(0, {.value = builder.reshape(values, shape), .type = type});
}

}  // namespace

Operators gguf_operators() {
    return {
        {"DequantizePacked", 29, import_dequantize_packed, "not the IQ1, IQ2 and IQ3 formats"},
    };
}

}  // namespace ingot::onnx
