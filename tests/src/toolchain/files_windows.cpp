// The compiler's handling of files on Windows. Run in an empty folder; prints what went wrong.
#include <windows.h>
// after windows.h
#include <cstdio>
#include <thread>

#include "support/system.h"

using namespace ingot;

namespace {

void expect(bool holds, const char* what) {
    if (!holds) {
        std::puts(what);
    }
}

/// As a virus scanner does: it lets others read, and nothing else.
std::thread scan(const wchar_t* file, DWORD milliseconds) {
    HANDLE held = CreateFileW(file, GENERIC_READ, FILE_SHARE_READ, nullptr, OPEN_EXISTING, 0, nullptr);
    return std::thread([=] {
        Sleep(milliseconds);
        CloseHandle(held);
    });
}

void outlast_a_scanner() {
    for (const wchar_t* held : {L"new", L"old"}) {
        write_file("new", "new");
        write_file("old", "old");
        std::thread scanner = scan(held, 200);
        expect(!replace_file("new", "old") && map_file("old").view() == "new", "a scanner kept a file from its place");
        scanner.join();
    }
    std::thread scanner = scan(L"old", 200);
    expect(!stays_in_use("old"), "a scanner was taken for a running program");
    scanner.join();

    HANDLE program = CreateFileW(L"old", GENERIC_READ, FILE_SHARE_READ, nullptr, OPEN_EXISTING, 0, nullptr);
    expect(stays_in_use("old"), "a running program was not noticed");
    CloseHandle(program);
}

void remove_only_abandoned_folders() {
    write_file(".ingot-killed/.ingot-claim", ".ingot-killed");
    write_file(".ingot-killed/below/file", "");
    Path gone;
    {
        const TemporaryFolder first(".");
        const TemporaryFolder second(".");
        expect(exists(first.path()), "a folder in use was removed");
        expect(!exists(Path(".ingot-killed")), "an abandoned folder stayed");
        gone = first.path();
    }
    expect(!exists(gone), "a folder outlived its scope");
}

}  // namespace

int main() {
    outlast_a_scanner();
    remove_only_abandoned_folders();
}
