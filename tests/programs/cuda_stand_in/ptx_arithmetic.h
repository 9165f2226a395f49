// The instructions of PTX that only compute. A register holds its value extended to 64 bits.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>

#include "ptx.h"

namespace stand_in {

inline float as_float(u64 bits) {
    float value = 0;
    std::memcpy(&value, &bits, sizeof(value));
    return value;
}

inline u64 bits_of(float value) {
    u32 bits = 0;
    std::memcpy(&bits, &value, sizeof(bits));
    return bits;
}

inline u64 bits_of(double value) {
    u64 bits = 0;
    std::memcpy(&bits, &value, sizeof(bits));
    return bits;
}

/// A float32 or a float64.
inline double as_real(u64 bits, Type type) {
    double value = 0;
    std::memcpy(&value, &bits, sizeof(value));
    return type.bits == 64 ? value : as_float(bits);
}

inline u64 extended(u64 value, Type type) {
    const u32 unused = 64 - type.bits;
    return type.kind == 's' ? static_cast<i64>(value << unused) >> unused : value << unused >> unused;
}

inline float from_half(u64 bits) {
    const int exponent = static_cast<int>(bits >> 10 & 31);
    const auto fraction = static_cast<float>(bits & 1023);
    float size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    if (exponent == 31) {
        size = fraction == 0 ? INFINITY : NAN;
    }
    return (bits & 0x8000) != 0 ? -size : size;
}

inline u64 to_half(float value) {
    const u64 sign = std::signbit(value) ? 0x8000 : 0;
    if (!(std::fabs(value) < 65520)) {
        return std::isnan(value) ? 0x7FFF : sign | 0x7C00;
    }
    const int exponent = std::max(value != 0 ? std::ilogb(value) : -14, -14);
    return sign | (static_cast<u64>(std::rint(std::ldexp(std::fabs(value), 10 - exponent))) + ((exponent + 14) << 10));
}

inline double rounded(double value, const std::string& way) {
    switch (way.empty() ? '\0' : way[1]) {
        case 'n': return std::rint(value);
        case 'z': return std::trunc(value);
        case 'm': return std::floor(value);
        case 'p': return std::ceil(value);
        default: return value;
    }
}

inline u64 convert(const Instruction& how, u64 from) {
    const Type to = how.type;
    const auto stored = [&](long double exact) {
        const auto single = static_cast<float>(exact);
        return to.bits == 64 ? bits_of(static_cast<double>(exact))
                             : (to.bits == 32 ? bits_of(single) : to_half(single));
    };
    if (how.source.kind != 'f') {
        const u64 whole = extended(from, how.source);
        return to.kind == 'f'
                   ? stored(how.source.kind == 's' ? static_cast<long double>(static_cast<i64>(whole)) : whole)
                   : whole;
    }
    const double value = how.source.bits == 16 ? from_half(from) : as_real(from, how.source);
    if (to.kind == 't') {
        return std::isfinite(value) ? (from + 0x1000) & 0xFFFFE000 : from;
    }
    if (to.kind == 'f') {
        return stored(rounded(value, how.variant));
    }
    // To an integer it saturates, and NaN is zero unless that has 64 bits.
    if (std::isnan(value)) {
        return to.bits == 64 ? u64{1} << 63 : 0;
    }
    const long double end = std::ldexp(1.0L, static_cast<int>(to.bits) - (to.kind == 's' ? 1 : 0));
    const auto whole = std::clamp<long double>(rounded(value, how.variant), to.kind == 's' ? -end : 0, end - 1);
    return to.kind == 's' ? static_cast<i64>(whole) : static_cast<u64>(whole);
}

template <class T>
bool compare(const std::string& way, T a, T b) {
    switch (way[0]) {
        case 'e': return a == b;
        case 'n': return a != b;
        case 'l': return way[1] == 't' ? a < b : a <= b;
        default: return way[1] == 't' ? a > b : a >= b;
    }
}

inline bool compare(const Instruction& how, u64 a, u64 b) {
    const std::string& way = how.variant;
    if (how.type.kind != 'f') {
        a = extended(a, how.type);
        b = extended(b, how.type);
        return how.type.kind == 's' ? compare<i64>(way, a, b) : compare<u64>(way, a, b);
    }
    const bool is_unordered = std::isunordered(as_real(a, how.type), as_real(b, how.type));
    if (way == "num" || way == "nan") {
        return is_unordered == (way == "nan");
    }
    return is_unordered ? way.size() == 3 : compare(way, as_real(a, how.type), as_real(b, how.type));
}

template <class T>
T compute_real(const Instruction& how, T a, T b, T c) {
    const bool gives_nan = !how.variant.empty() && std::isunordered(a, b);
    switch (how.op) {
        case Op::kAdd: return a + b;
        case Op::kSubtract: return a - b;
        case Op::kMultiply: return a * b;
        case Op::kMultiplyAdd: return std::fma(a, b, c);
        case Op::kDivide: return a / b;
        case Op::kNegate: return -a;
        case Op::kAbsolute: return std::fabs(a);
        case Op::kMinimum: return gives_nan ? NAN : std::fmin(a, b);
        case Op::kMaximum: return gives_nan ? NAN : std::fmax(a, b);
        case Op::kRoot: return std::sqrt(a);
        case Op::kReciprocal: return 1 / a;
        case Op::kCopySign: return std::copysign(b, a);
        default: violation("the stand-in cannot run " + how.text);
    }
}

inline u64 permute(u64 bytes, u64 selectors) {
    u64 result = 0;
    for (u32 place = 0; place < 4; ++place, selectors >>= 4) {
        const u64 byte = bytes >> (8 * (selectors & 7)) & 0xFF;
        result |= ((selectors & 8) != 0 ? (byte >> 7) * 0xFF : byte) << (8 * place);
    }
    return result;
}

inline u64 divide(const Instruction& how, u64 a, u64 b) {
    if (b == 0) {
        return ~u64{0};  // unspecified, and no fault
    }
    const __int128 dividend = how.type.kind == 's' ? __int128{static_cast<i64>(a)} : __int128{a};
    const __int128 divisor = how.type.kind == 's' ? __int128{static_cast<i64>(b)} : __int128{b};
    return static_cast<u64>(how.op == Op::kDivide ? dividend / divisor : dividend % divisor);
}

inline u64 multiply(const Instruction& how, u64 a, u64 b) {
    if (how.variant.size() != 2) {  // "hi"
        return a * b;
    }
    using Wide = unsigned __int128;
    const Wide product = how.type.kind == 's' ? Wide(static_cast<i64>(a)) * Wide(static_cast<i64>(b)) : Wide{a} * b;
    return static_cast<u64>(product >> how.type.bits);
}

inline u64 add_with_carry(const Instruction& how, const u64* sources, u64& carry) {
    const Type type{'u', how.type.bits};
    if (how.op != Op::kAdd && how.op != Op::kAddWithCarry) {
        violation("the stand-in cannot run " + how.text);
    }
    const __int128 sum =
        __int128{extended(sources[0], type)} + extended(sources[1], type) + (how.op == Op::kAdd ? 0 : carry);
    carry = how.variant.empty() ? carry : static_cast<u64>(sum >> type.bits);
    return static_cast<u64>(sum);
}

/// The result may have more bits than its type.
inline u64 compute_integer(const Instruction& how, const u64* sources) {
    const Type type = how.type;
    const bool is_signed = type.kind == 's';
    const u64 a = extended(sources[0], type);
    const u64 b = extended(sources[1], type);
    const auto shift = static_cast<u32>(sources[1]);
    const auto below = [&](u64 x, u64 y) { return is_signed ? static_cast<i64>(x) < static_cast<i64>(y) : x < y; };
    const auto shifted_right = [&](u32 by) {
        return is_signed ? static_cast<u64>(static_cast<i64>(a) >> std::min(by, 63U)) : (by < 64 ? a >> by : 0);
    };
    switch (how.op) {
        case Op::kAdd: return a + b;
        case Op::kSubtract: return a - b;
        case Op::kMultiply: return multiply(how, a, b);
        case Op::kMultiplyAdd: return multiply(how, a, b) + sources[2];
        case Op::kDivide:
        case Op::kRemainder: return divide(how, a, b);
        case Op::kNegate: return -a;
        case Op::kAbsolute: return below(a, 0) ? -a : a;
        case Op::kMinimum: return below(a, b) ? a : b;
        case Op::kMaximum: return below(a, b) ? b : a;
        case Op::kAnd: return a & b;
        case Op::kOr: return a | b;
        case Op::kXor: return a ^ b;
        case Op::kNot: return ~a;
        case Op::kShiftLeft: return shift < 64 ? a << shift : 0;
        case Op::kShiftRight: return shifted_right(shift);
        case Op::kFunnel:
            return how.variant == "l" ? (b << 32 | a) << (sources[2] & 31) >> 32 : (b << 32 | a) >> (sources[2] & 31);
        case Op::kExtract: {
            const u32 length = std::min<u32>(sources[2] & 0xFF, 64);
            return length == 0 ? 0 : extended(shifted_right(shift & 0xFF), {type.kind, length});
        }
        case Op::kInsert: {
            const u64 mask = ((u64{1} << (sources[3] & 63)) - 1) << (sources[2] & 63);
            return (b & ~mask) | (a << (sources[2] & 63) & mask);
        }
        case Op::kPermute: return permute(b << 32 | a, sources[2]);
        case Op::kCountBits: return __builtin_popcountll(a);
        case Op::kLeadingZeros: return a == 0 ? type.bits : __builtin_clzll(a) - (64 - type.bits);
        default: violation("the stand-in cannot run " + how.text);
    }
}

}  // namespace stand_in
