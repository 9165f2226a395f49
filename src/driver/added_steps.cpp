#include "driver/added_steps.h"

#include "steps/detection.h"

namespace ingot {
namespace {

/// Without its folder, so that a library's bytes do not depend on where it was made.
std::string from_file(const Path& file) { return file.empty() ? "" : ", from " + to_utf8(file.filename()); }

}  // namespace

AddedSteps::AddedSteps(const CompileOptions& options) : options_(options) {
    const steps::DetectionOptions& detection = options.detection;
    if (options.models.size() > 1 &&
        (!options.picture.input.empty() || !options.labels.empty() || !options.text.tokenizer.empty())) {
        fail<UsageError>("--tokenizer, --picture and --labels take one model; give each a library of its own");
    }
    steps::check_text_options(options.text);
    if (!detection.head && (detection.min_score || detection.max_overlap || detection.max_boxes)) {
        fail<UsageError>("--min-score, --max-overlap and --max-boxes are for --detect; add that");
    }
    if (detection.head && options.picture.input.empty()) {
        fail<UsageError>("--detect gives boxes in a picture's own pixels, so it needs --picture INPUT");
    }
    if (!options.labels.empty()) {
        labels_ = Labels(options.labels);
    }
}

void AddedSteps::prepare(ModelFile& file) {
    if (!file.import.states.empty() && (options_.detection.head || !options_.text.tokenizer.empty())) {
        fail<UsageError>("a model with a state, as a language model has, takes neither --detect nor --tokenizer");
    }
    if (!options_.picture.input.empty()) {
        recipe_ = steps::prepare_picture_input(options_.picture, file.import, file.proto.graph);
    }
}

void AddedSteps::add_to(Model& model) {
    if (recipe_) {
        const steps::Placed placed = steps::add_picture_input(model, options_.picture.input, *recipe_);
        if (options_.detection.head) {
            detection_text_ = steps::add_detection(model, placed, options_.detection, labels_.count());
        }
    }
    if (labels_.are_given()) {
        check_labels(model);
    }
}

void AddedSteps::add_text_to(Model& model) {
    if (!options_.text.tokenizer.empty()) {
        text_ = steps::add_text_input(model, options_.text);
    }
}

// Where an output has the numbers of classes, or a size that is not fixed, any count may be right.
void AddedSteps::check_labels(const Model& model) const {
    std::vector<i64> class_counts;
    bool may_be_any = false;
    for (const Port& port : model.outputs) {
        const bool holds_scores = is_float(traits(port.element_type).carrier) && port.has_rank;
        may_be_any = may_be_any || !holds_scores;
        for (std::size_t axis = port.shape.size() > 1 ? 1 : 0; holds_scores && axis < port.shape.size(); ++axis) {
            const i64 size = port.shape[axis].constant().value_or(-1);
            may_be_any = may_be_any || (size < 0 && axis + 1 == port.shape.size());
            if (size > 0) {
                find_or_add(class_counts, size);
            }
        }
    }
    if (labels_.count() == 0 && may_be_any) {
        fail("{} has 0 labels; it needs one line for each class", quoted_path(options_.labels));
    }
    if (!may_be_any) {
        labels_.require_count_among(class_counts);
    }
}

void AddedSteps::describe(NamedModel& named) const {
    if (recipe_) {
        named.steps.emplace_back("picture", recipe_->text + from_file(options_.picture.preprocessor));
    }
    if (text_) {
        named.steps.emplace_back("text", text_->steps + from_file(options_.text.tokenizer));
        named.embeds = !options_.text.pool.empty() || options_.text.unit_length;
        if (!text_->note.empty()) {
            options_.note(text_->note);
        }
    }
    if (!detection_text_.empty()) {
        named.steps.emplace_back("detect", detection_text_);
    }
    if (labels_.are_given()) {
        named.steps.emplace_back("labels", fmt::format("{} names{}", labels_.count(), from_file(options_.labels)));
    }
    named.labels = labels_.names();
}

}  // namespace ingot
