// Stockham's form of the fast Fourier transform, which needs no reordering, with a signal in each lane of a vector.
//
// A length with a large prime factor goes through Bluestein's identity, 2 j k = j^2 + k^2 - (k - j)^2, which makes the
// transform a convolution with a chirp. That may be padded to a length that suits the passes.
#include "kernels/general/fourier.h"

#include "kernels/math/scalar.h"

namespace ingot::INGOT_ISA {
namespace {

constexpr int kSignalLanes = kLanes / 2;
using Doubles = double __attribute__((vector_size(sizeof(double) * kSignalLanes)));
static_assert(kSignalsTogether % kSignalLanes == 0);

template <class V>
struct Complex {
    V real;
    V imaginary;

    INGOT_INLINE Complex operator+(Complex other) const { return {real + other.real, imaginary + other.imaginary}; }
    INGOT_INLINE Complex operator-(Complex other) const { return {real - other.real, imaginary - other.imaginary}; }
    INGOT_INLINE Complex operator*(Complex<double> other) const {
        return {(real * other.real) - (imaginary * other.imaginary),
                (real * other.imaginary) + (imaginary * other.real)};
    }
    INGOT_INLINE Complex plus_scaled(Complex other, double factor) const {
        return {(other.real * factor) + real, (other.imaginary * factor) + imaginary};
    }
    INGOT_INLINE Complex times_i() const { return {-imaginary, real}; }
    /// Between two of these, the forward transform is the inverse one.
    INGOT_INLINE Complex swapped() const { return {imaginary, real}; }
};

using Number = Complex<double>;

/// The powers of `exp(-2 pi i / count)`. Most are products of two others, since a sine takes long.
void fill_roots(Number* roots, i64 count) {
    const i64 step = count > 4096 ? 256 : 32;
    for (i64 power = 0; power < count; ++power) {
        const i64 rest = power & (step - 1);
        if (power < step || rest == 0) {
            const double angle = static_cast<double>(power) / static_cast<double>(count) * (-4 * kHalfPi);
            roots[power] = {cos(angle), sin(angle)};
        } else {
            roots[power] = roots[power - rest] * roots[rest];
        }
    }
}

/// The transform of `radix` numbers. `root(k)` is the k-th power of its root of unity; `put(k, number)` takes a result.
template <int Radix, class V, class Root, class Put>
INGOT_INLINE void butterfly(const Complex<V>* terms, i64 span, i64 radix, Root root, Put put) {
    const Complex<V> first = terms[0];
    if constexpr (Radix == 2) {
        put(0, first + terms[span]);
        put(1, first - terms[span]);
    } else if constexpr (Radix == 4) {
        const Complex<V> even_sum = first + terms[2 * span];
        const Complex<V> even_difference = first - terms[2 * span];
        const Complex<V> odd_sum = terms[span] + terms[3 * span];
        const Complex<V> odd_difference = (terms[span] - terms[3 * span]).times_i();
        put(0, even_sum + odd_sum);
        put(1, even_difference - odd_difference);
        put(2, even_sum - odd_sum);
        put(3, even_difference + odd_difference);
    } else {
        // Terms at the same distance from either end have the same cosines, and opposite sines.
        Complex<V> total = first;
        for (i64 term = 1; term < radix; ++term) {
            total = total + terms[term * span];
        }
        put(0, total);
        for (i64 part = 1; 2 * part < radix; ++part) {
            Complex<V> cosines = first;
            Complex<V> sines{};
            for (i64 term = 1, power = part; 2 * term < radix;
                 ++term, power += part - (power + part < radix ? 0 : radix)) {
                const Complex<V> low = terms[term * span];
                const Complex<V> high = terms[(radix - term) * span];
                cosines = cosines.plus_scaled(low + high, root(power).real);
                sines = sines.plus_scaled(low - high, root(power).imaginary);
            }
            put(part, cosines + sines.times_i());
            put(radix - part, cosines - sines.times_i());
        }
    }
}

/// Splits each of `stride` interleaved transforms into `radix` shorter ones. `Radix` is that or 0. The powers of the
/// root of unity lie `spacing` apart.
template <int Radix, class V>
void split(const Complex<V>* __restrict from, Complex<V>* __restrict to, const Number* __restrict roots, i64 spacing,
           i64 length, i64 stride, i64 given_radix = Radix) {
    const i64 radix = Radix != 0 ? Radix : given_radix;
    const i64 span = length / radix;
    for (i64 first = 0; first < span; first += stride) {
        for (i64 offset = 0; offset < stride; ++offset) {
            butterfly<Radix>(
                from + first + offset, span, radix, [&](i64 power) { return roots[power * span * spacing]; },
                [&](i64 part, Complex<V> sum) INGOT_INLINE_LAMBDA {
                    to[(first * radix) + (part * stride) + offset] =
                        part == 0 ? sum : sum * roots[first * part * spacing];
                });
        }
    }
}

/// Transposes each of `count` matrices of doubles where it lies.
template <int Rows, int Columns>
void transpose_each(Number* numbers, i64 count) {
    auto* matrix = reinterpret_cast<double*>(numbers);
    for (; count > 0; --count, matrix += Rows * Columns) {
        double turned[Rows * Columns];
#pragma GCC unroll 16
        for (int at = 0; at < Rows * Columns; ++at) {
            turned[at] = matrix[(at % Rows * Columns) + (at / Rows)];
        }
        __builtin_memcpy(matrix, turned, sizeof(turned));
    }
}

/// The tables of one length, at the start of the scratch.
class Transform {
public:
    Transform(i64 length, const Task& task)
        : length_(length),
          padded_(passes_length(length)),
          roots_(static_cast<Number*>(task.scratch)),
          chirp_(roots_ + padded_),
          filter_(chirp_ + padded_) {
        if (!scratch_holds(task, 0)) {
            fill_roots(roots_, padded_);
            if (padded_ != length_) {
                prepare_convolution();
            }
        }
    }

    /// Where the signal goes.
    template <class V>
    Complex<V>* signal() const {
        return reinterpret_cast<Complex<V>*>(roots_ + (ceil_div(3 * padded_, kSignalLanes) * kSignalLanes));  // aligned
    }

    /// Returns where the spectrum is.
    template <class V>
    const Complex<V>* run() const {
        Complex<V>* numbers = signal<V>();
        if (padded_ == length_) {
            return run_passes(numbers);
        }
        for (i64 position = 0; position < padded_; ++position) {
            numbers[position] = position < length_ ? numbers[position] * chirp_[position] : Complex<V>{};
        }
        numbers = run_passes(numbers);
        for (i64 position = 0; position < padded_; ++position) {
            numbers[position] = (numbers[position] * filter_[position]).swapped();
        }
        numbers = run_passes(numbers);
        for (i64 position = 0; position < length_; ++position) {
            numbers[position] = numbers[position].swapped() * chirp_[position];
        }
        return numbers;
    }

private:
    /// Splits transforms of `length` until `parts` are interleaved. `from` is one half of the room for signals. Returns
    /// the one that has the result.
    template <class V>
    Complex<V>* split_into(i64 parts, Complex<V>* from, i64 length) const {
        const i64 spacing = padded_ / length;
        for (i64 stride = 1, odd = 3; stride < parts;) {
            const i64 rest = parts / stride;
            while (rest % 2 != 0 && rest % odd != 0) {
                odd += 2;
            }
            const i64 radix = rest % 4 == 0 ? 4 : rest % 2 == 0 ? 2 : odd;
            Complex<V>* to = from == signal<V>() ? from + length : signal<V>();
            switch (radix) {
                case 2: split<2>(from, to, roots_, spacing, length, stride); break;
                case 3: split<3>(from, to, roots_, spacing, length, stride); break;
                case 4: split<4>(from, to, roots_, spacing, length, stride); break;
                case 5: split<5>(from, to, roots_, spacing, length, stride); break;
                default: split<0>(from, to, roots_, spacing, length, stride, radix);
            }
            from = to;
            stride *= radix;
        }
        return from;
    }

    Complex<Doubles>* run_passes(Complex<Doubles>* signals) const { return split_into(padded_, signals, padded_); }

    /// A signal by itself is split into one for each lane, if its length allows.
    Number* run_passes(Number* numbers) const {
        if (padded_ % kSignalLanes != 0) {
            return split_into(padded_, numbers, padded_);
        }
        const i64 length = padded_ / kSignalLanes;
        numbers = split_into(kSignalLanes, numbers, padded_);
        transpose_each<kSignalLanes, 2>(numbers, length);
        numbers = reinterpret_cast<Number*>(split_into(length, reinterpret_cast<Complex<Doubles>*>(numbers), length));
        transpose_each<2, kSignalLanes>(numbers, length);
        return numbers;
    }

    /// The chirp is `exp(-i pi k^2 / length)`, and the filter the spectrum of its conjugate, scaled for the way back.
    void prepare_convolution() const {
        Number* numbers = signal<double>();
        fill_roots(numbers, 2 * length_);
        for (i64 position = 0, square = 0; position < length_; ++position) {
            chirp_[position] = numbers[square];
            square += (2 * position) + 1;
            square -= square >= 2 * length_ ? 2 * length_ : 0;
        }
        const double scale = 1 / static_cast<double>(padded_);
        for (i64 position = 0; position < padded_; ++position) {
            const i64 distance = min(position, padded_ - position);
            numbers[position] = distance < length_
                                    ? Number{chirp_[distance].real * scale, chirp_[distance].imaginary * -scale}
                                    : Number{};
        }
        __builtin_memcpy(filter_, run_passes(numbers), padded_ * sizeof(Number));
    }

    i64 length_;
    i64 padded_;
    Number* roots_;
    Number* chirp_;
    Number* filter_;
};

/// One signal from `first` for each lane of `V`.
template <class V, class T>
void transform_signals(const FourierProblem<T> problem, const Transform& transform, i64 first) {
    constexpr int kCount = Vector<V> ? kSignalLanes : 1;
    const i64 stride = problem.length * problem.parts;
    const auto gathered = [&](const T* part) INGOT_INLINE_LAMBDA {
        double lanes[kCount];
#pragma GCC unroll 8
        for (int lane = 0; lane < kCount; ++lane) {
            lanes[lane] = part[lane * stride];
        }
        V vector;
        __builtin_memcpy(&vector, lanes, sizeof(vector));
        return vector;
    };
    Complex<V>* signal = transform.signal<V>();
    for (i64 position = 0; position < problem.length; ++position) {
        const T* parts = problem.signals + (first * stride) + (position * problem.parts);
        const Complex<V> number{gathered(parts), problem.parts == 2 ? gathered(parts + 1) : V{}};
        signal[position] = problem.inverse ? number.swapped() : number;
    }
    const auto* spectrum = reinterpret_cast<const double*>(transform.run<V>());
    const double* reals = spectrum + (problem.inverse ? kCount : 0);
    const double* imaginaries = spectrum + (problem.inverse ? 0 : kCount);
    for (int lane = 0; lane < kCount; ++lane) {
        T* target = problem.spectra + ((first + lane) * problem.bins * 2);
        for (i64 bin = 0; bin < problem.bins; ++bin) {
            target[2 * bin] = static_cast<T>(reals[(2 * bin * kCount) + lane]);
            target[(2 * bin) + 1] = static_cast<T>(imaginaries[(2 * bin * kCount) + lane]);
        }
    }
}

template <class T>
void transform_units(const FourierProblem<T>& problem, const Task& task, i64 begin, i64 end) {
    const Transform transform(problem.length, task);
    const i64 last = min(end * problem.together, problem.count);
    i64 first = begin * problem.together;
    for (; problem.together > 1 && first + kSignalLanes <= last; first += kSignalLanes) {
        transform_signals<Doubles>(problem, transform, first);
    }
    for (; first < last; ++first) {
        transform_signals<double>(problem, transform, first);
    }
}

}  // namespace

void fourier(const FourierProblem<float>& problem, const Task& task, i64 begin, i64 end) {
    transform_units(problem, task, begin, end);
}

void fourier(const FourierProblem<double>& problem, const Task& task, i64 begin, i64 end) {
    transform_units(problem, task, begin, end);
}

}  // namespace ingot::INGOT_ISA
