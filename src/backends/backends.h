// The methods of each machine. The build collects them: each source file NAME.cpp in a folder under cpu/ or gpu/
// defines `Methods NAME_methods()`, in the namespace of that backend.
#pragma once

#include "plan/method.h"

namespace ingot {

namespace cpu {
Methods all_methods();
}
namespace gpu {
Methods all_methods();
}

}  // namespace ingot
