// "Error 126", "error 193" and "entry point not found", answered without running anything.
#include <cstdlib>
#include <set>
#include <unordered_map>

#include "support/error.h"
#include "tools/symbols/diagnose.h"
#include "tools/symbols/text.h"

namespace ingot::symbols {
namespace {

namespace fs = std::filesystem;

/// Taken to be present unless a folder has them, in which case they are checked like any other.
constexpr std::string_view kPartOfWindows =
    "advapi32 authz avicap32 avrt bcrypt bcryptprimitives bluetoothapis cabinet cfgmgr32 combase comctl32 comdlg32 "
    "credui crypt32 cryptbase cryptui d2d1 d3d9 d3d10 d3d11 d3d12 d3dcompiler_47 dbgeng dbghelp dcomp ddraw dhcpcsvc "
    "dinput8 dnsapi dsound dwmapi dwrite dxcore dxgi dxva2 gdi32 gdiplus glu32 hid imagehlp imm32 iphlpapi kernel32 "
    "kernelbase ktmw32 mf mfplat mfreadwrite mpr mscoree msi msimg32 msvcp_win msvcrt msvfw32 mswsock ncrypt netapi32 "
    "normaliz ntdll odbc32 ole32 oleacc oleaut32 opengl32 pdh powrprof propsys psapi rpcrt4 sechost secur32 setupapi "
    "shcore shell32 shlwapi sspicli ucrtbase uiautomationcore urlmon user32 userenv usp10 uxtheme version win32u "
    "windowscodecs winhttp wininet winmm winscard winspool wintrust winusb wlanapi wldap32 ws2_32 wsock32 wtsapi32 "
    "xmllite";

std::string stem_of(const std::string& dll) { return lower_case(dll.substr(0, dll.rfind('.'))); }

std::string advice_for_missing(const std::string& dll) {
    const std::string stem = stem_of(dll);
    const bool visual_cpp = is_listed(stem, "vcruntime1* msvcp1* msvcr1* concrt1* vcomp1* vccorlib1*");
    if (stem == "ucrtbased" || (visual_cpp && (stem.ends_with('d') || contains(stem, "d_")))) {
        return "It is the debug runtime, which comes only with Visual Studio. Ship a Release build.";
    }
    if (visual_cpp) {
        return "Install the Microsoft Visual C++ Redistributable, or copy the DLL beside the program.";
    }
    if (is_listed(stem, "libstdc++-* libgcc_s_* libwinpthread-* libgomp-* libgfortran-*")) {
        return "Copy it from MinGW beside the program, or link with -static.";
    }
    return "Copy it beside the program or put its folder on PATH; from Python, use os.add_dll_directory.";
}

/// An image with its exports at hand.
struct Loaded {
    Binary binary;
    std::unordered_map<std::string, const Symbol*> exports;  // by name, and by "#ordinal"

    explicit Loaded(Binary image) : binary(std::move(image)) {
        for (const Symbol& symbol : binary.modules[0].symbols) {
            if (symbol.role == Role::Export) {
                exports.emplace(symbol.name, &symbol);
                exports.emplace(fmt::format("#{}", *symbol.ordinal), &symbol);
            }
        }
    }

    std::string file() const { return to_utf8(binary.path); }
};

struct Request {
    std::string dll;
    std::string entry;  // a name or "#ordinal"
    std::string user;   // the chain of images that leads to it
    bool delayed = false;
};

class Loader {
public:
    Loader(const Binary& root, const std::vector<Path>& places, Report& report)
        : machine_(machine_of(root)), report_(report) {
        const Path folder = root.path.parent_path();
        add_folder(folder.empty() ? "." : folder);
#ifdef _WIN32
        if (const char* windows = std::getenv("SystemRoot")) {
            add_folder(Path(windows) / (machine_ == Machine::X86 ? "SysWOW64" : "System32"));
        }
#endif
        for (const Path& place : places) {
            if (!fs::is_directory(place)) {
                on_path_[lower_case(to_utf8(place.filename()))].push_back(place);
                continue;
            }
            add_folder(place);
            for (const Path& file : files_under(place)) {
                below_path_[lower_case(to_utf8(file.filename()))].push_back(file);
            }
        }
        const std::string name = to_utf8(root.path.filename());
        dlls_[lower_case(name)].image = &images_.emplace_back(root);
        queue_imports(root, name, false);
    }

    void run() {
        // Whatever is needed at the start comes first, so that nothing is called optional that is not.
        while (!now_.empty() || !later_.empty()) {
            std::deque<Request>& queue = now_.empty() ? later_ : now_;
            const Request request = std::move(queue.front());
            queue.pop_front();
            resolve(request);
        }
        if (!assumed_.empty()) {
            report_.notes.push_back(fmt::format("Taken to be part of Windows, and not checked: {}.", join(assumed_)));
        }
    }

private:
    struct Dll {
        const Loaded* image = nullptr;
        std::optional<std::size_t> finding;
    };

    void add_folder(const Path& folder) {
        for (const Path& path : paths_in(folder)) {
            if (is_file(path)) {
                on_path_[lower_case(to_utf8(path.filename()))].push_back(path.lexically_normal());
            }
        }
    }

    void queue(Request request) { (request.delayed ? later_ : now_).push_back(std::move(request)); }

    void queue_imports(const Binary& image, const std::string& chain, bool delayed) {
        for (const Symbol& symbol : image.modules[0].symbols) {
            if (symbol.role == Role::Import) {
                queue({std::string(symbol.dll),
                       symbol.ordinal ? fmt::format("#{}", *symbol.ordinal) : std::string(symbol.name), chain,
                       delayed || symbol.delayed});
            }
        }
    }

    /// Passes over a file for another machine, as Windows does. `obstacle` tells of the first file that would not do.
    const Loaded* first_usable(const std::vector<Path>& files, std::optional<Diagnosis>& obstacle) {
        for (const Path& path : files) {
            const std::string file = to_utf8(path);
            try {
                Binary binary = read_binary(path);
                if (binary.format != Format::Image) {
                    fail("{} is not a DLL", in_quotes(file));
                }
                const Machine machine = machine_of(binary);
                if (machine == machine_) {
                    return &images_.emplace_back(std::move(binary));
                }
                obstacle = obstacle.value_or(
                    Diagnosis{Cause::Architecture, file,
                              fmt::format("{} is for {}, and the program is for {} (error 193, 0xc000007b).", file,
                                          to_string(machine), to_string(machine_)),
                              fmt::format("Replace it with the build for {}.", to_string(machine_))});
            } catch (const Error& error) {
                obstacle = {Cause::DamagedDll, file, fmt::format("{}.", error.what()), "Replace it with a sound copy."};
                break;
            }
        }
        return nullptr;
    }

    std::size_t add_finding(Finding finding, const Request& request) {
        finding.diagnosis.explanation +=
            request.delayed ? " It is delay-loaded, so this shows only at the first call." : "";
        report_.findings.push_back(std::move(finding));
        return report_.findings.size() - 1;
    }

    void add_user(std::size_t finding, const Request& request) {
        find_or_add(report_.findings[finding].wanted_by, request.user);
    }

    Dll load(const Request& request) {
        const std::string key = lower_case(request.dll);
        if (is_listed(key, "api-ms-* ext-ms-*")) {  // the loader maps these names to other DLLs
            assumed_.insert(key.substr(0, 7) + "*");
            return {};
        }
        std::optional<Diagnosis> obstacle;
        Dll dll{first_usable(on_path_[key], obstacle)};
        if (dll.image == nullptr && is_listed(stem_of(key), kPartOfWindows)) {
            assumed_.insert(key);
            return {};
        }
        if (dll.image == nullptr) {
            std::optional<Diagnosis> ignored;
            dll.image = obstacle ? nullptr : first_usable(below_path_[key], ignored);
            const Diagnosis missing =
                dll.image == nullptr
                    ? Diagnosis{Cause::MissingDll, "", "It is in none of the folders (error 126).",
                                advice_for_missing(key)}
                    : Diagnosis{Cause::MissingDll, dll.image->file(),
                                fmt::format("It is in {}, but Windows does not search subfolders (error 126).",
                                            to_utf8(dll.image->binary.path.parent_path())),
                                "Put that folder on PATH, or copy the DLL beside the program."};
            dll.finding = add_finding({.name = request.dll, .diagnosis = obstacle.value_or(missing)}, request);
        }
        if (dll.image != nullptr) {
            queue_imports(dll.image->binary, request.user + " -> " + request.dll, request.delayed);
        }
        return dll;
    }

    void resolve(const Request& request) {
        const std::string key = lower_case(request.dll);
        if (!dlls_.contains(key)) {
            dlls_[key] = load(request);
        }
        const Dll& dll = dlls_[key];
        if (dll.finding) {
            add_user(*dll.finding, request);
        }
        if (dll.image == nullptr) {
            return;
        }
        const auto found = dll.image->exports.find(request.entry);
        if (found == dll.image->exports.end()) {
            const auto [known, is_new] = missing_entries_.emplace(key + "!" + request.entry, 0);
            known->second = is_new ? add_finding(missing_entry(request, *dll.image), request) : known->second;
            add_user(known->second, request);
        } else if (const std::string_view target = found->second->forwarder;
                   !target.empty() && followed_.insert(found->second).second) {
            const std::size_t dot = target.rfind('.');
            const std::string name(target.substr(0, dot));
            queue({contains(name, ".") ? name : name + ".dll", std::string(target.substr(dot + 1)),
                   request.user + " -> " + request.dll, request.delayed});
        }
    }

    Finding missing_entry(const Request& request, const Loaded& dll) {
        const bool by_ordinal = request.entry.starts_with('#');
        Finding finding{
            .name = by_ordinal ? "ordinal " + request.entry.substr(1)
                               : readable_name({request.entry, Role::Import}, machine_),
            .symbol = request.entry,
            .diagnosis = {Cause::MissingEntryPoint, dll.file(),
                          fmt::format("{} does not export it (error {}, entry point not found).", dll.file(),
                                      by_ordinal ? 182 : 127),
                          fmt::format("Use the version of {} that its user was linked against.", request.dll)}};
        for (const Loaded* other : copies_of(lower_case(request.dll))) {
            if (other->exports.contains(request.entry)) {
                finding.diagnosis.fix = fmt::format(
                    "{} exports it, but is not the first to be found. Put it in place of {}, or "
                    "beside the program.",
                    other->file(), dll.file());
                return finding;
            }
        }
        if (!by_ordinal) {
            const auto [catalogue, is_new] = catalogues_.try_emplace(&dll);
            if (is_new) {
                catalogue->second.add(dll.binary);
            }
            const auto [scope, leaf] = scope_and_leaf(finding.name);
            finding.diagnosis.candidates = describe_offers(catalogue->second.nearest(scope, leaf));
        }
        return finding;
    }

    const std::vector<const Loaded*>& copies_of(const std::string& key) {
        const auto [copies, is_new] = copies_.try_emplace(key);
        for (const std::vector<Path>* files : {&on_path_[key], &below_path_[key]}) {
            for (const Path& file : is_new ? *files : std::span<const Path>()) {
                std::optional<Diagnosis> ignored;
                if (const Loaded* copy = first_usable({file}, ignored)) {
                    copies->second.push_back(copy);
                }
            }
        }
        return copies->second;
    }

    Machine machine_;
    Report& report_;
    // The keys of these are file names in lower case.
    std::map<std::string, std::vector<Path>> on_path_;
    std::map<std::string, std::vector<Path>> below_path_;
    std::map<std::string, Dll> dlls_;
    std::map<std::string, std::vector<const Loaded*>> copies_;
    std::set<std::string> assumed_;

    std::deque<Loaded> images_;
    std::deque<Request> now_;
    std::deque<Request> later_;
    std::set<const Symbol*> followed_;
    std::map<std::string, std::size_t> missing_entries_;
    std::map<const Loaded*, Catalogue> catalogues_;
};

}  // namespace

void explain_load(const Binary& image, const std::vector<Path>& places, Report& report) {
    Loader(image, places, report).run();
}

}  // namespace ingot::symbols
