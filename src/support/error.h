#pragma once

#include <stdexcept>
#include <utility>

#include "support/basics.h"

namespace ingot {

/// A fault in the user's input or environment. The message names the cause and the fix. Exit status 1.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// A command line that makes no sense. Exit status 2.
class UsageError : public Error {
public:
    using Error::Error;
};

/// A bug in Ingot. Exit status 3.
class InternalError : public std::logic_error {
public:
    using std::logic_error::logic_error;
};

template <class Kind = Error, class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> message, Arguments&&... arguments) {
    throw Kind(fmt::format(message, std::forward<Arguments>(arguments)...));
}

/// Calls `work`, and puts `subject` before the message of any `Error` from it.
template <class Work>
auto concerning(const std::string& subject, const Work& work) {
    try {
        return work();
    } catch (const Error& error) {
        fail("{}: {}", subject, error.what());
    }
}

[[noreturn]] inline void assertion_failed(const char* condition, const char* file, int line) {
    fail<InternalError>("{}:{}: `{}` does not hold", file, line, condition);
}

}  // namespace ingot

/// Checked in every build: a refusal is better than a miscompiled model.
#define INGOT_ASSERT(condition) \
    ((condition) ? static_cast<void>(0) : ::ingot::assertion_failed(#condition, __FILE_NAME__, __LINE__))
