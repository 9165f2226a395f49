#include "codegen/schedule.h"

#include <algorithm>
#include <unordered_set>

#include "codegen/emitters.h"
#include "codegen/gpu/device_schedule.h"
#include "codegen/gpu/emitters.h"
#include "codegen/size_text.h"
#include "ir/control_flow.h"
#include "ir/operations.h"
#include "passes/memory_plan.h"
#include "runtime/sequence_table.h"
#include "support/placeholders.h"

namespace ingot {
namespace {

// The schedule is compiled without optimization, where every temporary takes stack. Short functions bound that.
constexpr std::size_t kLongestFunction = 8000;  // letters
constexpr i64 kFenceBytes = 128;

/// One of the tensors as which an input or output passes between the runtime and the schedule.
struct Slot {
    i64 number;
    const Port* port;
    Value* value;
    Shape shape;
    std::optional<Size> rank;  // if it is open
};

std::vector<Slot> slots_of(const std::vector<Port>& ports, const Values& values) {
    std::vector<Slot> slots;
    for (i64 index = 0; index < length(ports); ++index) {
        const Port& port = ports[index];
        const auto add = [&](runtime::Part part, i64 position) {
            const bool whole = part == runtime::kData && !port.is_sequence();
            slots.push_back({.number = runtime::slot_of(part, index, length(ports)),
                             .port = &port,
                             .value = values[position],
                             .shape = whole ? port.shape : values[position]->shape(),
                             .rank = whole ? port.rank : std::nullopt});
        };
        add(runtime::kData, index);
        if (port.table) {
            add(runtime::kTable, *port.table);
        }
        if (port.flag) {
            add(runtime::kFlag, *port.flag);
        }
    }
    return slots;
}

/// A dynamic size is a formula over symbols, which would tell a user nothing.
std::string readable_type(const Value& value) {
    return fmt::format("{}[{}]", value.dtype(), join(value.shape(), ", ", [](const Size& size) {
                           return size.is_constant() ? to_string(size) : "?";
                       }));
}

/// For a user of an input. A reshape of one is the host's, since the device's users get a reshape of its copy.
bool is_host_read(const Node& user) { return user.as<Transfer>() == nullptr; }

class ScheduleWriter {
public:
    ScheduleWriter(const Model& model, Tuning tuning, bool fenced, WeightSection& weights,
                   DeviceSchedule* device = nullptr)
        : model_(model),
          tuning_(tuning),
          fenced_(fenced),
          weights_(weights),
          device_(device),
          plan_(plan_memory(*model.graph, fenced ? kFenceBytes : 0,
                            device != nullptr ? device->placement() : Placement())) {
        if (device != nullptr) {
            device->reserve_arena(plan_.device_arena_bytes);
        }
    }

    /// Returns the kernel's number.
    i64 add_kernel(const Launch& launch) {
        const std::string key =
            fmt::format("{} {}\n{}", launch.kernel_name, static_cast<int>(launch.tuning), launch.body);
        const auto [entry, added] = kernel_numbers_.try_emplace(key, length(schedule_.kernels));
        if (added) {
            schedule_.kernels.push_back(launch);
        }
        return entry->second;
    }

    Schedule write() {
        for (i64 index = 0; index < length(model_.outputs); ++index) {
            output_numbers_[without_reshapes(model_.graph->results()[index])] = index;
        }
        bind_inputs();
        check_early();
        write_graph(*model_.graph);
        for (const Slot& slot : slots_of(model_.outputs, model_.graph->results())) {
            const std::string shape = list(slot.shape) + (slot.rank ? ".last(" + size(*slot.rank) + ")" : "");
            if (on_device(slot.value)) {
                out_.line("INGOT_TRY(run.gpu->set_output({}, {}, {}, {}))", slot.number, address(slot.value),
                          byte_width(slot.value->dtype()), shape);
            } else {
                out_.line("run.set_output({}, {}, {});", slot.number, address(slot.value), shape);
            }
        }
        define("schedule");
        schedule_.code = functions_.text();
        schedule_.arena_bytes = plan_.arena_bytes;
        return std::move(schedule_);
    }

private:
    std::string new_size_slot() { return fmt::format("run.sizes[{}]", schedule_.size_count++); }

    std::string atom(const AtomPointer& atom) {
        const Size key(atom);
        if (atom->kind == Atom::Kind::kSymbol) {
            std::string& slot = symbols_[atom->id];
            return slot.empty() ? slot = new_size_slot() : slot;
        }
        if (!computed_.contains(key)) {
            const std::string formula =
                atom_formula(*atom, [&](const AtomPointer& inner) { return this->atom(inner); });
            out_.line("{} = {};", computed_[key] = new_size_slot(), formula);
            computed_order_.push_back(key);
        }
        return computed_.at(key);
    }

    std::string size(const Size& size) {
        return size_text(size, [&](const AtomPointer& factor) { return atom(factor); });
    }

    std::string braced(const Shape& sizes) {
        return "{" + join(sizes, ", ", [&](const Size& one) { return size(one); }) + "}";
    }

    std::string list(const Shape& sizes) { return sizes.empty() ? "{}" : "Sizes(" + braced(sizes) + ")"; }

    bool on_device(Value* value) const { return device_ != nullptr && device_->placement().on_device(value); }

    /// Whoever has the value's memory. The two have the same names for what they do with it.
    const char* keeper_of(Value* value) const { return on_device(value) ? "run.gpu->" : "run."; }

    std::string address(Value* value) {
        value = without_reshapes(value);
        std::string& text = addresses_[value];
        if (!text.empty()) {
            return text;
        }
        if (const Tensor* tensor = constant_of(value)) {
            const i64 offset = weights_.add(tensor->bytes());
            return text = on_device(value) ? device_->weights(offset, length(tensor->bytes()))
                                           : fmt::format("run.weights + {}", offset);
        }
        if (const auto placed = plan_.arena_offsets.find(value); placed != plan_.arena_offsets.end()) {
            return text = on_device(value)
                              ? device_->arena(placed->second, value->count().value() * byte_width(value->dtype()))
                              : fmt::format("run.arena + {}", placed->second);
        }
        return text =
                   on_device(value) ? device_->new_variable() : fmt::format("run.values[{}]", schedule_.value_count++);
    }

    void assign(const std::string& target, const std::string& source) { out_.line("{} = {};", target, source); }

    /// Makes a function of the statements written so far.
    void define(const std::string& name) {
        functions_.line("[[clang::optnone]] bool {}(Run& run) {{", name);
        functions_.lines(std::exchange(out_, {}).text() + "return true;\n}\n\n");
    }

    std::string define_step() {
        const std::string name = fmt::format("step_{}", function_count_++);
        define(name);
        return name;
    }

    static std::string call_of(const std::string& step) { return fmt::format("INGOT_TRY({}(run))", step); }

    /// Writes statements that may not run, or may run many times, and returns the name of their function.
    std::string write_apart(const std::function<void()>& write) {
        CodeWriter outer = std::exchange(out_, {});
        const std::size_t known = computed_order_.size();
        write();
        for (; computed_order_.size() > known; computed_order_.pop_back()) {
            computed_.erase(computed_order_.back());
        }
        const std::string step = define_step();
        out_ = std::move(outer);
        return step;
    }

    void bind_data(const Slot& slot) {
        if (device_ == nullptr) {
            assign(address(slot.value), fmt::format("run.input({})", slot.number));
            return;
        }
        // The caller may have it on the device already, so it comes to the host only if the host reads it.
        input_slots_[slot.value] = slot.number;
        if (std::ranges::any_of(slot.value->users(), [](const Node* user) { return is_host_read(*user); })) {
            out_.line("INGOT_TRY(run.gpu->host_input({}, {}))", slot.number, address(slot.value));
        }
    }

    void bind_inputs() {
        for (const Slot& slot : slots_of(model_.inputs, model_.graph->parameters())) {
            bind_data(slot);
            if (slot.rank) {
                assign(size(*slot.rank), fmt::format("run.input_rank({})", slot.number));
            }
            for (i64 axis = 0; axis < length(slot.shape); ++axis) {
                const Atom* symbol = slot.shape[axis].as_atom();
                const std::string given = fmt::format("run.input_size({}, {})", slot.number, axis - length(slot.shape));
                if (symbol != nullptr && !symbols_.contains(symbol->id)) {
                    assign(size(slot.shape[axis]), given);
                } else if (symbol != nullptr) {
                    const std::string message = fmt::format(
                        "axis {} of input {} is {{}}, but must equal {}, which is {{}}", axis,
                        without_placeholders(in_quotes(slot.port->name)), without_placeholders(symbol->origin));
                    out_.line("INGOT_TRY({0} == {1} || run.refuse(\"\", {2}, Sizes({{{0}, {1}}})))", given,
                              size(slot.shape[axis]), string_literal(message));
                }
            }
        }
    }

    /// Checks what depends only on the inputs' sizes before any work is done.
    void check_early() {
        CodeWriter calls;
        for (const Node* node : model_.graph->nodes()) {
            bool ready = node->as<Check>() != nullptr;
            if (ready) {
                for_each_size(*node, [&](const Size& used) {
                    for_each_symbol(used, [&](const Atom& symbol) { ready = ready && symbols_.contains(symbol.id); });
                });
            }
            if (ready) {
                write_check(*node);
                split_if_long(calls);
            }
        }
        join_split(calls);
    }

    void split_if_long(CodeWriter& calls) {
        if (out_.text().size() > kLongestFunction) {
            calls.lines(call_of(define_step()));
        }
    }

    void join_split(CodeWriter& calls) {
        if (!calls.text().empty()) {
            calls.lines(out_.text());
            out_ = std::move(calls);
        }
    }

    void write_graph(const Graph& graph) {
        release(plan_.released_at_start[&graph]);
        std::vector<Node*> nodes = graph.nodes();
        std::erase_if(nodes,
                      [&](const Node* node) { return is_silent(*node) && !plan_.released_after.contains(node); });
        write_nodes(nodes, device_ != nullptr);
    }

    bool is_silent(const Node& node) const {
        return node.as<Constant>() != nullptr || node.as<Reshape>() != nullptr || checked_.contains(&node);
    }

    void write_nodes(std::span<Node* const> nodes, bool find_replays) {
        constexpr i64 kShortestReplay = 2;
        CodeWriter calls;
        while (!nodes.empty()) {
            const auto is_fixed = [&](const Node* node) { return find_replays && is_fixed_on_device(*node); };
            const auto fixed = nodes.first(std::ranges::find_if_not(nodes, is_fixed) - nodes.begin());
            if (length(fixed) >= kShortestReplay) {
                const std::string step = write_apart([&] { write_nodes(fixed, false); });
                out_.lines(device_->replay(step));
                nodes = nodes.subspan(fixed.size());
            } else {
                write_node(*nodes.front());
                release(plan_.released_after[nodes.front()]);
                nodes = nodes.subspan(1);
            }
            split_if_long(calls);
        }
        join_split(calls);
    }

    /// Whether the node launches the same kernels on the same memory in every run.
    bool is_fixed_on_device(const Node& node) const {
        const auto stays = [&](Value* value) {
            const Value* root = without_reshapes(value);
            return on_device(value) && (plan_.arena_offsets.contains(root) || constant_of(root) != nullptr);
        };
        return !node.results().empty() && !is_silent(node) && node.bodies().empty() &&
               std::ranges::all_of(node.results(), stays) && std::ranges::all_of(node.operands(), stays) &&
               DeviceSchedule::is_fixed(gpu::emit_node(node));
    }

    void release(const Values& values) {
        for (Value* value : values) {
            out_.line("{}release({});", keeper_of(value), address(value));
        }
    }

    void acquire(Value* value, const Shape& shape) {
        if (!plan_.arena_offsets.contains(value)) {
            const std::string sizes = list(shape);
            out_.line("INGOT_TRY({}acquire({}, {}, {}))", keeper_of(value), address(value), byte_width(value->dtype()),
                      sizes);
        } else if (fenced_) {
            out_.line("fence({}, {}, {});", address(value), value->count() * byte_width(value->dtype()), kFenceBytes);
        }
    }

    void acquire_result(Value* value) {
        const auto output = output_numbers_.find(value);
        if (output == output_numbers_.end() || on_device(value)) {
            acquire(value, value->shape());
            return;
        }
        const std::string sizes = list(value->shape());
        out_.line("INGOT_TRY(run.acquire_output({}, {}, {}, {}))", output->second, address(value),
                  byte_width(value->dtype()), sizes);
    }

    void write_node(const Node& node) {
        if (is_silent(node)) {
            return;
        }
        out_.line("// {} {}", node.operation().name(), comment_text(node.name));
        if (node.as<Check>() != nullptr) {
            write_check(node);
        } else if (const auto* bind = node.as<Bind>()) {
            for (i64 position = 0; position < length(node.binds); ++position) {
                const std::string slot = size(node.binds[position]);
                assign(slot, fmt::format("((const i64*)({}))[{}]", address(bind->source), position));
            }
        } else if (const auto* known = node.as<SizeTensor>()) {
            acquire(node.result(), node.result()->shape());
            for (i64 position = 0; position < length(known->elements); ++position) {
                const std::string element = size(known->elements[position]);
                assign(fmt::format("(({}*)({}))[{}]", node.result()->dtype(), address(node.result()), position),
                       element);
            }
        } else if (node.as<If>() != nullptr) {
            write_if(node);
        } else if (node.as<Loop>() != nullptr) {
            write_loop(node);
        } else if (node.as<Transfer>() != nullptr) {
            write_transfer(node);
        } else {
            write_kernels(node);
        }
    }

    void write_check(const Node& node) {
        const Check& check = *node.as<Check>();
        const std::string condition = size(check.condition);
        out_.line("INGOT_TRY({} != 0 || run.refuse({}, {}, {}))", condition, string_literal(node.name),
                  string_literal(check.message), list(check.shown));
        checked_.insert(&node);
    }

    void write_transfer(const Node& node) {
        Value* source = node.as<Transfer>()->source;
        acquire(node.result(), source->shape());
        const std::string bytes = size(source->count() * byte_width(source->dtype()));
        const char* direction = on_device(source) ? "download" : "upload";
        const std::string target = address(node.result());
        if (const auto slot = input_slots_.find(source); slot != input_slots_.end()) {
            out_.line("INGOT_TRY(run.gpu->load_input({}, {}, {}))", slot->second, target, bytes);
        } else {
            out_.line("INGOT_TRY(run.gpu->{}({}, {}, {}))", direction, target, address(source), bytes);
        }
        add_layer(node, {.device_kernel = direction});
    }

    void write_kernels(const Node& node) {
        const bool appends = plan_.appends.contains(&node);
        if (appends) {
            Value* first = node.as<Concat>()->parts[0];
            const i64 width = byte_width(first->dtype());
            const std::string block = address(node.result());
            assign(block, address(first));
            const std::string used = size(first->count() * width);
            out_.line("INGOT_TRY({}grow({}, {}, {}, {}))", keeper_of(first), block, used, width,
                      list(node.result()->shape()));
        } else {
            for (Value* result : node.results()) {
                acquire_result(result);
            }
        }
        // The first launch of a concatenation copies its first part.
        if (on_device(node.result())) {
            GpuWork work = gpu::emit_node(node);
            work.launches.erase(work.launches.begin(), work.launches.begin() + (appends ? 1 : 0));
            device_->write(node, work, text_for_device());
            return;
        }
        const Launches launches = emit_node(node, tuning_);
        for (const Launch& launch : std::span(launches).subspan(appends ? 1 : 0)) {
            write_launch(node, launch);
        }
    }

    ScheduleText text_for_device() {
        return {.size = [&](const Size& one) { return size(one); },
                .address = [&](Value* value) { return address(value); },
                .write = [&](const std::string& statement) { out_.lines(statement); },
                .add_layer =
                    [&](const Node& node, const std::string& kernel, const Size& operations) {
                        return add_layer(node, {.operations = operations, .device_kernel = kernel});
                    }};
    }

    /// Returns its number.
    i64 add_layer(const Node& node, Layer layer) {
        layer.name = node.name;
        layer.operation = node.operation().name();
        layer.result = readable_type(*node.result());
        schedule_.layers.push_back(std::move(layer));
        return length(schedule_.layers) - 1;
    }

    void write_launch(const Node& node, const Launch& launch) {
        if (launch.work.units == 0) {
            return;
        }
        const i64 layer = add_layer(node, {.kernel = add_kernel(launch), .operations = launch.work.operations});
        const std::string work = braced({launch.work.units, launch.work.operations, launch.work.scratch_bytes});
        const std::string sizes = list(launch.sizes);
        std::string buffers = join(launch.buffers, ", ", [&](Value* value) { return address(value); });
        if (launch.state.bytes != 0) {
            const auto [entry, added] = state_offsets_.try_emplace(launch.state.name, schedule_.state_bytes);
            schedule_.state_bytes += added ? launch.state.bytes : 0;
            buffers += fmt::format(", run.state + {}", entry->second);
        }
        out_.line("INGOT_TRY(run.launch({}, {}, Buffers({{{}}}), {}))", layer, work, buffers, sizes);
    }

    void pass_arguments(const Values& arguments, const Graph& body) {
        const std::size_t skipped = body.parameters().size() - arguments.size();
        for (std::size_t position = 0; position < arguments.size(); ++position) {
            // Asking for the address of a constant would put it among the weights.
            if (const Value* parameter = body.parameters()[skipped + position]; parameter->is_used()) {
                addresses_[parameter] = address(arguments[position]);
            }
        }
    }

    /// Binds the node's symbols in the shapes of `targets` to the sizes of `sources`, all at once.
    void bind_sizes(const Node& node, const Values& targets, const Values& sources) {
        std::vector<std::pair<Size, std::string>> staged;
        for (std::size_t position = 0; position < sources.size(); ++position) {
            for (i64 axis = 0; axis < targets[position]->rank(); ++axis) {
                if (std::ranges::count(node.binds, targets[position]->dim(axis)) != 0) {
                    const std::string& slot = staged.emplace_back(targets[position]->dim(axis), new_size_slot()).second;
                    assign(slot, size(sources[position]->dim(axis)));
                }
            }
        }
        for (const auto& [symbol, slot] : staged) {
            assign(size(symbol), slot);
        }
    }

    void move_values(const Values& targets, const Values& sources) {
        for (std::size_t position = 0; position < sources.size(); ++position) {
            const std::string target = address(targets[position]);
            assign(target, address(sources[position]));
        }
    }

    void write_if(const Node& node) {
        const If& branch = *node.as<If>();
        std::vector<std::string> calls;
        for (const Graph* body : node.bodies()) {
            calls.push_back(write_apart([&] {
                pass_arguments(branch.arguments, *body);
                write_graph(*body);
                bind_sizes(node, node.results(), body->results());
                move_values(node.results(), body->results());
            }));
        }
        out_.line("if ({} != 0) {{\n{}\n}} else {{\n{}\n}}", size(branch.condition), call_of(calls[0]),
                  call_of(calls[1]));
    }

    // Between iterations the carried values lie in the node's results.
    void write_loop(const Node& node) {
        const Loop& loop = *node.as<Loop>();
        const Graph& body = *loop.body;
        for (std::size_t position = 0; position < loop.initial.size(); ++position) {
            Value* initial = loop.initial[position];
            acquire(node.results()[position], initial->shape());
            if (on_device(initial)) {
                const std::string target = address(node.results()[position]);
                const std::string bytes = size(initial->count() * byte_width(initial->dtype()));
                out_.line("INGOT_TRY(run.gpu->copy({}, {}, {}))", target, address(initial), bytes);
            } else {
                write_launch(node, emit_copy(initial, node.results()[position], 1, initial->count(), 0, 0));
            }
        }
        bind_sizes(node, node.results(), loop.initial);
        const std::string proceed = new_size_slot();
        const std::string step = write_apart([&] {
            out_.line("INGOT_TRY(run.goes_on(0))");  // an iteration may launch nothing
            move_values(body.parameters(), node.results());
            pass_arguments(loop.arguments, body);
            write_graph(body);
            assign(proceed, size(loop.proceed));
            bind_sizes(node, node.results(), body.results());
            move_values(node.results(), body.results());
        });
        const std::string iteration = size(loop.iteration);
        out_.line("for ({0} = 0, {1} = 1; {1} != 0 && {0} < {2}; ++{0}) {{\n{3}\n}}", iteration, proceed,
                  size(loop.limit), call_of(step));
    }

    const Model& model_;
    Tuning tuning_;
    bool fenced_;
    WeightSection& weights_;
    DeviceSchedule* device_;  // null for the CPU's own schedule
    MemoryPlan plan_;
    Schedule schedule_;
    CodeWriter functions_;
    CodeWriter out_;
    int function_count_ = 0;
    std::unordered_map<i64, std::string> symbols_;
    std::unordered_map<Size, std::string> computed_;  // atoms whose slots are sure to be filled at this point
    Shape computed_order_;
    std::unordered_map<const Value*, std::string> addresses_;
    std::unordered_map<const Value*, i64> output_numbers_;
    std::unordered_map<std::string, i64> kernel_numbers_;
    std::unordered_map<std::string, i64> state_offsets_;
    std::unordered_set<const Node*> checked_;
    std::unordered_map<const Value*, i64> input_slots_;
};

}  // namespace

Schedule make_schedule(const Model& model, Tuning tuning, bool fenced, WeightSection& weights) {
    return ScheduleWriter(model, tuning, fenced, weights).write();
}

Schedule make_schedule(const Model& model, Tuning tuning, WeightSection& weights, const Launches& known,
                       DeviceSchedule& device) {
    ScheduleWriter writer(model, tuning, false, weights, &device);
    std::ranges::for_each(known, [&](const Launch& launch) { writer.add_kernel(launch); });
    return writer.write();
}

}  // namespace ingot
