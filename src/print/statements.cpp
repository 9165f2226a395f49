#include "print/statements.h"

#include <algorithm>
#include <cctype>
#include <map>

namespace ingot {
namespace {

// Code that runs once is not worth optimizing. Every temporary then takes stack, which short functions bound.
constexpr const char* kUnoptimized = "[[clang::optnone]] ";
constexpr std::size_t kLongestFunction = 8000;  // letters
constexpr i64 kFewestRows = 100;
constexpr i64 kFewestRowsPerForm = 8;

using Texts = std::vector<std::string>;

/// A statement, cut at its numbers and strings. There is one more piece than there are literals.
struct Cut {
    Texts pieces{""};
    Texts literals;

    explicit Cut(std::string_view text) {
        const auto is_word = [](char letter) { return std::isalnum(static_cast<u8>(letter)) != 0 || letter == '_'; };
        while (!text.empty()) {
            const i64 word = std::ranges::find_if_not(text, is_word) - text.begin();
            const bool is_string = text.front() == '"';  // `string_literal` leaves no quote inside
            const std::string_view token = text.substr(0, is_string ? text.find('"', 1) + 1 : std::max<i64>(word, 1));
            text.remove_prefix(token.size());
            if (is_string || std::isdigit(static_cast<u8>(token.front())) != 0) {
                literals.emplace_back(token);
                pieces.emplace_back();
            } else {
                pieces.back() += token;
            }
        }
    }
};

/// Statements that differ only in their literals, as the code of each form and a row of numbers for each statement.
/// A wide or unrolled graph has thousands of statements of a few forms, and a number compiles far faster than they do.
class Table {
public:
    explicit Table(const Statements& statements) : statements_(statements) {
        std::map<Texts, i64> numbers;
        for (const Statement& statement : statements) {
            Cut cut(statement.text);
            const auto [entry, added] = numbers.try_emplace(cut.pieces, length(forms_));
            if (added) {
                forms_.push_back({cut, std::vector<bool>(cut.literals.size())});
            }
            Form& form = forms_[entry->second];
            for (i64 position = 0; position < length(cut.literals); ++position) {
                form.varies[position] =
                    form.varies[position] || cut.literals[position] != form.first.literals[position];
            }
            rows_.emplace_back(entry->second, std::move(cut.literals));
        }
    }

    bool pays() const { return length(rows_) >= std::max(kFewestRows, kFewestRowsPerForm * length(forms_)); }

    /// Writes the forms and the rows into a namespace, and returns the loop that runs them.
    std::string write(CodeWriter& out, const std::string& space) const {
        out.line("namespace {} {{\n", space);
        write_rows(out);
        Texts names;
        for (const Form& form : forms_) {
            const i64 columns = std::ranges::count(form.varies, true);
            out.line("{}bool {}([[maybe_unused]] Run& run, const i64*& next) {{", columns == 0 ? kUnoptimized : "",
                     names.emplace_back(fmt::format("form_{}", names.size())));
            out.line("const i64* const n = next + 1;\nnext = n + {};", columns);
            out.line("{}\nreturn true;\n}}\n", form.text());
        }
        out.line("constexpr bool (*kForms[])(Run&, const i64*&) = {{{}}};\n\n}}  // namespace {}\n", join(names),
                 space);
        return fmt::format(
            "for (const i64* next = {0}::kRows; *next >= 0;) {{\nINGOT_TRY({0}::kForms[*next](run, next))\n}}\n",
            space);
    }

private:
    struct Form {
        Cut first;
        std::vector<bool> varies;

        std::string text() const {
            std::string code = first.pieces.front();
            for (i64 position = 0, column = 0; position < length(varies); ++position) {
                const std::string& literal = first.literals[position];
                const std::string cell = fmt::format("n[{}]", column);
                code += !varies[position] ? literal : (literal.front() == '"' ? "kTexts[" + cell + "]" : cell);
                code += first.pieces[position + 1];
                column += varies[position] ? 1 : 0;
            }
            return code;
        }
    };

    void write_rows(CodeWriter& out) const {
        std::map<std::string, i64> numbers;
        Texts texts;
        out.line("constexpr i64 kRows[] = {{");
        for (i64 row = 0; row < length(rows_); ++row) {
            const auto& [form, literals] = rows_[row];
            Texts cells{std::to_string(form)};
            for (i64 position = 0; position < length(literals); ++position) {
                const std::string& literal = literals[position];
                const bool is_string = literal.front() == '"';
                if (!forms_[form].varies[position]) {
                    continue;
                }
                if (is_string && numbers.try_emplace(literal, length(texts)).second) {
                    texts.push_back(literal);
                }
                cells.push_back(is_string ? std::to_string(numbers.at(literal)) : literal);
            }
            const std::string& comment = statements_[row].comment;
            out.line("{},{}", join(cells), comment.empty() ? "" : "  // " + comment);
        }
        out.line("-1,\n}};\n");
        if (!texts.empty()) {
            out.line("constexpr const char* kTexts[] = {{\n{},\n}};\n", join(texts, ",\n"));
        }
    }

    const Statements& statements_;
    std::vector<Form> forms_;
    std::vector<std::pair<i64, Texts>> rows_;  // the number of the form, and the literals
};

}  // namespace

std::string FunctionWriter::define(const Statements& statements, std::string name) {
    name = name.empty() ? new_name() : name;
    const Table table(statements);
    write(name, table.pays() ? table.write(*this, name + "_table") : in_short_functions(statements));
    return name;
}

std::string FunctionWriter::in_short_functions(const Statements& statements) {
    std::string calls;
    std::string body;
    for (const auto& [text, comment] : statements) {
        body += (comment.empty() ? "" : "// " + comment + "\n") + text + "\n";
        if (body.size() > kLongestFunction) {
            const std::string name = new_name();
            write(name, std::exchange(body, {}));
            calls += fmt::format("INGOT_TRY({}(run))\n", name);
        }
    }
    return calls + body;
}

void FunctionWriter::write(const std::string& name, const std::string& body) {
    line("{}bool {}([[maybe_unused]] Run& run) {{\n{}return true;\n}}\n", kUnoptimized, name, body);
}

}  // namespace ingot
