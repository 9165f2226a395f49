#include "onnx/file/other_formats.h"

#include <algorithm>
#include <array>
#include <protozero/pbf_reader.hpp>

#include "support/error.h"
#include "support/text.h"

namespace ingot::onnx {
namespace {

constexpr const char* kSavedModelAdvice =
    "a TensorFlow SavedModel; convert it with `python -m tf2onnx.convert --saved-model FOLDER --output model.onnx`";
constexpr const char* kKerasAdvice =
    R"(a Keras model; load it with keras.saving.load_model, and call model.export("model.onnx", format="onnx"))";
constexpr const char* kKerasWeights = "model.weights.h5";

struct Signature {
    std::size_t offset;
    std::string_view bytes;
    const char* advice;
};

constexpr auto kSignatures = std::to_array<Signature>({
    {0, "PK\x03\x04", "a zip archive or a PyTorch checkpoint; unpack it, or export it with torch.onnx.export"},
    {0, "\x80\x02\x8A\x0A", "a pickle, as older PyTorch checkpoints are; export it with torch.onnx.export"},
    {0, "\x1F\x8B", "compressed with gzip; unpack it first"},
    {4, "ORTM", "in ONNX Runtime's .ort format; give the .onnx file that it was made from"},
    {4, {"\0\0\0\0{\"", 6}, "a safetensors file, which has weights but no graph; export the model to ONNX"},
    {0, "GGUF", "a GGUF file, which has weights but no graph; export the model to ONNX"},
    {4, "TFL3",
     "a TensorFlow Lite model; convert it with `python -m tf2onnx.convert --tflite FILE --output model.onnx`"},
    {0, "\x89HDF",
     "an HDF5 file, as Keras saves; load it with keras.saving.load_model, and call "
     R"(model.export("model.onnx", format="onnx"))"},
});

/// Moves to the next field. Whether that has this number, and is a text or a message.
bool next_is_nested(protozero::pbf_reader& message, u32 number) {
    return message.next() && message.tag() == number &&
           message.wire_type() == protozero::pbf_wire_type::length_delimited;
}

/// TensorFlow's formats have no signature. Each starts with fields that an ONNX model cannot have.
const char* tensorflow_advice(std::string_view content) {
    const bool has_version = content.starts_with("\x08\x01");
    content.remove_prefix(has_version ? 2 : 0);
    try {
        protozero::pbf_reader file(content.data(), content.size());
        if (!next_is_nested(file, has_version ? 2 : 1)) {
            return nullptr;
        }
        protozero::pbf_reader first = file.get_message();  // a SavedModel's meta graph, or a graph's node
        if (!next_is_nested(first, 1)) {
            return nullptr;
        }
        if (has_version) {
            return kSavedModelAdvice;
        }
        first.skip();
        if (next_is_nested(first, 2)) {  // the node's name, and then its operator
            return "a TensorFlow graph; convert it with `python -m tf2onnx.convert --graphdef FILE --inputs NAME:0 "
                   "--outputs NAME:0 --output model.onnx`";
        }
    } catch (const protozero::exception&) {
        return nullptr;
    }
    return nullptr;
}

const char* file_advice(std::string_view content) {
    constexpr std::size_t kZipDirectoryBytes = 1 << 16;  // it ends the file, and lists the names
    if (content.empty()) {
        return "empty; export or download the model again";
    }
    const std::string start = lower_case(segment(content, content.find_first_not_of(" \t\r\n\xEF\xBB\xBF"), 16));
    if (start.starts_with("<!doctype") || start.starts_with("<html")) {
        return "HTML, not a model; download the raw file, not the page that shows it";
    }
    if (content.starts_with("PK") &&
        content.find(kKerasWeights, content.size() - std::min(content.size(), kZipDirectoryBytes)) !=
            std::string::npos) {
        return kKerasAdvice;
    }
    for (const Signature& signature : kSignatures) {
        if (segment(content, signature.offset).starts_with(signature.bytes)) {
            return signature.advice;
        }
    }
    return tensorflow_advice(content);
}

/// The onnx package's name for the text form that a model is saved in. Null if it is none.
const char* text_format(std::string_view content) {
    constexpr std::size_t kSampleBytes = 256;
    const std::string_view start = content.substr(0, kSampleBytes);
    const auto has = [&](std::string_view words) { return content.find(words) != std::string::npos; };
    if (std::ranges::any_of(start, [](u8 letter) { return letter < '\t'; })) {
        return nullptr;
    }
    if (has("\"graph\":") || has("\"graph\" :")) {
        return "json";
    }
    if (has("op_type:") || has("opset_import {")) {
        return "textproto";
    }
    return has("=> (") || has("=>(") ? "onnxtxt" : nullptr;
}

const char* folder_advice(const Path& folder) {
    const auto has = [&](const char* name) {
        std::error_code ignored;
        return std::filesystem::exists(folder / name, ignored);
    };
    if (has("saved_model.pb") || has("saved_model.pbtxt")) {
        return kSavedModelAdvice;
    }
    if (has(kKerasWeights)) {
        return kKerasAdvice;
    }
    if (has("config.json") &&
        (has("model.safetensors") || has("model.safetensors.index.json") || has("pytorch_model.bin"))) {
        return "a Hugging Face folder with weights but no ONNX file; export it with `optimum-cli export onnx --model "
               "NAME FOLDER`";
    }
    std::error_code ignored;
    return is_directory(folder, ignored) ? "a folder with no ONNX file, or one among several models; give a file, or a "
                                           "folder that has one in it or under onnx/"
                                         : nullptr;
}

}  // namespace

Bytes map_model_file(const Path& path) {
    const auto refuse_if = [&](const char* advice) {
        if (advice != nullptr) {
            fail("{} is {}", quoted_path(path), advice);
        }
    };
    refuse_if(folder_advice(path));
    Bytes file = map_file(path);
    refuse_lfs_pointer(file.view(), to_utf8(path));
    refuse_if(file_advice(file.view()));
    if (const char* format = text_format(file.view())) {
        fail(
            "{} is a model saved as text ({}); make it binary with `python -c \"import onnx, sys; "
            "onnx.save(onnx.load_model_from_string(open(sys.argv[1], encoding='utf-8-sig').read(), '{}'), "
            "sys.argv[2])\" "
            "FILE binary.onnx`",
            quoted_path(path), format, format);
    }
    return file;
}

void refuse_lfs_pointer(std::string_view content, const std::string& file_name) {
    if (content.starts_with("version https://git-lfs")) {
        fail("{} is a Git LFS pointer, not the content; fetch that with `git lfs pull`", in_quotes(file_name));
    }
}

}  // namespace ingot::onnx
