#include "onnx/import/operator_table.h"

namespace ingot::onnx {

const Operator* find_operator(const std::string& name, i64 opset) {
    using Table = std::map<std::string, std::map<i64, Operator>>;
    static const Table kTable = [] {
        Table table;
        for (const Family& family : operator_families()) {
            for (const Operator& entry : family.operators()) {
                INGOT_ASSERT(table[entry.name].emplace(entry.since, entry).second);
            }
        }
        return table;
    }();
    auto found = kTable.find(name);
    if (found == kTable.end()) {
        found = kTable.find("*::" + name.substr(name.rfind(':') + 1));
    }
    if (found == kTable.end()) {
        return nullptr;
    }
    const auto later = found->second.upper_bound(opset);
    return &(later == found->second.begin() ? later : std::prev(later))->second;
}

}  // namespace ingot::onnx
