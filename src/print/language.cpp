#include "print/language.h"

#include "ir/graph/language.h"
#include "support/text.h"

namespace ingot {
namespace {

ApiFunction language_function(const char* comment, const std::string& name, const std::string& parameters) {
    const std::string arguments = join(split(parameters, ", "), "", [](std::string_view parameter) {
        return fmt::format("{}, ", parameter.substr(parameter.rfind(' ') + 1));
    });
    return {comment, "int32_t", name, fmt::format("ingot_instance* instance, {}, ingot_error* error", parameters),
            fmt::format("ingot::language::{}(kLanguage, instance, {}error)", name, arguments)};
}

std::string encoder_function(const NamedModel& decoder) { return fmt::format("encoder_of_{}", decoder.name); }

/// Defines an array, and returns the `List` for it.
std::string write_list(CodeWriter& out, const char* type, const char* name, const std::vector<std::string>& items) {
    if (items.empty()) {
        return "{}";
    }
    out.line("const {} {}[] = {{{}}};", type, name, join(items));
    return name;
}

}  // namespace

std::vector<ApiFunction> language_functions() {
    const std::string how = "const ingot_generation* how, ingot_answer* answer";
    return {
        language_function(
            "Adds no token; a special token in the text becomes its id. The ids last until the next encode ends.",
            "encode", "const char* text, size_t length, ingot_tokens* tokens"),
        language_function(
            "Keeps special tokens. The text is terminated, and lasts until the next decode or chat_prompt ends.",
            "decode", "const int32_t* ids, size_t count, ingot_string* text"),
        language_function(
            "What the chat template writes, up to where the assistant speaks. The text lasts as decode's does.",
            "chat_prompt", "const ingot_message* messages, size_t count, ingot_string* text"),
        language_function(
            "Adds tokens to the session, and gives the logits after the last. They last until the model runs again.\n"
            " * The settings are those of a run. A call that fails changes nothing.",
            "append",
            "const int32_t* ids, size_t count, const ingot_setting* settings, size_t setting_count, const "
            "float** logits"),
        language_function("Keeps the session's first `count` tokens.", "rewind", "size_t count"),
        language_function(
            "Continues a prompt or, with an encoder, answers it. The session then holds the prompt and the\n"
            " * answer. `how` and `answer` may be NULL.",
            "generate", "const char* prompt, size_t length, " + how),
        language_function(
            "The same for a whole conversation, of which only the new part is computed. A message's text is\n"
            " * never a special token.",
            "chat", "const ingot_message* messages, size_t count, " + how),
        language_function(
            R"(The same for Whisper, on any number of samples at 16 kHz. `language` is a code such as "en", or NULL.)",
            "transcribe", "const float* samples, size_t count, const char* language, " + how),
    };
}

std::string language_macros(const Model& model, const std::string& upper_case_name) {
    return fmt::format("#define {0}_VOCABULARY {1} /* logits */\n#define {0}_CONTEXT {2} /* tokens in a session */\n",
                       upper_case_name, model.outputs[0].shape[0], model.language->context);
}

std::string language_definition(const NamedModel& decoder, WeightSection& weights) {
    const Language& language = *decoder.model.language;
    CodeWriter out;
    out.line("namespace ingot::runtime {{\n\nconst Program& {}();\n\nnamespace {{\n", encoder_function(decoder));
    const auto tokens = [&](const char* name, const std::vector<i32>& ids) {
        return write_list(out, "i32", name, mapped(ids, [](i32 id) { return std::to_string(id); }));
    };
    const Speech& speech = language.speech;
    const std::vector<std::string> spoken = mapped(speech.languages, [](const auto& entry) {
        return fmt::format("{{{}, {}}}", string_literal(entry.first), entry.second);
    });
    const std::vector<std::string> fields = {
        ".decoder = &kProgram",
        ".encoder = " + (language.has_encoder ? encoder_function(decoder) : "nullptr"),
        fmt::format(".tokenizer = {}", weights.add(language.tokenizer)),
        fmt::format(".chat_template = {}",
                    language.chat_template.size() > 0 ? weights.add(language.chat_template) : -1),
        fmt::format(".token_count = {}, .context = {}, .source_limit = {}, .chunk = {}", language.token_count,
                    language.context, language.source_limit, language.chunk),
        ".before = " + tokens("kBefore", language.before),
        ".after = " + tokens("kAfter", language.after),
        ".start = " + tokens("kStart", language.start),
        ".endings = " + tokens("kEndings", language.endings),
        ".suppressed = " + tokens("kSuppressed", language.suppressed),
        ".suppressed_first = " + tokens("kSuppressedFirst", language.suppressed_first),
        fmt::format(".speech = {{.window = {}, .samples_per_timestamp = {}, .languages = {}, .transcribe = {}, "
                    ".no_timestamps = {}, .latest_start = {}}}",
                    speech.window, speech.samples_per_timestamp,
                    write_list(out, "language::SpokenLanguage", "kSpoken", spoken), speech.transcribe,
                    speech.no_timestamps, speech.latest_start)};
    out.line("constexpr language::Language kLanguage = {{\n{}\n}};", join(fields, ",\n"));
    out.line("\n}}  // namespace\n}}  // namespace ingot::runtime\n");
    return out.text();
}

std::string encoder_definition(const NamedModel& decoder) {
    return fmt::format(
        "#include \"include/ingot/language.h\"\n"
        "namespace ingot::runtime {{\nconst Program& {}() {{ return kProgram; }}\n}}\n",
        encoder_function(decoder));
}

void write_language_directory(CodeWriter& out, const NamedModel& decoder) {
    out.line("#ifndef INGOT_STATIC_PREFIX\nINGOT_EXPORT const ingot_language_api* ingot_language() {{");
    out.line("static const ingot_language_api kApi = {{{}, {}, {}}};", decoder.model.outputs[0].shape[0],
             decoder.model.language->context,
             join(language_functions(), ", ", [&](const ApiFunction& one) { return decoder.name + "_" + one.name; }));
    out.line("return &kApi;\n}}\n#endif");
    out.line("#ifdef __wasm__  // for runtime/language/stepwise.cpp");
    out.line(
        R"([[clang::export_name("ingot_language_tables")]] const void* language_tables() {{ return &kLanguage; }})");
    out.line("#endif");
}

std::vector<SourceUnit> language_units(const Variant& baseline) {
    return mapped(
        std::vector<std::string>{"runtime/runtime_language", "kernels/tokenizer/tokenizer", "kernels/chat/render"},
        [&](const std::string& stem) {
            return SourceUnit{.file_name = fmt::format("language-{}.cpp", identifier_from(stem)),
                              .text = fmt::format("#include \"{}.cpp\"\n", stem),
                              .variant = baseline,
                              .reusable = true};
        });
}

}  // namespace ingot
