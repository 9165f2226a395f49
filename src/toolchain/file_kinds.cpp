#include "toolchain/file_kinds.h"

#include "contract/files.h"

namespace ingot {
namespace {

bool has(std::string_view content, std::string_view part) { return content.find(part) != std::string_view::npos; }

bool is_archive(std::string_view content) { return content.starts_with("!<arch>\n"); }

/// The user's own library has a description too if it holds a static one of Ingot's, but not these.
bool has_own_export(std::string_view content) {
    return has(content, "ingot_library") || has(content, "ingot_vision_create");
}

std::string_view first_line(std::string_view content) { return content.substr(0, content.find('\n')); }

}  // namespace

const FileKind kSharedLibrary = {"a shared library", [](std::string_view content) {
                                     return !is_archive(content) && has(content, runtime::kDescriptionMarker) &&
                                            has_own_export(content);
                                 }};

const FileKind kStaticLibrary = {"a static library", [](std::string_view content) {
                                     return is_archive(content) && has(content, runtime::kDescriptionMarker);
                                 }};

const FileKind kImportLibrary = {"an import library", [](std::string_view content) {
                                     return is_archive(content) && has(content, "__IMPORT_DESCRIPTOR_") &&
                                            has_own_export(content) && !has(content, runtime::kDescriptionMarker);
                                 }};

const FileKind kWeightFile = {"a weight file",
                              [](std::string_view content) { return content.starts_with("Ingot weights "); }};

const FileKind kHeader = {"a header", [](std::string_view content) {
                              return has(first_line(content), ": compiled by Ingot ") ||
                                     has(first_line(content), "the library that `ingot vision` makes");
                          }};

const FileKind kCmakePackage = {
    "a CMake package", [](std::string_view content) { return has(first_line(content), "# Made by Ingot; format "); }};

}  // namespace ingot
