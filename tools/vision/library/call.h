// One call of the vision library: checking the caller's tensors, and dividing the work on the CPU.
#pragma once

#include "kernels/math/integers.h"
#include "runtime/core/program.h"
#include "tools/vision/library/step.h"

namespace ingot::vision {

/// Generated, since it lists the instruction sets. Its only layer is `vision_kernel`.
extern const runtime::Program kProgram;

using namespace runtime;
using INGOT_ISA::ceil_div;
using Kind = Step::Kind;

constexpr ingot_dtype kInt32{.code = INGOT_INT, .bits = 32, .lanes = 1};
constexpr ingot_dtype kInt64{.code = INGOT_INT, .bits = 64, .lanes = 1};
constexpr i64 kAny = -1;

/// The arguments of one call. A pooling function's images and pooled tensor may be gradients.
struct Request {
    Step step;
    const ingot_tensor* images = nullptr;
    const ingot_tensor* pooled = nullptr;
    const ingot_tensor* regions = nullptr;
    const ingot_tensor* argmax = nullptr;
    const ingot_tensor* boxes = nullptr;
    const ingot_tensor* scores = nullptr;
    const ingot_tensor* groups = nullptr;
    const ingot_tensor* kept = nullptr;
    bool needs_groups = false;
};

class Call {
public:
    Call(Run& run, Status& status, const Request& request)
        : run_(run), status_(status), request_(request), step_(request.step) {}

    /// Checks the tensors, without reading their data.
    bool read_tensors() { return step_.kind == Kind::kSuppress ? read_boxes() : read_pooling_tensors(); }
    const Step& step() const { return step_; }

    /// On the CPU.
    bool compute() { return step_.kind == Kind::kSuppress ? suppress() : pool(); }

private:
    bool read_boxes() {
        INGOT_TRY(read_leading("boxes", request_.boxes, Sizes({kAny, 4}), step_.boxes))
        const i64 count = step_.box_count = request_.boxes->shape[0];
        INGOT_TRY(read("scores", request_.scores, real_type(), Sizes({count}), step_.scores))
        INGOT_TRY(!request_.needs_groups || read("groups", request_.groups, kInt64, Sizes({count}), step_.groups))
        INGOT_TRY(read("kept", request_.kept, kInt64, Sizes({count}), step_.kept))
        return step_.kept_count != nullptr || status_.fail(INGOT_INVALID_ARGUMENT) << "kept_count is NULL";
    }

    bool suppress() {
        const i64 count = step_.box_count;
        return launch(step_.kind, 1, 3 * 16 * count + 5 * real_bytes() * (count + 64));
    }

    bool pool() {
        const Planes& images = step_.images;
        const i64 taps = step_.tap_bytes();
        switch (step_.kind) {
            case Kind::kRoiAlign:
            case Kind::kRoiPool: return stage_if_worthwhile() && launch(step_.kind, step_.pooled.count, taps);
            case Kind::kRoiAlignBackward:
                return launch(step_.kind, images.count * ceil_div(images.channels, kGradientChannels),
                              taps + images.height * images.width * kGradientChannels * real_bytes());
            case Kind::kRoiPoolBackward: return launch(step_.kind, images.channels, 0);
            case Kind::kPsRoiAlign:
            case Kind::kPsRoiPool: return launch(step_.kind, step_.pooled.count, taps);
            default: return launch(step_.kind, step_.pooled.height, taps);
        }
    }

    i64 real_bytes() const { return step_.is_double ? 8 : 4; }
    ingot_dtype real_type() const {
        return {.code = INGOT_FLOAT, .bits = static_cast<u8>(8 * real_bytes()), .lanes = 1};
    }

    template <class T>
    bool read(const char* name, const ingot_tensor* tensor, ingot_dtype dtype, Sizes shape, T*& data) {
        INGOT_TRY(tensor != nullptr || status_.fail(INGOT_INVALID_ARGUMENT) << "the tensor '" << name << "' is NULL")
        const ingot_port port{
            .name = name, .dtype = dtype, .ndim = static_cast<i32>(shape.count), .shape = shape.items};
        INGOT_TRY(check_tensor("the tensor", port, *tensor, status_))
        void* start = tensor->data != nullptr ? static_cast<char*>(tensor->data) + tensor->byte_offset : nullptr;
        data = static_cast<T*>(start);
        return true;
    }

    /// The tensor that decides between float32 and float64.
    template <class T>
    bool read_leading(const char* name, const ingot_tensor* tensor, Sizes shape, T*& data) {
        step_.is_double = tensor != nullptr && tensor->dtype.code == INGOT_FLOAT && tensor->dtype.bits == 64;
        return read(name, tensor, real_type(), shape, data);
    }

    static void read_shape(const ingot_tensor& tensor, Planes& planes) {
        planes = {planes.data, tensor.shape[0], tensor.shape[1], tensor.shape[2], tensor.shape[3]};
    }

    bool read_pooling_tensors() {
        constexpr i64 kLongestSide = i64{1} << 24;
        Planes& images = step_.images;
        Planes& pooled = step_.pooled;
        INGOT_TRY(read_leading("images", request_.images, Sizes({kAny, kAny, kAny, kAny}), images.data))
        read_shape(*request_.images, images);
        INGOT_TRY(read("regions", request_.regions, real_type(), Sizes({kAny, 5}), step_.regions))
        const bool by_position = step_.kind >= Kind::kPsRoiAlign;
        INGOT_TRY(read("pooled", request_.pooled, real_type(),
                       Sizes({request_.regions->shape[0], by_position ? kAny : images.channels, kAny, kAny}),
                       pooled.data))
        read_shape(*request_.pooled, pooled);
        if (pooled.height < 1 || pooled.width < 1 || pooled.width > kLongestSide || images.width > kLongestSide ||
            images.height * images.width > __INT32_MAX__) {
            return status_.fail(INGOT_INVALID_INPUT)
                   << "cannot pool images of " << images.height << " by " << images.width << " pixels into "
                   << pooled.height << " by " << pooled.width << " bins";
        }
        if (by_position && pooled.channels * pooled.height * pooled.width != images.channels) {
            return status_.fail(INGOT_INVALID_INPUT)
                   << "the images have " << images.channels << " channels, but need one for each of the "
                   << pooled.channels << " pooled channels times " << pooled.height * pooled.width << " bins";
        }
        return (request_.argmax == nullptr && step_.kind != Kind::kRoiPoolBackward) ||
               read("argmax", request_.argmax, kInt32, {request_.pooled->shape, 4}, step_.argmax);
    }

    /// Channels last is several times as fast, but a few small regions do not repay the copy.
    bool stage_if_worthwhile() {
        constexpr i64 kPixelsPerBin = 8;
        const Planes& images = step_.images;
        if (images.channels < 2 || step_.pooled.elements() * kPixelsPerBin <= images.elements()) {
            return true;
        }
        return run_.acquire(step_.channels_last, real_bytes(), Sizes({images.elements()})) &&
               launch(Kind::kToChannelsLast, images.count * ceil_div(images.height * images.width, kStagedPixels), 0);
    }

    bool launch(Kind kind, i64 units, i64 scratch_bytes) {
        constexpr i64 kCostOfBin = 16;
        Step step = step_;
        step.kind = kind;
        const Work work{.units = units,
                        .operations = step.pooled.elements() * kCostOfBin + step.images.elements(),
                        .scratch_bytes = scratch_bytes};
        return run_.launch(0, work, Buffers({&step}), {});
    }

    Run& run_;
    Status& status_;
    const Request& request_;
    Step step_;
};

/// Defined only in a library with GPU code.
bool work_on_gpu(Run& run, Status& status, const Request& request);

}  // namespace ingot::vision
