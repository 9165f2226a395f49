#pragma once

#include <condition_variable>
#include <mutex>

#include "tools/provider/crew.h"
#include "tools/provider/host_graph.h"
#include "tools/provider/library_files.h"
#include "tools/provider/options.h"

namespace ingot::provider {

/// What the host's graph calls each of a library's inputs and outputs.
struct PortNames {
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;

    /// The library's own.
    static PortNames of(const ingot_model& model);
};

/// A library in the place of one of the host's fused nodes. Each call that is under way has an instance of its own.
class Group {
public:
    /// Throws `Error` if the library does not fit the node. An input that the node lacks must be one whose content the
    /// model does not read. With `own_threads` the first instance starts threads; all others use the host's.
    Group(LoadedLibrary library, const OrtNode* node, const PortNames& names, const Options& options, bool own_threads);

    /// `cancel` is that setting's flag, or null.
    void run(OrtKernelContext* context, const void* cancel);

    /// Such as "cpu, avx2".
    const std::string& device() const { return device_description_; }

private:
    struct Worker {
        std::unique_ptr<Crew> crew;  // null if the instance has threads of its own
        Instance instance;
        i32 threads;
    };

    std::unique_ptr<Worker> new_worker(bool own_threads) const;
    std::unique_ptr<Worker> take_worker();
    void put_back(std::unique_ptr<Worker> worker);
    void run(Worker& worker, OrtKernelContext* context, const void* cancel) const;

    LoadedLibrary library_;
    InstanceOptions instance_options_;
    std::string device_description_;
    bool can_be_cancelled_ = false;
    // For each of the library's ports, its position in the node.
    std::vector<std::optional<std::size_t>> inputs_;
    std::vector<std::optional<std::size_t>> outputs_;

    std::mutex mutex_;
    std::condition_variable has_idle_;
    std::vector<std::unique_ptr<Worker>> idle_;
};

}  // namespace ingot::provider
