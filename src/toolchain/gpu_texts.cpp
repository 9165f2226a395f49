#include "toolchain/gpu_texts.h"

#include <set>

#include "support/code_writer.h"
#include "support/embedded.h"
#include "support/text.h"

namespace ingot {
namespace {

constexpr const char* kGpuFileName = "gpu-kernels.cu";

/// Files outside kernels/gpu/ are C++, and are included only where CUDA alone looks.
void append_with_includes(std::string_view text, std::set<std::string_view>& included, std::string& out) {
    constexpr std::string_view kInclude = "#include \"";
    for (const std::string_view line : split(text, "\n")) {
        if (line.starts_with(kInclude)) {
            const std::string_view rest = line.substr(kInclude.size());
            const std::string_view path = rest.substr(0, rest.find('"'));
            if (path.starts_with("kernels/gpu/") && included.insert(path).second) {
                append_with_includes(embedded_text(path), included, out);
            }
        } else if (line != "#pragma once") {
            out.append(line) += '\n';
        }
    }
}

/// Without comments and alignment, which are a third of it.
std::string compact_ptx(std::string_view ptx) {
    std::string out;
    for (const std::string_view line : split(ptx, "\n")) {
        for (const char letter : line.substr(0, line.find("//"))) {
            const bool blank = letter == ' ' || letter == '\t' || letter == '\r';
            if (!blank || !(out.empty() || out.back() == ' ' || out.back() == ',' || out.back() == '\n')) {
                out += blank ? ' ' : letter;
            }
        }
        out += out.empty() || out.back() == '\n' ? "" : "\n";
    }
    return out;
}

std::string array_definition(const std::string& symbol, std::string_view text) {
    return fmt::format("const char {}[] = {};\n", symbol, string_literal(text));
}

}  // namespace

Compilation ptx_compilation(const GpuSource& source) {
    Compilation job{.main_file = kGpuFileName};
    const auto add = [&](const Arguments& more) { job.flags.insert(job.flags.end(), more.begin(), more.end()); };
    // Clang wants a host even for the device's side alone. A fixed one gives every target the same PTX.
    add({"--target=x86_64-linux-gnu", "-x", "cuda", "--cuda-device-only", "-S", "-std=c++20", "-O3", "-w"});
    add({fmt::format("--cuda-gpu-arch=sm_{}", least_capability(source.precision)), "--cuda-feature=+ptx70"});
    // Nothing from the host, and no toolkit even if there is one.
    add({"--no-default-config", "-nostdinc", "-nocudainc", "-nocudalib", "--cuda-path=.", "-I."});
    add({"-ffp-contract=on", "-fwrapv", "-fno-strict-aliasing", "-fno-math-errno", "-fno-exceptions", "-fno-ident"});
    add({"-fno-crash-diagnostics", "-fno-temp-file", "-DINGOT_ISA=cuda"});
    add_with_includes(job.sources, kGpuFileName, source.text);
    return job;
}

std::string opencl_text(const GpuSource& source) {
    std::set<std::string_view> included;
    std::string text;
    append_with_includes(source.text, included, text);
    return text;
}

std::string gpu_text_definitions(const GpuSource& source, const Path& folder) {
    std::string text = source.declarations();
    if (source.options.cuda) {
        const Bytes ptx = map_file(folder / ptx_compilation(source).object());
        text += array_definition(source.ptx_symbol(), compact_ptx(ptx.view()));
    }
    if (source.options.opencl) {
        text += array_definition(source.opencl_symbol(), opencl_text(source));
    }
    return text;
}

}  // namespace ingot
