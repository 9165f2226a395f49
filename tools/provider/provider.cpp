#include "tools/provider/provider.h"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <set>

#include "onnx/file/node_order.h"
#include "tools/provider/input_options.h"
#include "tools/provider/precompiled.h"

namespace ingot::provider {
namespace {

constexpr std::string_view kOptionPrefix = "ep.ingotexecutionprovider.";

/// The provider that has the node already. Empty if none has.
std::string owner_of(const OrtNode* node) {
    const char* name = ask(api().Node_GetEpName, node);
    return name != nullptr ? name : "";
}

std::vector<std::string> required_inputs_of(const OrtGraph* graph) {
    HostValues inputs = ask(api().Graph_GetNumInputs, api().Graph_GetInputs, graph);
    std::erase_if(inputs, [](const OrtValueInfo* input) { return !ask(api().ValueInfo_IsRequiredGraphInput, input); });
    return names_of(inputs);
}

/// The nodes that the compiler must not take, with the reason.
std::map<i64, std::string> barred_nodes(const HostModel& host, const HostNodes& nodes) {
    std::map<i64, std::string> barred = host.barred;
    for (i64 position = 0; position < length(nodes); ++position) {
        if (const std::string owner = owner_of(nodes[position]); !owner.empty()) {
            barred[position] = owner + " has it";
        }
    }
    return barred;
}

/// Before 1.27 a fused node gets only the values that its members name as inputs, and not those that their subgraphs
/// read.
std::map<i64, std::string> nodes_with_lost_captures(const onnx::Partition& partition, const HostNodes& nodes) {
    std::map<i64, std::string> lost;
    for (const onnx::Partition::Group& group : partition.groups) {
        std::set<std::string> missing;
        for (const onnx::ValueInfo& input : group.inputs) {
            missing.insert(input.name);
        }
        for (const i64 position : group.nodes) {
            std::ranges::for_each(names_of(inputs_of(nodes.at(position))), [&](auto& name) { missing.erase(name); });
        }
        for (const i64 position : group.nodes) {
            for (const std::string& name : names_of(captures_of(nodes[position]))) {
                if (missing.contains(name) && host_release() < 27) {
                    lost[position] = fmt::format("its body reads {}, which needs ONNX Runtime 1.27", in_quotes(name));
                }
            }
        }
    }
    return lost;
}

std::vector<onnx::ValueInfo> values_named(const std::vector<std::string>& names) {
    return mapped(names, [](const std::string& name) { return onnx::ValueInfo{.name = name}; });
}

onnx::Partition as_one_group(const HostNodes& nodes, const std::vector<std::string>& inputs) {
    onnx::Partition::Group group{.nodes = std::vector<i64>(nodes.size())};
    std::iota(group.nodes.begin(), group.nodes.end(), 0);
    group.inputs = values_named(inputs);
    return {.groups = {group}};
}

}  // namespace

Provider::Provider(const std::map<std::string, std::string>& session_options, Log log)
    : log_(std::move(log)), context_(session_options) {
    std::map<std::string, std::string> own;
    for (const auto& [key, value] : session_options) {
        if (key.starts_with(kOptionPrefix)) {
            own[key.substr(kOptionPrefix.size())] = value;
        }
    }
    const auto hosts_switch = session_options.find("session.set_denormal_as_zero");
    if (hosts_switch != session_options.end() && hosts_switch->second == "1") {
        own.try_emplace("denormals", "zero");
    }
    try {
        options_ = parse_options(own);
        if (options_.target != host_target() && !context_.is_wanted) {
            fail("the target is {} but this machine is {}, so it is good only for making an EPContext model",
                 options_.target, host_target());
        }
    } catch (const Error& error) {
        fault_ = error.what();
    }
    if (options_.cpu.empty()) {
        options_.cpu = context_.is_wanted ? "portable" : "native";
    }
    if (options_.opt_level == 0) {
        log_.warning("opt_level 0 uses only the general kernels, which are slow; leave it out for speed");
    }
    for (const std::string& note : options_.notes) {
        log_.info(note);
    }
}

Cache& Provider::cache() {
    const auto warn = [log = log_](const std::string& message) { log.warning(message); };
    // A model that is in no file may have been decrypted in memory, and its library holds the weights in the clear.
    const bool is_secret = model_file_.empty() && options_.cache_dir.empty();
    if (!cache_) {
        is_secret ? cache_.emplace() : cache_.emplace(options_.cache_dir, "provider-1", options_.cache_limit, warn);
    }
    return *cache_;
}

std::vector<HostNodes> Provider::claim(const OrtGraph* graph) {
    // The host offers a body before its Loop or If, which can only be taken with the body as it is.
    if (is_nested(graph)) {
        return {};
    }
    HostNodes free_nodes = nodes_of(graph);
    std::erase_if(free_nodes, [](const OrtNode* node) { return !owner_of(node).empty(); });
    if (free_nodes.empty()) {
        return {};
    }
    try {
        if (!fault_) {
            return choose_groups(graph, free_nodes);
        }
    } catch (const Error& error) {
        fault_ = error.what();
    }
    return {{free_nodes[0]}};
}

std::vector<HostNodes> Provider::choose_groups(const OrtGraph* graph, const HostNodes& free_nodes) {
    // With a folder for its external data, the host makes up a path for a model that was given as bytes.
    model_file_ = is_file(model_path_of(graph)) ? model_path_of(graph) : Path();
    check_hash_file(options_, model_file_);
    std::vector<HostNodes> groups;
    for (const OrtNode* node : free_nodes) {
        if (is_context(node)) {
            groups.push_back({node});
        }
    }
    const HostNodes nodes = nodes_of(graph);
    has_contexts_ = has_contexts_ || !groups.empty();
    if (has_contexts_) {
        return groups;  // its other nodes were left when it was made
    }
    const std::vector<std::string> model_inputs = required_inputs_of(graph);
    if (!options_.so_folder.empty() && context_.is_wanted) {
        fail("an EPContext model cannot be made from so_folder; leave out one of the two");
    }
    if (!options_.so_folder.empty() && !trusts_precompiled(options_, model_file_, model_inputs, log_)) {
        options_.so_folder.clear();
    }
    if (!options_.so_folder.empty()) {
        if (free_nodes.size() != nodes.size()) {
            fail("so_folder stands for the whole model, but another provider has some of it; put this one first");
        }
        if (const auto lost = nodes_with_lost_captures(as_one_group(nodes, model_inputs), nodes); !lost.empty()) {
            fail("so_folder cannot stand for an If or Loop of this model: {}", lost.begin()->second);
        }
        return {nodes};
    }
    HostModel host = read_host_model(graph);
    fix_input_shapes(host.model.graph, options_, model_inputs);
    const onnx::Partition parts = partition(host, nodes);
    cache().erase_traces();
    input_types_.clear();  // the host asks again after it has changed the graph
    for (const onnx::Partition::Group& group : parts.groups) {
        groups.push_back(mapped(group.nodes, [&](i64 position) { return nodes.at(position); }));
        for (const onnx::ValueInfo& input : group.inputs) {
            input_types_[input.name] = input.type;
        }
    }
    return groups;
}

onnx::Partition Provider::partition(HostModel& host, const HostNodes& nodes) {
    if (!options_.freeze_weights) {
        thaw_weights(host.model.graph);
    }
    try {
        if (!compiler_) {
            compiler_.emplace(cache());
        }
        onnx::Partition parts;
        std::map<i64, std::string> barred;
        std::map<i64, std::string> more = barred_nodes(host, nodes);
        do {
            for (const auto& [position, reason] : more) {
                barred[position] = reason;
                host.model.graph.nodes[position].domain = "left.to.host";  // which the compiler does not know
            }
            parts = compiler_->partition(EncodedModel(host.model, host.declared));
            more = nodes_with_lost_captures(parts, nodes);
        } while (!more.empty());
        for (const auto& [position, reason] : barred) {
            parts.left[position] = reason;
        }
        log_partition(parts, host.model.graph, nodes);
        return parts;
    } catch (const Error& error) {
        if (context_.is_wanted) {
            throw;
        }
        log_.warning(fmt::format("all nodes are left to ONNX Runtime: {}", error.what()));
        return {};
    }
}

void Provider::log_partition(const onnx::Partition& partition, const onnx::GraphProto& graph,
                             const HostNodes& nodes) const {
    const auto describe = [&](i64 position) {
        const onnx::NodeProto& node = graph.nodes.at(position);
        return fmt::format("{} ({})", in_quotes(onnx::label_of(node)), node.op_type);
    };
    log_.info(fmt::format("Ingot takes {} of {} nodes, in {} group{}", nodes.size() - partition.left.size(),
                          nodes.size(), partition.groups.size(), partition.groups.size() == 1 ? "" : "s"));
    for (const onnx::Partition::Group& group : partition.groups) {
        log_.info(fmt::format("a group of {} runs from {} to {}", group.nodes.size(), describe(group.nodes.front()),
                              describe(group.nodes.back())));
        log_.verbose("its nodes are " + join(group.nodes, ", ", describe));
    }
    for (const auto& [position, reason] : partition.left) {
        if (owner_of(nodes.at(position)) != kProviderName) {
            log_.info(fmt::format("node {} is left to ONNX Runtime: {}", describe(position), reason));
        }
    }
}

Provider::Prepared Provider::prepare(const OrtGraph* graph, const OrtNode* fused, bool is_only_group) {
    if (fault_) {
        fail("{}", *fault_);
    }
    const bool own_threads = options_.threads > 0 && is_only_group && !has_group_;
    has_group_ = true;
    Prepared prepared;
    if (has_contexts_) {
        prepared = prepare_context(graph, fused, own_threads);
    } else {
        prepared = options_.so_folder.empty() ? prepare_compiled(graph, fused, own_threads)
                                              : prepare_precompiled(fused, own_threads);
    }
    cache().erase_traces();
    return prepared;
}

Provider::Prepared Provider::prepare_context(const OrtGraph* graph, const OrtNode* fused, bool own_threads) {
    if (context_.is_wanted) {
        fail("this is an EPContext model already; load it without ep.context_enable");
    }
    const OrtNode* node = nodes_of(graph).at(0);
    try {
        const PortNames names{.inputs = names_of(inputs_of(node)), .outputs = names_of(outputs_of(node))};
        return start(load_context(node, context_, model_path_of(graph), cache()), fused, names, own_threads,
                     "from an EPContext node");
    } catch (const std::runtime_error& error) {
        fail("cannot use the EPContext node {}: {}", in_quotes(ask(api().Node_GetName, node)), error.what());
    }
}

Provider::Prepared Provider::prepare_precompiled(const OrtNode* fused, bool own_threads) {
    LoadedLibrary library = load_precompiled(options_, cache());
    const PortNames names = PortNames::of(library.model());
    return concerning("so_folder does not fit this model", [&] {
        for (const OrtValueInfo* input : inputs_of(fused)) {
            if (!is_constant(input) && std::ranges::count(names.inputs, name_of(input)) == 0) {
                fail("the library has no input {}", in_quotes(name_of(input)));
            }
        }
        return start(std::move(library), fused, names, own_threads, "from so_folder");
    });
}

Provider::Prepared Provider::prepare_compiled(const OrtGraph* graph, const OrtNode* fused, bool own_threads) {
    onnx::ModelProto model = read_host_model(graph).model;
    PortNames names{.outputs = names_of(outputs_of(fused))};
    model.graph.inputs.clear();
    for (const std::string& name : names_of(inputs_of(fused))) {
        if (input_types_.contains(name)) {
            names.inputs.push_back(name);
        }
    }
    std::ranges::sort(names.inputs);
    for (const std::string& name : names.inputs) {
        model.graph.inputs.push_back({.name = name, .type = input_types_.at(name)});
    }
    std::erase_if(model.graph.initializers, [&](const auto& tensor) { return input_types_.contains(tensor.name); });
    std::ranges::sort(names.outputs);
    model.graph.outputs = values_named(names.outputs);

    LibraryFiles files;
    std::optional<LoadedLibrary> library;
    const auto begun = std::chrono::steady_clock::now();
    const bool compiled = compiler_->compile(EncodedModel(model), options_, [&](const Path& path) {
        files = context_.is_wanted ? LibraryFiles::read(path) : files;
        library = options_.target == host_target() ? std::optional(LoadedLibrary::open(path)) : std::nullopt;
    });
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - begun;

    Prepared prepared{.run = [target = options_.target](OrtKernelContext* /*context*/) {
        fail("this session made an EPContext model for {}, and cannot run it here", target);
    }};
    if (library) {
        prepared = start(std::move(*library), fused, names, own_threads,
                         compiled ? fmt::format("compiled in {:.1f} s", taken.count()) : "from the cache");
    }
    if (context_.is_wanted) {
        prepared.context.reset(make_context(fused, names, files, options_.target, context_, model_path_of(graph)));
    }
    return prepared;
}

Provider::Prepared Provider::start(LoadedLibrary library, const OrtNode* fused, const PortNames& names,
                                   bool own_threads, const std::string& origin) const {
    const auto group = std::make_shared<Group>(std::move(library), fused, names, options_, own_threads);
    log_.info(fmt::format("the group that gives {}: {}; it runs on {}, with {} threads", in_quotes(names.outputs.at(0)),
                          origin, group->device(), own_threads ? "its own" : "the session's"));
    return {.run = [group, log = log_, &runs = runs](OrtKernelContext* context) {
        log.pass_held_to(context);
        group->run(context, runs.terminate_flag());
    }};
}

}  // namespace ingot::provider
