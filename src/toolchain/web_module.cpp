// An engine refuses a whole module for one instruction that it lacks, and would keep a data segment beside its copy in
// memory. So the file is a module with the first form of the code, and the rest lies in its custom sections, from which
// runtime/web/file.mjs takes what it needs as they arrive:
//
//     "ingot"              JSON: the version, and where each form and the weights start, from the end of this section
//     "ingot.description"
//     the first form's own sections
//     "ingot.FORM"         those of each further form
//     "ingot.weights"
//
// In memory the stack comes first, so that it traps when it overflows. The weights follow, and then the code's data.
#include "toolchain/web_module.h"

#include "support/text.h"
#include "toolchain/compilation.h"

namespace ingot {
namespace {

using namespace std::string_view_literals;

constexpr int kLayoutVersion = 1;
constexpr std::string_view kPreamble = "\0asm\1\0\0\0"sv;
constexpr i64 kStackBytes = 1 << 20;

/// Its length always takes five bytes.
std::string custom_section_start(std::string_view name, i64 content_bytes) {
    constexpr int kLengthBytes = 5;
    const i64 bytes = 1 + length(name) + content_bytes;
    std::string start(1, '\0');
    for (int digit = 0; digit < kLengthBytes; ++digit) {
        start += static_cast<char>(((bytes >> (7 * digit)) & 0x7F) | (digit + 1 < kLengthBytes ? 0x80 : 0));
    }
    return fmt::format("{}{}{}", start, static_cast<char>(name.size()), name);
}

const FileKind kWebModule = {"a WebAssembly module", [](std::string_view content) {
                                 return content.starts_with(kPreamble) &&
                                        contains(content.substr(0, 64), "\5ingot{\"version\":");
                             }};

bool has_own_heading(std::string_view content) {
    return content.starts_with("// ") && contains(content.substr(0, content.find('\n')), ": compiled by Ingot ");
}

const FileKind kScript = {"a script", has_own_heading};
const FileKind kTypes = {"a file of types", has_own_heading};

Path script_beside(const Path& output) { return Path(output).replace_extension(".mjs"); }
Path types_beside(const Path& output) { return Path(output).replace_extension(".d.mts"); }

i64 bytes_in(const std::vector<Bytes>& pieces) {
    i64 total = 0;
    for (const Bytes& piece : pieces) {
        total += length(piece);
    }
    return total;
}

/// The sections of a module that has the tuned kernels of one variant. Those of the others are weak, and become null.
Bytes link_form(const LinkJob& job, const LibrarySource& source, const std::string& form, const Toolchain& toolchain) {
    Arguments objects = job.objects;
    for (const SourceUnit& unit : source.units) {
        if (unit.variant.name != form && (unit.is_tuned || unit.variant.name != job.target.baseline().name)) {
            std::erase(objects, Compilation{.main_file = unit.file_name}.object());
        }
    }
    const std::string file = fmt::format("form-{}.wasm", form);
    const Arguments memory = {"--import-memory",
                              "--shared-memory",
                              fmt::format("--max-memory={}", i64{1} << 32),
                              "--stack-first",
                              fmt::format("-zstack-size={}", kStackBytes),
                              fmt::format("--global-base={}", kStackBytes + bytes_in(source.weights))};
    toolchain.run("wasm-ld",
                  joined({{"--no-entry", "--strip-all", "--compress-relocations", "--fatal-warnings", "--threads=1",
                           "--export-table", "--export=__stack_pointer", "-o", file},
                          memory,
                          mapped(job.exports, [](const std::string& name) { return "--export-if-defined=" + name; }),
                          objects}),
                  job.folder);
    const Bytes module = map_file(job.folder / file);
    return module.part(module.view().substr(kPreamble.size()));
}

}  // namespace

void check_web_files(const Path& output, const OverwriteRule& rule) {
    constexpr std::string_view kWayOut = "give -o another name";
    rule.check(output, kWebModule, kWayOut);
    rule.check(script_beside(output), kScript, kWayOut);
    rule.check(types_beside(output), kTypes, kWayOut);
}

Path link_web_module(const LinkJob& job, const LibrarySource& source, const std::string& description,
                     const Toolchain& toolchain) {
    std::vector<Bytes> pieces = {Bytes(custom_section_start("ingot.description", length(description)) + description)};
    std::vector<std::string> forms;
    for (const std::string& form : source.web.forms) {
        const Bytes code = link_form(job, source, form, toolchain);
        if (!forms.empty()) {
            pieces.emplace_back(custom_section_start("ingot." + form, length(code)));
        }
        forms.push_back(fmt::format(R"({{"name":"{}","at":{},"bytes":{}}})", form, bytes_in(pieces), code.size()));
        pieces.push_back(code);
    }
    const i64 weight_bytes = bytes_in(source.weights);
    pieces.emplace_back(custom_section_start("ingot.weights", weight_bytes));
    const std::string index =
        fmt::format(R"({{"version":{},"forms":[{}],"weights":{{"at":{},"bytes":{},"address":{}}}}})", kLayoutVersion,
                    join(forms, ","), bytes_in(pieces), weight_bytes, kStackBytes);
    const Bytes start(fmt::format("{}{}{}", kPreamble, custom_section_start("ingot", length(index)), index));
    Path file = job.folder / "out" / path_from_utf8(job.file_name);
    write_file(file, mapped(joined<std::vector<Bytes>>({{start}, pieces, source.weights}), &Bytes::view));
    return file;
}

void add_script_and_types(const WebSource& source, const Path& output, Outputs& outputs) {
    write_file(outputs.add(script_beside(output.filename())), source.script);
    write_file(outputs.add(types_beside(output.filename())), source.types);
}

}  // namespace ingot
