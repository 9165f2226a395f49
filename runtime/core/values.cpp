#include "runtime/core/values.h"

#include "contract/strings.h"
#include "runtime/core/pictures.h"

namespace ingot::runtime {
namespace {

constexpr i64 kLargestExtent = i64{1} << 48;  // the compiler's sizes assume it

/// Checks one of the caller's tensors, and names it in the error.
class TensorCheck {
public:
    TensorCheck(const char* role, const ingot_port& port, Status& status) : role_(role), port_(port), status_(status) {}

    /// A size of -1 in `wanted` admits any.
    bool accepts(const ingot_tensor& tensor, const i64* wanted) {
        const ingot_dtype dtype = tensor.dtype;
        if (dtype.code != port_.dtype.code || dtype.bits != port_.dtype.bits || dtype.lanes != 1) {
            return fail() << " must be " << port_.dtype << ", not " << dtype;
        }
        if (tensor.device.type != 0 && tensor.device.type != INGOT_CPU) {
            return fail() << " is on a device of type " << i64{tensor.device.type} << ", but must be in host memory";
        }
        return has_rank(tensor, wanted) && has_shape(tensor, wanted) && has_usable_memory(tensor);
    }

    bool accepts_items(const ingot_value& sequence) {
        INGOT_TRY(sequence.item_count == 0 || sequence.items != nullptr || fail() << " has NULL items")
        for (item_ = 0; static_cast<size_t>(item_) < sequence.item_count; ++item_) {
            const ingot_value& item = sequence.items[item_];
            INGOT_TRY(item.kind == INGOT_TENSOR || fail() << " must be a tensor")
            INGOT_TRY(accepts(item.tensor, port_.shape))
        }
        return true;
    }

    TextWriter fail() {
        TextWriter text = status_.fail(INGOT_INVALID_INPUT);
        if (item_ >= 0) {
            text << "item " << item_ << " of ";
        }
        return text << role_ << " '" << port_.name << "'";
    }

private:
    bool has_rank(const ingot_tensor& tensor, const i64* wanted) {
        if ((port_.kind == INGOT_SEQUENCE || port_.ndim < 0) && (tensor.ndim < 0 || tensor.ndim > kLargestOpenRank)) {
            return fail() << " has " << i64{tensor.ndim} << " axes, but may have at most " << i64{kLargestOpenRank};
        }
        return port_.ndim < 0 || tensor.ndim == port_.ndim ||
               fail() << " must have " << i64{port_.ndim} << " axes, shape " << Sizes(wanted, port_.ndim) << ", not "
                      << i64{tensor.ndim};
    }

    bool has_shape(const ingot_tensor& tensor, const i64* wanted) {
        const Sizes expected(wanted, port_.ndim);
        if (tensor.ndim > 0 && tensor.shape == nullptr) {
            return fail() << " has a NULL shape";
        }
        i64 bound = 1;
        for (i64 axis = 0; axis < tensor.ndim; ++axis) {
            const i64 extent = tensor.shape[axis];
            if (extent < 0 || __builtin_mul_overflow(bound, extent > 0 ? extent : 1, &bound) ||
                bound > kLargestExtent) {
                return fail() << " has the impossible size " << extent << " on axis " << axis;
            }
            if (axis < port_.ndim && wanted[axis] >= 0 && extent != wanted[axis]) {
                return fail() << " must have shape " << expected << ", not " << List<i64>(tensor.shape, tensor.ndim)
                              << ": axis " << axis << " differs";
            }
        }
        return true;
    }

    bool has_usable_memory(const ingot_tensor& tensor) {
        i64 count = 1;
        bool compact = true;
        for (i32 axis = tensor.ndim - 1; axis >= 0; --axis) {
            compact =
                compact && (tensor.strides == nullptr || tensor.shape[axis] == 1 || tensor.strides[axis] == count);
            count *= tensor.shape[axis];
        }
        if (count == 0) {
            return true;
        }
        if (tensor.data == nullptr) {
            return fail() << " has NULL data";
        }
        if (bytes_of(tensor) > kLargestBlock || tensor.byte_offset > __UINTPTR_MAX__) {
            return fail() << " has " << bytes_of(tensor) << " bytes at an offset of "
                          << static_cast<i64>(tensor.byte_offset) << ", which is more than a 32-bit program can hold";
        }
        const bool has_pointers = holds_strings(port_) || holds_pictures(port_);
        const u64 alignment = has_pointers ? alignof(void*) : (tensor.dtype.bits + 7) / 8;
        if ((reinterpret_cast<u64>(tensor.data) + tensor.byte_offset) % alignment != 0) {
            return fail() << " is not aligned to its element type";
        }
        return compact || fail() << " has strides that are not compact; copy it into row-major order";
    }

    const char* role_;
    const ingot_port& port_;
    Status& status_;
    i64 item_ = -1;
};

char* data_of(const ingot_tensor& tensor) { return static_cast<char*>(tensor.data) + tensor.byte_offset; }

bool is_callers(const ingot_instance& instance, const ingot_tensor& output) {
    return output.data != nullptr && !instance.heap.contains(output.data);
}

bool overlap(const ingot_tensor& a, const ingot_tensor& b) {
    const size_t distance =
        (reinterpret_cast<size_t>(b.data) + b.byte_offset) - (reinterpret_cast<size_t>(a.data) + a.byte_offset);
    return distance < static_cast<size_t>(bytes_of(a)) || -distance < static_cast<size_t>(bytes_of(b));
}

template <class T>
bool allocate(ingot_instance& instance, i64 count, T*& memory, Status& status) {
    memory = count <= kLargestExtent ? static_cast<T*>(instance.heap.acquire(count * i64{sizeof(T)})) : nullptr;
    INGOT_TRY(memory != nullptr || status.fail(INGOT_OUT_OF_RESOURCES) << "out of memory for the inputs and outputs")
    permit_access(memory, count * i64{sizeof(T)});
    return true;
}

/// As in ONNX Runtime, one element of any rank will do for a scalar. A picture with no axes is a batch of one.
ingot_tensor as_declared(const ingot_port& port, ingot_tensor tensor) {
    static constexpr i64 kOne = 1;
    if (holds_pictures(port) && tensor.ndim == 0) {
        tensor.ndim = 1;
        tensor.shape = const_cast<i64*>(&kOne);
        tensor.strides = nullptr;
    }
    while (port.ndim == 0 && tensor.ndim > 0 && tensor.shape != nullptr && tensor.shape[tensor.ndim - 1] == 1) {
        --tensor.ndim;
    }
    return tensor;
}

bool check_input(const ingot_port& port, const ingot_value& value, Status& status) {
    TensorCheck check("input", port, status);
    if (value.kind == INGOT_NONE && port.optional != 0) {
        return true;
    }
    if (port.kind == INGOT_SEQUENCE) {
        return value.kind == INGOT_SEQUENCE ? check.accepts_items(value) : check.fail() << " must be a sequence";
    }
    return value.kind == INGOT_TENSOR ? check.accepts(as_declared(port, value.tensor), port.shape)
                                      : check.fail() << " must be a tensor";
}

bool is_utf8(const u8* bytes, i64 length) {
    u8 all_bits = 0;
    for (i64 at = 0; at < length; ++at) {
        all_bits |= bytes[at];
    }
    for (i64 at = 0; all_bits >= 0x80 && at < length;) {
        const INGOT_ISA::Utf8Letter letter = INGOT_ISA::first_letter(bytes + at, length - at);
        INGOT_TRY(!letter.is_broken())
        at += letter.bytes;
    }
    return true;
}

/// Makes the slots of a model that has a sequence, an optional, strings or pictures among its inputs.
class InputPacker {
public:
    InputPacker(ingot_instance& instance, Status& status)
        : instance_(instance), model_(*instance.program->model), status_(status) {}

    const ingot_value* pack(const ingot_value* inputs) {
        bool packed = allocate(instance_, kPartCount * port_count(), slots_, status_);
        for (i64 index = 0; packed && index < port_count(); ++index) {
            packed = pack(index, inputs[index]);
        }
        return packed ? slots_ : nullptr;
    }

private:
    i64 port_count() const { return static_cast<i64>(model_.input_count); }
    ingot_tensor& slot(Part part, i64 index) const { return slots_[slot_of(part, index, port_count())].tensor; }

    bool pack(i64 index, const ingot_value& value) {
        static constexpr bool kFlags[] = {false, true};
        const ingot_port& port = model_.inputs[index];
        const bool present = value.kind != INGOT_NONE;
        slot(kFlag, index) = {.data = const_cast<bool*>(&kFlags[present ? 1 : 0])};
        if (port.kind == INGOT_SEQUENCE) {
            return pack_items(index, {value.items, present ? static_cast<i64>(value.item_count) : 0});
        }
        if (holds_pictures(port)) {
            return pack_pictures(port, slot(kData, index) = as_declared(port, value.tensor));
        }
        slot(kData, index) = value.tensor;
        INGOT_TRY(present || fill_with_zeros(port, slot(kData, index)))
        return !holds_strings(port) || pack_strings(port, slot(kData, index), slot(kText, index));
    }

    /// Puts frames in the place of the caller's pictures in `data`.
    bool pack_pictures(const ingot_port& port, ingot_tensor& data) {
        const i64 count = data.shape[0];
        INGOT_TRY(count > 0 || TensorCheck("input", port, status_).fail() << " has no picture")
        pictures::Frame* frames = nullptr;
        INGOT_TRY(allocate(instance_, count, frames, status_))
        const auto* given = reinterpret_cast<const ingot_picture*>(data_of(data));
        for (i64 index = 0; index < count; ++index) {
            INGOT_TRY(accept_picture(port, index, given[index], frames[index], status_))
        }
        data.data = frames;
        data.byte_offset = 0;
        return true;
    }

    /// Puts spans in the place of the caller's strings in `data`.
    bool pack_strings(const ingot_port& port, ingot_tensor& data, ingot_tensor& text) {
        TensorCheck check("input", port, status_);
        const i64 count = bytes_of(data) / i64{sizeof(ingot_string)};
        const auto* strings = reinterpret_cast<const ingot_string*>(count > 0 ? data_of(data) : nullptr);
        i64 total = 0;
        for (i64 index = 0; index < count; ++index) {
            INGOT_TRY(strings[index].length == 0 || strings[index].data != nullptr ||
                      check.fail() << " has NULL data in string " << index)
            INGOT_TRY(strings[index].length <= static_cast<u64>(INGOT_ISA::kLargestText - total) ||
                      check.fail() << " has 2 GB of text or more; give it in parts")
            total += static_cast<i64>(strings[index].length);
        }
        u64* spans = nullptr;
        INGOT_TRY(allocate(instance_, count, spans, status_))
        INGOT_TRY(make_tensor({.code = INGOT_UINT, .bits = 8, .lanes = 1}, Sizes({total}), text))
        auto* letters = static_cast<u8*>(text.data);
        for (i64 index = 0, start = 0; index < count; ++index) {
            const auto length = static_cast<i64>(strings[index].length);
            Run::copy(letters + start, strings[index].data, length);
            INGOT_TRY(is_utf8(letters + start, length) || check.fail()
                                                              << " is not UTF-8 in string " << index << "; convert it")
            spans[index] = INGOT_ISA::make_span(start, length);
            start += length;
        }
        data.data = spans;
        data.byte_offset = 0;
        return true;
    }

    /// Every size is zero unless `wanted` fixes it.
    bool make_tensor(ingot_dtype dtype, Sizes wanted, ingot_tensor& tensor) {
        tensor = {.ndim = static_cast<i32>(wanted.count), .dtype = dtype};
        INGOT_TRY(allocate(instance_, wanted.count, tensor.shape, status_))
        for (i64 axis = 0; axis < wanted.count; ++axis) {
            tensor.shape[axis] = wanted.items[axis] > 0 ? wanted.items[axis] : 0;
        }
        char* data = nullptr;
        INGOT_TRY(allocate(instance_, bytes_of(tensor), data, status_))
        tensor.data = data;
        return true;
    }

    bool fill_with_zeros(const ingot_port& port, ingot_tensor& tensor) {
        INGOT_TRY(make_tensor(port.dtype, {port.shape, port.ndim < 0 ? 0 : port.ndim}, tensor))
        __builtin_memset(tensor.data, 0, bytes_of(tensor));
        return true;
    }

    bool pack_items(i64 index, List<ingot_value> items) {
        const ingot_dtype dtype = model_.inputs[index].dtype;
        const i64 width = dtype.bits / 8;
        i64 total = 0;
        for (const ingot_value& item : items) {
            total += total <= kLargestExtent ? bytes_of(item.tensor) / width : 0;
        }
        ingot_tensor& data = slot(kData, index);
        ingot_tensor& table = slot(kTable, index);
        INGOT_TRY(make_tensor(dtype, Sizes({total}), data))
        INGOT_TRY(make_tensor({.code = INGOT_INT, .bits = 64, .lanes = 1}, Sizes({items.count, kTableWidth}), table))
        auto* row = static_cast<i64*>(table.data);
        i64 offset = 0;
        for (const ingot_value& item : items) {
            row[kOffsetColumn] = offset;
            row[kRankColumn] = item.tensor.ndim;
            for (i32 axis = 0; axis < kLargestOpenRank; ++axis) {
                row[kFirstSizeColumn + axis] = axis < item.tensor.ndim ? item.tensor.shape[axis] : 0;
            }
            if (const i64 bytes = bytes_of(item.tensor); bytes > 0) {
                __builtin_memcpy(data_of(data) + (offset * width), data_of(item.tensor), bytes);
                offset += bytes / width;
            }
            row += kTableWidth;
        }
        return true;
    }

    ingot_instance& instance_;
    const ingot_model& model_;
    Status& status_;
    ingot_value* slots_ = nullptr;
};

/// One output on its way to the caller's `value`.
class Delivery {
public:
    Delivery(ingot_instance& instance, size_t index, ingot_value& value)
        : instance_(instance), index_(index), port_(instance.program->model->outputs[index]), value_(value) {}

    /// Does all that can fail.
    bool prepare(Status& status) {
        if (port_.kind == INGOT_SEQUENCE) {
            return list_items(status);
        }
        INGOT_TRY(!holds_strings(port_) || list_strings(status))
        return !is_present() || !is_callers(instance_, value_.tensor) ||
               check_tensor("output", port_as_made(instance_, index_), value_.tensor, status);
    }

    void deliver() {
        Output& data = part(kData);
        const bool in_place = port_.kind == INGOT_TENSOR && is_callers(instance_, value_.tensor);
        if (!is_present()) {
            value_.kind = INGOT_NONE;
        } else if (port_.kind == INGOT_SEQUENCE) {
            value_ = {.kind = INGOT_SEQUENCE,
                      .items = static_cast<ingot_value*>(part(kItems).memory),
                      .item_count = static_cast<size_t>(part(kTable).shape[0])};
        } else if (in_place) {
            value_.kind = INGOT_TENSOR;
            if (data.memory != data_of(value_.tensor)) {
                __builtin_memcpy(data_of(value_.tensor), data.memory, bytes_of(value_.tensor));
            }
        } else {
            __builtin_memcpy(data.lent_shape, data.shape, data.rank * sizeof(i64));
            value_ = tensor_value(data.memory, data.rank, data.lent_shape, data.lent_strides);
        }
        lend(data, !in_place);
        lend(part(kTable), true);
        lend(part(kItems), true);
        lend(part(kText), true);
        lend(part(kFlag), false);
    }

private:
    Output& part(Part which) const {
        const auto count = static_cast<i64>(instance_.program->model->output_count);
        return instance_.outputs[slot_of(which, static_cast<i64>(index_), count)];
    }

    bool is_present() const { return port_.optional == 0 || *static_cast<const bool*>(part(kFlag).memory); }

    /// Fills in `strides`.
    ingot_value tensor_value(void* data, i64 rank, i64* shape, i64* strides) const {
        for (i64 axis = rank - 1, step = 1; axis >= 0; step *= shape[axis--]) {
            strides[axis] = step;
        }
        return {.kind = INGOT_TENSOR,
                .tensor = {.data = data,
                           .device = {.type = INGOT_CPU, .id = 0},
                           .ndim = static_cast<i32>(rank),
                           .dtype = port_.dtype,
                           .shape = shape,
                           .strides = strides}};
    }

    /// The items point into the data, and their shapes into the table. Their strides lie after them.
    bool list_items(Status& status) {
        const i64 count = part(kTable).shape[0];
        char* memory = nullptr;
        INGOT_TRY(allocate(instance_, count * i64{sizeof(ingot_value) + sizeof(i64[kLargestOpenRank])}, memory, status))
        auto* items = static_cast<ingot_value*>(part(kItems).memory = memory);
        auto* strides = reinterpret_cast<i64*>(items + count);
        for (i64 item = 0; item < count; ++item) {
            i64* row = static_cast<i64*>(part(kTable).memory) + (item * kTableWidth);
            char* data = static_cast<char*>(part(kData).memory) + (row[kOffsetColumn] * (port_.dtype.bits / 8));
            items[item] =
                tensor_value(data, row[kRankColumn], row + kFirstSizeColumn, strides + (item * kLargestOpenRank));
        }
        return true;
    }

    /// Puts strings that point into the text in the place of the spans.
    bool list_strings(Status& status) {
        Output& data = part(kData);
        const i64 count = bytes_of({.ndim = data.rank, .dtype = {.bits = 8}, .shape = data.shape});
        ingot_string* strings = nullptr;
        INGOT_TRY(allocate(instance_, count, strings, status))
        for (i64 index = 0; index < count; ++index) {
            const u64 span = static_cast<const u64*>(data.memory)[index];
            strings[index] = {.data = static_cast<const char*>(part(kText).memory) + INGOT_ISA::span_start(span),
                              .length = static_cast<size_t>(INGOT_ISA::span_length(span))};
        }
        data.memory = strings;
        return true;
    }

    /// Takes back what the last run lent, and lends the new memory if the caller will point at it.
    static void lend(Output& output, bool wanted) {
        Heap::release(output.lent_memory);
        output.lent_memory = wanted ? output.memory : nullptr;
        if (output.lent_memory != nullptr) {
            Heap::keep(output.lent_memory);
        }
    }

    ingot_instance& instance_;
    size_t index_;
    const ingot_port& port_;
    ingot_value& value_;
};

}  // namespace

i64 bytes_of(const ingot_tensor& tensor) {
    i64 bits = tensor.dtype.bits;
    for (i32 axis = 0; axis < tensor.ndim; ++axis) {
        bits *= tensor.shape[axis];
    }
    return (bits + 7) / 8;
}

bool check_tensor(const char* role, const ingot_port& port, const ingot_tensor& tensor, Status& status) {
    return TensorCheck(role, port, status).accepts(tensor, port.shape);
}

ingot_port port_as_made(const ingot_instance& instance, size_t index) {
    ingot_port port = instance.program->model->outputs[index];
    port.ndim = instance.outputs[index].rank;
    port.shape = instance.outputs[index].shape;
    return port;
}

bool accept_inputs(ingot_instance& instance, const ingot_value*& inputs, Status& status) {
    const ingot_model& model = *instance.program->model;
    bool plain = true;
    for (size_t index = 0; index < model.input_count; ++index) {
        INGOT_TRY(check_input(model.inputs[index], inputs[index], status))
        const ingot_port& port = model.inputs[index];
        plain = plain && is_plain_tensor(port) && !holds_strings(port) && !holds_pictures(port);
    }
    inputs = plain ? inputs : InputPacker(instance, status).pack(inputs);
    return plain || inputs != nullptr;
}

void offer_outputs(ingot_instance& instance, const ingot_value* inputs, const ingot_value* outputs) {
    const ingot_model& model = *instance.program->model;
    const auto is_filled_in_place = [&](size_t index) {
        return model.outputs[index].kind == INGOT_TENSOR && is_callers(instance, outputs[index].tensor);
    };
    // If one is unusable the run will fail, and should leave the others as they are.
    bool usable = true;
    for (size_t index = 0; index < model.output_count; ++index) {
        Status unreported(nullptr);
        usable = usable && (!is_filled_in_place(index) ||
                            check_tensor("output", model.outputs[index], outputs[index].tensor, unreported));
    }
    for (size_t index = 0; index < model.output_count; ++index) {
        const ingot_tensor& tensor = outputs[index].tensor;
        bool apart = usable && is_plain_tensor(model.outputs[index]) && !holds_strings(model.outputs[index]) &&
                     is_filled_in_place(index);
        for (size_t other = 0; apart && other < model.input_count; ++other) {
            apart = !holds_pictures(model.inputs[other]) &&
                    !overlap(tensor, inputs[other].tensor);  // planes may lie anywhere
        }
        for (size_t other = 0; apart && other < model.output_count; ++other) {
            apart = other == index || !is_filled_in_place(other) || !overlap(tensor, outputs[other].tensor);
        }
        instance.outputs[index].offered = apart ? &tensor : nullptr;
    }
}

bool deliver_outputs(ingot_instance& instance, ingot_value* outputs, Status& status) {
    const size_t count = instance.program->model->output_count;
    for (size_t index = 0; index < count; ++index) {
        INGOT_TRY(Delivery(instance, index, outputs[index]).prepare(status))
    }
    for (size_t index = 0; index < count; ++index) {
        Delivery(instance, index, outputs[index]).deliver();
    }
    return true;
}

}  // namespace ingot::runtime
