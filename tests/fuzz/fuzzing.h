// What the fuzzers share. A parser may refuse its input with an `Error`; any other way to fail is a finding.
#pragma once

#include <functional>

#include "support/error.h"
#include "support/files.h"

namespace ingot {

inline void accept_refusal(const std::function<void()>& parse) {
    try {
        parse();
    } catch (const Error&) {
        return;
    }
}

/// A file with this content, alone in its folder, until the next call.
inline Path as_file(std::string_view content) {
    static const TemporaryFolder kFolder;
    write_file(kFolder.path() / "input", content);
    return kFolder.path() / "input";
}

/// Defined by each fuzzer.
void fuzz(std::string_view input);

}  // namespace ingot
