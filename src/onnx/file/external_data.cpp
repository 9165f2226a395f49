#include "onnx/file/external_data.h"

#include <algorithm>

#include "onnx/file/other_formats.h"
#include "support/error.h"
#include "support/text.h"

namespace ingot::onnx {
namespace {

namespace fs = std::filesystem;

bool is_under(const Path& file, const Path& folder) { return std::ranges::mismatch(folder, file).in1 == folder.end(); }

i64 count_in(const std::map<std::string, std::string>& entries, const std::string& key, i64 otherwise) {
    const auto found = entries.find(key);
    if (found == entries.end()) {
        return otherwise;
    }
    const i64 number = number_from<i64>(found->second).value_or(-1);
    if (number < 0) {
        fail("its {} is {}, which is not a count of bytes", key, in_quotes(found->second));
    }
    return number;
}

/// The model's folder, and those that its links lead through: a model hub's cache links the model and its data into
/// one folder of blobs.
bool is_under_a_folder_of(const Path& file, Path model) {
    constexpr int kMostLinks = 40;
    std::error_code error;
    for (int link = 0; link < kMostLinks && !error; ++link) {
        const Path folder = fs::weakly_canonical(model.parent_path(), error);
        if (!error && is_under(file, folder)) {
            return true;
        }
        model = folder / fs::read_symlink(model, error);
    }
    return false;
}

/// huggingface_hub keeps the large files of all its models as STORE/XX/HASH, and marks the store.
bool is_shared_blob(const Path& file) {
    return is_file(file.parent_path().parent_path() / ".huggingface-shared-blobs");
}

}  // namespace

Bytes ExternalData::open(const std::string& location) {
    const Path relative = path_from_utf8(location);
    const Path model = fs::absolute(model_);
    const Path folder = model.parent_path();
    std::error_code error;
    const Path file = fs::weakly_canonical(folder / relative, error);
    const bool climbs = std::ranges::count(relative, "..") > 0;
    if (relative.has_root_path() || location.find('\0') != std::string::npos ||
        !(is_under_a_folder_of(file, model) || (!climbs && is_shared_blob(file)))) {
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
    return concerning("tensor " + in_quotes(tensor), [&] {
        if (!entries.contains("location")) {
            fail("its data is external, but no location is given");
        }
        const std::string& location = entries.at("location");
        if (!files_.contains(location)) {
            files_[location] = open(location);
        }
        const Bytes& file = files_[location];
        const i64 offset = count_in(entries, "offset", 0);
        if (const i64 given = count_in(entries, "length", 0); given != 0 && given != bytes) {
            fail("its shape and type need {} bytes, but its length is given as {}; export the model again", bytes,
                 given);
        }
        if (offset > length(file) || bytes > length(file) - offset) {
            fail("it needs {} bytes at offset {} of {}, which is too short; copy that file again", bytes, offset,
                 in_quotes(location));
        }
        return file.part(file.view().substr(offset, bytes));
    });
}

}  // namespace ingot::onnx
