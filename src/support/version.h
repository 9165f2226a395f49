#pragma once

namespace ingot {

constexpr const char* kVersion = "0.2.0";

}  // namespace ingot
