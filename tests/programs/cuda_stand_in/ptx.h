// Reading and running PTX, as far as Ingot's kernels use it. It is slow, and stops at all that a GPU would punish or
// that would make a result depend on timing.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace stand_in {

using u8 = std::uint8_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i64 = std::int64_t;

/// Ends the process: the program under test has broken a rule.
[[noreturn]] void violation(const std::string& what);

// All state spaces share one range of addresses, so converting between them changes nothing.
enum class Space : u8 { kGeneric, kShared, kLocal, kData, kParameter, kGlobal };
constexpr u64 kSpaceBytes = 1 << 24;
constexpr u64 base_of(Space space) { return static_cast<u64>(space) * kSpaceBytes; }

enum class Op : u8 {
    kMove,
    kPack,
    kUnpack,
    kLoad,
    kStore,
    kAtomic,
    kBranch,
    kReturn,
    kBarrier,
    kMatrix,
    kSelect,
    kCompare,
    kConvert,
    kAdd,
    kAddWithCarry,
    kSubtract,
    kMultiply,
    kMultiplyAdd,
    kDivide,
    kRemainder,
    kNegate,
    kAbsolute,
    kMinimum,
    kMaximum,
    kAnd,
    kOr,
    kXor,
    kNot,
    kShiftLeft,
    kShiftRight,
    kFunnel,
    kExtract,
    kInsert,
    kPermute,
    kCountBits,
    kLeadingZeros,
    kRoot,
    kReciprocal,
    kCopySign,
};

struct Type {
    char kind = 'b';  // b, u, s, f, or t for TF32
    u32 bits = 64;
};

struct Instruction {
    std::string text;  // such as "ld.global.v4.b32"
    Op op = Op::kMove;
    Type type;
    Type source;          // of a conversion
    std::string variant;  // "wide", "ltu", "rzi", "cas" and the like
    Space space = Space::kGeneric;
    int guard = -1;
    bool guard_value = true;
    std::vector<int> operands;  // registers, with those of each vector in turn
    int address = -1;           // the register to which `offset` is added
    i64 offset = 0;             // or the instruction that a branch goes to
};

/// A constant has a register too. The first ones tell the thread where it is.
enum SpecialRegister : u8 { kThread, kBlockX, kBlockY, kBlockZ, kCarry, kSpecialRegisters };

struct Kernel {
    std::string name;
    std::vector<bool> is_pointer;  // for each parameter, all of which have 64 bits
    u32 most_threads = 1024;
    u64 shared_bytes = 0;
    u64 local_bytes = 0;
    std::vector<u8> data;  // the module's constant tables
    std::vector<u64> registers;
    std::vector<Instruction> code;
};

struct Code {
    int version = 0;  // 70 for 7.0
    int target = 0;   // 75 for sm_75
    std::map<std::string, Kernel> kernels;
};

Code read_ptx(const char* text);

struct Allocation {
    u64 address = 0;
    std::vector<u8> bytes;
    std::vector<u32> writers;  // for each byte, the thread that last stored an element there
};

/// `find` gives the allocation that holds an address, or null.
void run_kernel(const Kernel& kernel, std::array<u32, 3> grid, u32 threads, const std::vector<u64>& parameters,
                const std::function<Allocation*(u64)>& find);

}  // namespace stand_in
