#include "tools/cli/answers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "support/text.h"

namespace ingot::cli {
namespace {

constexpr i64 kShownValues = 8;

std::vector<std::string> keys_of(const ingot_port& port) {
    const ingot_tensor* given = ingot_port_keys(&port);
    if (given == nullptr) {
        return {};
    }
    Array keys = copy_of(*given);
    for (i64 index = length(keys.strings); index < keys.count(); ++index) {
        keys.strings.push_back(keys.element_text(index));
    }
    return keys.strings;
}

/// One score for each class: [1, N] or [1, N, 1, 1], say.
bool looks_like_scores(const Array& array) {
    return is_float(traits(array.type).carrier) && array.is_readable() && array.count() > 1 &&
           std::ranges::max(array.shape) == array.count();
}

/// By the names that exporters give to embeddings.
bool is_named_as_features(const std::string& name) {
    return std::ranges::any_of(std::array{"embed", "hidden_state", "pooler_output", "features"},
                               [&](const char* word) { return contains(lower_case(name), word); });
}

Json top_classes(const NamedArray& output, i64 wanted, const Labels& labels) {
    const Array& scores = output.array;
    std::vector<i64> order(scores.count());
    std::iota(order.begin(), order.end(), 0);
    const auto rank = [&](i64 index) {
        const double score = scores.number(index);
        return std::pair(std::isnan(score) ? HUGE_VAL : -score, index);
    };
    const auto end = order.begin() + std::min(wanted, length(order));
    std::ranges::partial_sort(order, end, {}, rank);
    Json classes = Json::array();
    for (const i64 index : std::span(order.begin(), end)) {
        classes.push_back({{"class", index}, {"score", scores.number(index)}});
        if (labels.count() == scores.count()) {
            classes.back()["label"] = labels.name_of(static_cast<double>(index));
        } else if (length(output.keys) == scores.count()) {
            classes.back()["label"] = output.keys[index];
        }
    }
    return classes;
}

Json list_boxes(const std::vector<NamedArray>& outputs, const Labels& labels) {
    Json boxes = Json::array();
    for (i64 index = 0; index < outputs[1].array.count(); ++index) {
        const auto corner = [&](i64 number) { return outputs[0].array.number((4 * index) + number); };
        const double number = outputs[2].array.number(index);
        boxes.push_back({{"class", std::llround(number)},
                         {"score", outputs[1].array.number(index)},
                         {"box", {corner(0), corner(1), corner(2), corner(3)}},
                         {"batch_index", std::llround(outputs[3].array.number(index))}});
        if (labels.are_given()) {
            boxes.back()["label"] = labels.name_of(number);
        }
    }
    return boxes;
}

std::string name_of_class(const Json& entry) { return entry.value("label", "class " + entry["class"].dump()); }

std::string first_values(const Array& array) {
    std::vector<i64> shown(array.is_readable() || !array.strings.empty() ? std::min(array.count(), kShownValues) : 0);
    std::iota(shown.begin(), shown.end(), 0);
    return join(shown, ", ", [&](i64 index) { return array.element_text(index); }) +
           (length(shown) == kShownValues && array.count() > kShownValues ? ", ..." : "");
}

void print_output(const NamedArray& output, const Json& classes) {
    const Array& array = output.array;
    print_line(inert(fmt::format("{}: {} [{}]", output.name, array.type, join(array.shape))));
    std::vector<Row> rows = mapped(classes, [&](const Json& entry) {
        return Row{"class " + entry["class"].dump(), array.element_text(entry["class"]), entry.value("label", "")};
    });
    if (const std::string values = first_values(array); rows.empty() && !values.empty()) {
        rows.push_back({values});
    }
    print_table("lrl", rows);
}

std::string count_of_boxes(const Json& boxes) {
    return fmt::format("{} {}", boxes.size(), boxes.size() == 1 ? "box" : "boxes");
}

void print_boxes(const Json& boxes) {
    print_line(count_of_boxes(boxes) + (boxes.empty() ? "" : ", with their left, top, right and bottom"));
    print_table("lrrrrr", mapped(boxes, [](const Json& entry) {
                    Row row{name_of_class(entry), fmt::format("{:.3f}", entry["score"].get<double>())};
                    append(row, mapped(entry["box"], [](double pixel) { return fmt::format("{:.1f}", pixel); }));
                    return row;
                }));
}

}  // namespace

std::vector<NamedArray> collect_outputs(const ingot_model& model, const std::vector<ingot_value>& values) {
    std::vector<NamedArray> outputs;
    for (std::size_t index = 0; index < values.size(); ++index) {
        const ingot_value& value = values[index];
        if (value.kind == INGOT_TENSOR) {
            outputs.push_back({.name = model.outputs[index].name,
                               .array = copy_of(value.tensor),
                               .keys = keys_of(model.outputs[index])});
        }
        for (std::size_t item = 0; value.kind == INGOT_SEQUENCE && item < value.item_count; ++item) {
            outputs.push_back({.name = fmt::format("{}.{}", model.outputs[index].name, item),
                               .array = copy_of(value.items[item].tensor)});
        }
    }
    return outputs;
}

bool are_detections(const std::vector<NamedArray>& outputs) {
    constexpr std::array kNames = {"boxes", "scores", "classes", "batch_indices"};
    const auto has_one_for_each_box = [&](const NamedArray& output) {
        return output.array.is_readable() &&
               (&output == outputs.data() ? 1 : 4) * output.array.count() == outputs[0].array.count();
    };
    return std::ranges::equal(outputs, kNames, {}, &NamedArray::name) &&
           std::ranges::all_of(outputs, has_one_for_each_box);
}

void check_labels(const Labels& labels, const std::vector<NamedArray>& outputs) {
    std::vector<i64> class_counts;
    for (const NamedArray& output : outputs) {
        if (looks_like_scores(output.array)) {
            class_counts.push_back(output.array.count());
        }
    }
    if (labels.are_given() && !class_counts.empty() && !are_detections(outputs)) {
        labels.require_count_among(class_counts);
    }
}

Answers::Answers(const std::vector<NamedArray>& outputs, const Labels& labels, i64 top, bool starts_with_embedding)
    : outputs_(outputs) {
    const bool has_boxes = are_detections(outputs);
    Json described = Json::array();
    for (const NamedArray& output : outputs) {
        const Array& array = output.array;
        const bool has_names = labels.count() == array.count() || !output.keys.empty();
        const bool is_embedding =
            (starts_with_embedding && &output == outputs.data()) || is_named_as_features(output.name);
        const bool has_classes = looks_like_scores(array) && !has_boxes && (has_names || !is_embedding);
        const Json classes = has_classes ? top_classes(output, top, labels) : Json::array();
        described.push_back(
            {{"name", output.name}, {"dtype", to_string(array.type)}, {"shape", array.shape}, {"top", classes}});
        if (!output.keys.empty()) {
            described.back()["keys"] = output.keys;
        }
    }
    report_["outputs"] = described;
    if (has_boxes) {
        report_["boxes"] = list_boxes(outputs, labels);
    }
}

void Answers::print() const {
    if (report_.contains("boxes")) {
        print_boxes(report_["boxes"]);
        return;
    }
    for (std::size_t index = 0; index < outputs_.size(); ++index) {
        print_output(outputs_[index], report_["outputs"][index]["top"]);
    }
}

std::string Answers::one_line() const {
    const auto ranking = [](const Json& entries) {
        return join(entries, "; ", [](const Json& entry) {
            return fmt::format("{} {:.3g}", name_of_class(entry), entry["score"].get<double>());
        });
    };
    if (report_.contains("boxes")) {
        return count_of_boxes(report_["boxes"]) + (report_["boxes"].empty() ? "" : ": ") + ranking(report_["boxes"]);
    }
    for (const Json& output : report_["outputs"]) {
        if (!output["top"].empty()) {
            return ranking(output["top"]);
        }
    }
    return join(outputs_, "; ", [](const NamedArray& output) {
        return fmt::format("{} [{}] {}", output.name, join(output.array.shape), first_values(output.array));
    });
}

}  // namespace ingot::cli
