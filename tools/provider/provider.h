#pragma once

#include "tools/provider/compiler.h"
#include "tools/provider/context.h"
#include "tools/provider/group.h"
#include "tools/provider/termination.h"

namespace ingot::provider {

/// The provider of one session. The host first asks which nodes it claims, fuses each group of them into one node, and
/// then has it prepare those.
///
/// The host only logs an error from the first step, and Python answers one from before it by running without the
/// provider. So a fault in what the user asked for is kept, and thrown from the second.
class Provider {
public:
    Provider(const std::map<std::string, std::string>& session_options, Log log);

    std::vector<HostNodes> claim(const OrtGraph* graph);
    /// Whether the host may free the constant initializers of the groups.
    bool freezes_weights() const { return options_.freeze_weights; }

    struct Prepared {
        std::function<void(OrtKernelContext*)> run;
        Owned<OrtNode> context{nullptr, api().ReleaseNode};  // if an EPContext model is wanted
    };

    Prepared prepare(const OrtGraph* graph, const OrtNode* fused, bool is_only_group);

    Runs runs;

private:
    std::vector<HostNodes> choose_groups(const OrtGraph* graph, const HostNodes& free_nodes);
    onnx::Partition partition(HostModel& host, const HostNodes& nodes);
    void log_partition(const onnx::Partition& partition, const onnx::GraphProto& graph, const HostNodes& nodes) const;

    Prepared prepare_context(const OrtGraph* graph, const OrtNode* fused, bool own_threads);
    Prepared prepare_precompiled(const OrtNode* fused, bool own_threads);
    Prepared prepare_compiled(const OrtGraph* graph, const OrtNode* fused, bool own_threads);
    Prepared start(LoadedLibrary library, const OrtNode* fused, const PortNames& names, bool own_threads,
                   const std::string& origin) const;
    Cache& cache();

    Log log_;
    ContextSettings context_;
    Options options_;
    std::optional<std::string> fault_;
    bool has_contexts_ = false;
    bool has_group_ = false;
    std::optional<Cache> cache_;
    std::optional<Compiler> compiler_;
    std::map<std::string, onnx::TypeProto> input_types_;  // of all groups, as the importer accepted them
    Path model_file_;                                     // empty for a model that was given as bytes
};

}  // namespace ingot::provider
