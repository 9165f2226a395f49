// The ES module that goes beside a .wasm file, and its TypeScript types.
#pragma once

#include "print/library.h"

namespace ingot {

WebSource web_source(std::span<const NamedModel> models, const CodegenOptions& options);

}  // namespace ingot
