#include "toolchain/cmake_package.h"

#include <algorithm>
#include <set>

namespace ingot {
namespace {

constexpr std::string_view kRowStart = "    set(file_for_";

constexpr std::string_view kPackage = R"cmake(# Made by Ingot; format 1. find_package({0}) gives the target {0}::{0}.
function(_ingot_import_{0})
{1}

    if(WIN32)
        set(system windows)
    elseif(APPLE)
        set(system macos)
    else()
        set(system linux)
    endif()
    set(processor "${{CMAKE_SYSTEM_PROCESSOR}}")
    foreach(better CMAKE_OSX_ARCHITECTURES MSVC_C_ARCHITECTURE_ID MSVC_CXX_ARCHITECTURE_ID)
        if(${{better}})
            set(processor "${{${{better}}}}")
        endif()
    endforeach()
    if(processor MATCHES "^(aarch64|arm64|ARM64)")
        set(target ${{system}}-arm64)
    else()
        set(target ${{system}}-x64)
    endif()

    set(folder "${{CMAKE_CURRENT_LIST_DIR}}")
    set(file "${{file_for_${{target}}}}")
    if(file STREQUAL "" OR NOT EXISTS "${{folder}}/${{file}}")
        set({0}_FOUND FALSE PARENT_SCOPE)
        set({0}_NOT_FOUND_MESSAGE "${{folder}} has no build for this system: compile with --target ${{target}}" PARENT_SCOPE)
        return()
    endif()
    if(file MATCHES "[.]([aA]|[lL][iI][bB])$")
        add_library({0}::{0} STATIC IMPORTED)
        if(system STREQUAL "linux")
            set_target_properties({0}::{0} PROPERTIES INTERFACE_LINK_LIBRARIES "pthread;dl")
        endif()
    else()
        add_library({0}::{0} SHARED IMPORTED)
        if(WIN32)
            get_filename_component(stem "${{file}}" NAME_WLE)
            set_target_properties({0}::{0} PROPERTIES IMPORTED_IMPLIB "${{folder}}/${{stem}}.lib")
        endif()
    endif()
    set_target_properties({0}::{0} PROPERTIES
        IMPORTED_LOCATION "${{folder}}/${{file}}" INTERFACE_INCLUDE_DIRECTORIES "${{folder}}")
endfunction()

if(NOT TARGET {0}::{0})
    _ingot_import_{0}()
endif()
)cmake";

std::string quoted_argument(std::string_view text) {
    std::string result = "\"";
    for (const char letter : text) {
        if (letter == '\\' || letter == '"' || letter == '$' || letter == '@' || letter == '\n') {
            result += '\\';
        }
        result += letter == '\n' ? 'n' : letter;
    }
    return result + '"';
}

}  // namespace

std::string cmake_package(const std::string& name, const Target& target, const std::string& file_name,
                          std::string_view earlier) {
    const std::string own_start = fmt::format("{}{} ", kRowStart, target);
    const std::string own_end = quoted_argument(file_name) + ")";
    std::set<std::string> rows = {own_start + own_end};
    while (!earlier.empty()) {
        const std::string_view line = earlier.substr(0, earlier.find('\n'));
        earlier.remove_prefix(std::min(line.size() + 1, earlier.size()));
        if (line.starts_with(kRowStart) && !line.starts_with(own_start) && !line.ends_with(own_end)) {
            rows.emplace(line);
        }
    }
    return fmt::format(kPackage, name, join(rows, "\n"));
}

}  // namespace ingot
