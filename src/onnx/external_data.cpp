#include "onnx/external_data.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "support/error.h"

namespace ingot::onnx {
namespace {

namespace fs = std::filesystem;

struct Signature {
    std::size_t offset;
    std::string_view bytes;
    const char* advice;
};

constexpr auto kOtherFormats = std::to_array<Signature>({
    {0, "PK\x03\x04", "is a zip archive or a PyTorch checkpoint; unpack it, or export it with torch.onnx.export"},
    {0, "\x80\x02\x8A\x0A", "is a pickle, as older PyTorch checkpoints are; export it with torch.onnx.export"},
    {0, "\x1F\x8B", "is compressed with gzip; unpack it first"},
    {4, "ORTM", "is in ONNX Runtime's .ort format; give the .onnx file that it was made from"},
    {4, {"\0\0\0\0{\"", 6}, "is a safetensors file, which has weights but no graph; export the model to ONNX"},
    {0, "GGUF", "is a GGUF file, which has weights but no graph; export the model to ONNX"},
    {4, "TFL3", "is a TensorFlow Lite model; convert it to ONNX"},
    {0, "\x89HDF", "is an HDF5 file, as Keras saves; convert the model to ONNX"},
});

bool is_under(const Path& file, const Path& folder) { return std::ranges::mismatch(folder, file).in1 == folder.end(); }

i64 number_in(const std::map<std::string, std::string>& entries, const std::string& key, i64 otherwise) {
    const auto found = entries.find(key);
    if (found == entries.end()) {
        return otherwise;
    }
    i64 number = -1;
    const char* end = found->second.data() + found->second.size();
    if (std::from_chars(found->second.data(), end, number).ptr != end || number < 0) {
        fail("its {} is {}, which is not a count of bytes", key, in_quotes(found->second));
    }
    return number;
}

void refuse_lfs_pointer(std::string_view content, const std::string& file_name) {
    if (content.starts_with("version https://git-lfs")) {
        fail("{} is a Git LFS pointer, not the content; fetch that with `git lfs pull`", in_quotes(file_name));
    }
}

}  // namespace

Bytes ExternalData::open(const std::string& location) {
    const Path relative = path_from_utf8(location);
    const Path folder = fs::absolute(model_).parent_path();
    std::error_code error;
    const Path file = fs::weakly_canonical(folder / relative, error);
    // A model hub's cache links the model and its data into one folder of blobs.
    if (relative.has_root_path() || location.find('\0') != std::string::npos ||
        !(is_under(file, fs::weakly_canonical(folder, error)) ||
          is_under(file, fs::weakly_canonical(folder / model_.filename(), error).parent_path()))) {
        fail("its data file {} must be given by a relative path and lie under the model's folder", in_quotes(location));
    }
    if (!fs::exists(file, error) && !error) {
        fail("its data file {} is missing; copy it along with the model, under that name", in_quotes(location));
    }
    Bytes content = map_file(folder / relative);
    refuse_lfs_pointer(content.view(), location);
    return content;
}

Bytes ExternalData::read(const std::string& tensor, const std::map<std::string, std::string>& entries, i64 bytes) {
    try {
        if (!entries.contains("location")) {
            fail("its data is external, but no location is given");
        }
        const std::string& location = entries.at("location");
        if (!files_.contains(location)) {
            files_[location] = open(location);
        }
        const Bytes& file = files_[location];
        const i64 offset = number_in(entries, "offset", 0);
        if (number_in(entries, "length", bytes) < bytes || offset > length(file) || bytes > length(file) - offset) {
            fail("it needs {} bytes at offset {} of {}, which is too short; copy that file again", bytes, offset,
                 in_quotes(location));
        }
        return file.part(file.view().substr(offset, bytes));
    } catch (const Error& error) {
        fail("tensor {}: {}", in_quotes(tensor), error.what());
    }
}

void refuse_impostor(std::string_view content, const std::string& file_name) {
    const std::string name = in_quotes(file_name);
    if (content.empty()) {
        fail("{} is empty; export or download the model again", name);
    }
    refuse_lfs_pointer(content, file_name);
    std::string start(content.substr(std::min(content.find_first_not_of(" \t\r\n\xEF\xBB\xBF"), content.size()), 16));
    std::ranges::transform(start, start.begin(), [](u8 letter) { return static_cast<char>(std::tolower(letter)); });
    if (start.starts_with("<!doctype") || start.starts_with("<html")) {
        fail("{} holds HTML, not a model; download the raw file, not the page that shows it", name);
    }
    for (const Signature& signature : kOtherFormats) {
        if (content.substr(std::min(signature.offset, content.size())).starts_with(signature.bytes)) {
            fail("{} {}", name, signature.advice);
        }
    }
}

}  // namespace ingot::onnx
