// The file that `--tune` writes and `--tuning` reads. docs/reference/formats.md has the format.
#pragma once

#include <map>

#include "plan/method.h"
#include "support/overwrite.h"

namespace ingot {

/// By the shape of the layer.
using TuningRecord = std::map<std::string, LayerChoice>;

TuningRecord read_tuning_record(const Path& path);
std::string tuning_record_text(const TuningRecord& record, const std::string& measured_on);

extern const FileKind kTuningRecord;

struct Matches {
    i64 layers = 0;  // that can be tuned
    i64 matched = 0;
};

/// A record, as a compile uses it.
struct Replay {
    Path file;  // that the record is read from, unless it is given
    std::optional<TuningRecord> record;
    bool may_miss = false;

    LayerChoice choose(const std::string& shape, Matches& matches) const;
    void require_a_match(const Matches& matches) const;
};

}  // namespace ingot
