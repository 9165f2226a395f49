#include "onnx/operator_table.h"

namespace ingot::onnx {

const Operator* find_operator(const std::string& name) {
    static const std::map<std::string, Operator> kTable = [] {
        std::map<std::string, Operator> table;
        for (const Family& family : operator_families()) {
            for (const Operator& entry : family.operators()) {
                INGOT_ASSERT(table.emplace(entry.name, entry).second);
            }
        }
        return table;
    }();
    const auto found = kTable.find(name);
    return found != kTable.end() ? &found->second : nullptr;
}

}  // namespace ingot::onnx
