#include <thread>

#include "cli/command.h"
#include "cli/json.h"
#include "toolchain/target.h"

namespace ingot::cli {
namespace {

void list_devices(bool json) {
    const Target host = host_target();
    const std::string best_set = choose_instruction_sets(host, "native").back().name;
    const unsigned processors = std::thread::hardware_concurrency();
    if (json) {
        const Json cpu = {
            {"device", "cpu"}, {"target", to_string(host)}, {"instruction_set", best_set}, {"processors", processors}};
        print_json({{"devices", Json::array({cpu})}});
    } else {
        print_table("ll", {{"cpu", fmt::format("{}, {}, logical processors: {}", host, best_set, processors)}});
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
