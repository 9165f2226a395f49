#include "toolchain/version_resource.h"

#include "support/basics.h"
#include "support/files.h"
#include "support/text.h"
#include "support/version.h"

namespace ingot {
namespace {

constexpr u32 kEnglish = 0x0409;
constexpr u32 kUnicode = 0x04B0;

std::string fields(int width, std::initializer_list<u64> numbers) {
    return join(numbers, "", [&](u64 number) { return little_endian(number, width); });
}

std::string padded(std::string bytes) { return bytes.append((4 - (bytes.size() % 4)) % 4, '\0'); }

/// UTF-16, with its terminator.
std::string wide(const std::string& text) {
    return join(path_from_utf8(text).u16string() + u'\0', "", [](char16_t unit) { return fields(2, {unit}); });
}

enum class Content : u8 { kBinary, kText };

/// Every part of the resource has this form: its length, a key, a value, and the parts inside it.
std::string block(const std::string& key, Content content, const std::string& value, const std::string& children = "") {
    const std::string head = padded(std::string(6, '\0') + wide(key)).substr(6);
    const std::string body = head + (children.empty() ? value : padded(value) + children);
    const u64 value_length = content == Content::kText ? value.size() / 2 : value.size();
    return padded(fields(2, {6 + body.size(), value_length, static_cast<u64>(content)}) + body);
}

std::string fixed_information() {
    const std::vector<u64> parts =
        mapped(split(kVersion, "."), [](std::string_view part) { return number_from(part).value_or(0); });
    const u64 high = parts[0] << 16U | parts[1];
    const u64 low = parts[2] << 16U;
    constexpr u64 kSignature = 0xFEEF04BD;
    constexpr u64 kWindowsNt = 0x40004;
    constexpr u64 kDll = 2;
    return fields(4, {kSignature, 0x10000, high, low, high, low, 0x3F, 0, kWindowsNt, kDll, 0, 0, 0});
}

std::string resource(u64 type, u64 number, u64 language, const std::string& data) {
    constexpr u64 kHeaderBytes = 32;
    constexpr u64 kByNumber = 0xFFFF;
    return fields(4, {data.size(), kHeaderBytes}) + fields(2, {kByNumber, type, kByNumber, number, 0, 0, 0, language}) +
           fields(4, {0, 0}) + data;
}

}  // namespace

std::string version_resource(const std::string& name, const std::string& file_name) {
    const auto entry = [](const char* key, const std::string& text) { return block(key, Content::kText, wide(text)); };
    const std::string entries = entry("FileDescription", name + ", compiled by Ingot") +
                                entry("FileVersion", kVersion) + entry("InternalName", name) +
                                entry("OriginalFilename", file_name) + entry("ProductName", name) +
                                entry("ProductVersion", kVersion);
    const std::string table = block(fmt::format("{:04X}{:04X}", kEnglish, kUnicode), Content::kText, "", entries);
    const std::string translation = block("Translation", Content::kBinary, fields(2, {kEnglish, kUnicode}));
    const std::string version = block(
        "VS_VERSION_INFO", Content::kBinary, fixed_information(),
        block("StringFileInfo", Content::kText, "", table) + block("VarFileInfo", Content::kText, "", translation));
    constexpr u64 kVersionType = 16;
    return resource(0, 0, 0, "") + resource(kVersionType, 1, kEnglish, version);  // an empty one marks the format
}

}  // namespace ingot
