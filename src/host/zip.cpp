#include "host/zip.h"

#include <stb_image.h>

#include <array>
#include <limits>

#include "support/bytes.h"
#include "support/error.h"

namespace ingot {
namespace {

constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kDirectoryEntry = "PK\1\2";
constexpr std::string_view kDirectoryEnd = "PK\5\6";
constexpr std::string_view kDirectoryEnd64Locator = "PK\6\7";
constexpr u64 kInExtension = 0xFFFFFFFF;  // a 32-bit field whose value is in the 64-bit extension
constexpr u64 kStored = 0;
constexpr u64 kDeflated = 8;

void expect(bool condition) {
    if (!condition) {
        fail("it is truncated or damaged; save it again");
    }
}

std::string_view part(std::string_view bytes, u64 offset, u64 size) {
    expect(offset <= bytes.size() && size <= bytes.size() - offset);
    return bytes.substr(offset, size);
}

u64 field(std::string_view bytes, u64 offset, u64 width) { return number_in(part(bytes, offset, width)); }

u32 checksum(std::string_view bytes) {
    static constexpr auto kTable = [] {
        std::array<u32, 256> table{};
        for (u32 index = 0; index < table.size(); ++index) {
            table[index] = index;
            for (int bit = 0; bit < 8; ++bit) {
                table[index] = (table[index] >> 1U) ^ ((table[index] & 1U) * 0xEDB88320U);
            }
        }
        return table;
    }();
    u32 crc = ~0U;
    for (const char byte : bytes) {
        crc = kTable[static_cast<u8>(crc ^ static_cast<u8>(byte))] ^ (crc >> 8U);
    }
    return ~crc;
}

struct Extent {
    u64 size;
    u64 packed_size;
    u64 offset;
};

void read_extension(std::string_view extras, Extent& extent) {
    for (u64 at = 0; at + 4 <= extras.size(); at += 4 + field(extras, at + 2, 2)) {
        u64 next = at + 4;
        for (u64* value : {&extent.size, &extent.packed_size, &extent.offset}) {
            if (field(extras, at, 2) == 1 && *value == kInExtension) {
                *value = field(extras, std::exchange(next, next + 8), 8);
            }
        }
    }
}

std::string unpack(std::string_view file, const Extent& extent, u64 method) {
    const std::string_view header = part(file, extent.offset, 30);
    const u64 start = extent.offset + header.size() + field(header, 26, 2) + field(header, 28, 2);
    const std::string_view packed = part(file, start, extent.packed_size);
    if (method == kStored) {
        return std::string(packed);
    }
    constexpr u64 kLookAhead = 8;  // the decoder reads past the stream's end, where the directory always follows
    constexpr u64 kLargest = std::numeric_limits<int>::max() - kLookAhead;
    if (method != kDeflated || extent.size > kLargest || packed.size() > kLargest) {
        fail("it is compressed in a way that Ingot cannot read; save it with numpy.savez");
    }
    constexpr u64 kBestRatio = 1032;
    expect(extent.size <= kBestRatio * packed.size());
    const std::string_view padded = part(file, start, packed.size() + kLookAhead);
    std::string content(extent.size, '\0');
    expect(stbi_zlib_decode_noheader_buffer(content.data(), static_cast<int>(content.size()), padded.data(),
                                            static_cast<int>(padded.size())) == length(content));
    return content;
}

constexpr u64 kVersion = 20;

/// Those that start the header of each entry that is written here.
std::string fixed_fields() {
    constexpr u64 kUtf8Names = 0x800;
    constexpr u64 kFirstOfJanuary1980 = 0x210000;
    return little_endian(kVersion, 2) + little_endian(kUtf8Names, 2) + little_endian(kStored, 2) +
           little_endian(kFirstOfJanuary1980, 4);
}

}  // namespace

std::vector<ZipEntry> read_zip(std::string_view file) {
    const u64 end = file.rfind(kDirectoryEnd);
    const std::string_view trailer = part(file, end, 22);
    u64 count = field(trailer, 10, 2);
    u64 at = field(trailer, 16, 4);
    if (end >= 20 && part(file, end - 20, 4) == kDirectoryEnd64Locator) {
        const std::string_view end64 = part(file, field(file, end - 12, 8), 56);
        count = field(end64, 32, 8);
        at = field(end64, 48, 8);
    }
    std::vector<ZipEntry> entries;
    while (entries.size() < count) {
        const std::string_view header = part(file, at, 46);
        expect(header.starts_with(kDirectoryEntry));
        const std::string_view name = part(file, at + header.size(), field(header, 28, 2));
        const std::string_view extras = part(file, at + header.size() + name.size(), field(header, 30, 2));
        Extent extent{
            .size = field(header, 24, 4), .packed_size = field(header, 20, 4), .offset = field(header, 42, 4)};
        read_extension(extras, extent);
        entries.push_back({.name = std::string(name), .content = unpack(file, extent, field(header, 10, 2))});
        expect(checksum(entries.back().content) == field(header, 16, 4));
        at += header.size() + name.size() + extras.size() + field(header, 32, 2);
    }
    return entries;
}

std::string write_zip(const std::vector<ZipEntry>& entries) {
    constexpr u64 kLargestShort = 0xFFFF;
    std::string file;
    std::string directory;
    for (const auto& [name, content] : entries) {
        const std::string common = fixed_fields() + little_endian(checksum(content), 4) +
                                   little_endian(content.size(), 4) + little_endian(content.size(), 4) +
                                   little_endian(name.size(), 2) + little_endian(0, 2);
        directory += std::string(kDirectoryEntry) + little_endian(kVersion, 2) + common + little_endian(0, 10) +
                     little_endian(file.size(), 4) + name;
        file.append(kLocalHeader).append(common).append(name).append(content);
        if (file.size() >= kInExtension || name.size() > kLargestShort || entries.size() >= kLargestShort) {
            fail("the arrays are too large for a .npz file; run the model from Python or C");
        }
    }
    const std::string count = little_endian(entries.size(), 2);
    file += directory + std::string(kDirectoryEnd) + little_endian(0, 4) + count + count +
            little_endian(directory.size(), 4) + little_endian(file.size(), 4) + little_endian(0, 2);
    return file;
}

bool is_own_zip(std::string_view file) {
    return file.starts_with(std::string(kLocalHeader) + fixed_fields()) || file == write_zip({});
}

}  // namespace ingot
