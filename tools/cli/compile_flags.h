// The flags that say how a model is compiled. `run`, `bench` and `inspect` take them too, since they accept a model.
#pragma once

#include "driver/compile.h"
#include "driver/model_folder.h"
#include "support/system.h"
#include "tools/cli/command.h"
#include "tools/cli/json.h"

namespace ingot::cli {

struct CompileFlags : CompileOptions {
    bool shapes_the_code = false;       // a flag was given that a compiled library cannot obey
    bool command_reads_labels = false;  // so they serve with a compiled library too

    Options options();
    Options folder_options();
    /// Those that `ingot vision` takes too.
    Options output_options();
    Options build_options();

    /// For a command that reads no picture's file, and so has no use for those steps unless they are compiled in.
    void refuse_steps_without_picture() const;

    /// Tells `overwrite` of these models or libraries, of the files that belong to them, and of those that the flags
    /// name.
    void protect_inputs(const std::vector<Path>& files);
};

/// Calls `work` with these options, and shows its progress and its notes meanwhile.
CompileResult reporting(CompileOptions options, const std::function<CompileResult(const CompileOptions&)>& work);

/// The path and the size of each file that was made, for `--json` or for `print_files`.
Json describe_files(const CompileResult& result);
void print_files(const Json& files);

/// If `file` is a model's folder: takes its files, says which, and puts the model in its place.
void open_if_folder(Path& file, CompileFlags& flags);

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
