// The vision library's functions in a library with GPU code, and their work on the device.
#define INGOT_WITH_GPU

#include "kernels/gpu/vision_constants.h"
#include "runtime/gpu/program.h"
#include "tools/vision/library/api.cpp"  // NOLINT(bugprone-suspicious-include)
#include "tools/vision/library/threshold.h"

namespace ingot::vision {
namespace {

using gpu::Buffer;

enum GpuKernel : u8 {
    kRoiAlign,
    kRoiAlignBackward,
    kRoiPool,
    kRoiPoolBackward,
    kPsRoiPool,
    kPsRoiPoolBackward,
    kRankBoxes,
    kMeetSurvivors,
    kCompareBoxes,
    kChooseSurvivors,
};

constexpr gpu::Kernel kGpuKernels[] = {
    {.entry = "roi_align", .threads = kVisionThreads, .raises = true},
    {.entry = "roi_align_backward", .threads = kVisionThreads, .raises = true},
    {.entry = "roi_pool", .threads = kVisionThreads, .raises = true},
    {.entry = "roi_pool_backward", .threads = kVisionThreads, .raises = true},
    {.entry = "ps_roi_pool", .threads = kVisionThreads, .raises = true},
    {.entry = "ps_roi_pool_backward", .threads = kVisionThreads, .raises = true},
    {.entry = "rank_boxes", .threads = kVisionThreads},
    {.entry = "meet_survivors", .threads = kVisionThreads},
    {.entry = "compare_boxes", .threads = kVisionThreads},
    {.entry = "choose_survivors", .threads = kVisionThreads},
};

constexpr gpu::FaultText kGpuFaults[] = {
    {.node = "", .message = "a region's batch index is {}, but the batch has {} images"},
    {.node = "", .message = "region {} has a corner that is NaN, infinite or beyond 2^40 pixels"},
    {.node = "", .message = "argmax holds {}, but an image has {} pixels"},
};

[[maybe_unused]] constexpr gpu::Program gpu_program(const Program& host, const char* ptx, const char* opencl,
                                                    i32 least_capability) {
    return {.host = host,
            .ptx = ptx,
            .opencl = opencl,
            .least_capability = least_capability,
            .kernels = kGpuKernels,
            .faults = kGpuFaults};
}

/// One of the caller's tensors, which may be on either side.
struct Operand {
    const char* name;
    const ingot_tensor* Request::* field;
    bool is_result = false;

    const ingot_tensor* given = nullptr;
    ingot_tensor on_host{};  // until it has been brought there, only a stand-in
    Buffer on_device;
    i64 bytes = 0;

    bool is_given_on_device() const { return given != nullptr && gpu::is_on_a_gpu(*given); }
    char* host_data() const { return static_cast<char*>(on_host.data) + on_host.byte_offset; }
};

class GpuCall {
public:
    GpuCall(Run& run, Status& status, const Request& request)
        : run_(run), gpu_(*run.gpu), status_(status), request_(request), step_(request.step) {
        const Kind kind = step_.kind;
        images_.is_result = kind == Kind::kRoiAlignBackward || kind == Kind::kRoiPoolBackward ||
                            kind == Kind::kPsRoiAlignBackward || kind == Kind::kPsRoiPoolBackward;
        pooled_.is_result = argmax_.is_result = !images_.is_result;
        for (Operand* operand : operands_) {
            operand->given = request_.*operand->field;
            if (operand->given != nullptr) {
                operand->on_host = gpu::as_if_on_host(*operand->given);
                request_.*operand->field = &operand->on_host;
            }
        }
    }

    bool work() {
        Call checks(run_, status_, request_);
        INGOT_TRY(checks.read_tensors())
        step_ = checks.step();
        for (Operand* operand : operands_) {
            INGOT_TRY(operand->given == nullptr || locate(*operand))
        }
        return step_.is_double ? work_on_host() : work_on_device();
    }

private:
    bool locate(Operand& operand) {
        const ingot_tensor& tensor = *operand.given;
        const ingot_port port{.name = operand.name, .dtype = tensor.dtype, .ndim = tensor.ndim, .shape = tensor.shape};
        operand.bytes = bytes_of(tensor);
        return gpu_.check_tensor("the tensor", port, tensor, operand.on_device);
    }

    // Most GPUs are slower at float64 than a CPU is, and OpenCL's need not have it.
    bool work_on_host() {
        for (Operand* operand : operands_) {
            if (operand->is_given_on_device()) {
                operand->on_host.byte_offset = 0;
                INGOT_TRY(run_.acquire(operand->on_host.data, 1, Sizes({operand->bytes})))
                INGOT_TRY(operand->is_result || gpu_.download(operand->host_data(), operand->on_device, operand->bytes))
            }
        }
        Call call(run_, status_, request_);
        INGOT_TRY(call.read_tensors() && call.compute())
        for (const Operand* operand : operands_) {
            INGOT_TRY(!operand->is_given_on_device() || !operand->is_result ||
                      gpu_.upload(operand->on_device, operand->host_data(), operand->bytes))
        }
        return true;
    }

    bool work_on_device() {
        for (Operand* operand : operands_) {
            if (operand->given == nullptr) {
                operand->on_device = gpu_.nothing;
            } else if (!operand->is_given_on_device()) {
                INGOT_TRY(gpu_.acquire(operand->on_device, 1, Sizes({operand->bytes})))
                INGOT_TRY(operand->is_result || gpu_.upload(operand->on_device, operand->host_data(), operand->bytes))
            }
        }
        INGOT_TRY(step_.kind == Kind::kSuppress ? suppress() : pool())
        for (const Operand* operand : operands_) {
            INGOT_TRY(operand->given == nullptr || operand->is_given_on_device() || !operand->is_result ||
                      gpu_.download(operand->host_data(), operand->on_device, operand->bytes))
        }
        return true;
    }

    bool launch(GpuKernel kernel, const gpu::Grid& grid, gpu::Buffers buffers, Sizes sizes) {
        return gpu_.launch(0, kernel, grid, 0, buffers, sizes);
    }

    static i64 bits_of(float value) { return __builtin_bit_cast(u32, value); }
    static i64 blocks_for(i64 threads) { return ceil_div(threads, kVisionThreads); }

    GpuKernel pooling_kernel() const {
        switch (step_.kind) {
            case Kind::kRoiPool: return kRoiPool;
            case Kind::kRoiPoolBackward: return kRoiPoolBackward;
            case Kind::kPsRoiPool: return kPsRoiPool;
            case Kind::kPsRoiPoolBackward: return kPsRoiPoolBackward;
            default: return images_.is_result ? kRoiAlignBackward : kRoiAlign;
        }
    }

    bool pool() {
        const Planes& images = step_.images;
        const Planes& pooled = step_.pooled;
        const bool by_position = step_.kind >= Kind::kPsRoiAlign;
        const GpuKernel kernel = pooling_kernel();
        const Buffer buffers[] = {regions_.on_device, images_.on_device, pooled_.on_device, argmax_.on_device};
        const bool takes_argmax = kernel == kRoiPool || kernel == kRoiPoolBackward;
        i64 sizes[11] = {images.count, images.height,    images.width,
                         pooled.count, pooled.channels,  pooled.height,
                         pooled.width, i64{by_position}, bits_of(static_cast<float>(step_.scale))};
        i64 size_count = 9;
        if (kernel == kRoiAlign || kernel == kRoiAlignBackward) {
            sizes[size_count++] = step_.sampling_ratio;
            sizes[size_count++] = i64{step_.aligned || by_position};
        } else if (kernel == kRoiPool) {
            sizes[size_count++] = i64{argmax_.given != nullptr};
        }
        const i64 threads = pooled.count * ceil_div(pooled.channels, kVisionChannels) * pooled.height * pooled.width;
        return (!images_.is_result || gpu_.clear(images_.on_device, images_.bytes)) &&
               launch(kernel, {.x = blocks_for(threads)}, {buffers, takes_argmax ? 4 : 3}, {sizes, size_count});
    }

    bool suppress() {
        const i64 count = step_.box_count;
        const i64 largest_chunk = count < kSuppressionChunk ? count : kSuppressionChunk;
        Buffer order;
        Buffer matrix;
        Buffer kept_count;
        INGOT_TRY(gpu_.acquire(order, sizeof(i64), Sizes({count})) &&
                  gpu_.acquire(matrix, sizeof(u32), Sizes({largest_chunk, kVisionThreads})) &&
                  gpu_.acquire(kept_count, sizeof(i32), Sizes({2 + count})))
        const Buffer all_struck = kept_count + sizeof(i64);
        INGOT_TRY(gpu_.clear(kept_count, 4 * (2 + count)))
        INGOT_TRY(
            launch(kRankBoxes, {.x = blocks_for(count)}, gpu::Buffers({scores_.on_device, order}), Sizes({count})))

        const i64 threshold = bits_of(INGOT_ISA::rounded_down<float>(step_.threshold));
        const Buffer boxes = boxes_.on_device;
        const Buffer groups = groups_.on_device;
        const Buffer kept = kept_.on_device;
        for (i64 first = 0; first < count; first += kSuppressionChunk) {
            const i64 length = count - first < kSuppressionChunk ? count - first : kSuppressionChunk;
            const i64 sizes[] = {length, i64{groups_.given != nullptr}, threshold};
            const Buffer chunk = order + 8 * first;
            const Buffer struck = all_struck + 4 * first;
            INGOT_TRY(launch(kMeetSurvivors, {.x = blocks_for(first), .y = blocks_for(length)},
                             gpu::Buffers({boxes, groups, chunk, kept, kept_count, struck}), sizes))
            INGOT_TRY(launch(kCompareBoxes, {.x = blocks_for(length), .y = ceil_div(length, 32)},
                             gpu::Buffers({boxes, groups, chunk, matrix}), sizes))
            INGOT_TRY(launch(kChooseSurvivors, {.x = 1}, gpu::Buffers({chunk, matrix, struck, kept, kept_count}),
                             Sizes({length})))
        }
        INGOT_TRY(gpu_.download(step_.kept_count, kept_count, sizeof(i64)))
        kept_.bytes = 8 * *step_.kept_count;
        return true;
    }

    Run& run_;
    gpu::Run& gpu_;
    Status& status_;
    Request request_;  // whose tensors are the operands' `on_host`
    Step step_;

    Operand images_{.name = "images", .field = &Request::images};
    Operand pooled_{.name = "pooled", .field = &Request::pooled};
    Operand regions_{.name = "regions", .field = &Request::regions};
    Operand argmax_{.name = "argmax", .field = &Request::argmax};
    Operand boxes_{.name = "boxes", .field = &Request::boxes};
    Operand scores_{.name = "scores", .field = &Request::scores};
    Operand groups_{.name = "groups", .field = &Request::groups};
    Operand kept_{.name = "kept", .field = &Request::kept, .is_result = true};
    Operand* const operands_[8] = {&images_, &pooled_, &regions_, &argmax_, &boxes_, &scores_, &groups_, &kept_};
};

}  // namespace

bool work_on_gpu(Run& run, Status& status, const Request& request) { return GpuCall(run, status, request).work(); }

}  // namespace ingot::vision

extern "C" __attribute__((visibility("default"))) int32_t ingot_vision_set_stream(ingot_instance* instance,
                                                                                  const ingot_stream* stream,
                                                                                  ingot_error* error) {
    const auto work = [](Run& run, Status& status, const void* context) {
        INGOT_TRY(run.gpu != nullptr || status.fail(INGOT_INVALID_ARGUMENT) << "an instance on the CPU has no stream")
        run.gpu->set_stream(static_cast<const ingot_stream*>(context));
        return true;
    };
    return perform(kProgram, instance, work, stream, error);
}
