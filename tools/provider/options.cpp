#include "tools/provider/options.h"

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace ingot::provider {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view kSpaces = " \t\r\n";
constexpr std::string_view kKeys =
    "cache_dir cache_limit check_hash denormals device device_id executor freeze_weights hash_file_path input_names "
    "input_shapes opt_level so_folder target target_host threads to_nhwc tuning_file_path tuning_type";
constexpr i64 kLargestNumber = i64{1} << 48;
constexpr i64 kMostThreads = 1024;

std::vector<std::vector<i64>> parse_shapes(const std::string& text) {
    const auto malformed = [&] {
        fail("input_shapes is malformed: {}; write it like \"[1 3 224 224] [1 2]\"", in_quotes(text));
    };
    std::vector<std::vector<i64>> shapes;
    for (std::size_t at = text.find_first_not_of(kSpaces); at != std::string::npos;) {
        const std::size_t end = text.find(']', at);
        if (text[at] != '[' || end == std::string::npos) {
            malformed();
        }
        std::vector<i64>& shape = shapes.emplace_back();
        for (const std::string& word : words_of(text.substr(at + 1, end - at - 1), " \t\r\n,")) {
            const std::optional<i64> size = number_from<i64>(word);
            if (!size || *size > kLargestNumber) {
                malformed();
            }
            if (*size < 1) {
                fail(
                    "input_shapes has the size {}, but each must be at least 1; to keep an input dynamic, leave it out",
                    *size);
            }
            shape.push_back(*size);
        }
        at = text.find_first_not_of(" \t\r\n,", end + 1);
    }
    return shapes;
}

/// Ingot's `--cpu` for one of LLVM's names of a processor. Empty for one that is not known.
std::string instruction_set_of(const std::string& processor) {
    for (const auto& [set, processors] : {
             std::pair("native", "native"),
             {"baseline", "x86-64 x86-64-v2 core2 corei7 corei7-avx core-avx-i nehalem westmere sandybridge ivybridge"},
             {"avx2", "x86-64-v3 core-avx2 haswell broadwell skylake alderlake raptorlake knl znver1 znver2 znver3"},
             {"avx512",
              "x86-64-v4 skylake-avx512 cascadelake cooperlake icelake-client icelake-server tigerlake rocketlake "
              "sapphirerapids emeraldrapids graniterapids znver4 znver5"},
         }) {
        if (is_listed(processor, processors)) {
            return set;
        }
    }
    return "";
}

Target target_of(const std::string& triple) {
    const auto has = [&](const char* part) { return contains(triple, part); };
    const bool is_arm = triple.starts_with("aarch64-") || triple.starts_with("arm64-");
    if ((!is_arm && !triple.starts_with("x86_64-")) || has("linux") == has("windows") || has("android")) {
        fail("the provider has no code for -mtriple={}; it has x86_64 and aarch64, with linux or windows",
             in_quotes(triple));
    }
    return target_named(fmt::format("{}-{}", has("linux") ? "linux" : "windows", is_arm ? "arm64" : "x64"));
}

class OptionParser {
public:
    explicit OptionParser(const std::map<std::string, std::string>& given) : given_(given) {}

    Options run() {
        for (const auto& [key, value] : given_) {
            if (!is_listed(key, kKeys)) {
                fail("unknown option {}; the options are {}", in_quotes(key), join(words_of(kKeys)));
            }
            if (is_listed(key, "executor to_nhwc tuning_type")) {
                options_.notes.push_back(fmt::format("the option {} has no effect", key));
            }
        }
        read_device();
        read_inputs();
        read_denormals();
        options_.threads = number("threads", kMostThreads).value_or(0);
        options_.cache_dir = path("cache_dir");
        options_.cache_limit = number("cache_limit", kLargestNumber).value_or(options_.cache_limit);
        options_.opt_level = number("opt_level", 4).value_or(kFullOptimization);
        options_.freeze_weights = flag("freeze_weights").value_or(true);
        options_.tuning_file_path = path("tuning_file_path");
        options_.so_folder = path("so_folder");
        options_.check_hash = flag("check_hash");
        options_.hash_file_path = path("hash_file_path");
        if (options_.check_hash == true && options_.so_folder.empty() && options_.hash_file_path.empty()) {
            options_.check_hash = false;
            options_.notes.emplace_back("the option check_hash has no effect without so_folder or hash_file_path");
        }
        return options_;
    }

private:
    /// An empty value is as good as none.
    std::string text(const std::string& key) const { return given_.contains(key) ? given_.at(key) : ""; }
    std::string trimmed(const std::string& key) const { return join(words_of(text(key)), " "); }

    Path path(const std::string& key) const {
        try {
            return path_from_utf8(text(key));
        } catch (const std::system_error&) {
            fail("{} is not valid UTF-8", key);
        }
    }

    std::optional<i64> number(const std::string& key, i64 highest) const {
        const std::optional<i64> value = number_from<i64>(trimmed(key));
        if (!trimmed(key).empty() && (value < 0 || value > highest)) {
            fail("{} must be a whole number from 0 to {}, not {}", key, highest, in_quotes(text(key)));
        }
        return value;
    }

    std::optional<bool> flag(const std::string& key) const {
        const std::string value = trimmed(key);
        if (!value.empty() && !is_listed(value, "True true TRUE 1 False false FALSE 0")) {
            fail("{} must be True or False, not {}", key, in_quotes(text(key)));
        }
        return value.empty() ? std::nullopt : std::optional(is_listed(value, "True true TRUE 1"));
    }

    void read_inputs() {
        const Words& names = options_.input_names = words_of(text("input_names"));
        options_.input_shapes = parse_shapes(text("input_shapes"));
        if (!names.empty() && names.size() != options_.input_shapes.size()) {
            fail("input_names and input_shapes do not pair up: they have {} names and {} shapes", names.size(),
                 options_.input_shapes.size());
        }
        for (const std::string& name : names) {
            if (std::ranges::count(names, name) > 1) {
                fail("input_names has {} twice", in_quotes(name));
            }
        }
    }

    /// Reads one of TVM's targets, such as "llvm -mcpu=core-avx2". Returns its kind of device, or nothing.
    std::string read_target(const std::string& key, std::string_view kinds) {
        const Words words = words_of(text(key));
        if (words.empty()) {
            return "";
        }
        if (!is_listed(words[0], kinds)) {
            fail("{} is {}, but must begin with one of {}", key, in_quotes(text(key)), join(words_of(kinds)));
        }
        const bool is_cpu = is_listed(words[0], "llvm cpu");
        for (const std::string& word : std::span(words).subspan(1)) {
            const Words parts = words_of(word, "=");
            const std::string name = is_cpu && parts.size() == 2 ? parts[0] : "";
            if (is_listed(name, "-mcpu --mcpu") && !instruction_set_of(parts[1]).empty()) {
                options_.cpu = instruction_set_of(parts[1]);
            } else if (is_listed(name, "-mtriple --mtriple")) {
                options_.target = target_of(parts[1]);
            } else {
                options_.notes.push_back(fmt::format("{} in the option {} has no effect", in_quotes(word), key));
            }
        }
        return is_cpu ? "cpu" : words[0];
    }

    void read_denormals() {
        const std::string mode = trimmed("denormals");
        if (!mode.empty() && !is_listed(mode, "keep zero")) {
            fail("denormals must be keep or zero, not {}", in_quotes(mode));
        }
        options_.zeroes_denormals = mode == "zero";
    }

    void read_device() {
        read_target("target_host", "llvm cpu");
        const std::string targeted = read_target("target", "llvm cpu cuda opencl");
        const std::string device = trimmed("device");
        const std::size_t colon = device.find(':');
        const std::string kind = device.empty() ? (targeted.empty() ? "cpu" : targeted) : device.substr(0, colon);
        const bool has_several = is_listed(kind, "cuda opencl");
        const std::optional<i64> suffix =
            colon != std::string::npos ? number_from<i64>(device.substr(colon + 1)) : std::nullopt;
        if (!is_listed(kind, "cpu cuda opencl auto") || (colon != std::string::npos && (!has_several || suffix < 0))) {
            fail("unknown device {}; give cpu, cuda, opencl or auto, or a numbered one such as cuda:1",
                 in_quotes(device));
        }
        if (is_listed(targeted, "cuda opencl") && kind != targeted) {
            fail("device is {} but target is {}; give one of the two", in_quotes(device), targeted);
        }
        const std::optional<i64> id = number("device_id", kMostThreads);
        if (id && *id != (has_several ? suffix.value_or(*id) : 0)) {
            fail("device_id is {}, which does not fit the device {}; it numbers those of cuda or opencl", *id,
                 in_quotes(device.empty() ? kind : device));
        }
        options_.device = has_several ? fmt::format("{}:{}", kind, suffix.value_or(id.value_or(0))) : kind;
    }

    const std::map<std::string, std::string>& given_;
    Options options_;
};

}  // namespace

Options parse_options(const std::map<std::string, std::string>& given) { return OptionParser(given).run(); }

}  // namespace ingot::provider
