// `RunOptions.terminate`. The host looks at it between nodes, and a group is one node, so the group must look too.
#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "tools/provider/host.h"

namespace ingot::provider {

/// The runs of one session that are under way.
class Runs {
public:
    /// On the thread that has called `Run`.
    void begin(const OrtRunOptions* options);
    void end();

    /// The flag of the run that the calling thread works for, as the setting "cancel" takes it. Null if not known.
    const void* terminate_flag() const;

private:
    mutable std::mutex mutex_;
    std::map<std::thread::id, const OrtRunOptions*> options_;
};

}  // namespace ingot::provider
