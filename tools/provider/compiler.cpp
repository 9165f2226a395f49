#include "tools/provider/compiler.h"

#include <nlohmann/json.hpp>

#include "support/system.h"
#include "support/text.h"
#include "support/version.h"
#include "tools/provider/library_files.h"
#include "tools/provider/own_path.h"

namespace ingot::provider {
namespace {

using Json = nlohmann::json;

Path find_executable() {
    if (const Path given = path_from_environment("INGOT_COMPILER"); !given.empty()) {
        return std::filesystem::absolute(given);
    }
    const bool on_windows = host_target().system == System::kWindows;
    std::vector<Path> folders = {own_path().parent_path().parent_path() / "ingot" / "bin"};
    append(folders, mapped(words_of(to_utf8(path_from_environment("PATH")), on_windows ? ";" : ":"), path_from_utf8));
    for (const Path& folder : folders) {
        Path file = folder / (on_windows ? "ingot.exe" : "ingot");
        if (file.is_absolute() && is_file(file)) {
            return file;
        }
    }
    fail("the compiler is not installed; add the package ingot-compiler, or set INGOT_COMPILER to its executable");
}

onnx::ValueInfo read_input(const Json& input) {
    onnx::TypeProto type{.kind = onnx::TypeProto::Kind::kTensor, .data_type = input.at("onnx_type")};
    type.shape.emplace();
    for (const Json& size : input.at("shape")) {
        type.shape->push_back({.value = size.is_number() ? std::optional(size.get<i64>()) : std::nullopt,
                               .name = size.is_string() ? size.get<std::string>() : ""});
    }
    return {.name = input.at("name"), .type = type};
}

onnx::Partition read_partition(std::string_view text) {
    const Json report = Json::parse(text, nullptr, false);
    if (!report.is_object() || report.value("version", 0) != 1) {
        fail("the compiler's answer is not one that this provider knows; install ingot-compiler {}", kVersion);
    }
    onnx::Partition partition;
    for (const Json& described : report.at("groups")) {
        onnx::Partition::Group& group = partition.groups.emplace_back();
        described.at("nodes").get_to(group.nodes);
        group.inputs = mapped(described.at("inputs"), read_input);
    }
    for (const Json& left : report.at("left")) {
        partition.left[left.at("node")] = left.at("reason");
    }
    return partition;
}

/// All but the tuning record. "native" is spelt out, because machines may share a cache.
std::vector<std::string> flags_for(const Options& options) {
    const std::string cpu =
        join(choose_variants(options.target, options.cpu), ",", [](const Variant& set) { return set.name; });
    std::vector<std::string> flags = {"--target", to_string(options.target), "--cpu", cpu};
    if (options.device != "cpu") {
        flags.emplace_back("--device");
        flags.push_back(options.device == "auto" ? "cuda,opencl" : options.device.substr(0, options.device.find(':')));
    }
    if (options.opt_level < kFullOptimization) {
        flags.emplace_back(options.opt_level == 0 ? "--no-optimize" : "--exact");
    }
    return flags;
}

}  // namespace

Compiler::Compiler(Cache& cache)
    : cache_(cache),
      executable_(find_executable()),
      identity_(fmt::format("{} {}", kVersion, checksum_of(map_file(executable_).view()))) {}

onnx::Partition Compiler::partition(const EncodedModel& model) {
    constexpr const char* kName = "partition.json";
    onnx::Partition partition;
    cache_.get(
        fmt::format("partition {} {}", identity_, model.fingerprint()),
        [&](const Path& folder) {
            const TemporaryFolder work(folder);
            write_file(folder / kName, run("partition", model, {"--json"}, work.path()));
        },
        [&](const Path& folder) { partition = read_partition(map_file(folder / kName).view()); });
    return partition;
}

bool Compiler::compile(const EncodedModel& model, const Options& options, const std::function<void(const Path&)>& use) {
    const std::string name = "model" + options.target.extension();
    const Path tuning = options.tuning_file_path.empty() ? Path() : std::filesystem::absolute(options.tuning_file_path);
    std::vector<std::string> flags = flags_for(options);
    const std::string key = fmt::format("compile {} {} {} {}", identity_, join(flags, " "), model.fingerprint(),
                                        tuning.empty() ? "" : checksum_of(map_file(tuning).view()));
    flags.insert(flags.end(), {"-o", name});
    if (!tuning.empty()) {
        flags.insert(flags.end(), {"--tuning", to_utf8(tuning), "--tuning-may-miss"});  // it may be for another group
    }
    bool compiled = false;
    const auto make = [&](const Path& folder) {
        const TemporaryFolder work(folder);
        run("compile", model, flags, work.path());
        for (const Path& file : {Path(name), weight_file_of(name)}) {
            if (file == name || std::filesystem::exists(work.path() / file)) {
                publish_file(work.path() / file, folder / file);
            }
        }
        compiled = true;
    };
    cache_.get(key, make, [&](const Path& folder) { use(folder / name); });
    return compiled;
}

std::string Compiler::run(const char* command, const EncodedModel& model, std::vector<std::string> flags,
                          const Path& folder) const {
    model.save(folder);
    flags.insert(flags.begin(), {to_utf8(executable_), command, EncodedModel::kFileName});
    ProcessResult result = run_process(flags, folder, Environment::kInherited);
    if (result.status != 0) {
        result.output.erase(result.output.find_last_not_of("\r\n") + 1);
        fail("`ingot {}` ended with status {}: {}", command, result.status, result.output);
    }
    return std::move(result.output);
}

}  // namespace ingot::provider
