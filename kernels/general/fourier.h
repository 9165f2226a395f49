// A fast Fourier transform of any length, in double precision: Stockham's form, which needs no reordering.
// Each prime factor is one pass, so the time is the length times the sum of its factors.
#pragma once

#include "contract/task.h"

namespace ingot::INGOT_ISA {

struct Complex {
    double real;
    double imaginary;

    Complex operator+(Complex other) const { return {real + other.real, imaginary + other.imaginary}; }
    Complex operator*(Complex other) const {
        return {(real * other.real) - (imaginary * other.imaginary),
                (real * other.imaginary) + (imaginary * other.real)};
    }
};

/// Splits each of `stride` interleaved transforms into `radix` shorter ones.
inline void fourier_pass(const Complex* from, Complex* to, const double* roots, i64 length, i64 stride, i64 radix) {
    const auto root = [&](i64 power) { return Complex{roots[2 * power], roots[(2 * power) + 1]}; };
    const i64 span = length / radix;
    for (i64 first = 0; first < span; first += stride) {
        for (i64 part = 0; part < radix; ++part) {
            const Complex twiddle = root(first * part);
            for (i64 offset = 0; offset < stride; ++offset) {
                Complex sum = from[first + offset];
                i64 power = 0;
                for (i64 term = 1; term < radix; ++term) {
                    power += part * span;
                    power -= power >= length ? length : 0;
                    sum = sum + from[first + offset + (term * span)] * root(power);
                }
                to[(first * radix) + (part * stride) + offset] = sum * twiddle;
            }
        }
    }
}

/// A unit of work is one signal. `scratch` holds two.
template <class T>
void fourier(const T* signals, const double* roots, T* spectra, i64 length, Complex* scratch, i64 begin, i64 end) {
    for (i64 unit = begin; unit < end; ++unit) {
        const T* signal = signals + (2 * unit * length);
        for (i64 position = 0; position < length; ++position) {
            scratch[position] = {signal[2 * position], signal[(2 * position) + 1]};
        }
        Complex* current = scratch;
        for (i64 stride = 1, radix = 2; stride < length; stride *= radix) {
            while (length / stride % radix != 0) {
                ++radix;
            }
            Complex* next = current == scratch ? scratch + length : scratch;
            fourier_pass(current, next, roots, length, stride, radix);
            current = next;
        }
        T* spectrum = spectra + (2 * unit * length);
        for (i64 position = 0; position < length; ++position) {
            spectrum[2 * position] = static_cast<T>(current[position].real);
            spectrum[(2 * position) + 1] = static_cast<T>(current[position].imaginary);
        }
    }
}

}  // namespace ingot::INGOT_ISA
