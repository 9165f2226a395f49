#pragma once

#include <string>
#include <vector>

#include "include/ingot/devices.h"

namespace ingot {

struct DriverSurvey {
    std::string name;  // "cuda" or "opencl"
    std::vector<ingot_device_info> devices;
    std::string absence;  // why there are none
};

/// What a library with code for every driver would find on this machine.
std::vector<DriverSurvey> survey_drivers();

}  // namespace ingot
