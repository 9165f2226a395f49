#include "runtime/weights.h"

namespace ingot::runtime {
namespace {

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

}  // namespace

bool map_weight_file(const Weights& weights, const char* given_file, os::Mapping& mapping, Status& status) {
    char beside[os::kLongestPath];
    if (given_file == nullptr) {
        if (!os::own_path(beside)) {
            return status.fail(INGOT_NO_WEIGHTS) << "cannot tell where this library's file is; give the path of '"
                                                 << weights.file_name << "' in the setting weight_file";
        }
        replace_file_name(beside, weights.file_name);
    }
    const char* path = given_file != nullptr ? given_file : beside;
    mapping = os::map_file(path);
    if (mapping.data == nullptr) {
        return status.fail(INGOT_NO_WEIGHTS) << "cannot read the weights; keep '" << weights.file_name
                                             << "' in the library's folder. Looked for '" << path << "'";
    }
    return (mapping.bytes == kWeightFileHeaderBytes + weights.bytes + kWeightFilePaddingBytes &&
            same_text(mapping.data, weights.signature)) ||
           status.fail(INGOT_NO_WEIGHTS) << "the weights are cut short or belong to another library; copy both files "
                                            "from the same compile. Looked at '"
                                         << path << "'";
}

}  // namespace ingot::runtime
