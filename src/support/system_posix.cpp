// The parts of files.h, process.h and system.h that differ by operating system, for Linux and macOS.
#ifndef _WIN32

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __APPLE__
#include <crt_externs.h>
#include <mach-o/dyld.h>
#endif

#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <csignal>
#include <mutex>
#include <system_error>

#include "support/error.h"
#include "support/files.h"
#include "support/process.h"
#include "support/system.h"

// The wheels are built for glibc 2.28, whose posix_spawn cannot start a child in another folder.
#if defined(__GLIBC__) && __GLIBC__ == 2 && __GLIBC_MINOR__ < 29
#define INGOT_SHELL_CHANGES_FOLDER
#endif

namespace ingot {
namespace {

class Descriptor {
public:
    explicit Descriptor(int number) : number_(number) {}
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor() {
        if (number_ >= 0) {
            close(number_);
        }
    }
    int number() const { return number_; }

private:
    int number_;
};

std::string reason(int code) { return std::generic_category().message(code); }

constexpr std::array kEndingSignals = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ};
constexpr int kInterruptionCheckMs = 50;

std::atomic<int> pending_signal = 0;
std::atomic<int> open_scopes = 0;

// Past a limit on the size of files, the failed write says more than the signal would.
void note_signal(int number) {
    if (number != SIGXFSZ) {
        pending_signal = number;
    }
}

/// A signal that the program handles or ignores is left alone.
void swap_handlers(void (*from)(int), void (*to)(int)) {
    for (const int number : kEndingSignals) {
        struct sigaction action{};
        if (sigaction(number, nullptr, &action) == 0 && action.sa_handler == from) {
            action.sa_handler = to;
            action.sa_flags = SA_RESTART;
            sigaction(number, &action, nullptr);
        }
    }
}

char** own_environment() {
#ifdef __APPLE__
    return *_NSGetEnviron();
#else
    return environ;
#endif
}

pid_t spawn(const std::vector<std::string>& command, const Path& folder, Environment environment,
            const Descriptor& output) {
    std::vector<char*> arguments;
#ifdef INGOT_SHELL_CHANGES_FOLDER
    for (const char* word : {"/bin/sh", "-c", R"(cd -- "$0" && exec "$@")", folder.c_str()}) {
        arguments.push_back(const_cast<char*>(word));
    }
#endif
    for (const std::string& argument : command) {
        arguments.push_back(const_cast<char*>(argument.c_str()));
    }
    arguments.push_back(nullptr);
    std::array<char*, 1> none{};
    char** variables = environment == Environment::kInherited ? own_environment() : none.data();

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output.number(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output.number(), STDERR_FILENO);
#ifndef INGOT_SHELL_CHANGES_FOLDER
    posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
#endif
    pid_t child = 0;
    const int code = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), variables);
    posix_spawn_file_actions_destroy(&actions);
    if (code != 0) {
        fail("cannot run {}: {}", in_quotes(command[0]), reason(code));
    }
    return child;
}

}  // namespace

std::vector<std::string> start_program(int count, char** arguments) { return {arguments + 1, arguments + count}; }

Bytes map_file(const Path& path) {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status{};
    if (file.number() < 0 || fstat(file.number(), &status) != 0) {
        fail("cannot read {}: {}", in_quotes(to_utf8(path)), reason(errno));
    }
    if (!S_ISREG(status.st_mode)) {
        fail("cannot read {}: it is {}", in_quotes(to_utf8(path)), S_ISDIR(status.st_mode) ? "a folder" : "not a file");
    }
    const auto size = static_cast<std::size_t>(status.st_size);
    if (size == 0) {
        return {};
    }
    void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
    if (address == MAP_FAILED) {
        fail("cannot map {}: {}", in_quotes(to_utf8(path)), reason(errno));
    }
    return {std::shared_ptr<void>(address, [size](void* start) { munmap(start, size); }),
            {static_cast<const char*>(address), size}};
}

Path executable_path() {
#ifdef __APPLE__
    std::array<char, PATH_MAX> path{};
    u32 size = path.size();
    _NSGetExecutablePath(path.data(), &size);
    return std::filesystem::canonical(path.data());
#else
    return std::filesystem::read_symlink("/proc/self/exe");
#endif
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

Path system_path(const Path& path) { return path; }

Path path_from_environment(const char* variable) {
    const char* value = std::getenv(variable);
    return value != nullptr ? value : "";
}

std::error_code replace_file(const Path& source, const Path& destination) {
    std::error_code error;
    std::filesystem::rename(source, destination, error);
    return error;
}

bool is_in_use(const Path& /*file*/) { return false; }

bool others_can_write(const Path& folder) {
    struct stat status{};
    return stat(folder.c_str(), &status) != 0 || status.st_uid != geteuid() ||
           (status.st_mode & (S_IWGRP | S_IWOTH)) != 0;
}

std::shared_ptr<void> lock_folder(const Path& folder) {
    auto lock = std::make_shared<Descriptor>(open(folder.c_str(), O_RDONLY | O_CLOEXEC));
    flock(lock->number(), LOCK_EX);
    return lock;
}

InterruptionScope::InterruptionScope() {
    ++open_scopes;
    swap_handlers(SIG_DFL, note_signal);
}

InterruptionScope::~InterruptionScope() {
    if (--open_scopes > 0) {
        return;
    }
    swap_handlers(note_signal, SIG_DFL);
    if (pending_signal != 0) {
        std::raise(pending_signal);
    }
}

bool is_interrupted() { return pending_signal != 0; }

ProcessResult run_process(const std::vector<std::string>& command, const Path& folder, Environment environment) {
    check_interruption();
    // macOS has no pipe2. Without the lock another thread's child could inherit the pipe, and hold it open.
    static std::mutex spawning;
    std::unique_lock lock(spawning);
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0) {
        fail("cannot run {}: {}", in_quotes(command[0]), reason(errno));
    }
    for (const int end : ends) {
        fcntl(end, F_SETFD, FD_CLOEXEC);
    }
    const Descriptor reader(ends[0]);
    const pid_t child = spawn(command, folder, environment, Descriptor(ends[1]));
    lock.unlock();

    ProcessResult result;
    std::array<char, 4096> buffer{};
    for (ssize_t count = 1; count > 0 && !is_interrupted();) {
        pollfd waiting{.fd = reader.number(), .events = POLLIN};
        if (poll(&waiting, 1, kInterruptionCheckMs) > 0) {
            count = read(reader.number(), buffer.data(), buffer.size());
            result.output.append(buffer.data(), count > 0 ? count : 0);
        }
    }
    if (is_interrupted()) {
        kill(child, SIGKILL);
    }
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    check_interruption();
    result.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    return result;
}

}  // namespace ingot

#endif
