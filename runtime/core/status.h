#pragma once

#include "runtime/freestanding/text.h"

namespace ingot::runtime {

/// The outcome of one call of the API.
class Status {
public:
    explicit Status(ingot_error* error) : error_(error != nullptr ? error : &unseen_) { fail(INGOT_OK); }

    TextWriter fail(i32 code) {
        error_->code = code;
        return {error_->message, sizeof(error_->message)};
    }
    i32 code() const { return error_->code; }

private:
    ingot_error unseen_;
    ingot_error* error_;
};

}  // namespace ingot::runtime
