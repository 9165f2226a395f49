#include <CLI/CLI.hpp>
#include <cstdio>

#include "driver/compile.h"
#include "support/error.h"

int main(int argc, char** argv) {
    using namespace ingot;
    CLI::App app("Ingot casts an ONNX model into one native library.", "ingot");
    app.require_subcommand(1);
    CompileOptions options;
    std::string model, output, source, toolchain;
    CLI::App* compile = app.add_subcommand("compile", "Compile a model");
    compile->add_option("model", model)->required();
    compile->add_option("-o,--output", output)->required();
    compile->add_option("--target", options.target);
    compile->add_option("--name", options.name);
    compile->add_option("--cpu", options.cpu);
    compile->add_option("--emit-source", source);
    compile->add_option("--toolchain", toolchain);
    compile->add_flag("--exact", options.exact);
    compile->add_flag("!--no-optimize", options.optimize);
    try {
        app.parse(argc, argv);
        options.model = path_from_utf8(model);
        options.output = path_from_utf8(output);
        options.source_folder = path_from_utf8(source);
        options.toolchain = path_from_utf8(toolchain);
        compile_model(options);
        return 0;
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? 0 : 2;
    } catch (const UsageError& error) {
        std::fprintf(stderr, "ingot: %s\n", error.what());
        return 2;
    } catch (const Error& error) {
        std::fprintf(stderr, "ingot: %s\n", error.what());
        return 1;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "ingot: internal error, please report it: %s\n", error.what());
        return 3;
    }
}
