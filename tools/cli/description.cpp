#include "tools/cli/description.h"

#include "host/library_file.h"
#include "machine/target.h"
#include "support/error.h"
#include "support/text.h"

namespace ingot::cli {
namespace {

constexpr int kDescriptionVersion = 1;

/// Whether `value` has the members and types of `pattern`. A list stands for any number of its item; null, for
/// anything.
bool matches(const Json& value, const Json& pattern) {
    if (pattern.is_null() || (pattern.is_number_integer() && value.is_number_integer())) {
        return true;
    }
    bool same = value.type() == pattern.type();
    if (same && pattern.is_object()) {
        for (const auto& [key, member] : pattern.items()) {
            same = same && value.contains(key) && matches(value[key], member);
        }
    } else if (same && pattern.is_array()) {
        for (const Json& item : value) {
            same = same && matches(item, pattern[0]);
        }
    }
    return same;
}

constexpr const char* kPattern = R"({
    "compiler_version": "", "target": "", "instruction_sets": [""], "weight_bytes": 0,
    "devices": [""], "precision": "",
    "models": [{
        "name": "", "source_sha256": "", "metadata": {}, "arena_bytes": 0,
        "inputs": [{"name": "", "dtype": "", "shape": null}],
        "outputs": [{"name": "", "dtype": "", "shape": null}],
        "layers": [{"name": "", "kernel": "", "result": "", "operations": null}]
    }]
})";

constexpr const char* kGpuPattern = R"({
    "arena_bytes": 0, "weight_bytes": 0, "replays": 0,
    "layers": [{"name": "", "kernel": "", "result": "", "operations": null, "place": ""}]
})";

/// Also fills in what libraries from before there were GPU code and steps do not say.
bool complete(Json& description) {
    if (description.is_object()) {
        description.emplace("devices", Json::array({"cpu"}));
        description.emplace("precision", "f32");
    }
    bool whole = matches(description, Json::parse(kPattern));
    for (std::size_t index = 0; whole && index < description["models"].size(); ++index) {
        const Json& gpu = description["models"][index]["gpu"];
        whole = gpu.is_null() || matches(gpu, Json::parse(kGpuPattern));
        const Json& steps = description["models"][index].emplace("steps", Json::array()).first.value();
        whole = whole && matches(steps, Json::parse(R"([{"step": "", "text": ""}])"));
    }
    return whole;
}

std::string type_text(const Json& port) {
    const auto size_text = [](const Json& size) {
        return size.is_string() ? size.get<std::string>() : (size.is_null() ? "?" : size.dump());
    };
    const auto has = [&](const char* key, const Json& value) { return port.contains(key) && port[key] == value; };
    return fmt::format("{}{}{} [{}]", has("optional", true) ? "optional " : "",
                       has("kind", "sequence") ? "sequence of " : "", port["dtype"].get<std::string>(),
                       port["shape"].is_null() ? "..." : join(port["shape"], ", ", size_text));
}

}  // namespace

Json read_description(const Path& library) {
    const std::string name = quoted_path(library);
    constexpr int kDeepest = 16;
    const auto shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) { return depth < kDeepest; };
    Json description = Json::parse(description_text(library), shallow, false);
    if (description.contains("version") && description["version"] > kDescriptionVersion) {
        fail("{} was made by a later release of Ingot; upgrade with `pip install -U ingot-compiler`", name);
    }
    if (!complete(description)) {
        fail("the description in {} is damaged; compile the model again", name);
    }
    return description;
}

void require_loadable(const Path& library, const Json& description) {
    const std::string name = quoted_path(library);
    const std::string target = description["target"];
    if (target == "wasm32") {
        fail("{} is WebAssembly, which JavaScript runs through the .mjs file beside it; give the model instead", name);
    }
    if (target != to_string(host_target())) {
        fail("{} was made for {}, and this is {}; give the model, or a library for this system", name, target,
             host_target());
    }
    if (is_static_library(library)) {
        fail("{} is a static library, which cannot be loaded; give the model, or a shared library", name);
    }
}

std::vector<Row> port_rows(const Json& model) {
    std::vector<Row> rows;
    for (const std::string role : {"input", "output"}) {
        for (const Json& port : model[role + "s"]) {
            rows.push_back({role, port["name"], type_text(port)});
        }
    }
    if (const Json states = model.value("states", Json()); states.is_array()) {
        const auto grows = [](const Json& state) { return state.contains("grows") && state["grows"] == true; };
        rows.push_back({"states", std::to_string(states.size()),
                        fmt::format("of which {} grow in place", std::ranges::count_if(states, grows))});
    }
    return rows;
}

std::vector<Row> step_rows(const Json& model) {
    return mapped(model["steps"], [](const Json& step) { return Row{step["step"], step["text"]}; });
}

bool embeds_texts(const Json& description) {
    return std::ranges::any_of(description["models"], [](const Json& model) { return model.contains("embeds"); });
}

}  // namespace ingot::cli
