// The methods of each machine. The build collects them: each source file NAME.cpp in a folder under cpu/ or gpu/
// defines `Methods NAME_methods()`, in the namespace of that backend.
#pragma once

#include "plan/method.h"

namespace ingot {

inline Methods joined_methods(const std::vector<Methods>& lists) {
    Methods all;
    for (const Methods& list : lists) {
        all.insert(all.end(), list.begin(), list.end());
    }
    return all;
}

namespace cpu {
Methods all_methods();
}
namespace gpu {
Methods all_methods();
}

}  // namespace ingot
