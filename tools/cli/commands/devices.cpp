#include <array>
#include <thread>

#include "machine/gpu_options.h"
#include "machine/target.h"
#include "runtime/gpu/survey.h"
#include "tools/cli/command.h"
#include "tools/cli/json.h"

namespace ingot::cli {
namespace {

void list_devices(bool json) {
    const Target& host = host_target();
    const std::string best_set = choose_variants(host, "native").back().name;
    const unsigned processors = std::thread::hardware_concurrency();
    Json devices = Json::array();
    devices.push_back(
        {{"device", "cpu"}, {"target", to_string(host)}, {"instruction_set", best_set}, {"processors", processors}});
    std::vector<Row> rows{{"cpu", fmt::format("{}, {}, logical processors: {}", host, best_set, processors)}};
    Json absent = Json::object();
    gpu::Survey survey({.capability = least_capability()});  // as a library with code for every driver makes it
    for (const i32 type : gpu::kGpuTypes) {
        const gpu::Findings& found = survey.findings(type);
        for (i32 id = 0; id < found.count; ++id) {
            const ingot_device_info device = survey.describe({.type = type, .id = id});
            constexpr std::array kKinds = {"processor", "integrated GPU", "discrete GPU"};
            const std::string problem = device.problem;
            devices.push_back({{"device", device.id},
                               {"name", device.name},
                               {"kind", kKinds.at(device.kind)},
                               {"memory_bytes", device.memory_bytes},
                               {"problem", problem.empty() ? Json() : Json(problem)}});
            rows.push_back({device.id, fmt::format("{}, {}, {}{}", device.name, kKinds.at(device.kind),
                                                   byte_text(static_cast<i64>(device.memory_bytes)),
                                                   problem.empty() ? "" : "; unusable: " + problem)});
        }
        if (found.count == 0) {
            absent[gpu::name_of_type(type)] = found.absence;
            rows.push_back({gpu::name_of_type(type), fmt::format("none: {}", found.absence)});
        }
    }
    if (json) {
        print_json({{"devices", devices}, {"absent", absent}});
    } else {
        print_table("ll", rows);
    }
}

}  // namespace

Command devices_command() {
    const auto json = std::make_shared<bool>();
    return {.name = "devices",
            .summary = "List what models can run on here",
            .options = {json_option(*json)},
            .run = [json] { list_devices(*json); }};
}

}  // namespace ingot::cli
