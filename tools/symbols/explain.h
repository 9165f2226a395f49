// Why a link fails, or why a program does not start.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/symbols/binary.h"

namespace ingot::symbols {

enum class Cause {
    NotLinked,
    NoImportLibrary,
    NotExported,
    DataNeedsDllimport,
    DllimportOfStatic,
    ExternC,
    Signature,
    CallingConvention,
    Architecture,
    Compiler,
    DebugRelease,
    BuildSetting,
    NotFound,
    MissingDll,
    MissingEntryPoint,
    DamagedDll,
    ForeignObject,
    InvalidInput,
};

/// The name by which scripts know it.
std::string_view to_string(Cause cause);

/// The two sentences leave the subject's name out where they can, so that one of them serves many findings.
struct Diagnosis {
    Cause cause = Cause::NotFound;
    std::string file;  // that has what is wanted, or nearly
    std::string explanation;
    std::string fix;
    std::vector<std::string> candidates;  // what there is instead
};

struct Finding {
    std::string name;    // of the symbol, the DLL or the setting, for people
    std::string symbol;  // as the linker or loader has it, where that is known
    std::vector<std::string> wanted_by;
    Diagnosis diagnosis;
};

struct Report {
    std::vector<Finding> findings;
    std::vector<std::string> notes;
};

struct ExplainRequest {
    /// Logs, objects, static libraries, DLLs and programs. Where there is no such file, a message or a mangled name.
    std::vector<std::string> inputs;
    std::vector<Path> places;  // libraries and folders to search
    Machine machine = Machine::Unknown;
};

Report explain(const ExplainRequest& request);

/// Follows the imports of `image` as Windows' loader would, through its own folder and then `places`.
void explain_load(const Binary& image, const std::vector<Path>& places, Report& report);

}  // namespace ingot::symbols
