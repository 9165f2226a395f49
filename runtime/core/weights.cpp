#include "runtime/core/weights.h"

namespace ingot::runtime {
namespace {

#ifdef __ANDROID__
constexpr const char* kPlace = "outside the APK, and give its path in the setting weight_file";
#else
constexpr const char* kPlace = "in the library's folder";
#endif

bool is_separator(char letter) {
#ifdef _WIN32
    return letter == '\\' || letter == '/';
#else
    return letter == '/';
#endif
}

void replace_file_name(char (&path)[os::kLongestPath], const char* name) {
    u64 folder_length = 0;
    for (u64 at = 0; path[at] != '\0'; ++at) {
        folder_length = is_separator(path[at]) ? at + 1 : folder_length;
    }
    TextWriter(path + folder_length, os::kLongestPath - folder_length) << name;
}

bool map_weights(const Weights& weights, const char* path, os::Mapping& mapping, Status& status) {
    const os::Mapping file = os::map_file(path);
    if (file.data == nullptr) {
        return status.fail(INGOT_NO_WEIGHTS) << "cannot read the weights; keep '" << weights.file_name << "' " << kPlace
                                             << ". Looked for '" << path << "'";
    }
    if (file.bytes != kWeightFileHeaderBytes + weights.bytes + kWeightFilePaddingBytes ||
        !same_text(file.data, weights.signature)) {
        os::unmap_file(file);
        return status.fail(INGOT_NO_WEIGHTS) << "the weights are cut short or belong to another library; copy both "
                                                "files from the same compile. Looked at '"
                                             << path << "'";
    }
    mapping = file;
    status.fail(INGOT_OK);
    return true;
}

}  // namespace

bool map_weight_file(const Weights& weights, const char* given_file, os::Mapping& mapping, Status& status) {
    if (given_file != nullptr) {
        return map_weights(weights, given_file, mapping, status);
    }
    status.fail(INGOT_NO_WEIGHTS) << "cannot tell where this library's file is; give the path of '" << weights.file_name
                                  << "' in the setting weight_file";
    // The name that the user gave comes last, so that the error speaks of it.
    constexpr os::Naming kNamings[] = {os::Naming::kResolved, os::Naming::kAsGiven};
    for (const os::Naming naming : kNamings) {
        char beside[os::kLongestPath];
        if (os::own_path(naming, beside)) {
            replace_file_name(beside, weights.file_name);
            if (map_weights(weights, beside, mapping, status)) {
                return true;
            }
        }
    }
    return false;
}

}  // namespace ingot::runtime
