#include "support/error.h"
#include "support/text.h"
#include "tools/cli/compile_flags.h"
#include "tools/cli/description.h"

namespace ingot::cli {
namespace {

struct InspectArguments {
    Path file;
    CompileFlags flags;
    bool json = false;
    bool offers = false;
};

void print_layers(const Json& layers, bool placed) {
    std::vector<Row> rows = {{"#", "layer", "kernel", "arithmetic", "result", "MFLOP"}};
    if (placed) {
        rows.back().emplace_back("place");
    }
    for (const Json& layer : layers) {
        const Json& operations = layer["operations"];
        rows.push_back({std::to_string(rows.size() - 1), layer["name"], layer["kernel"],
                        layer.contains("arithmetic") && layer["arithmetic"].is_string() ? layer["arithmetic"] : "?",
                        layer["result"],
                        operations.is_number() ? fmt::format("{:.2f}", operations.get<double>() / 1e6) : "?"});
        if (placed) {
            rows.back().push_back(layer["place"]);
        }
    }
    print_table(placed ? "rllllrl" : "rllllr", rows);
}

void print_gpu_schedule(const Json& gpu) {
    std::map<std::string, i64> counts;
    for (const Json& layer : gpu["layers"]) {
        ++counts[layer["place"]];
    }
    print_line("\nOn a GPU");
    print_table("ll", {{"weights", byte_text(gpu["weight_bytes"])},
                       {"memory", byte_text(gpu["arena_bytes"]) + ", besides dynamic sizes"},
                       {"kernels on the device", std::to_string(counts["device"])},
                       {"kernels on the host", std::to_string(counts["host"])},
                       {"transfers", fmt::format("{}, besides outputs", counts["transfer"])},
                       {"CUDA graphs", gpu["replays"].dump()}});
    print_line();
    print_layers(gpu["layers"], true);
}

void print_model(const Json& model) {
    print_line("\nModel " + inert(model["name"].get<std::string>()));
    print_table("lll", port_rows(model));
    print_line();
    if (!model["steps"].empty()) {
        print_table("ll", step_rows(model));
        print_line();
    }
    std::vector<Row> facts = {
        {"source SHA-256", model["source_sha256"]},
        {"memory", byte_text(model["arena_bytes"]) + " for each instance, besides outputs and dynamic sizes"}};
    for (const auto& [key, value] : model["metadata"].items()) {
        facts.push_back({key, value.is_string() ? value.get<std::string>() : value.dump()});
    }
    print_table("ll", facts);
    print_line();
    print_layers(model["layers"], false);
    if (!model["gpu"].is_null()) {
        print_gpu_schedule(model["gpu"]);
    }
}

std::string devices_text(const Json& description) {
    const std::string precision = description["precision"];
    return join(description["devices"].get<std::vector<std::string>>()) +
           (precision == "f32"
                ? ""
                : fmt::format("; {} in {}", is_listed(precision, "tf32 f16") ? "tensor cores" : "products", precision));
}

Json describe(const Decision& decision) {
    Json bids = Json::array();
    for (const Decision::Bid& bid : decision.bids) {
        bids.push_back({{"method", bid.method}});
        bid.refusal.empty() ? bids.back()["cycles"] = bid.cycles : bids.back()["refusal"] = bid.refusal;
    }
    return {{"layer", decision.layer},
            {"chosen", decision.winner.empty() ? Json() : Json(decision.winner)},
            {"methods", bids}};
}

void print_offers(const Json& decisions) {
    std::vector<Row> rows = {{"layer", "method", "offer"}};
    for (const Json& decision : decisions) {
        for (const Json& bid : decision["methods"]) {
            const char* mark = bid["method"] == decision["chosen"] ? ", chosen" : "";
            rows.push_back({bid == decision["methods"].front() ? decision["layer"] : "", bid["method"],
                            bid.contains("cycles") ? fmt::format("{:.0f} cycles{}", bid["cycles"].get<double>(), mark)
                                                   : "none: " + bid["refusal"].get<std::string>()});
        }
    }
    print_line("\nOffers");
    print_table("lll", rows);
}

void inspect(InspectArguments& arguments) {
    Json decisions = Json::array();
    if (arguments.offers) {
        arguments.flags.request.observe = [&](const Decision& decision) { decisions.push_back(describe(decision)); };
    }
    open_if_folder(arguments.file, arguments.flags);
    arguments.flags.refuse_steps_without_picture();
    arguments.flags.protect_inputs({arguments.file});
    const LibraryOrModel source(arguments.file, arguments.flags);
    source.refuse_sizes_for_library(arguments.flags);
    if (!source.is_temporary() && !arguments.flags.devices.empty()) {
        fail<UsageError>("a library shows all the devices that it was compiled for; --device is for a model");
    }
    if (!source.is_temporary() && arguments.offers) {
        fail<UsageError>("a library holds only the methods that won; --offers is for a model");
    }
    Json description = read_description(source.library());
    if (arguments.offers) {
        description["offers"] = decisions;
    }
    description["file_bytes"] = std::filesystem::file_size(source.library());
    if (arguments.json) {
        print_json(description);
        return;
    }
    print_line(inert(to_utf8(arguments.file)));
    print_table("ll", {{"compiler", "Ingot " + description["compiler_version"].get<std::string>()},
                       {"target", description["target"]},
                       {"instruction sets", join(description["instruction_sets"].get<std::vector<std::string>>())},
                       {"devices", devices_text(description)},
                       {"library", byte_text(description["file_bytes"])},
                       {"weights", byte_text(description["weight_bytes"])}});
    for (const Json& model : description["models"]) {
        print_model(model);
    }
    if (arguments.offers) {
        print_offers(decisions);
    }
}

}  // namespace

Command inspect_command() {
    const auto arguments = std::make_shared<InspectArguments>();
    const Options own = {
        {"file", "LIBRARY|MODEL", &arguments->file, "A library for any target, or an ONNX model or its folder",
         Need::kRequired},
        {"--device", "LIST", &arguments->flags.devices, "For a model: also show how it runs on cuda or opencl"},
        {"--offers", "", &arguments->offers, "For a model: each method's estimate for each layer, or why it declined"},
        json_option(arguments->json),
    };
    return {.name = "inspect",
            .summary = "List the inputs, outputs, memory and kernels of a library, without executing it",
            .options = own + arguments->flags.options(),
            .run = [arguments] { inspect(*arguments); }};
}

}  // namespace ingot::cli
