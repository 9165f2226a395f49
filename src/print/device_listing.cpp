#include "print/device_listing.h"

#include <algorithm>

#include "support/embedded.h"

namespace ingot {
namespace {

constexpr const char* kForLoaders = "ingot_devices";

std::string signature_of(const std::string& name) {
    return fmt::format("size_t {}(ingot_device_info* devices, size_t capacity)", name);
}

/// For a header that has abi.h's text already.
std::string shared_types() {
    constexpr std::string_view kInclude = "#include \"abi.h\"\n\n";
    std::string text(embedded_text("include/ingot/devices.h"));
    return "\n" + text.erase(text.find(kInclude), kInclude.size());
}

bool is_exported(const std::string& name, const LibrarySource& library) {
    return std::ranges::count(library.exports, name) > 0;
}

void define(const std::string& name, CodeWriter& unit, LibrarySource& library) {
    if (!is_exported(name, library)) {  // a model may be called "ingot"
        library.exports.push_back(name);
        unit.line(R"(extern "C" __attribute__((visibility("default"))) {} {{)", signature_of(name));
        unit.line("return ingot::gpu::list_devices(kProgram, devices, capacity);\n}}");
    }
}

}  // namespace

void add_device_listing(const std::string& prefix, CodeWriter& unit, LibrarySource& library) {
    library.header += is_exported(kForLoaders, library) ? "" : shared_types();
    library.header += fmt::format(R"(
/* Lists the devices that `{}_create` can be asked for. See `ingot_devices_function`. */
#ifdef __cplusplus
extern "C"
#endif
{};
)",
                                  prefix, signature_of(prefix + "_devices"));
    define(prefix + "_devices", unit, library);
    unit.line("#ifndef INGOT_STATIC_PREFIX");
    define(kForLoaders, unit, library);
    unit.line("#endif");
}

}  // namespace ingot
