#include "print/web.h"

#include <nlohmann/json.hpp>
#include <set>

#include "ir/operations/pictures.h"
#include "print/c_api.h"
#include "support/embedded.h"
#include "support/text.h"
#include "support/version.h"

namespace ingot {
namespace {

std::string script_literal(std::string_view text) {
    return nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

/// Escapes only what a URL would misread, since not every bundler decodes one.
std::string relative_url(std::string_view file_name) {
    return "./" + join(file_name, "", [](char letter) {
               const bool is_special = (is_ascii(letter) && !is_plain(letter)) || contains("%#?\\", {&letter, 1});
               return is_special ? fmt::format("%{:02X}", letter) : std::string(1, letter);
           });
}

/// Joins the modules of runtime/web into one. Each import there takes one line, and no two modules define one name.
class Bundle {
public:
    void add(const std::string& file) {
        if (!added_.insert(file).second) {
            return;
        }
        std::string own;
        for (std::string_view line : split(text_of(file), "\n")) {
            if (line.starts_with("import ")) {
                follow(line);
            } else {
                consume(line, "export ");
                own += fmt::format("{}\n", line);
            }
        }
        text_ += own;
    }

    const std::string& text() const { return text_; }

private:
    static std::string_view text_of(std::string_view file) {
        const std::string_view text = embedded_text(fmt::format("runtime/web/{}", file));
        INGOT_ASSERT(!text.empty());
        return text;
    }

    /// `import NAME from "./FILE?text"` gives the file as a string.
    void follow(std::string_view import) {
        const std::string file = without(split(import, "\"")[1], "./");
        if (file.ends_with("?text")) {
            text_ += fmt::format("const {} = {};\n\n", split(import, " ")[1],
                                 script_literal(text_of(without(file, "?text"))));
        } else {
            add(file);
        }
    }

    std::set<std::string> added_;
    std::string text_;
};

std::string script_of(const Model& first, const std::string& file_name) {
    Bundle bundle;
    bundle.add("model.mjs");
    if (first.language) {
        bundle.add("language.mjs");
    }
    return fmt::format(R"({}export {{ IngotError }};

export function create(options = {{}}) {{
  return createModel({}, options, () => new URL({}, import.meta.url));
}}
)",
                       bundle.text(), first.language ? "LanguageModel" : "Model",
                       script_literal(relative_url(file_name)));
}

std::string type_of(const Port& port, bool is_input) {
    std::string type = fmt::format("{}<\"{}\">", is_input ? "Input" : "Tensor", port.element_type);
    if (is_input && port.element_type == ElementType::kString) {
        type = "Texts";
    } else if (port.element_type == kPictureElement) {
        type = "Pictures";
    }
    if (port.kind == Port::Kind::kSequence) {
        type = fmt::format("{}{}[]", is_input ? "readonly " : "", type);
    }
    return type + (port.is_optional() ? " | null" : "");
}

std::string comment_on(const Port& port) { return fmt::format("  /** {} */\n", comment_text(port_text(port))); }

/// With several models, each has types of its own, and `create` an overload.
std::string declarations_of(const NamedModel& named, bool is_alone) {
    const std::string inputs = join(named.model.inputs, "", [](const Port& port) {
        return fmt::format("{}  {}{}: {};\n", comment_on(port), script_literal(port.name),
                           port.is_optional() ? "?" : "", type_of(port, true));
    });
    const std::string outputs = join(named.model.outputs, "", [](const Port& port) {
        return fmt::format("{}  {},\n", comment_on(port), type_of(port, false));
    });
    return fmt::format(R"(
export interface {0}Inputs {{
{1}}}

export type {0}Outputs = [
{2}];

export function create(options{3}: Options & {{ model{3}: "{4}" }}): Promise<Model<{0}Inputs, {0}Outputs>>;
)",
                       is_alone ? "" : named.name + "_", inputs, outputs, is_alone ? "?" : "", named.name);
}

std::string types_of(std::span<const NamedModel> models) {
    const std::string own =
        models[0].model.language
            ? "\nexport function create(options?: Options): Promise<LanguageModel>;\n"
            : join(models, "", [&](const auto& one) { return declarations_of(one, models.size() == 1); });
    return std::string(embedded_text("runtime/web/types.d.mts")) + own;
}

}  // namespace

WebSource web_source(std::span<const NamedModel> models, const CodegenOptions& options) {
    const std::string heading =
        fmt::format("// {}: compiled by Ingot {}. `create` is at the end of this file.\n\n", options.name, kVersion);
    return {.script = heading + script_of(models[0].model, options.file_name),
            .types = heading + types_of(models),
            .forms = mapped(options.variants, &Variant::name)};
}

}  // namespace ingot
