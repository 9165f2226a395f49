#include "tools/provider/signature.h"

#include <cstring>

#include "support/basics.h"

namespace ingot::provider {

// Signing appends the certificates, points an entry of the header at them, and sets the header's checksum. The linker
// leaves those two zero, and ends the file at a multiple of the certificates' alignment.
Bytes without_signature(const Bytes& library) {
    constexpr std::size_t kHeaderPointerAt = 0x3C;
    constexpr std::size_t kChecksumAt = 24 + 64;  // from the PE header, for 64 bits
    constexpr std::size_t kCertificatesEntryAt = 24 + 144;
    const std::string_view file = library.view();
    const auto number_at = [&](std::size_t offset) -> std::size_t {
        u32 number = 0;
        if (offset + sizeof(number) <= file.size()) {
            std::memcpy(&number, &file[offset], sizeof(number));
        }
        return number;
    };
    const std::size_t header = number_at(kHeaderPointerAt);
    const std::size_t entry = header + kCertificatesEntryAt;
    const std::size_t start = number_at(entry);
    if (!file.starts_with("MZ") || start < entry + 8 || start + number_at(entry + 4) != file.size()) {
        return library;
    }
    std::string unsigned_file(file.substr(0, start));
    unsigned_file.replace(header + kChecksumAt, 4, 4, '\0').replace(entry, 8, 8, '\0');
    return Bytes(std::move(unsigned_file));
}

}  // namespace ingot::provider
