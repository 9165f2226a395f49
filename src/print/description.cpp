
#include <nlohmann/json.hpp>

#include "ir/graph/language.h"
#include "print/library.h"
#include "support/version.h"

namespace ingot {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kDescriptionVersion = 1;

Json describe_ports(const std::vector<Port>& ports) {
    Json list = Json::array();
    for (const Port& port : ports) {
        Json shape = Json::array();
        for (std::size_t axis = 0; axis < port.shape.size(); ++axis) {
            if (port.shape[axis].constant() >= 0) {
                shape.push_back(port.shape[axis].value());
            } else {
                shape.push_back(port.axis_names[axis].empty() ? Json() : Json(port.axis_names[axis]));
            }
        }
        list.push_back(
            {{"name", port.name}, {"dtype", to_string(port.element_type)}, {"shape", port.has_rank ? shape : Json()}});
        if (port.has_keys()) {
            list.back()["keys"] = port.string_keys.empty() ? Json(port.integer_keys) : Json(port.string_keys);
        }
        if (!port.is_tensor()) {
            list.back()["kind"] = to_string(port.kind);
            list.back()["optional"] = port.is_optional();
        }
    }
    return list;
}

Json describe_layers(const Schedule& schedule, bool placed) {
    Json list = Json::array();
    for (const PrintedLayer& layer : schedule.layers) {
        const bool on_host = layer.device == Device::kCpu;
        list.push_back({{"name", layer.name},
                        {"operation", layer.operation},
                        {"kernel", layer.kernel_name},
                        {"arithmetic",
                         layer.arithmetic.empty() ? layer.result.substr(0, layer.result.find('[')) : layer.arithmetic},
                        {"result", layer.result},
                        {"operations", layer.operations.is_constant() ? Json(layer.operations.value()) : Json()}});
        if (placed) {
            list.back()["place"] = on_host ? "host" : (layer.operation == "transfer" ? "transfer" : "device");
        }
    }
    return list;
}

Json describe_gpu_schedule(const std::optional<Plan>& plan, const ModelCode& code) {
    if (!plan) {
        return {};
    }
    return {{"arena_bytes", plan->extent_of(Home::kArena, Device::kGpu)},
            {"weight_bytes", plan->extent_of(Home::kWeights, Device::kGpu)},
            {"replays", code.placed.replay_count},
            {"layers", describe_layers(code.placed, true)}};
}

Json describe_model(const NamedModel& named, const ModelCode& code) {
    const Model& model = named.model;
    Json metadata = Json::object();
    for (const auto& [key, value] : model.metadata) {
        metadata[key] = value;
    }
    Json data_files = Json::array();
    for (const auto& [location, hash] : named.data_hashes) {
        data_files.push_back({{"location", location}, {"xxh3", fmt::format("{:016x}", hash)}});
    }
    Json steps = Json::array();
    for (const auto& [step, text] : named.steps) {
        steps.push_back({{"step", step}, {"text", text}});
    }
    Json described = {{"name", named.name},
                      {"source_sha256", model.source_sha256},
                      {"data_files", data_files},
                      {"inputs", describe_ports(model.inputs)},
                      {"outputs", describe_ports(model.outputs)},
                      {"metadata", metadata},
                      {"steps", steps},
                      {"arena_bytes", named.plan.extent_of(Home::kArena)},
                      {"layers", describe_layers(code.cpu, false)},
                      {"gpu", describe_gpu_schedule(named.gpu_plan, code)}};
    for (const State& state : model.states) {
        Json port = describe_ports({state.past})[0];
        port["grows"] = state.growing_axis.has_value();
        described["states"].push_back(port);
    }
    if (named.embeds) {
        described["embeds"] = true;
    }
    if (model.language) {
        described["language"] = {{"context", model.language->context},
                                 {"chats", model.language->chat_template.size() > 0},
                                 {"transcribes", model.language->speech.window > 0}};
    }
    return described;
}

}  // namespace

std::string describe_library(std::span<const NamedModel> models, std::span<const ModelCode> codes,
                             const CodegenOptions& options, i64 weight_bytes, const std::string& weight_file) {
    Json described = Json::array();
    for (std::size_t index = 0; index < models.size(); ++index) {
        described.push_back(describe_model(models[index], codes[index]));
    }
    const Json library = {{"version", kDescriptionVersion},
                          {"compiler_version", kVersion},
                          {"target", options.target.name},
                          {"instruction_sets", mapped(options.variants, &Variant::name)},
                          {"devices", options.gpu.device_names()},
                          {"precision", to_string(options.precision)},
                          {"weight_bytes", weight_bytes},
                          {"weight_file", weight_file.empty() ? Json() : Json(weight_file)},
                          {"models", described}};
    return library.dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace ingot
