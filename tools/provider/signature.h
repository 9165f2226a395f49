#pragma once

#include "support/bytes.h"

namespace ingot::provider {

/// A signed DLL as it was before it was signed. Any other file as it is.
Bytes without_signature(const Bytes& library);

}  // namespace ingot::provider
