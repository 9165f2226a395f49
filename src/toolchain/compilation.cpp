#include "toolchain/compilation.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <set>

#include "machine/usable_cores.h"
#include "support/cache.h"
#include "support/embedded.h"
#include "support/system.h"
#include "support/text.h"

namespace ingot {
namespace {

/// The state that the workers share.
class Batch {
public:
    Batch(const std::vector<Compilation>& jobs, const Toolchain& toolchain, const Path& folder,
          const std::function<void(i64, i64)>& progress)
        : jobs_(jobs), toolchain_(toolchain), folder_(folder), progress_(progress) {}

    void work() {
        for (i64 index = next_++; index < length(jobs_); index = next_++) {
            try {
                provide(jobs_[index]);
            } catch (...) {
                next_ = length(jobs_);
                throw;
            }
            if (const std::scoped_lock lock(mutex_); progress_) {
                progress_(++done_, length(jobs_));
            }
        }
    }

private:
    void provide(const Compilation& job) {
        if (!job.cached) {
            compile(job);
            return;
        }
        std::string key = toolchain_.fingerprint() + job.main_file + join(job.flags);
        for (const auto& [path, text] : job.sources) {
            key += fmt::format(" {:x}", hash_bytes(text));
        }
        make_or_reuse(key, folder_ / job.object(), [&] { compile(job); });
    }

    void compile(const Compilation& job) {
        for (const auto& [path, text] : job.sources) {
            if (const std::scoped_lock lock(mutex_); !written_.contains(path)) {
                write_file(folder_ / path, text);
                written_.insert(path);
            }
        }
        toolchain_.run("clang", joined({job.flags, {"-c", job.main_file, "-o", job.object()}}), folder_);
    }

    const std::vector<Compilation>& jobs_;
    const Toolchain& toolchain_;
    const Path& folder_;
    const std::function<void(i64, i64)>& progress_;
    std::atomic<i64> next_ = 0;
    std::mutex mutex_;
    i64 done_ = 0;
    std::set<std::string_view> written_;
};

}  // namespace

void add_with_includes(Sources& sources, std::string_view path, std::string_view text) {
    if (!sources.emplace(path, text).second) {
        return;
    }
    constexpr std::string_view kInclude = "#include ";
    for (std::size_t at = text.find(kInclude); at != std::string_view::npos; at = text.find(kInclude, at + 1)) {
        const std::string_view rest = text.substr(std::min(at + kInclude.size() + 1, text.size()));
        const std::string_view name = rest.substr(0, rest.find_first_of("\">"));
        for (const EmbeddedFile& file : embedded_files()) {
            if (file.path.ends_with(name) &&
                (file.path == name || file.path == fmt::format("runtime/freestanding/{}", name))) {
                add_with_includes(sources, file.path, file.text);
            }
        }
    }
}

std::string Compilation::object() const {
    return to_utf8(Path(main_file).filename().replace_extension(main_file.ends_with(".cu") ? ".ptx" : ".o"));
}

// A user can do nothing about a warning, so only Ingot's own tests ask for them.
Arguments warning_flags() {
    return path_from_environment("INGOT_WARNINGS").empty()
               ? Arguments{"-w"}
               : words_of(
                     "-Wall -Wextra -Werror -Wno-missing-field-initializers -Wno-unused -Wno-unused-parameter "
                     "-Wno-psabi");
}

Arguments compiler_flags(const Target& target, const Variant& set) {
    Arguments flags = {"--target=" + target.triple, "-std=c++20", "-O2"};
    append(flags, {"-DINGOT_ISA=" + set.name, fmt::format("-DINGOT_LANES={}", set.lanes)});
    append(flags, warning_flags());
    // Nothing from the host, and nothing that needs a language runtime.
    append(flags, {"--no-default-config", "-ffreestanding", "-nostdinc", "-I.", "-Iruntime/freestanding"});
    append(flags,
           {"-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-fno-stack-protector", "-fno-math-errno"});
    // Contraction only inside an expression: kernels get their FMAs, and fusing two nodes changes no bit.
    append(flags, {"-ffp-contract=on", "-fwrapv", "-fsigned-char", "-fno-strict-aliasing"});
    // To interleave a loop, LLVM 22 walks every path through its invariant values, which in a long formula never ends.
    append(flags, {"-mllvm", "-force-vector-interleave=1"});
    append(flags, {"-ffunction-sections", "-fdata-sections", "-funwind-tables", "-fno-ident", "-fno-addrsig"});
    append(flags, {"-fno-crash-diagnostics", "-fno-temp-file"});
    if (target.system == System::kWindows) {
        append(flags, {"-mno-incremental-linker-compatible", "-fno-ms-compatibility", "-fno-delayed-template-parsing"});
        append(flags, {"-fms-compatibility-version=19.33"});  // or Clang looks for a Visual Studio to imitate
    } else {
        append(flags, {target.format() == Format::kWasm ? "-fno-PIC" : "-fPIC", "-fvisibility=hidden"});
    }
    append(flags, target.flags);
    append(flags, set.flags);
    return flags;
}

void compile_all(const std::vector<Compilation>& jobs, const Toolchain& toolchain, const Path& folder, i64 at_once,
                 const std::function<void(i64, i64)>& progress) {
    Batch batch(jobs, toolchain, folder, progress);
    std::vector<std::future<void>> workers(std::clamp<i64>(at_once > 0 ? at_once : usable_cores(), 1, length(jobs)));
    std::ranges::generate(workers, [&] { return std::async(std::launch::async, &Batch::work, &batch); });
    std::ranges::for_each(workers, &std::future<void>::get);
}

}  // namespace ingot
