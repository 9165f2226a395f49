#include <algorithm>

#include "onnx/import/operator_table.h"
#include "tools/cli/command.h"
#include "tools/cli/json.h"

namespace ingot::cli {
namespace {

void list_operators(bool json) {
    onnx::Operators all;
    for (const onnx::Family& family : onnx::operator_families()) {
        std::ranges::copy(family.operators(), std::back_inserter(all));
    }
    const auto name_of = [](const onnx::Operator& entry) { return std::string_view(entry.name); };
    std::ranges::sort(all, {}, [&](const onnx::Operator& entry) { return std::pair(name_of(entry), entry.since); });
    all.erase(std::ranges::unique(all, {}, name_of).begin(), all.end());
    for (onnx::Operator& oldest : all) {
        oldest.limits = onnx::find_operator(oldest.name, std::numeric_limits<i64>::max())->limits;
    }
    Json list = Json::array();
    std::vector<Row> rows = {{"operator", "from opset", "limits"}};
    for (const onnx::Operator& entry : all) {
        list.push_back({{"name", entry.name}, {"since", entry.since}, {"limits", entry.limits}});
        rows.push_back({entry.name, std::to_string(entry.since), entry.limits});
    }
    if (json) {
        print_json({{"operators", list}});
    } else {
        print_table("lrl", rows);
    }
}

}  // namespace

Command operators_command() {
    const auto json = std::make_shared<bool>(false);
    return {.name = "operators",
            .summary = "List the ONNX operators that can be compiled",
            .options = {json_option(*json)},
            .run = [json] { list_operators(*json); }};
}

}  // namespace ingot::cli
