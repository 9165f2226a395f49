#pragma once

namespace ingot {

/// As a library counts them: within the affinity mask and a container's quota.
int usable_cores();

}  // namespace ingot
