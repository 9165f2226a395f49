// The flags that say how a model is compiled. `run`, `bench` and `inspect` take them too, since they accept a model.
#pragma once

#include <optional>

#include "cli/command.h"
#include "driver/compile.h"
#include "support/system.h"

namespace ingot::cli {

struct CompileFlags {
    std::vector<std::string> shapes;
    std::vector<std::string> dims;
    std::vector<std::string> operators;
    std::string cpu;
    std::string devices;  // each command has its own meaning for --device, and sets this
    std::string precision;
    bool exact = false;
    bool no_optimize = false;
    Path source_folder;
    Path toolchain;
    std::string weights;
    Path tuning;
    bool tuning_may_miss = false;
    decltype(TilingOptions::choose) choose;  // the tuner's, in place of a record
    i64 jobs = 0;
    OverwriteRule overwrite;

    Options options();

    /// Tells `overwrite` of these models or libraries, of the files that belong to them, and of those that the flags
    /// name.
    void protect_inputs(const std::vector<Path>& files);

    /// What `--shape` and `--dim` fix.
    onnx::ImportOptions sizes() const;

    /// Compiles with these flags added to `request`, and shows the progress.
    CompileResult compile(const std::vector<Path>& models, CompileOptions request) const;
};

/// Once in a process, however often it compiles.
void warn_of_an_unusable_cache();

/// The library that the user named or, if that is a model, one compiled from it for this machine for the time being.
class LibraryOrModel {
public:
    LibraryOrModel(const Path& file, CompileFlags flags);

    const Path& library() const { return library_; }
    bool is_temporary() const { return folder_.has_value(); }

    /// For a command in which `--shape` and `--dim` can mean nothing but how to compile.
    void refuse_sizes_for_library(const CompileFlags& flags) const;

    /// Once the library is loaded, its files can go, and Ctrl-C need no longer wait for that.
    void remove_files();

private:
    std::optional<InterruptionScope> interruptions_;
    std::optional<TemporaryFolder> folder_;
    Path library_;
};

}  // namespace ingot::cli
