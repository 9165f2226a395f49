#include "tools/symbols/link_log.h"

#include <set>

#include "tools/symbols/log_messages.h"
#include "tools/symbols/names.h"
#include "tools/symbols/text.h"

namespace ingot::symbols {
namespace {

constexpr std::string_view kDllImport = "__declspec(dllimport)";

/// The ASCII words that come before the symbol in LNK2019 and LNK2001, in the languages of Visual Studio. Any word with
/// other letters is prose too, so Chinese, Japanese, Korean and Russian need no entry, and no code page matters.
constexpr std::string_view kProse =
    "unresolved external symbol verweis auf nicht aufgeloestes externes symbole externe non riferimento al simbolo "
    "esterno risolto externo sin resolver resolvido indefinido nierozpoznany sembol";

constexpr bool is_symbol_letter(char letter) {
    return is_word(letter) || letter == '@' || letter == '$' || letter == '?';
}

/// The ways to put the lines of a message together, the likeliest first.
std::vector<std::string> readings_of(std::string_view body) {
    const std::string edges_closed = without(body, std::string_view(&kConsoleEdge, 1));
    std::string none_closed(body);
    std::ranges::replace(none_closed, kConsoleEdge, kLineEnd);
    return {edges_closed, without(edges_closed, std::string_view(&kLineEnd, 1)), none_closed};
}

std::string on_one_line(std::string_view text) {
    std::string line;
    for (const char letter : trimmed(text)) {
        if (!is_blank(letter) || line.back() != ' ') {
            line += is_blank(letter) ? ' ' : letter;
        }
    }
    return line;
}

std::optional<Spelling> spelling_of(std::string_view text) {
    const std::string line = on_one_line(text);
    text = line;
    const bool imported = consume(text, kDllImport) || consume(text, kImportPrefix);
    text = trimmed(text);
    if (text.empty()) {
        return std::nullopt;
    }
    const bool demangled = text[0] != '?' && text.find_first_of(" (:<[") != kNowhere;
    return Spelling{std::string(text), demangled, imported};
}

/// link.exe gives a C++ symbol as "declaration" (?name). `text` starts inside the quotation marks.
std::optional<Spelling> microsoft_cpp_symbol(std::string_view text) {
    const std::string packed = without_blanks(text);
    // In a code page that was not decoded, the closing quotation mark may be any byte; "(?" is in no declaration.
    const std::size_t open = std::min(packed.find("(?"), packed.find("(__imp_?"));
    const std::size_t close = packed.find(')', open);
    const std::string_view declaration = text.substr(0, text.find('"', text.starts_with("extern \"C\"") ? 10 : 0));
    if (close != kNowhere && open <= without_blanks(declaration).size() + 8) {
        return spelling_of(std::string_view(packed).substr(open + 1, close - open - 1));
    }
    return declaration.size() < text.size() ? spelling_of(declaration) : std::nullopt;
}

/// What follows "unresolved external symbol" in a message that has lost its quotation marks.
std::optional<Spelling> unquoted_symbol(std::string_view text) {
    text = text.substr(0, std::min(text.find(kLineEnd), text.find(" referenced in")));
    if (const std::size_t open = std::min(text.find("(?"), text.find("(__imp_?")); open != kNowhere) {
        return spelling_of(text.substr(open + 1, text.find(')', open) - open - 1));
    }
    const std::string_view word = text.substr(0, text.find_first_of(" \t\","));
    return spelling_of(word.substr(0, word.find_last_not_of(".'") + 1));
}

/// Whether `word` is a symbol with prose stuck to its end, as in Chinese, rather than a word with an accent in it.
bool prose_follows(std::string_view rest) {
    return rest.size() >= 9 && std::ranges::none_of(rest.substr(0, 9), is_ascii);
}

struct FoundSymbol {
    std::optional<Spelling> spelling;
    bool runs_into_function = false;
};

FoundSymbol microsoft_symbol(std::string_view text) {
    std::set<std::string> prose;
    bool is_first_word = true;
    while (!(text = trimmed(text)).empty()) {
        if (text[0] == '"') {
            return {microsoft_cpp_symbol(text.substr(std::min(text.find_first_not_of('"'), text.size())))};
        }
        if (contains(":,'", text.substr(0, 1))) {
            text.remove_prefix(1);
            continue;
        }
        if (prose.contains("external") && prose.contains("symbol")) {
            return {unquoted_symbol(text)};
        }
        const std::string_view word = text.substr(0, text.find_first_of(" \t\n\","));
        const std::string_view name = word.substr(0, std::ranges::find_if_not(word, is_symbol_letter) - word.begin());
        const std::string_view rest = word.substr(name.size());
        text.remove_prefix(std::max<std::size_t>(word.size(), 1));
        // In other languages, "?" may stand for a letter that was lost.
        const bool is_garbled = contains(name, "?") && !contains(name, "@");
        const bool is_foreign = !std::ranges::all_of(rest, is_ascii) && !prose_follows(rest);
        if (!name.empty() && !is_garbled && !is_foreign &&
            !(is_listed(lower_case(name), kProse) && prose.insert(lower_case(name)).second)) {
            // Korean starts with the symbol, and recent versions put no space between it and the calling function.
            const std::string_view sentence = text.substr(0, text.find_first_of("\t\n["));
            return {spelling_of(name), is_first_word && sentence.starts_with(' ') && !contains(sentence, "(")};
        }
        is_first_word = false;
    }
    return {};
}

/// lld puts the places that want the symbol on the following lines, each after ">>>".
std::optional<Spelling> lld_symbol(std::string_view text) {
    const std::size_t places = std::min(text.find(">>> referenced"), text.find("\n>>> "));
    return spelling_of(text.substr(0, places != kNowhere ? places : text.find('\n', text.find_first_not_of(" \n"))));
}

std::optional<Spelling> gnu_symbol(std::string_view text, Machine machine) {
    text = trimmed(text);
    const std::size_t close = text.find_first_of("'\"", 1);
    if (close == kNowhere || !contains("`'\"", text.substr(0, 1))) {
        return std::nullopt;
    }
    const std::string_view name = trimmed(text.substr(1, close - 1));
    std::optional<Spelling> spelling = spelling_of(name);
    // On x86, ld takes the first underscore away.
    const bool lost_underscore = machine == Machine::X86 ? !is_listed(name, "@* ?*") : name.starts_with("_imp__");
    return spelling && !spelling->demangled && lost_underscore ? spelling_of("_" + std::string(name)) : spelling;
}

/// The objects and libraries that `text` names, without their folders.
std::vector<std::string> files_in(std::string_view text) {
    std::vector<std::string> files;
    while (!text.empty()) {
        const std::string_view word = text.substr(0, text.find_first_of(" \t\n/\\:()`'\",>"));
        const std::size_t dot = word.rfind('.');
        if (dot != kNowhere && dot > 0 && is_listed(lower_case(word.substr(dot)), ".obj .o .lib .a .dll .exp .def")) {
            const bool is_member = !files.empty() && text.substr(word.size()).starts_with(')') &&
                                   !contains(files.back(), "(") &&
                                   (files.back().ends_with(".lib") || files.back().ends_with(".a"));
            if (is_member) {
                files.back() += fmt::format("({})", word);
            } else {
                files.emplace_back(word);
            }
        }
        text.remove_prefix(std::min(word.size() + 1, text.size()));
    }
    return files;
}

/// The runs of letters, digits and underscores.
std::vector<std::string_view> words_in(std::string_view text) {
    std::vector<std::string_view> words;
    while (!text.empty()) {
        const std::size_t count = std::ranges::find_if_not(text, is_word) - text.begin();
        if (count > 0) {
            words.push_back(text.substr(0, count));
        }
        text.remove_prefix(std::max<std::size_t>(count, 1));
    }
    return words;
}

/// The machine that the log's command lines and tools name, if they agree on one.
Machine machine_in(std::string_view log) {
    const std::string text = lower_case(without(log, std::string_view(&kConsoleEdge, 1)));
    std::set<Machine> machines;
    for (const std::string_view after : split(text, "machine:")) {
        const std::vector<std::string_view> words = words_in(after.substr(0, 8));
        machines.insert(after.data() == text.data() || words.empty() ? Machine::Unknown : machine_named(words[0]));
    }
    for (const std::string_view processor : {"i686", "x86_64", "aarch64"}) {
        machines.insert(contains(text, fmt::format("{}-w64-mingw32", processor)) ? machine_named(processor)
                                                                                 : Machine::Unknown);
    }
    machines.erase(Machine::Unknown);
    return machines.size() == 1 ? *machines.begin() : Machine::Unknown;
}

/// The message's own lines, without whatever the build printed next.
std::string sentence_of(const LogMessage& message) {
    const std::string text = readings_of(message.body).front();
    std::size_t end = text.find('\n');
    while (end != kNowhere && text.compare(end, 4, "\n>>>") == 0) {
        end = text.find('\n', end + 1);
    }
    return text.substr(0, end);
}

Conflict setting_conflict(const LogMessage& message) {
    const std::string text = without(sentence_of(message), "doesn't");  // its apostrophe is no quotation mark
    Conflict conflict{.files = files_in(std::string(message.before) + " " + text)};
    const std::vector<std::string_view> words = words_in(text);
    // These two are found by their looks, which works in any language and code page.
    for (const std::string_view word : words) {
        if (is_listed(word, "_ITERATOR_DEBUG_LEVEL RuntimeLibrary")) {
            conflict.key = word;
        } else if (conflict.values.size() < 2 && is_listed(word, "0 1 2 MD_* MDd_* MT_* MTd_*")) {
            conflict.values.emplace_back(word);
        }
    }
    if (conflict.key.empty()) {
        const std::vector<std::string_view> pieces = split(text, contains(text, "'") ? "'" : "\"");
        conflict.key = pieces.size() > 2 ? pieces[1] : "a setting";
        conflict.values.clear();
        for (std::size_t at = 3; at + 1 < pieces.size() && at < 6; at += 2) {
            conflict.values.emplace_back(pieces[at]);
        }
    }
    return conflict;
}

Conflict machine_conflict(const LogMessage& message) {
    std::string text = sentence_of(message);
    const std::string_view before = message.before;
    Conflict conflict{.key = std::string(kMachineKey), .files = files_in(std::string(before) + " " + text)};
    if (message.marker.starts_with(
            "architecture")) {  // "i386 architecture of input file `x' is incompatible with i386:x86-64"
        const std::string_view first = trimmed(before).substr(trimmed(before).rfind(' ') + 1);
        text = std::string(first) + text.substr(std::min(text.find("' is"), text.size()));
        text = join(split(text, "i386:x86-64"), "x64");
    }
    for (const std::string_view word : words_in(text)) {
        if (const Machine machine = machine_named(word); machine != Machine::Unknown && conflict.values.size() < 2) {
            conflict.values.emplace_back(to_string(machine));
        }
    }
    conflict.files.resize(std::min<std::size_t>(conflict.files.size(), 1));
    return conflict;
}

Rejection rejection_in(const LogMessage& message) {
    const std::string text = sentence_of(message);
    std::vector<std::string> files = files_in(message.before);
    files = files.empty() ? files_in(text) : files;
    Rejection rejection{.file = files.empty() ? "" : files.front(),
                        .is_for_comdat = is_listed(message.marker, "LNK1143 LNK1243") || contains(text, "COMDAT")};
    for (std::string_view word : words_in(text)) {
        if (rejection.is_for_comdat && rejection.section == 0 && consume(word, "0x")) {
            rejection.section = number_from(word, 16).value_or(0);
        }
    }
    return rejection;
}

std::vector<Reference> mangled_names_in(std::string_view text) {
    std::vector<Reference> references;
    while (!text.empty()) {
        const std::string_view word = text.substr(0, std::ranges::find_if_not(text, is_symbol_letter) - text.begin());
        text.remove_prefix(std::max<std::size_t>(word.size(), 1));
        const std::optional<Spelling> spelling = spelling_of(word);
        const bool is_mangled = word.starts_with('?')
                                    ? contains(word, "@@")
                                    : demangle(word, Machine::Unknown).mangling == Mangling::Itanium ||
                                          demangle(word, Machine::X86).mangling == Mangling::Itanium ||
                                          (is_listed(word, "_* @*") && parse_c_name(word, Machine::X86).argument_bytes);
        if (spelling && (is_mangled || spelling->imported)) {
            references.push_back({.spellings = {*spelling}});
        }
    }
    return references;
}

class LogReader {
public:
    explicit LogReader(std::string_view text)
        : machine_(machine_in(text)), gave_up_search_(contains(text, "cannot find")) {}

    void read(const LogMessage& message) {
        switch (message.topic) {
            case Topic::MicrosoftUndefined: return add_reference(message, Linker::Microsoft);
            case Topic::LldUndefined: return add_reference(message, Linker::Lld);
            case Topic::GnuUndefined: return add_reference(message, Linker::Gnu);
            case Topic::Setting: return add(setting_conflict(message));
            case Topic::Architecture: return add(machine_conflict(message));
            case Topic::SkippedLibrary:  // harmless if ld then found another
                return gave_up_search_ ? add({std::string(kMachineKey), {}, machine_conflict(message).files}) : void();
            case Topic::Rejected: return add(rejection_in(message));
            case Topic::Other: last_files_ = files_in(message.before);
        }
    }

    LinkLog finish() {
        // "library machine type 'x86' conflicts with target machine type 'x64'"
        for (Reference& reference : log_.references) {
            reference.machine = machine_ != Machine::Unknown ? machine_ : target_;
        }
        return std::move(log_);
    }

private:
    void add(const Conflict& conflict) {
        if (std::ranges::find(log_.conflicts, conflict) == log_.conflicts.end()) {
            log_.conflicts.push_back(conflict);
        }
        if (conflict.key == kMachineKey && conflict.values.size() == 2) {
            target_ = machine_named(conflict.values[1]);
        }
    }

    void add(const Rejection& rejection) {
        if (std::ranges::count(log_.rejections, rejection) == 0) {
            log_.rejections.push_back(rejection);
        }
    }

    void add_spellings(std::string_view text, bool names_function, Reference& reference) const {
        const FoundSymbol found = reference.linker == Linker::Microsoft ? microsoft_symbol(text)
                                  : reference.linker == Linker::Lld     ? FoundSymbol{lld_symbol(text)}
                                                                        : FoundSymbol{gnu_symbol(text, machine_)};
        if (!found.spelling || std::ranges::count(reference.spellings, *found.spelling) > 0) {
            return;
        }
        reference.spellings.push_back(*found.spelling);
        for (Spelling shorter = *found.spelling;
             names_function && found.runs_into_function && shorter.text.size() > 2;) {
            shorter.text.pop_back();
            reference.spellings.push_back(shorter);
        }
    }

    void add_reference(const LogMessage& message, Linker linker) {
        constexpr std::size_t kLongestMessage = 1 << 16;
        const std::vector<std::string> readings = readings_of(message.body.substr(0, kLongestMessage));
        Reference reference{.linker = linker};
        for (const std::string& text : readings) {
            add_spellings(text, message.marker == "LNK2019", reference);
        }
        if (reference.spellings.empty()) {
            log_.unreadable_lines.push_back(message.line);
            return;
        }
        // Before the message; or after it, in lld and Visual Studio's error list; or in ld's "in function" above it.
        std::vector<std::string> files = files_in(message.before);
        if (files.empty()) {
            files = linker == Linker::Gnu ? last_files_ : files_in(sentence_of(message));
        }
        reference.object = files.empty() ? "" : files.front();
        log_.references.push_back(std::move(reference));
    }

    Machine machine_;
    Machine target_ = Machine::Unknown;
    bool gave_up_search_;
    std::vector<std::string> last_files_;
    LinkLog log_;
};

}  // namespace

LinkLog parse_link_log(std::string_view bytes) {
    const std::string text = clean_log(bytes);
    const std::vector<LogMessage> messages = messages_in(text);
    if (messages.empty()) {
        return {.references = mangled_names_in(without(text, std::string_view(&kConsoleEdge, 1)))};
    }
    LogReader reader(text);
    for (const LogMessage& message : messages) {
        reader.read(message);
    }
    return reader.finish();
}

}  // namespace ingot::symbols
