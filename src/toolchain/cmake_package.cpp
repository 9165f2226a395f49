#include "toolchain/cmake_package.h"

#include <set>

#include "support/embedded.h"
#include "support/text.h"

namespace ingot {
namespace {

constexpr std::string_view kRowStart = "    set(file_for_";

constexpr std::string_view kPackage = R"cmake(# Made by Ingot; format 1. find_package({0}) gives the target {0}::{0}.
{2}
function(_ingot_import_{0})
{1}

    _ingot_target(target known)
    if(NOT known)
        set({0}_FOUND FALSE PARENT_SCOPE)
        set({0}_NOT_FOUND_MESSAGE "Ingot cannot compile for ${{target}}" PARENT_SCOPE)
        return()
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
        if(target MATCHES "^linux")
            set_target_properties({0}::{0} PROPERTIES INTERFACE_LINK_LIBRARIES "pthread;dl")
        elseif(target MATCHES "^android")
            set_target_properties({0}::{0} PROPERTIES INTERFACE_LINK_LIBRARIES dl)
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

/// The inverse, for the last argument of a row.
std::string file_in(std::string_view row) {
    std::string name;
    for (std::size_t at = row.find('"') + 1; at < row.size() && row[at] != '"'; ++at) {
        const bool is_escape = row[at] == '\\' && at + 1 < row.size();
        at += is_escape ? 1 : 0;
        name += is_escape && row[at] == 'n' ? "\n" : row.substr(at, 1);
    }
    return name;
}

std::vector<std::string> rows_in(std::string_view package) {
    std::vector<std::string> rows = words_of(package, "\r\n");
    std::erase_if(rows, [](const std::string& line) { return !line.starts_with(kRowStart); });
    return rows;
}

}  // namespace

Path cmake_package_file(const std::string& name) { return name + "Config.cmake"; }

std::string cmake_package(const std::string& name, const Target& target, const std::string& file_name,
                          std::string_view earlier) {
    const std::string own_start = fmt::format("{}{} ", kRowStart, target);
    std::set<std::string> rows = {own_start + quoted_argument(file_name) + ")"};
    for (const std::string& row : rows_in(earlier)) {
        if (!row.starts_with(own_start) && file_in(row) != file_name) {
            rows.emplace(row);
        }
    }
    return fmt::format(kPackage, name, join(rows, "\n"), embedded_text("cmake/ingotTarget.cmake"));
}

std::vector<Path> libraries_in_package(std::string_view package) {
    return mapped(rows_in(package), [](const std::string& row) { return path_from_utf8(file_in(row)); });
}

}  // namespace ingot
