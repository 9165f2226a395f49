// Operators whose code the user gives with `--op`.
#pragma once

#include "ir/operations/custom.h"
#include "onnx/import/node_import.h"

namespace ingot::onnx {

/// What INGOT_SIGNATURE says: "float32[n, 4], int64[] -> float32[n, ?]". Types and ranks must be known when compiling,
/// where the user's own code cannot run, since it may be for another system.
struct Signature {
    struct Operand {
        ElementType type = ElementType::kFloat32;
        bool has_ellipsis = false;       // any number of axes come before `sizes`
        std::vector<std::string> sizes;  // each is a number, a name or "?"
    };

    std::vector<Operand> inputs;
    std::vector<Operand> outputs;
};

struct CustomOperator {
    std::shared_ptr<const CustomSource> source;
    Signature signature;
};

/// By `qualified_name`.
class CustomOperators {
public:
    /// Throws `Error` for a file that cannot be read or has no valid signature.
    explicit CustomOperators(const std::map<std::string, Path>& files);

    /// Null if the node is not one of them.
    const CustomOperator* find(const NodeProto& node) const;
    const std::map<std::string, CustomOperator>& all() const { return operators_; }

private:
    std::map<std::string, CustomOperator> operators_;
};

/// "domain::Name", or just the name in the default domain.
std::string qualified_name(const NodeProto& node);

void import_custom(NodeImport& node, const NodeProto& proto, const CustomOperator& custom);

}  // namespace ingot::onnx
