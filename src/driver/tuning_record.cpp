#include "driver/tuning_record.h"

#include <nlohmann/json.hpp>

#include "support/error.h"

namespace ingot {
namespace {

using Json = nlohmann::json;

constexpr int kRecordVersion = 2;

/// The JSON library would cut a fraction off, and convert a number beyond 64 bits to anything.
i64 whole_number(const Json& object, const char* key) {
    if (!object.at(key).is_number_integer()) {
        fail("{} must be a whole number", key);
    }
    return object.at(key).get<i64>();
}

LayerChoice read_choice(const std::string& shape, const Json& entry) {
    LayerChoice choice;
    if (entry.get_ref<const Json::object_t&>().contains("block_percent")) {
        choice.block_percent = whole_number(entry, "block_percent");
    }
    if (choice.block_percent < 10 || choice.block_percent > 400) {
        fail("for {}, block_percent must be from 10 to 400", in_quotes(shape));
    }
    choice.method = entry.value("method", "");
    if (entry.contains("winograd_tile")) {  // version 1 knew no other method
        const i64 tile = whole_number(entry, "winograd_tile");
        if (tile < 0 || tile > 6 || tile % 2 != 0) {
            fail("for {}, winograd_tile must be 0, 2, 4 or 6", in_quotes(shape));
        }
        choice.exact = tile == 0;
        choice.method = tile == 0 ? "" : fmt::format("conv.winograd{0}x{0}", tile);
    }
    return choice;
}

}  // namespace

TuningRecord read_tuning_record(const Path& path) {
    const Bytes file = map_file(path);
    const std::string name = quoted_path(path);
    try {
        const Json content = Json::parse(file.view());
        if (const i64 version = whole_number(content, "ingot_tuning_version");
            version < 1 || version > kRecordVersion) {
            fail("it has version {}, and this release reads up to version {}; update Ingot, or tune again", version,
                 kRecordVersion);
        }
        TuningRecord record;
        for (const auto& [shape, entry] : content.at("layers").get_ref<const Json::object_t&>()) {
            record[shape] = read_choice(shape, entry);
        }
        return record;
    } catch (const Json::exception&) {
        fail("{} is not a tuning record, or is damaged; make one with `ingot compile --tune`", name);
    } catch (const Error& error) {
        fail("{}: {}", name, error.what());
    }
}

std::string tuning_record_text(const TuningRecord& record, const std::string& measured_on) {
    Json layers = Json::object();
    for (const auto& [shape, choice] : record) {
        layers[shape] = {{"block_percent", choice.block_percent}};
        if (!choice.method.empty()) {
            layers[shape]["method"] = choice.method;
        }
    }
    const Json content = {{"ingot_tuning_version", kRecordVersion}, {"measured_on", measured_on}, {"layers", layers}};
    return content.dump(2) + "\n";
}

const FileKind kTuningRecord = {"a tuning record", [](std::string_view content) {
                                    return content.find("\"ingot_tuning_version\"") != std::string_view::npos;
                                }};

LayerChoice Replay::choose(const std::string& shape, Matches& matches) const {
    ++matches.layers;
    if (!record->contains(shape)) {
        return {};
    }
    ++matches.matched;
    return record->at(shape);
}

void Replay::require_a_match(const Matches& matches) const {
    const bool has_nothing_to_tune = matches.layers == 0 && record->empty();
    if (matches.matched == 0 && !has_nothing_to_tune && !may_miss) {
        fail(
            "the tuning record {} matches 0 of the model's {} layers that can be tuned, so it is for another model or "
            "other sizes; "
            "give the --shape and --dim that it was made with, or make a new one with --tune",
            quoted_path(file), matches.layers);
    }
}

}  // namespace ingot
