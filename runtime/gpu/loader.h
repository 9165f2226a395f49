// Opening a driver at run time, so that a library also loads where there is none.
#pragma once

namespace ingot::gpu {

/// Null if there is none. A driver has threads and exit handlers of its own, so it is never closed.
void* open_driver(const char* file_name);
void* find_function(void* driver, const char* name);

/// Sets `missing` if the driver lacks the function.
template <class Function>
void bind(void* driver, const char* name, Function*& function, const char*& missing) {
    function = reinterpret_cast<Function*>(find_function(driver, name));
    missing = function != nullptr ? missing : name;
}

}  // namespace ingot::gpu
