#include "host/numpy_files.h"

#include <algorithm>
#include <array>

#include "host/zip.h"
#include "support/error.h"
#include "support/text.h"

namespace ingot {
namespace {

struct NumpyType {
    std::string_view code;
    ElementType type;
};

using enum ElementType;
constexpr auto kNumpyTypes = std::to_array<NumpyType>({
    {"b1", kBool},
    {"i1", kInt8},
    {"i2", kInt16},
    {"i4", kInt32},
    {"i8", kInt64},
    {"u1", kUint8},
    {"u2", kUint16},
    {"u4", kUint32},
    {"u8", kUint64},
    {"f2", kFloat16},
    {"f4", kFloat32},
    {"f8", kFloat64},
});

[[noreturn]] void refuse_damaged() { fail("it is truncated or damaged; save it again with numpy.save"); }

/// The header is a Python dictionary. This gives the text from the start of a key's value.
std::string_view value_of(std::string_view header, std::string_view key) {
    const std::size_t colon = header.find(':', header.find(key));
    const std::size_t start = colon == std::string_view::npos ? colon : header.find_first_not_of(' ', colon + 1);
    if (start == std::string_view::npos) {
        refuse_damaged();
    }
    return header.substr(start);
}

/// The header, and the elements after it.
std::pair<std::string_view, std::string_view> split_npy(std::string_view file) {
    constexpr std::size_t kLengthAt = kNpyMagic.size() + 2;
    if (!file.starts_with(kNpyMagic) || file.size() < kLengthAt + 4) {
        refuse_damaged();
    }
    const std::size_t start = kLengthAt + (file[kNpyMagic.size()] == 1 ? 2 : 4);
    const std::size_t size = number_in(file.substr(kLengthAt, start - kLengthAt));
    if (size > file.size() - start) {
        refuse_damaged();
    }
    return {file.substr(start, size), file.substr(start + size)};
}

void copy_from_fortran_order(std::string_view elements, i64 width, Array& array) {
    const i64 count = array.count();
    for (i64 source = 0; source < count; ++source) {
        i64 target = 0;
        i64 rest = source;
        for (const i64 extent : array.shape) {
            target = (target * extent) + (rest % extent);
            rest /= extent;
        }
        std::copy_n(&elements[source * width], width, &array.bytes[target * width]);
    }
}

std::string format_npy(const NamedArray& named) {
    const Array& array = named.array;
    const auto* known = std::ranges::find(kNumpyTypes, array.type, &NumpyType::type);
    if (known == kNumpyTypes.end()) {
        fail("{} is {}, which .npz files cannot hold; run the model from Python", in_quotes(named.name), array.type);
    }
    constexpr std::size_t kAlignment = 64;
    constexpr std::size_t kFraming = kNpyMagic.size() + 5;
    std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{})}}", known->code,
                                     join(array.shape), array.shape.size() == 1 ? "," : "");
    header += std::string(kAlignment - ((header.size() + kFraming) % kAlignment), ' ') + '\n';
    std::string file(kNpyMagic);
    file += little_endian(1, 2) + little_endian(header.size(), 2);  // the version is 1.0
    file.append(header).append(array.bytes.begin(), array.bytes.end());
    return file;
}

}  // namespace

Array parse_npy(std::string_view file) {
    const auto [header, elements] = split_npy(file);
    const std::string_view quoted = value_of(header, "descr").substr(1);
    const std::string_view descr = quoted.substr(0, quoted.find_first_of("'\""));
    const auto* known = std::ranges::find(kNumpyTypes, descr.substr(descr.empty() ? 0 : 1), &NumpyType::code);
    if (known == kNumpyTypes.end()) {
        fail("its type {} is not a plain integer, float or bool; convert it with astype", in_quotes(descr));
    }
    const std::string_view tuple = value_of(header, "shape");
    const std::optional<std::vector<i64>> shape = parse_sizes(tuple.substr(0, tuple.find(')') + 1));
    if (!shape || array_bytes(known->type, *shape) > length(elements)) {
        refuse_damaged();
    }

    Array array(known->type, *shape);
    const i64 width = traits(array.type).bits / 8;
    if (value_of(header, "fortran_order").starts_with("True")) {
        copy_from_fortran_order(elements, width, array);
    } else {
        std::copy_n(elements.begin(), array.bytes.size(), array.bytes.begin());
    }
    for (auto at = array.bytes.begin(); descr.starts_with('>') && at != array.bytes.end(); at += width) {
        std::reverse(at, at + width);
    }
    return array;
}

std::vector<NamedArray> parse_npz(std::string_view file) {
    constexpr std::string_view kSuffix = ".npy";
    std::vector<NamedArray> arrays;
    for (const ZipEntry& entry : read_zip(file)) {
        if (!entry.name.ends_with(kSuffix)) {
            fail("it holds {}, which is not a NumPy array; save the inputs with numpy.savez", in_quotes(entry.name));
        }
        arrays.push_back(
            {.name = entry.name.substr(0, entry.name.size() - kSuffix.size()), .array = parse_npy(entry.content)});
    }
    return arrays;
}

std::string format_npz(const std::vector<NamedArray>& arrays) {
    return write_zip(
        mapped(arrays, [](const NamedArray& named) { return ZipEntry{named.name + ".npy", format_npy(named)}; }));
}

const FileKind kNpzFile = {"a file of outputs", is_own_zip};

}  // namespace ingot
