#include <algorithm>

#include "driver/model_files.h"
#include "steps/picture_input.h"
#include "support/embedded.h"
#include "tools/cli/compile_flags.h"
#include "tools/cli/picture_flags.h"

namespace ingot::cli {
namespace {

struct DemoArguments {
    Path model;
    Path folder;
    CompileFlags flags;
    bool json = false;
};

const FileKind kPartOfPage = {"part of a page", [](std::string_view content) {
                                  return contains(content.substr(0, content.find('\n')), " Written by Ingot.");
                              }};

/// The mask of DETR is computed from the picture.
std::string only_input(const onnx::GraphProto& graph) {
    std::vector<std::string> names = mapped(graph.inputs, &onnx::ValueInfo::name);
    std::erase_if(names, [&](const std::string& name) {
        return name == "pixel_mask" || std::ranges::count(graph.initializers, name, &onnx::TensorProto::name) > 0;
    });
    if (names.size() != 1) {
        fail("the page has only a picture to give, and the model's inputs are [{}]; use `ingot compile -o NAME.wasm`",
             join(names, ", ", in_quotes));
    }
    return names[0];
}

/// Chooses the input, and returns where the picture lies in it. The boxes of --detect are in the picture's own pixels.
Json prepare_picture(CompileFlags& flags) {
    ModelFile file = std::move(read_models(flags).front());
    const std::string input = only_input(file.proto.graph);
    flags.picture.input = flags.picture.input.empty() ? input : flags.picture.input;
    const pictures::Fit fit = steps::prepare_picture_input(flags.picture, file.import, file.proto.graph).fit;
    if (flags.detection.head) {
        return {{"scaling", "none"}};
    }
    constexpr std::array kScalings = {"none", "stretch", "cover", "contain", "shortSide"};
    return {{"scaling", kScalings.at(static_cast<std::size_t>(fit.scaling))},
            {"height", fit.height},
            {"width", fit.width},
            {"shortSide", fit.short_side},
            {"longestSide", fit.longest_side},
            {"canvasHeight", fit.canvas_height},
            {"canvasWidth", fit.canvas_width}};
}

std::vector<Companion> page_files(const Json& settings) {
    std::vector<Companion> files = mapped(words_of("index.html demo.css demo.mjs"), [](const std::string& name) {
        return Companion{
            .name = name, .kind = kPartOfPage, .content = std::string(embedded_text("runtime/web/demo/" + name))};
    });
    constexpr std::string_view kPlace = "@SETTINGS@";
    const std::string json = json_text(settings, -1);
    std::string& page = files.front().content;
    page.replace(page.find(kPlace), kPlace.size(), join(split(json, "<"), "\\u003c"));  // so no tag ends the script
    return files;
}

/// A folder that was made for the page does not outlast a failure.
CompileResult compile_into(const Path& folder, const CompileFlags& flags) {
    std::error_code error;
    const bool is_new = std::filesystem::create_directories(system_path(folder), error);
    if (error) {
        fail("cannot make the folder {}: {}", quoted_path(folder), error.message());
    }
    try {
        return reporting(flags, compile_model);
    } catch (...) {
        if (is_new) {
            std::filesystem::remove(system_path(folder), error);
        }
        throw;
    }
}

void make_demo(DemoArguments& arguments) {
    CompileFlags& flags = arguments.flags;
    const Path& named = arguments.model.has_filename() ? arguments.model : arguments.model.parent_path();
    const std::string title = to_utf8(lower_case_extension(named) == ".onnx" ? named.stem() : named.filename());
    open_if_folder(arguments.model, flags);
    flags.protect_inputs(flags.models);
    flags.output = arguments.folder / "model.wasm";
    const Json fit = prepare_picture(flags);
    flags.companions = page_files({{"title", title}, {"background", flags.picture.background}, {"fit", fit}});
    const CompileResult result = compile_into(arguments.folder, flags);
    if (arguments.json) {
        print_json({{"files", describe_files(result)}, {"library", Json::parse(result.description)}});
        return;
    }
    print_files(describe_files(result));
    print_line(fmt::format(
        "\nTo see it, serve {} with any web server. For instance, run `python -m http.server` in that folder,\n"
        "and open http://localhost:8000. It uses several threads where the server sends these headers:\n"
        "  Cross-Origin-Opener-Policy: same-origin\n"
        "  Cross-Origin-Embedder-Policy: require-corp",
        quoted_path(arguments.folder)));
}

}  // namespace

Command demo_command() {
    const auto arguments = std::make_shared<DemoArguments>();
    const Options own = {
        {"model", "FILE", &arguments->model, "An ONNX model that takes a picture, or its Hugging Face folder",
         Need::kRequired},
        {"-o,--output", "FOLDER", &arguments->folder, "For the page's files; made if it does not exist",
         Need::kRequired},
        background_option(arguments->flags.picture),
        json_option(arguments->json),
    };
    return {.name = "demo",
            .summary = "Write a web page that runs a classifier or a detector on a dropped picture",
            .options = own + arguments->flags.options(),
            .run = [arguments] { make_demo(*arguments); }};
}

}  // namespace ingot::cli
