#include "tools/symbols/choose_exports.h"

#include <map>
#include <regex>
#include <unordered_map>
#include <unordered_set>

#include "support/error.h"
#include "tools/symbols/names.h"
#include "tools/symbols/text.h"

namespace ingot::symbols {
namespace {

using NameFilter = std::function<bool(const std::string&)>;

// libstdc++'s fast matcher recurses for each character, and the name of a template can be long enough to exhaust the
// stack. Its other matcher is slow and does not.
constexpr std::size_t kLongName = 1000;
#ifdef __GLIBCXX__
constexpr auto kWithoutRecursion = std::regex_constants::__polynomial;
#else
constexpr auto kWithoutRecursion = std::regex::ECMAScript;
#endif

/// Tells whether an ECMAScript regular expression matches anywhere in a name.
NameFilter name_filter(const std::string& pattern) {
    try {
        const auto syntax = std::regex::ECMAScript | std::regex::nosubs;
        return [fast = std::regex(pattern, syntax),
                careful = std::regex(pattern, syntax | kWithoutRecursion)](const std::string& name) {
            return std::regex_search(name, name.size() < kLongName ? fast : careful);
        };
    } catch (const std::regex_error&) {
        fail<UsageError>("{} is not a regular expression; write .* for any text, and \\ before a literal ( [ * + or ?",
                         in_quotes(pattern));
    }
}

/// What each module makes for itself, or what the DLL's own start-up owns. MinGW's deleting destructors and type
/// information are not here: under its ABI a derived class in another module refers to both.
bool is_private_to_module(const Symbol& symbol, Machine machine) {
    constexpr std::string_view kMicrosoft =
        "??_G* ??_E* "                                      // deleting destructors
        "??_R* "                                            // RTTI
        "??_C* __real@* __xmm@* __ymm@* __zmm@* __mask@* "  // literals
        "??__E* ??__F* ?$TSS* ??_B* ??__J* "                // initialisers of statics, and their guards
        "?_OptionsStorage@* __@@_PchSym_* .* $* __imp_*";
    constexpr std::string_view kUndecorated =
        "DllMain DllMainCRTStartup _DllMainCRTStartup DllEntryPoint __local_stdio_* _GLOBAL__* __guard_* "
        "_Avx2WmemEnabled*";
    const std::string_view name = parse_c_name(symbol.name, machine).name;
    const bool describes_a_throw =
        symbol.mergeable && symbol.kind == Kind::Data && is_listed(name, "_CT?* _CT.* _CTA* _TI*");
    return is_listed(symbol.name, kMicrosoft) || is_listed(name, kUndecorated) || describes_a_throw ||
           contains(symbol.name, "@?A0x");  // in an anonymous namespace
}

/// What the consumers want and none of them defines. True where one of them does not declare it dllimport.
std::unordered_map<std::string_view, bool> wanted_by(const std::vector<Binary>& consumers) {
    std::unordered_map<std::string_view, bool> wanted;
    std::unordered_set<std::string_view> defined;
    for_each_symbol(consumers, Role::Defined,
                    [&](const Binary&, const Module&, const Symbol& symbol) { defined.insert(symbol.name); });
    for_each_symbol(consumers, Role::Undefined, [&](const Binary&, const Module&, const Symbol& symbol) {
        if (std::string_view name = symbol.name; !defined.contains(name)) {
            const bool direct = !consume(name, kImportPrefix);
            wanted[name] |= direct;
        }
    });
    return wanted;
}

/// The one machine that all the files are for.
Machine common_machine(const std::vector<Binary>& inputs, const std::vector<Binary>& consumers) {
    Machine machine = Machine::Unknown;
    std::string first;
    for (const std::vector<Binary>* files : {&inputs, &consumers}) {
        for (const Binary& binary : *files) {
            require_machine_code(binary);
            for (const Module& module : binary.modules) {
                if (machine == Machine::Unknown) {
                    machine = module.machine;
                    first = place_of(binary, module);
                } else if (module.machine != machine && module.machine != Machine::Unknown) {
                    fail("{} is for {} and {} is for {}; give files of one architecture", in_quotes(first),
                         to_string(machine), in_quotes(place_of(binary, module)), to_string(module.machine));
                }
            }
        }
    }
    return machine;
}

using Counts = std::map<std::string, std::size_t>;

std::vector<std::pair<std::string, std::size_t>> largest(const Counts& counts, std::size_t most) {
    std::vector<std::pair<std::string, std::size_t>> rows(counts.begin(), counts.end());
    std::ranges::stable_sort(rows, [](const auto& a, const auto& b) { return a.second > b.second; });
    rows.resize(std::min(rows.size(), most));
    return rows;
}

/// The largest namespaces, each with its largest parts. C has none, so its names are counted by prefix.
std::string count_by_namespace(const DefFile& def, Machine machine) {
    Counts outer;
    std::map<std::string, Counts> inner;
    for (const DefExport& entry : def.exports) {
        const std::vector<std::string> path = name_path(demangle(symbol_for_export(entry.name, machine), machine).text);
        const std::string space = path.size() > 1 ? path[0] : "(global)";
        ++outer[space];
        if (path.size() > 2) {
            ++inner[space][path[0] + "::" + path[1]];
        } else if (const std::size_t end = path[0].find('_', 1); path.size() == 1 && end != kNowhere) {
            ++inner[space][path[0].substr(0, end + 1) + "*"];
        }
    }
    std::string table;
    std::size_t rest = def.exports.size();
    for (const auto& [space, count] : largest(outer, 12)) {
        table += fmt::format("\n{:>11}  {}", with_commas(count), printable(space));
        for (const auto& [part, part_count] : largest(inner[space], 3)) {
            table +=
                part_count * 20 < count ? "" : fmt::format("\n{:>15}  {}", with_commas(part_count), printable(part));
        }
        rest -= count;
    }
    return table + (rest == 0 ? "" : fmt::format("\n{:>11}  (others)", with_commas(rest)));
}

class Chooser {
public:
    Chooser(const ExportRules& rules, Machine machine)
        : rules_(rules), machine_(machine), wanted_(wanted_by(rules.consumers)) {
        for (const auto& [symbol, use] : wanted_) {
            wanted_undecorated_.insert(parse_c_name(symbol, machine).name);
        }
    }

    void add_definition(const Symbol& symbol) {
        const bool chosen =
            rules_.consumers.empty() ? !is_private_to_module(symbol, machine_) : wanted_.contains(symbol.name);
        if (!chosen || symbol.kind == Kind::Unknown || !passes_filters(symbol)) {
            return;
        }
        if (!symbol.per_thread) {
            add({.name = std::string(export_for_symbol(symbol.name, machine_))}, symbol);
        } else if (!rules_.consumers.empty()) {
            warn(symbol, "is thread-local, which a DLL cannot export; reach it through a function");
        }
    }

    void add_export(const Symbol& symbol) {
        DefExport entry{.name = std::string(symbol.name), .target = std::string(symbol.forwarder)};
        entry.nameless = symbol.name.empty();
        entry.name = entry.nameless ? fmt::format("ordinal_{}", *symbol.ordinal) : entry.name;
        entry.ordinal = entry.nameless || rules_.keep_ordinals ? symbol.ordinal : std::nullopt;
        if (entry.ordinal && (*entry.ordinal == 0 || *entry.ordinal > kMostExports)) {
            choice_.warnings.push_back(
                fmt::format("left out ordinal {}, which a .def file cannot name", *entry.ordinal));
            return;
        }
        Symbol named = symbol;
        named.name = entry.name;
        const bool chosen = rules_.consumers.empty() || wanted_.contains(symbol_for_export(entry.name, machine_)) ||
                            wanted_undecorated_.contains(entry.name);
        if (chosen && passes_filters(named)) {
            add(entry, named);
        }
    }

    void add_stub(const Symbol& symbol) {
        if ((!rules_.consumers.empty() && !wanted_.contains(symbol.name)) || !passes_filters(symbol)) {
            return;
        }
        if (!choice_.def.library.empty() && lower_case(choice_.def.library) != lower_case(symbol.dll)) {
            fail("the imports come from both {} and {}, and a .def file describes one DLL; choose with --include",
                 in_quotes(choice_.def.library), in_quotes(symbol.dll));
        }
        choice_.def.library = symbol.dll;
        DefExport entry{.name = std::string(export_for_symbol(symbol.name, machine_)), .ordinal = symbol.ordinal};
        entry.nameless = symbol.ordinal.has_value();
        entry.import_name = symbol.import_name == entry.name ? "" : symbol.import_name;
        add(entry, symbol);
    }

    ExportChoice finish() {
        std::ranges::sort(choice_.def.exports, {}, &DefExport::name);
        return std::move(choice_);
    }

private:
    /// A pattern may match the declaration or the qualified name alone, so that `^torch::` does what it seems to.
    bool passes_filters(const Symbol& symbol) const {
        if (include_.empty() && exclude_.empty()) {
            return true;
        }
        const std::string declaration = readable_name(symbol, machine_);
        const std::string name = join(name_path(declaration), "::");
        const auto matches = [&](const NameFilter& filter) {
            return filter(name) || (name != declaration && filter(declaration));
        };
        return (include_.empty() || std::ranges::any_of(include_, matches)) && std::ranges::none_of(exclude_, matches);
    }

    void add(DefExport entry, const Symbol& symbol) {
        if (!seen_.insert(entry.name).second) {
            return;
        }
        entry.data = symbol.kind == Kind::Data;
        if (const auto use = wanted_.find(symbol.name); entry.data && use != wanted_.end() && use->second) {
            warn(symbol, "is data, so its users must declare it __declspec(dllimport), unless MinGW links them");
        }
        choice_.def.exports.push_back(std::move(entry));
    }

    void warn(const Symbol& symbol, std::string_view problem) {
        choice_.warnings.push_back(
            fmt::format("{} {}", in_quotes(printable(readable_name(symbol, machine_))), problem));
    }

    const ExportRules& rules_;
    Machine machine_;
    std::unordered_map<std::string_view, bool> wanted_;
    std::unordered_set<std::string_view> wanted_undecorated_;
    std::vector<NameFilter> include_ = mapped(rules_.include, name_filter);
    std::vector<NameFilter> exclude_ = mapped(rules_.exclude, name_filter);
    std::unordered_set<std::string> seen_;
    ExportChoice choice_;
};

void check_inputs(const std::vector<Binary>& inputs, const ExportRules& rules) {
    for (const Binary& input : inputs) {
        if (input.format == Format::Image && inputs.size() > 1) {
            fail<UsageError>("{} is already linked; give it alone, or give only objects and static libraries",
                             quoted_path(input.path));
        }
    }
    for (const Binary& consumer : rules.consumers) {
        if (consumer.format == Format::Image) {
            fail<UsageError>("--for takes objects or static libraries, and {} is already linked",
                             quoted_path(consumer.path));
        }
    }
}

}  // namespace

ExportChoice choose_exports(const std::vector<Binary>& inputs, const ExportRules& rules) {
    check_inputs(inputs, rules);
    const Machine machine = common_machine(inputs, rules.consumers);
    // Beside code, an import library is something that the code uses, and not something to export again.
    const bool stubs_only =
        std::ranges::all_of(inputs, [](const Binary& at) { return at.format == Format::ImportLibrary; });
    Chooser chooser(rules, machine);
    for (const Binary& input : inputs) {
        for (const Module& module : input.modules) {
            for (const Symbol& symbol : module.symbols) {
                if (symbol.role == Role::Export) {
                    chooser.add_export(symbol);
                } else if (symbol.role == Role::Stub && stubs_only) {
                    chooser.add_stub(symbol);
                } else if (symbol.role == Role::Defined && !stubs_only) {
                    chooser.add_definition(symbol);
                }
            }
        }
    }
    ExportChoice choice = chooser.finish();
    if (inputs.front().format == Format::Image) {
        // Not the name recorded inside: the loader looks for a file, and wheels rename their DLLs.
        choice.def.library = to_utf8(inputs.front().path.filename());
        decorate_as_called(choice.def, rules.consumers);
    }
    if (choice.def.exports.empty()) {
        fail("there is nothing to export: {}",
             !rules.consumers.empty() ? "the consumers want nothing that is left; `ingot symbols explain` says why"
             : rules.include.empty() && rules.exclude.empty() ? "the input offers no symbol"
                                                              : "no name passes the filters; see `ingot symbols list`");
    }
    if (choice.def.exports.size() > kMostExports) {
        fail(
            "{} symbols are more than the 65,535 that a DLL can export; keep what is used with --for CONSUMER.obj, or "
            "choose with --include and --exclude. By namespace:{}",
            with_commas(choice.def.exports.size()), count_by_namespace(choice.def, machine));
    }
    return choice;
}

}  // namespace ingot::symbols
