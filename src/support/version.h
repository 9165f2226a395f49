#pragma once

namespace ingot {

constexpr const char* kVersion = "0.1.0";

}  // namespace ingot
