// Blocks run one after another, and a thread runs until it must wait for others. Races are found by keeping records.
#include "ptx_arithmetic.h"

namespace stand_in {
namespace {

constexpr u32 kWarp = 32;
constexpr u32 kNobody = ~0U;
constexpr u32 kSeveral = ~1U;

struct Thread {
    u32 index = 0;
    const Instruction* next = nullptr;  // between turns, the one that it waits at
    std::vector<u64> registers;
    std::vector<u8> local;
};

/// Who has touched an element of the block's memory since the last barrier.
struct Touches {
    u64 phase = 0;
    u32 reader = kNobody;
    u32 writer = kNobody;
};

class Machine {
public:
    Machine(const Kernel& kernel, u32 threads, const std::vector<u64>& parameters,
            const std::function<Allocation*(u64)>& find)
        : kernel_(kernel),
          find_(find),
          data_(kernel.data),
          parameters_(reinterpret_cast<const u8*>(parameters.data()),
                      reinterpret_cast<const u8*>(parameters.data() + parameters.size())),
          touches_(kernel.shared_bytes),
          threads_(threads, {0, nullptr, kernel.registers, std::vector<u8>(kernel.local_bytes, 0xFF)}) {}

    void run_block(u32 x, u32 y, u32 z) {
        shared_.assign(kernel_.shared_bytes, 0xFF);  // NaN, so that reading what was never written shows
        for (u32 index = 0; index < threads_.size(); ++index) {
            Thread& thread = threads_[index];
            thread.index = index;
            thread.next = kernel_.code.data();
            thread.registers[kThread] = index;
            thread.registers[kBlockX] = x;
            thread.registers[kBlockY] = y;
            thread.registers[kBlockZ] = z;
        }
        for (bool is_over = false; !is_over;) {
            ++phase_;
            for (u32 first = 0; first < threads_.size(); first += kWarp) {
                run_warp(&threads_[first], std::min<u32>(kWarp, threads_.size() - first));
            }
            const Instruction* meeting = threads_[0].next;
            is_over = meeting->op == Op::kReturn;
            for (Thread& thread : threads_) {
                if (is_over ? thread.next->op != Op::kReturn : thread.next != meeting) {
                    fail(thread, "has not reached the same barrier as thread 0");
                }
                ++thread.next;
            }
        }
        serial_ += threads_.size();
    }

private:
    [[noreturn]] void fail(const Thread& thread, const std::string& what) const {
        violation(kernel_.name + ": thread " + std::to_string(thread.index) + " of block " +
                  std::to_string(thread.registers[kBlockX]) + " " + what + ", at " + thread.next->text +
                  ", instruction " + std::to_string(thread.next - kernel_.code.data()));
    }

    void run_warp(Thread* lanes, u32 count) {
        while (true) {
            const Instruction* product = nullptr;
            for (u32 lane = 0; lane < count; ++lane) {
                run_thread(lanes[lane]);
                product = lanes[lane].next->op == Op::kMatrix ? lanes[lane].next : product;
            }
            if (product == nullptr) {
                return;
            }
            for (u32 lane = 0; lane < count; ++lane) {
                if (lanes[lane].next != product || count != kWarp) {
                    fail(lanes[lane], "has not reached the same mma.sync as its warp");
                }
                ++lanes[lane].next;
            }
            multiply_fragments(*product, lanes);
        }
    }

    /// m16n8k8, with the fragments that the PTX manual gives for TF32 and for float16.
    static void multiply_fragments(const Instruction& how, Thread* lanes) {
        float left[16][8];
        float right[8][8];
        const int* inputs = &how.operands[4];
        for (u32 lane = 0; lane < kWarp; ++lane) {
            const u32 group = lane >> 2;
            const u32 member = lane % 4;
            const auto tf32 = [&](u32 input) { return as_float(lanes[lane].registers[inputs[input]] & 0xFFFFE000); };
            const auto half = [&](u32 index) {
                return from_half(lanes[lane].registers[inputs[index / 2]] >> (16 * (index % 2)));
            };
            const bool is_tf32 = how.source.kind == 't';
            for (u32 index = 0; index < 4; ++index) {
                is_tf32 ? left[group + 8 * (index % 2)][member + 4 * (index / 2)] = tf32(index)
                        : left[group + 8 * (index / 2)][2 * member + index % 2] = half(index);
            }
            for (u32 index = 0; index < 2; ++index) {
                is_tf32 ? right[member + 4 * index][group] = tf32(4 + index)
                        : right[2 * member + index][group] = half(4 + index);
            }
        }
        for (u32 lane = 0; lane < kWarp; ++lane) {
            u64* registers = lanes[lane].registers.data();
            float sums[4];
            for (u32 index = 0; index < 4; ++index) {
                sums[index] = as_float(registers[how.operands[how.operands.size() - 4 + index]]);
                for (u32 depth = 0; depth < 8; ++depth) {
                    sums[index] +=
                        left[(lane >> 2) + 8 * (index / 2)][depth] * right[depth][2 * (lane % 4) + index % 2];
                }
            }
            for (u32 index = 0; index < 4; ++index) {
                registers[how.operands[index]] = bits_of(sums[index]);
            }
        }
    }

    void run_thread(Thread& thread) {
        u64* const registers = thread.registers.data();
        for (;; ++thread.next) {
            const Instruction& how = *thread.next;
            if (how.guard >= 0 && ((registers[how.guard] & 1) != 0) != how.guard_value) {
                continue;
            }
            switch (how.op) {
                case Op::kReturn:
                case Op::kBarrier:
                case Op::kMatrix: return;
                case Op::kBranch: thread.next = kernel_.code.data() + how.offset - 1; break;
                case Op::kLoad:
                case Op::kStore: transfer(thread, how); break;
                case Op::kAtomic: update(thread, how); break;
                case Op::kUnpack: unpack(how, registers); break;
                default: registers[how.operands[0]] = compute(how, registers);
            }
        }
    }

    static void unpack(const Instruction& how, u64* registers) {
        const u32 parts = how.operands.size() - 1;
        const u64 whole = registers[how.operands[parts]];
        for (u32 part = 0; part < parts; ++part) {
            registers[how.operands[part]] = whole >> (part * how.type.bits / parts);
        }
    }

    static u64 compute(const Instruction& how, u64* registers) {
        u64 sources[4] = {};
        const u32 count = how.operands.size() - 1;
        for (u32 index = 0; index < count; ++index) {
            sources[index] = registers[how.operands[index + 1]];
        }
        if (how.op == Op::kMove || how.op == Op::kSelect) {
            return sources[how.op == Op::kSelect && (sources[2] & 1) == 0 ? 1 : 0];
        }
        if (how.type.kind == 'f' && how.type.bits == 16 && how.op != Op::kConvert) {
            violation("the stand-in cannot run " + how.text);
        }
        if (how.op == Op::kAddWithCarry || (how.variant.size() == 2 && how.variant[0] == 'c')) {  // "cc"
            return add_with_carry(how, sources, registers[kCarry]);
        }
        switch (how.op) {
            case Op::kCompare: return compare(how, sources[0], sources[1]) ? 1 : 0;
            case Op::kConvert: return extended(convert(how, sources[0]), how.type);
            case Op::kPack: {
                u64 whole = 0;
                for (u32 part = 0; part < count; ++part) {
                    whole |= extended(sources[part], {'b', how.type.bits / count}) << (part * how.type.bits / count);
                }
                return whole;
            }
            default: break;
        }
        if (how.type.kind != 'f') {
            return compute_integer(how, sources);
        }
        const auto wide = [&](int index) { return as_real(sources[index], how.type); };
        return how.type.bits == 64
                   ? bits_of(compute_real(how, wide(0), wide(1), wide(2)))
                   : bits_of(compute_real(how, as_float(sources[0]), as_float(sources[1]), as_float(sources[2])));
    }

    /// Checks an access, and gives its state space and its offset there, or in `recent_`.
    u8* reach(Thread& thread, u64 bytes, Space& space, u64& offset) {
        const Instruction& how = *thread.next;
        const u64 address = thread.registers[how.address] + how.offset;
        space = static_cast<Space>(std::min(address / kSpaceBytes, static_cast<u64>(Space::kGlobal)));
        std::vector<u8>* const spaces[] = {nullptr, &shared_, &thread.local, &data_, &parameters_, nullptr};
        std::vector<u8>* memory = spaces[static_cast<int>(space)];
        offset = address - base_of(space);
        if (space == Space::kGlobal) {
            recent_ =
                recent_ != nullptr && address - recent_->address < recent_->bytes.size() ? recent_ : find_(address);
            memory = recent_ != nullptr ? &recent_->bytes : nullptr;
            offset = recent_ != nullptr ? address - recent_->address : 0;
        }
        const bool is_in_space = how.space == Space::kGeneric || how.space == space ||
                                 (how.space == Space::kGlobal && space == Space::kData);
        if (memory == nullptr || !is_in_space || offset + bytes > memory->size()) {
            fail(thread, "is out of bounds");
        }
        if (address % bytes != 0) {
            fail(thread, "has a misaligned address");
        }
        return memory->data() + offset;
    }

    void note_shared(const Thread& thread, u64 offset, bool writes) {
        Touches& touches = touches_[offset];
        touches = touches.phase == phase_ ? touches : Touches{phase_};
        const auto is_other = [&](u32 who) { return who != kNobody && who != thread.index; };
        if (is_other(touches.writer) || (writes && is_other(touches.reader))) {
            fail(thread, "races with another thread in shared memory");
        }
        writes ? touches.writer = thread.index : touches.reader = is_other(touches.reader) ? kSeveral : thread.index;
    }

    void note_global(const Thread& thread, u64 offset, bool writes) {
        std::vector<u32>& writers = recent_->writers;
        if (writes && writers.empty()) {
            writers.resize(recent_->bytes.size());
        }
        if (!writers.empty() && writers[offset] >= first_serial_ && writers[offset] != serial_ + thread.index) {
            fail(thread, "races with another thread in global memory");
        }
        if (writes) {
            writers[offset] = serial_ + thread.index;
        }
    }

    void transfer(Thread& thread, const Instruction& how) {
        const u64 width = how.type.bits / 8;
        const bool writes = how.op == Op::kStore;
        Space space{};
        u64 offset = 0;
        u8* memory = reach(thread, width * how.operands.size(), space, offset);
        for (const int operand : how.operands) {
            // The compiler may move two floats as one word.
            for (u64 part = offset; part < offset + width; part += 4) {
                if (space == Space::kShared) {
                    note_shared(thread, part, writes);
                } else if (space == Space::kGlobal) {
                    note_global(thread, part, writes);
                }
            }
            u64& value = thread.registers[operand];
            writes ? std::memcpy(memory, &value, width) : std::memcpy(&value, memory, width);
            value = writes ? value : extended(value, how.type);
            memory += width;
            offset += width;
        }
    }

    void update(Thread& thread, const Instruction& how) {
        Space space{};
        u64 offset = 0;
        u8* memory = reach(thread, how.type.bits / 8, space, offset);
        u64 old = 0;
        std::memcpy(&old, memory, how.type.bits / 8);
        old = extended(old, how.type);
        const u64 given = extended(thread.registers[how.operands[1]], how.type);
        u64 result = how.type.kind == 'f' ? bits_of(as_float(old) + as_float(given)) : old + given;
        if (how.variant == "cas") {
            result = old == given ? thread.registers[how.operands[2]] : old;
        } else if (how.variant == "max") {
            result = how.type.kind == 's' ? std::max<i64>(old, given) : std::max(old, given);
        }
        std::memcpy(memory, &result, how.type.bits / 8);
        thread.registers[how.operands[0]] = old;
    }

    static inline u32 serial_ = 1;  // of the block's first thread, among all that have ever run

    const Kernel& kernel_;
    const std::function<Allocation*(u64)>& find_;
    const u32 first_serial_ = serial_;
    Allocation* recent_ = nullptr;
    std::vector<u8> data_;
    std::vector<u8> parameters_;
    std::vector<u8> shared_;
    std::vector<Touches> touches_;
    u64 phase_ = 0;
    std::vector<Thread> threads_;
};

}  // namespace

// The last block goes first, which code that counts on their order does not expect.
void run_kernel(const Kernel& kernel, std::array<u32, 3> grid, u32 threads, const std::vector<u64>& parameters,
                const std::function<Allocation*(u64)>& find) {
    Machine machine(kernel, threads, parameters, find);
    for (u64 block = u64{grid[0]} * grid[1] * grid[2]; block-- > 0;) {
        machine.run_block(block % grid[0], block / grid[0] % grid[1], block / grid[0] / grid[1]);
    }
}

}  // namespace stand_in
