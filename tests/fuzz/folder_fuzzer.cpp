// A language model's folder. The input is a protocol buffer of strings: a file's name, its content, and so on.
#include <protozero/pbf_reader.hpp>

#include "language/folder.h"
#include "tests/fuzz/fuzzing.h"
#include "tests/fuzz/generating.h"

namespace ingot {
namespace {

std::vector<std::string> strings_in(std::string_view input) {
    std::vector<std::string> strings;
    try {
        for (protozero::pbf_reader message(input.data(), input.size());
             message.next() && message.wire_type() == protozero::pbf_wire_type::length_delimited;) {
            strings.push_back(message.get_string());
        }
    } catch (const protozero::exception&) {
        return {};
    }
    return strings;
}

bool is_plain_name(const std::string& name) {
    return !name.empty() && name[0] != '.' && name.size() < 64 &&
           name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.") == std::string::npos;
}

}  // namespace

void fuzz(std::string_view input) {
    const TemporaryFolder folder;
    const std::vector<std::string> strings = strings_in(input);
    for (std::size_t at = 0; at + 1 < strings.size(); at += 2) {
        if (is_plain_name(strings[at])) {
            write_file(folder.path() / strings[at], strings[at + 1]);
        }
    }
    accept_refusal([&] {
        if (!language::is_language_folder(folder.path())) {
            return;
        }
        std::vector<NamedModel> models;
        for (const language::Part& part : language::read_folder(folder.path(), {}, {})) {
            models.push_back({.name = models.empty() ? "model" : "model_encoder",
                              .model = onnx::import_model(part.proto, part.import)});
            part.finish(models.back().model);
        }
        generate_source(models);
    });
}

}  // namespace ingot
