// The `ingot` executable, as a child process behind the cache. So the host gets no compiler, nor any of its crashes.
#pragma once

#include "onnx/import/partition.h"
#include "support/cache.h"
#include "tools/provider/model_writer.h"
#include "tools/provider/options.h"

namespace ingot::provider {

class Compiler {
public:
    /// Throws `Error` if there is none to be found.
    explicit Compiler(Cache& cache);

    /// Of each group, only the nodes and the inputs are filled in.
    onnx::Partition partition(const EncodedModel& model);

    /// Calls `use` with the library's path. Returns whether it had to be compiled.
    bool compile(const EncodedModel& model, const Options& options, const std::function<void(const Path&)>& use);

private:
    std::string run(const char* command, const EncodedModel& model, std::vector<std::string> flags,
                    const Path& folder) const;

    Cache& cache_;
    Path executable_;
    std::string identity_;
};

}  // namespace ingot::provider
