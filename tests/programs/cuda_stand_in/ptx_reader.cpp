#include <cctype>
#include <cstring>
#include <set>

#include "ptx.h"

namespace stand_in {
namespace {

const std::map<std::string, Op> kOps = {
    {"mov", Op::kMove},        {"cvta", Op::kMove},       {"ld", Op::kLoad},           {"st", Op::kStore},
    {"atom", Op::kAtomic},     {"red", Op::kAtomic},      {"bra", Op::kBranch},        {"ret", Op::kReturn},
    {"bar", Op::kBarrier},     {"mma", Op::kMatrix},      {"selp", Op::kSelect},       {"setp", Op::kCompare},
    {"cvt", Op::kConvert},     {"add", Op::kAdd},         {"sub", Op::kSubtract},      {"mul", Op::kMultiply},
    {"mad", Op::kMultiplyAdd}, {"fma", Op::kMultiplyAdd}, {"div", Op::kDivide},        {"rem", Op::kRemainder},
    {"neg", Op::kNegate},      {"abs", Op::kAbsolute},    {"min", Op::kMinimum},       {"max", Op::kMaximum},
    {"and", Op::kAnd},         {"or", Op::kOr},           {"xor", Op::kXor},           {"not", Op::kNot},
    {"shl", Op::kShiftLeft},   {"shr", Op::kShiftRight},  {"shf", Op::kFunnel},        {"bfe", Op::kExtract},
    {"bfi", Op::kInsert},      {"prmt", Op::kPermute},    {"popc", Op::kCountBits},    {"clz", Op::kLeadingZeros},
    {"sqrt", Op::kRoot},       {"rcp", Op::kReciprocal},  {"copysign", Op::kCopySign}, {"addc", Op::kAddWithCarry},
};

const std::map<std::string, Space> kSpaces = {{"shared", Space::kShared},
                                              {"local", Space::kLocal},
                                              {"const", Space::kData},
                                              {"param", Space::kParameter},
                                              {"global", Space::kGlobal}};

/// Qualifiers that change nothing here.
const std::set<std::string> kIgnored = {"to", "uni", "nc",      "sync", "aligned", "row",      "col",     "v2",  "v4",
                                        "rn", "lo",  "relaxed", "sys",  "gpu",     "volatile", "acquire", "wrap"};
const std::set<std::string> kVariants = {"wide", "hi",  "eq",  "ne",  "lt",  "le",  "gt",  "ge",  "equ",    "neu",
                                         "ltu",  "leu", "gtu", "geu", "num", "nan", "rni", "rzi", "rmi",    "rpi",
                                         "rna",  "cas", "max", "add", "l",   "r",   "NaN", "cc",  "m16n8k8"};

bool read_type(const std::string& word, Type& type) {
    if (word == "pred" || word == "tf32") {
        type = word == "pred" ? Type{'b', 1} : Type{'t', 32};
        return true;
    }
    const bool is_type = word.size() > 1 && std::strchr("busf", word[0]) != nullptr && std::isdigit(word[1]) != 0;
    type = is_type ? Type{word[0], static_cast<u32>(std::stoi(word.substr(1)))} : type;
    return is_type;
}

bool is_number(const std::string& word) { return std::isdigit(word[0]) != 0 || word[0] == '-'; }

u64 number(const std::string& word) {
    const bool is_float = word.size() > 2 && word[0] == '0' && (word[1] == 'f' || word[1] == 'd');
    return is_float ? std::stoull(word.substr(2), nullptr, 16) : std::stoull(word, nullptr, 0);
}

class Reader {
public:
    explicit Reader(const char* text) : text_(text) { take(); }

    Code read() {
        Code code;
        while (!next_.empty()) {
            const std::string word = take();
            if (word == ".version") {
                const std::string version = take();
                code.version = 10 * std::stoi(version) + (version.back() - '0');
            } else if (word == ".target") {
                code.target = std::stoi(take().substr(3));
            } else if (word == ".global" || word == ".const") {
                read_variable(Space::kData);
            } else if (word == ".entry") {
                read_kernel();
                code.kernels[kernel_.name] = std::move(kernel_);
            } else if (word == ".func" || word == ".extern" || word == ".shared") {
                violation("the stand-in does not know " + word + " outside a kernel");
            }
        }
        return code;
    }

private:
    std::string take() {
        std::string word = std::move(next_);
        while (std::isspace(*text_) != 0) {
            ++text_;
        }
        const char* start = text_;
        while (std::isalnum(*text_) != 0 || (*text_ != '\0' && std::strchr("_$%.-", *text_) != nullptr)) {
            ++text_;
        }
        text_ += text_ == start && *text_ != '\0' ? 1 : 0;
        next_.assign(start, text_);
        return word;
    }

    bool accept(const char* word) { return next_ == word && !take().empty(); }

    void read_variable(Space space) {
        u64 alignment = 1;
        Type type;
        while (next_[0] == '.') {
            const std::string word = take();
            word == ".align" ? void(alignment = number(take())) : void(read_type(word.substr(1), type));
        }
        const std::string name = take();
        u64 bytes = type.bits / 8;
        if (accept("[")) {
            bytes *= number(take());
            take();
        }
        u64 data_bytes = data_.size();
        u64& used =
            space == Space::kData ? data_bytes : (space == Space::kShared ? kernel_.shared_bytes : kernel_.local_bytes);
        u64 offset = (used + alignment - 1) / alignment * alignment;
        symbols_[name] = base_of(space) + offset;
        used = offset + bytes;
        data_.resize(data_bytes);
        for (std::string word = take(); word != ";"; word = take()) {
            if (is_number(word)) {
                const u64 value = number(word);
                std::memcpy(&data_[offset], &value, type.bits / 8);
                offset += type.bits / 8;
            }
        }
    }

    void read_parameters() {
        for (std::string word = take(); word != ")"; word = take()) {
            if (word == ".param") {
                if (take() != ".u64") {
                    violation(kernel_.name + " has a parameter that is not of 64 bits");
                }
                const bool is_pointer = accept(".ptr");
                while (next_[0] == '.' || is_number(next_)) {
                    take();
                }
                symbols_[take()] = base_of(Space::kParameter) + 8 * kernel_.is_pointer.size();
                kernel_.is_pointer.push_back(is_pointer);
            }
        }
    }

    void read_kernel() {
        kernel_ = {};
        kernel_.name = take();
        kernel_.data = data_;
        kernel_.registers.resize(kSpecialRegisters);
        registers_ = {{"%tid.x", kThread}, {"%ctaid.x", kBlockX}, {"%ctaid.y", kBlockY}, {"%ctaid.z", kBlockZ}};
        read_parameters();
        for (std::string word = take(); word != "{"; word = take()) {
            kernel_.most_threads = word == ".maxntid" ? number(take()) : kernel_.most_threads;
        }
        std::map<std::string, i64> labels;
        branches_.clear();
        for (int depth = 1; depth > 0;) {
            const std::string word = take();
            if (word == "{" || word == "}") {
                depth += word == "{" ? 1 : -1;
            } else if (word == ".shared" || word == ".local") {
                read_variable(kSpaces.at(word.substr(1)));
            } else if (word == ".reg" || word == ".pragma" || word.rfind("fence.", 0) == 0) {
                while (take() != ";") {
                }
            } else if (accept(":")) {
                labels[word] = static_cast<i64>(kernel_.code.size());
            } else {
                read_instruction(word);
            }
        }
        for (const auto& [place, label] : branches_) {
            kernel_.code[place].offset = labels.at(label);
        }
    }

    int register_for(const std::string& word) {
        const auto [entry, is_new] = registers_.try_emplace(word, kernel_.registers.size());
        if (is_new) {
            if (!is_number(word) && word.find_first_of(".!|") != std::string::npos) {
                violation("the stand-in does not know the operand " + word);
            }
            constexpr u64 kUnwritten = 0x7FF8DEAD7FC0DEAD;
            const auto symbol = symbols_.find(word);
            kernel_.registers.push_back(is_number(word) ? number(word)
                                                        : (symbol != symbols_.end() ? symbol->second : kUnwritten));
        }
        return entry->second;
    }

    static void read_qualifiers(Instruction& instruction) {
        const std::string text = instruction.text + ".";
        const auto op = kOps.find(text.substr(0, text.find('.')));
        bool is_known = op != kOps.end();
        int types = 0;
        for (std::size_t start = text.find('.') + 1; start < text.size(); start = text.find('.', start) + 1) {
            const std::string word = text.substr(start, text.find('.', start) - start);
            if (Type type; read_type(word, type)) {
                instruction.type = types == 0 ? type : instruction.type;
                instruction.source = types++ < 2 ? type : instruction.source;
            } else if (kSpaces.count(word) != 0) {
                instruction.space = kSpaces.at(word);
            } else if (kVariants.count(word) != 0) {
                instruction.variant = word;
            } else {
                is_known = is_known && kIgnored.count(word) != 0;
            }
        }
        if (!is_known) {
            violation("the stand-in does not know the instruction " + instruction.text);
        }
        instruction.op = op->second;
    }

    void read_instruction(std::string word) {
        Instruction instruction;
        if (word == "@") {
            instruction.guard_value = !accept("!");
            instruction.guard = register_for(take());
            word = take();
        }
        instruction.text = word;
        read_qualifiers(instruction);
        if (instruction.op == Op::kBranch) {
            branches_[kernel_.code.size()] = take();
        } else if (word.rfind("red.", 0) == 0) {
            instruction.operands.push_back(register_for("_"));
        }
        for (word = take(); word != ";"; word = take()) {
            if (word == "[") {
                instruction.address = register_for(take());
                instruction.offset = accept("+") ? static_cast<i64>(number(take())) : 0;
            } else if (word == "{" && instruction.op == Op::kMove) {
                instruction.op = instruction.operands.empty() ? Op::kUnpack : Op::kPack;
            } else if (word != "{" && word != "}" && word != "]" && word != ",") {
                instruction.operands.push_back(register_for(word));
            }
        }
        kernel_.code.push_back(std::move(instruction));
    }

    const char* text_;
    std::string next_;
    std::vector<u8> data_;
    std::map<std::string, u64> symbols_;
    Kernel kernel_;
    std::map<std::string, int> registers_;
    std::map<std::size_t, std::string> branches_;
};

}  // namespace

Code read_ptx(const char* text) { return Reader(text).read(); }

}  // namespace stand_in
