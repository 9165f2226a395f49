#pragma once

#include "contract/files.h"
#include "runtime/core/status.h"
#include "runtime/os/os.h"

namespace ingot::runtime {

/// Where a program's weights are: in the library or, if there are too many for an image, in a file beside it.
struct Weights {
    const char* embedded = nullptr;
    const char* file_name = nullptr;
    const char* signature = nullptr;  // what that file must start with
    i64 bytes = 0;
};

/// Maps `given_file` or, if that is null, the file beside the library or beside the link that it was loaded by.
bool map_weight_file(const Weights& weights, const char* given_file, os::Mapping& mapping, Status& status);

}  // namespace ingot::runtime
