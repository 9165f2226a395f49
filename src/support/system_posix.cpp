// The parts of files.h and process.h that differ by operating system, for Linux and macOS.
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "support/error.h"
#include "support/files.h"
#include "support/process.h"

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

pid_t spawn(const std::vector<std::string>& command, const Path& folder, const Descriptor& output) {
    std::vector<char*> arguments;
    arguments.reserve(command.size() + 1);
    for (const std::string& argument : command) {
        arguments.push_back(const_cast<char*>(argument.c_str()));
    }
    arguments.push_back(nullptr);
    std::array<char*, 1> environment{};

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output.number(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output.number(), STDERR_FILENO);
    posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
    pid_t child = 0;
    const int code = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environment.data());
    posix_spawn_file_actions_destroy(&actions);
    if (code != 0) {
        fail("cannot run {}: {}", in_quotes(command[0]), reason(code));
    }
    return child;
}

}  // namespace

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

Path executable_path() { return std::filesystem::read_symlink("/proc/self/exe"); }

ProcessResult run_process(const std::vector<std::string>& command, const Path& folder) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
        fail("cannot run {}: {}", in_quotes(command[0]), reason(errno));
    }
    const Descriptor reader(ends[0]);
    const pid_t child = spawn(command, folder, Descriptor(ends[1]));

    ProcessResult result;
    std::array<char, 4096> buffer{};
    for (ssize_t count = 1; count > 0 || (count < 0 && errno == EINTR);) {
        count = read(reader.number(), buffer.data(), buffer.size());
        result.output.append(buffer.data(), count > 0 ? count : 0);
    }
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    result.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    return result;
}

}  // namespace ingot
