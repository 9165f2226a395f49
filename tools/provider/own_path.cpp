#include "tools/provider/own_path.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#else
#include <dlfcn.h>
#endif

namespace ingot::provider {

Path own_path() {
    static const char anchor = 0;
#ifdef _WIN32
    HMODULE module = nullptr;
    GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT, &anchor,
                       &module);
    std::wstring name(32768, L'\0');
    name.resize(GetModuleFileNameW(module, name.data(), name.size()));
    return name;
#else
    Dl_info module{};
    return dladdr(&anchor, &module) != 0 ? std::filesystem::absolute(module.dli_fname).lexically_normal() : Path();
#endif
}

}  // namespace ingot::provider
