#pragma once

#include <functional>
#include <map>

#include "machine/target.h"
#include "toolchain/toolchain.h"

namespace ingot {

/// Source text by path.
using Sources = std::map<std::string_view, std::string_view>;

/// Adds a file and every embedded file that it includes, directly or not.
void add_with_includes(Sources& sources, std::string_view path, std::string_view text);

struct Compilation {
    Sources sources;  // all that it reads
    std::string main_file;
    Arguments flags;
    bool cached = false;  // it does not depend on the model, so other compiles can use the object

    std::string object() const;
};

Arguments warning_flags();
Arguments compiler_flags(const Target& target, const Variant& set);

/// Makes the objects in `folder`, `at_once` at a time or, for 0, one on each usable core. Writes only the sources that
/// it needs.
void compile_all(const std::vector<Compilation>& jobs, const Toolchain& toolchain, const Path& folder, i64 at_once,
                 const std::function<void(i64 done, i64 total)>& progress);

}  // namespace ingot
