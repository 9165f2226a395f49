#include "host/devices.h"

#include "machine/gpu_options.h"
#include "runtime/gpu/survey.h"

namespace ingot {

std::vector<DriverSurvey> survey_drivers() {
    gpu::Survey survey({.capability = least_capability()});
    std::vector<DriverSurvey> drivers;
    for (const i32 type : gpu::kGpuTypes) {
        const gpu::Findings& found = survey.findings(type);
        drivers.push_back({.name = gpu::name_of_type(type), .absence = found.absence});
        for (i32 id = 0; id < found.count; ++id) {
            drivers.back().devices.push_back(survey.describe({.type = type, .id = id}));
        }
    }
    return drivers;
}

}  // namespace ingot
