#include "language/speech.h"

#include <numbers>

#include "ir/operations/linear.h"
#include "ir/operations/normalization.h"
#include "support/text.h"

namespace ingot::language {
namespace {

constexpr i64 kSampleRate = 16'000;
constexpr i64 kFramesPerTimestamp = 2;

Expr real(const Size& size) { return size_as(DType::kF64, size); }

/// `[frame_length, 2 * bins]`: a Hann window times the cosines, and then the sines. A product with that is a small part
/// of the encoder's time.
Value* windowed_waves(Builder& builder, i64 frame_length, i64 bins) {
    const double step = 2 * std::numbers::pi / static_cast<double>(frame_length);
    return builder.map({frame_length, 2 * bins}, [&](const Shape& at) {
        const Expr window = 0.5 - (0.5 * apply(Function::kCos, {real(at[0]) * step}));
        const Expr angle = (real(floor_mod(at[0] * floor_mod(at[1], bins), frame_length)) * step) +
                           (real(floor_div(at[1], bins)) * (std::numbers::pi / 2));
        return cast(DType::kF32, window * apply(Function::kCos, {angle}));
    });
}

/// `[bins, bands]`: triangles of equal area, evenly spaced on Slaney's scale, which is linear up to 1 kHz.
Value* mel_filters(Builder& builder, i64 bins, i64 bands) {
    constexpr double kKneeHertz = 1000;
    constexpr double kKneeMel = 15;
    constexpr double kHighestHertz = kSampleRate / 2.0;
    const Expr growth = log(literal(DType::kF64, 6.4)) / 27;
    const Expr highest = kKneeMel + (log(literal(DType::kF64, kHighestHertz / kKneeHertz)) / growth);
    const auto corner = [&](const Size& number) {
        const Expr mel = real(number) * highest / (bands + 1);
        return select(less(mel, kKneeMel), mel * (kKneeHertz / kKneeMel), kKneeHertz * exp((mel - kKneeMel) * growth));
    };
    return builder.map({bins, bands}, [&](const Shape& at) {
        const Expr hertz = real(at[0]) * kHighestHertz / (bins - 1);
        const Expr low = corner(at[1]);
        const Expr peak = corner(at[1] + 1);
        const Expr high = corner(at[1] + 2);
        const Expr height = minimum((hertz - low) / (peak - low), (high - hertz) / (high - peak));
        return cast(DType::kF32, maximum(height, 0) * 2 / (high - low));
    });
}

i32 token_in(const AddedTokens& tokens, const std::string& name) {
    if (!tokens.contains(name)) {
        fail("its tokenizer.json has no token {}; copy that file from the model's repository", name);
    }
    return tokens.at(name);
}

std::optional<i64> size_of_features(const onnx::GraphProto& encoder, i64 axis) {
    const bool has_shape =
        !encoder.inputs.empty() && encoder.inputs[0].type.shape && encoder.inputs[0].type.shape->size() == 3;
    return has_shape ? (*encoder.inputs[0].type.shape)[axis].value : std::nullopt;
}

}  // namespace

SpectrumForm spectrum_form(const Configs& configs, const onnx::GraphProto& encoder) {
    const std::optional<i64> bands = size_of_features(encoder, 1);
    const std::optional<i64> frames = size_of_features(encoder, 2);
    constexpr i64 kLargest = 1 << 13;
    const SpectrumForm form{
        .frame_length = configs.number({"n_fft"}).value_or(400),
        .hop = configs.number({"hop_length"}).value_or(160),
        .frames = frames ? *frames : configs.required_number("max_source_positions") * kFramesPerTimestamp,
        .bands = bands ? *bands : configs.required_number("num_mel_bins")};
    const auto [least, most] = std::minmax({form.frame_length, form.hop, form.frames, form.bands});
    if (least < 2 || most > kLargest || form.frame_length > form.frames * form.hop ||
        configs.number({"sampling_rate"}).value_or(kSampleRate) != kSampleRate) {
        fail("its JSON files describe a spectrum that is not Whisper's; copy them from the model's repository");
    }
    return form;
}

Value* log_mel_spectrum(Builder& builder, Value* samples, const SpectrumForm& form) {
    const i64 bins = (form.frame_length / 2) + 1;
    const Size last = samples->dim(1) - 1;
    Value* frames = builder.map({form.frames, form.frame_length}, [&](const Shape& at) {
        const Size position = at[0] * form.hop + at[1] - form.frame_length / 2;
        return load(samples, Shape{0, min(max(position, -position), last * 2 - position)});  // mirrored at both ends
    });
    // The logarithm brings out bands that are 80 dB under the loudest.
    Value* waves = matmul(builder, frames, windowed_waves(builder, form.frame_length, bins), LeftSide::kNeedsAllDigits);
    Value* power = builder.map({form.frames, bins}, [&](const Shape& at) {
        const Expr cosine = load(waves, at);
        const Expr sine = load(waves, Shape{at[0], at[1] + bins});
        return (cosine * cosine) + (sine * sine);
    });
    Value* energies = matmul(builder, power, mel_filters(builder, bins, form.bands), LeftSide::kNeedsAllDigits);
    Value* levels =
        builder.each(energies, [](const Expr& energy) { return log(maximum(energy, 1e-10)) * std::numbers::log10e; });
    Value* loudest = reduce_over(builder, Reduction::kMax, levels, {0, 1});
    Value* scaled =
        builder.elementwise({levels, loudest}, [](const Exprs& x) { return (maximum(x[0], x[1] - 8) + 4) / 4; });
    return builder.reshape(builder.transpose(scaled, {1, 0}), {1, form.bands, form.frames});
}

void add_speech(Language& language, const Configs& configs, const SpectrumForm& form, const AddedTokens& tokens) {
    constexpr i64 kEnglishVocabulary = 51'864;  // such a model's tokenizer has the languages too
    constexpr i64 kUsualLatestStart = 50;
    constexpr std::size_t kLongestCode = 3;
    Speech& speech = language.speech;
    speech = {.window = form.frames * form.hop,
              .samples_per_timestamp = form.hop * kFramesPerTimestamp,
              .no_timestamps = token_in(tokens, "<|notimestamps|>"),
              .latest_start = configs.number({"max_initial_timestamp_index"}).value_or(kUsualLatestStart)};
    if (language.start.empty()) {
        language.start = {token_in(tokens, "<|startoftranscript|>")};
    }
    if (configs.find("is_multilingual") == false || configs.number({"vocab_size"}) == kEnglishVocabulary) {
        return;
    }
    speech.transcribe = token_in(tokens, "<|transcribe|>");
    for (const auto& [text, id] : tokens) {
        const std::string code = without(without(text, "<|"), "|>");
        if (id > language.start[0] && id < speech.transcribe && code.size() <= kLongestCode) {
            speech.languages[code] = id;
        }
    }
}

}  // namespace ingot::language
