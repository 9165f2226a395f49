#include "tools/provider/context.h"

#include <algorithm>
#include <climits>

#include "support/version.h"

namespace ingot::provider {
namespace {

// The attribute "notes" is this, the number of the format, and the checksum of the files.
constexpr std::string_view kFormatName = "ingot-context ";
constexpr std::string_view kThisFormat = "ingot-context 1 ";

std::optional<onnx::Attribute> attribute_of(const OrtNode* node, const char* name) {
    const OrtOpAttr* attribute = nullptr;
    api().ReleaseStatus(api().Node_GetAttributeByName(node, name, &attribute));
    return attribute != nullptr ? read_attribute(attribute) : std::nullopt;
}

std::string text_of(const OrtNode* node, const char* name) {
    std::optional<onnx::Attribute> attribute = attribute_of(node, name);
    return attribute && !attribute->strings.empty() ? std::move(attribute->strings[0]) : "";
}

std::vector<const char*> c_strings(const std::vector<std::string>& strings) {
    return mapped(strings, [](const std::string& text) { return text.c_str(); });
}

/// Writes the files under a name that changes with their content, and returns it.
std::string write_beside(const Path& model, const LibraryFiles& files, const Target& target) {
    if (model.empty()) {
        fail("the library has no place to go; set ep.context_file_path, or ep.context_embed_mode to 1");
    }
    const std::string name = fmt::format("{}_ingot_{}{}", to_utf8(model.stem()), files.checksum(), target.extension());
    const Path path = std::filesystem::absolute(model).parent_path() / path_from_utf8(name);
    if (!std::filesystem::exists(path) || LibraryFiles::read(path).unsigned_checksum() != files.checksum()) {
        files.write(path);
    }
    return name;
}

Path path_beside(const Path& model, const std::string& name) {
    const Path relative = path_from_utf8(name);
    if (name.empty() || relative.has_root_path() || std::ranges::count(relative, "..") != 0) {
        fail("its library {} must be given by a relative path and lie under the model's folder", in_quotes(name));
    }
    if (model.empty()) {
        fail("the model was given as bytes, so set ep.context_file_path to its path, beside {}", in_quotes(name));
    }
    return model.parent_path() / relative;
}

/// Returns the checksum that the files must have.
std::string check_format_and_machine(const OrtNode* node) {
    const std::string notes = text_of(node, "notes");
    if (!notes.starts_with(kFormatName)) {
        fail("its attribute 'notes' is missing or damaged; make the model again");
    }
    if (!notes.starts_with(kThisFormat)) {
        fail("it was made by Ingot {}, in a format that Ingot {} does not know; upgrade onnxruntime-ep-ingot",
             in_quotes(text_of(node, "ep_sdk_version")), kVersion);
    }
    if (const std::string target = text_of(node, "hardware_architecture"); target != to_string(host_target())) {
        fail("it was made for {}, but this machine is {}; make it again here, or with -mtriple in the option target",
             in_quotes(target), host_target());
    }
    return notes.substr(kThisFormat.size());
}

}  // namespace

ContextSettings::ContextSettings(const std::map<std::string, std::string>& session_options) {
    const auto option = [&](const char* key) { return session_options.contains(key) ? session_options.at(key) : ""; };
    is_wanted = option("ep.context_enable") == "1";
    is_embedded = option("ep.context_embed_mode") == "1";
    file = path_from_utf8(option("ep.context_file_path"));
}

bool is_context(const OrtNode* node) {
    return std::string_view(ask(api().Node_GetOperatorType, node)) == "EPContext" &&
           text_of(node, "source") == kProviderName;
}

OrtNode* make_context(const OrtNode* fused, const PortNames& names, const LibraryFiles& files, const Target& target,
                      const ContextSettings& settings, const Path& source_model) {
    if (settings.is_embedded && (files.weights.size() != 0 || files.library.size() > INT_MAX)) {
        fail("the weights are too large for an ONNX file; set ep.context_embed_mode to 0");
    }
    const std::string file_name =
        settings.is_embedded ? "" : write_beside(settings.file.empty() ? source_model : settings.file, files, target);
    const char* name = ask(api().Node_GetName, fused);

    std::vector<Owned<OrtOpAttr>> attributes;
    const auto add = [&](const char* key, const void* data, std::size_t size, OrtOpAttrType type) {
        OrtOpAttr* attribute = nullptr;
        check(api().CreateOpAttr(key, data, static_cast<int>(size), type, &attribute));
        attributes.emplace_back(attribute, api().ReleaseOpAttr);
    };
    const auto add_text = [&](const char* key, std::string_view text) {
        add(key, text.data(), text.size(), ORT_OP_ATTR_STRING);
    };
    const auto add_number = [&](const char* key, i64 number) { add(key, &number, 1, ORT_OP_ATTR_INT); };
    add_text("source", kProviderName);
    add_text("partition_name", name);
    add_text("ep_sdk_version", kVersion);
    add_text("hardware_architecture", to_string(target));
    add_text("notes", std::string(kThisFormat) + files.checksum());
    add_text("ep_cache_context", settings.is_embedded ? files.library.view() : file_name);
    add_number("embed_mode", settings.is_embedded ? 1 : 0);
    add_number("main_context", 1);

    const auto& [inputs, outputs] = names;
    std::vector<OrtOpAttr*> given(attributes.size());  // the node releases them, and sets each to null
    std::ranges::transform(attributes, given.begin(), [](Owned<OrtOpAttr>& owned) { return owned.release(); });
    OrtNode* node = nullptr;
    OrtStatus* status = api().GetModelEditorApi()->CreateNode(
        "EPContext", "com.microsoft", name, c_strings(inputs).data(), inputs.size(), c_strings(outputs).data(),
        outputs.size(), given.data(), given.size(), &node);
    std::ranges::for_each(given, api().ReleaseOpAttr);
    check(status);
    return node;
}

LoadedLibrary load_context(const OrtNode* node, const ContextSettings& settings, const Path& model, Cache& cache) {
    const std::string checksum = check_format_and_machine(node);
    const std::optional<onnx::Attribute> mode = attribute_of(node, "embed_mode");
    std::string content = text_of(node, "ep_cache_context");
    if (!mode || mode->ints != std::vector<i64>{0}) {
        const LibraryFiles files{.library = Bytes(std::move(content))};
        if (files.unsigned_checksum() != checksum) {
            fail("its library is damaged, or belongs to another model; copy or make the model again");
        }
        return LoadedLibrary::open(files, cache);
    }
    const Path path = path_beside(model.empty() ? settings.file : model, content);
    const LibraryFiles files = LibraryFiles::read(path);
    if (files.unsigned_checksum() != checksum) {
        fail("{} is damaged, or belongs to another model; copy the files that were made together", quoted_path(path));
    }
    return content.find(checksum) != std::string::npos ? LoadedLibrary::open(path) : LoadedLibrary::open(files, cache);
}

}  // namespace ingot::provider
