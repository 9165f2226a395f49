#include "host/drawing.h"
#include "host/numpy_files.h"
#include "support/error.h"
#include "tools/cli/answers.h"
#include "tools/cli/description.h"
#include "tools/cli/picture_list.h"
#include "tools/cli/session.h"

namespace ingot::cli {
namespace {

struct RunArguments {
    SessionFlags session;
    Path output;
    Path drawing;
    double threshold = 0.5;
    i64 top = 5;
    bool json = false;
};

bool writes_table(const RunArguments& arguments) { return lower_case_extension(arguments.output) == ".csv"; }

void check_outputs(const RunArguments& arguments) {
    const OverwriteRule& rule = arguments.session.compile.overwrite;
    // Whether a table is one of Ingot's shows only once its header is known.
    const FileKind any_table{"a table", [](std::string_view /*content*/) { return true; }};
    for (const auto& [file, kind, role, extensions] :
         {std::tuple(&arguments.output, writes_table(arguments) ? &any_table : &kNpzFile, "output", ".npz .csv"),
          std::tuple(&arguments.drawing, &kDrawing, "drawing", ".png")}) {
        if (file->empty()) {
            continue;
        }
        if (!is_listed(lower_case_extension(*file), extensions)) {
            fail<UsageError>("the {} {} must end in {}", role, quoted_path(*file), join(words_of(extensions), " or "));
        }
        rule.check(*file, *kind);
    }
}

void save_outputs(const RunArguments& arguments, const std::vector<NamedArray>& outputs) {
    if (writes_table(arguments)) {
        const std::string table = format_table(outputs);
        arguments.session.compile.overwrite.check(arguments.output, tables_like(table));
        write_output(arguments.output, table);
    } else if (!arguments.output.empty()) {
        write_output(arguments.output, format_npz(outputs));
    }
}

class Runner {
public:
    /// `given` are those of `--labels`, which come before the library's own.
    Runner(const RunArguments& arguments, const Labels& given)
        : arguments_(arguments),
          session_(arguments.session),
          given_labels_(given),
          labels_(given.are_given() ? given : Labels(model())) {
        session_.source.refuse_sizes_for_library(arguments.session.compile);
    }

    const ingot_model& model() const { return session_.instance.model(); }

    void run_once() {
        Feeds feeds(model());
        session_.read(feeds, arguments_.session.inputs);
        const std::vector<NamedArray> outputs = collect_outputs(model(), session_.instance.run_values(feeds.values()));
        const bool draws = !arguments_.drawing.empty();
        std::string drawing;
        if (draws) {  // a detector has a score for each box, so the labels are not for those
            drawing = draw_detections(feeds, outputs, {.threshold = arguments_.threshold, .labels = labels_});
        } else {
            check_labels(given_labels_, outputs);
        }
        const Answers answers(outputs, draws && !are_detections(outputs) ? Labels() : labels_, arguments_.top,
                              embeds_texts_);
        save_outputs(arguments_, outputs);
        if (draws) {
            write_output(arguments_.drawing, drawing);
        }
        arguments_.json ? print_json(answers.report()) : answers.print();
    }

    void run_each(const PictureList& list) {
        if (!arguments_.drawing.empty()) {
            fail<UsageError>("--draw takes one picture");
        }
        if (list.skipped > 0) {
            print_note(fmt::format("Skipped what is not a PNG, JPEG, BMP or WebP file: {} in all.", list.skipped));
        }
        Feeds shared(model());
        session_.read(shared, list.others);
        ProgressLine progress;
        for (const Path& file : list.files) {
            progress.show("run", length(reports_), length(list.files));
            run_picture(shared, list.input, file, progress);
        }
        if (failures_ < length(list.files)) {
            save_outputs(arguments_, stack_.all());
        }
        if (arguments_.json) {
            print_json({{"pictures", reports_}});
        }
        if (failures_ > 0) {
            fail("{} of {} pictures failed", failures_, list.files.size());
        }
    }

private:
    void run_picture(Feeds feeds, const std::string& input, const Path& file, ProgressLine& progress) {
        reports_.push_back({{"file", to_utf8(file)}});
        const auto note_failure = [&](const std::string& message) {
            ++failures_;
            reports_.back()["error"] = message;
            progress.replace("");
            print_note("ingot: " + message);
        };
        try {
            session_.read(feeds, {(input.empty() ? "" : input + "=") + to_utf8(file)});
        } catch (const Error& error) {
            return note_failure(error.what());
        } catch (const std::bad_alloc&) {
            return note_failure(quoted_path(file) + ": out of memory");
        }
        std::vector<NamedArray> outputs;
        try {
            outputs = collect_outputs(model(), session_.instance.run_values(feeds.values()));
        } catch (const Exception& refusal) {
            return note_failure(quoted_path(file) + ": " + refusal.what());
        }
        check_labels(given_labels_, outputs);
        try {
            if (!arguments_.output.empty()) {
                stack_.add(file, outputs);
            }
        } catch (const Error& error) {
            return note_failure(error.what());
        }
        const Answers answers(outputs, labels_, arguments_.top, embeds_texts_);
        progress.replace("");
        if (arguments_.json) {
            reports_.back().update(answers.report());
        } else {
            print_line(inert(to_utf8(file) + ": " + answers.one_line()));
        }
    }

    const RunArguments& arguments_;
    Session session_;
    const Labels& given_labels_;
    Labels labels_;
    bool embeds_texts_ = embeds_texts(session_.description);
    Json reports_ = Json::array();
    StackedOutputs stack_;
    i64 failures_ = 0;
};

void run(RunArguments& arguments) {
    if (arguments.top < 0) {
        fail<UsageError>("--top cannot be negative");
    }
    arguments.session.find_inputs();
    check_outputs(arguments);
    const Path& label_file = arguments.session.compile.labels;
    const Labels labels = label_file.empty() ? Labels() : Labels(label_file);
    Runner runner(arguments, labels);
    const std::optional<PictureList> list = list_pictures(arguments.session.inputs, runner.model());
    list ? runner.run_each(*list) : runner.run_once();
}

}  // namespace

Command run_command() {
    const auto arguments = std::make_shared<RunArguments>();
    arguments->session.compile.command_reads_labels = true;
    const Options own = {
        {"-o,--output", "FILE", &arguments->output, "Save the outputs, as .npz or .csv"},
        {"--top", "N", &arguments->top, "How many classes to list for an output of scores; default: 5"},
        {"--draw", "FILE.png", &arguments->drawing, "Draw a detector's boxes, labels, scores and masks on its input"},
        {"--threshold", "SCORE", &arguments->threshold, "The least score that --draw shows; default: 0.5"},
        json_option(arguments->json),
    };
    return {.name = "run",
            .summary = "Run a model on arrays, tables or pictures",
            .options = own + arguments->session.options(),
            .run = [arguments] { run(*arguments); }};
}

}  // namespace ingot::cli
