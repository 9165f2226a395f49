#include "runtime/core/state.h"

#include "runtime/core/instance.h"

namespace ingot::runtime {
namespace {

// Addresses cost nothing, so a state takes enough for a long conversation at once, and its rows seldom move.
constexpr i64 kReservedBytes = i64{1} << (sizeof(void*) == 8 ? 24 : 20);
constexpr i64 kCommitStep = 1 << 16;

i64 state_count(const ingot_instance& instance) { return instance.program->growing_axes.count; }
i32 growing_axis(const ingot_instance& instance, i64 index) { return instance.program->growing_axes.items[index]; }

const ingot_port& port_of(const ingot_instance& instance, i64 index) {
    return instance.program->model->inputs[instance.program->shown->input_count + index];
}

void release_rows(const ingot_instance& instance, const State& state) {
    if (state.capacity > 0) {
        instance.allocator.release(instance.allocator.context, state.memory, state.capacity);
    }
}

bool commit_rows(const ingot_instance& instance, State& state, i64 bytes) {
    if (bytes > state.committed && is_default(instance.allocator)) {
        const i64 reach = (bytes + kCommitStep - 1) & -kCommitStep;
        INGOT_TRY(os::commit_pages(state.memory, reach < state.capacity ? reach : state.capacity))
        state.committed = reach;
    }
    return true;
}

bool move_rows(const ingot_instance& instance, State& state, i64 used, i64 needed, i64 capacity) {
    State moved = state;
    moved.memory =
        static_cast<char*>(allocate_block(instance.allocator, capacity, kAlignment, os::reserve_small_pages));
    moved.capacity = capacity;
    moved.committed = 0;
    INGOT_TRY(moved.memory != nullptr)
    const bool is_ready = commit_rows(instance, moved, needed) && Run::copy(moved.memory, state.memory, used);
    release_rows(instance, is_ready ? state : moved);
    state = is_ready ? moved : state;
    return is_ready;
}

bool make_room(const ingot_instance& instance, State& state, i64 used, i64 needed) {
    if (needed <= state.capacity) {
        return commit_rows(instance, state, needed);
    }
    const i64 ample = 2 * needed + (is_default(instance.allocator) ? kReservedBytes : 0);
    return move_rows(instance, state, used, needed, ample) || move_rows(instance, state, used, needed, needed);
}

}  // namespace

bool Run::append(i32 index, void*& memory, const void* rows, i64 count, i64 row_bytes) {
    State& state = instance_.states[index];
    const i64 used = state.shape[growing_axis(instance_, index)] * row_bytes;
    const i64 needed = used + count * row_bytes + kAlignment;  // a kernel may read a vector past the end
    INGOT_TRY(make_room(instance_, state, used, needed) || status_.fail(INGOT_OUT_OF_RESOURCES)
                                                               << "out of memory: a state needs " << needed << " bytes")
    state.row_bytes = row_bytes;
    state.added_rows = count;
    memory = state.memory;
    return copy(state.memory + used, rows, count * row_bytes);
}

bool add_states(ingot_instance& instance, const ingot_value* inputs, const ingot_value* outputs, Status& status) {
    const ingot_model& shown = *instance.program->shown;
    ingot_value* value = instance.all_ports;
    for (size_t index = 0; index < shown.input_count; ++index) {
        *value++ = inputs[index];
    }
    for (i64 index = 0; index < state_count(instance); ++index, ++value) {
        const State& state = instance.states[index];
        const ingot_port& port = port_of(instance, index);
        *value = {.tensor = {.data = state.memory, .ndim = port.ndim, .dtype = port.dtype, .shape = state.shape}};
        if (const i64 bytes = bytes_of(value->tensor); state.memory == nullptr && bytes > 0) {
            value->tensor.data = instance.heap.acquire(bytes);
            INGOT_TRY(value->tensor.data != nullptr || status.fail(INGOT_OUT_OF_RESOURCES)
                                                           << "out of memory: a state needs " << bytes << " bytes")
            permit_access(value->tensor.data, bytes);
            __builtin_memset(value->tensor.data, 0, bytes);
        }
    }
    for (size_t index = 0; index < instance.program->model->output_count; ++index) {
        *value++ = index < shown.output_count ? outputs[index] : ingot_value{};
    }
    return true;
}

void advance_states(ingot_instance& instance, ingot_value* outputs) {
    const ingot_value* value = instance.all_ports + instance.program->model->input_count;
    for (size_t index = 0; index < instance.program->shown->output_count; ++index) {
        outputs[index] = *value++;
    }
    for (i64 index = 0; index < state_count(instance); ++index) {
        State& state = instance.states[index];
        if (const i32 axis = growing_axis(instance, index); axis >= 0) {
            state.shape[axis] += state.added_rows;
            continue;
        }
        const ingot_tensor& lent = value++->tensor;
        state.memory = static_cast<char*>(lent.data);
        Run::copy(state.shape, lent.shape, lent.ndim * i64{sizeof(i64)});
    }
}

bool cut_states(ingot_instance& instance, i64 rows) {
    for (i64 index = 0; index < state_count(instance) && rows > 0; ++index) {
        const i32 axis = growing_axis(instance, index);
        INGOT_TRY(axis >= 0 && instance.states[index].shape[axis] >= rows)
    }
    for (i64 index = 0; index < state_count(instance); ++index) {
        State& state = instance.states[index];
        const ingot_port& port = port_of(instance, index);
        for (i32 axis = 0; axis < port.ndim; ++axis) {
            state.shape[axis] = port.shape[axis] >= 0 ? port.shape[axis] : rows;
        }
        state.memory = growing_axis(instance, index) >= 0 ? state.memory : nullptr;
    }
    return true;
}

void trim_states(ingot_instance& instance) {
    for (i64 index = 0; index < state_count(instance) && is_default(instance.allocator); ++index) {
        if (State& state = instance.states[index]; state.capacity > 0) {
            const i64 used = state.shape[growing_axis(instance, index)] * state.row_bytes;
            discard_pages_between(state.memory + used, state.memory + state.capacity);
            state.committed = 0;
        }
    }
}

void release_states(ingot_instance& instance) {
    for (i64 index = 0; index < state_count(instance); ++index) {
        release_rows(instance, instance.states[index]);
    }
}

}  // namespace ingot::runtime
