// gpu_wrapper MODELS: devices through ingot.hpp, on the stand-in for CUDA. gpu_host.h describes the models.
#include <cuda.h>

#include <cstdio>

#include "ingot/ingot.hpp"

int main(int /*count*/, char** arguments) {
    const ingot::Library library(arguments[1]);
    const ingot_device_info second = library.devices().at(2);
    ingot::Instance model = library.create({1, second.id}, "growing");

    CUcontext context = nullptr;
    void* memory = nullptr;
    cuDevicePrimaryCtxRetain(&context, second.device.id);
    cuCtxPushCurrent(context);
    cuMemAlloc(reinterpret_cast<CUdeviceptr*>(&memory), 1024);
    const ingot::TensorView cache = ingot::TensorView(static_cast<float*>(memory), {1, 64}).on(second.device, 256);

    const float x[64] = {1};
    std::int64_t shape[2];
    model.run_into({{x, {0, 64}}, {x, {1, 64}}}, {cache, {shape, {2}}});
    const std::vector<ingot::TensorView> outputs = model.run({cache, {x, {1, 64}}});
    std::printf("%s %zu %g", model.query("device_name").c_str(), outputs[0].size(), outputs[0].data<float>()[0]);
}
