// What `ingot symbols` reads: COFF objects, PE images, archives, .def files, linkers' logs and mangled names.
#include "tests/fuzz/fuzzing.h"
#include "tools/symbols/choose_exports.h"
#include "tools/symbols/link_log.h"
#include "tools/symbols/names.h"

void ingot::fuzz(std::string_view input) {
    using namespace symbols;
    if (!looks_binary(input)) {
        accept_refusal([&] { print_def(parse_def(input, "input")); });
        accept_refusal([&] { parse_link_log(input); });
        name_path(demangle(input, Machine::X86).text);
        return;
    }
    accept_refusal([&] {
        const Binary binary = read_binary("input", Bytes(nullptr, input));
        for (const Module& module : binary.modules) {
            for (const Symbol& symbol : module.symbols) {
                readable_name(symbol, module.machine);
            }
        }
        print_def(choose_exports({binary}, {}).def);
    });
}
