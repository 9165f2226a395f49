#include "onnx/import/importer.h"

#include <algorithm>

#include "contract/sequence_table.h"
#include "onnx/control/branching.h"
#include "onnx/control/form.h"
#include "onnx/control/open_rank.h"
#include "onnx/file/node_order.h"
#include "onnx/import/custom_operator.h"
#include "onnx/import/element_types.h"
#include "onnx/import/flatten.h"
#include "onnx/import/input_sizes.h"
#include "onnx/import/operator_table.h"
#include "onnx/import/states.h"
#include "onnx/import/strings.h"

namespace ingot::onnx {
namespace {

void find_unsupported(const GraphProto& graph, const CustomOperators& custom,
                      std::map<std::string, std::string>& first_nodes) {
    for (const NodeProto& node : graph.nodes) {
        if ((!node.domain.empty() || find_operator(node.op_type) == nullptr) && custom.find(node) == nullptr) {
            first_nodes.emplace(qualified_name(node), label_of(node));
        }
        for (const Attribute& attribute : node.attributes) {
            if (attribute.graph) {
                find_unsupported(*attribute.graph, custom, first_nodes);
            }
        }
    }
}

void refuse_unsupported(const GraphProto& graph, const CustomOperators& custom) {
    std::map<std::string, std::string> first_nodes;
    find_unsupported(graph, custom, first_nodes);
    if (!first_nodes.empty()) {
        fail(
            "unsupported operators: {}; export the model without them, or give their code with --op NAME=file.cpp (see "
            "docs/guide/custom-operators.md)",
            join(first_nodes, ", ", [](const auto& entry) {
                return fmt::format("{} (node {})", in_quotes(entry.first), in_quotes(entry.second));
            }));
    }
}

/// A type of the form [optional] [sequence of] tensor.
struct DeclaredType {
    const TypeProto* tensor;
    bool is_optional;
    bool is_sequence;

    explicit DeclaredType(const TypeProto& type)
        : tensor(&type),
          is_optional(unwrap(TypeProto::Kind::kOptional)),
          is_sequence(unwrap(TypeProto::Kind::kSequence)) {}

private:
    bool unwrap(TypeProto::Kind kind) {
        const bool matches = tensor->kind == kind && tensor->element;
        tensor = matches ? tensor->element.get() : tensor;
        return matches;
    }
};

void refuse_packed_items(const Port& port) {
    if (port.element_type == ElementType::kString) {
        fail("{} is a sequence of strings; make it one tensor", in_quotes(port.name));
    }
    if (traits(port.element_type).bits < 8) {
        fail("{} is a sequence of {}; cast its items to a type of at least 8 bits", in_quotes(port.name),
             port.element_type);
    }
}

void refuse_zero_byte(const std::string& name) {
    if (name.find('\0') != std::string::npos) {
        fail("the name {} holds a zero byte, where it would end in C; rename it", in_quotes(name));
    }
}

/// The shape of a sequence's port: -1 for each size that is not a constant.
Shape fixed_sizes(const Shape& shape) {
    return mapped(shape, [](const Size& size) { return Size(size.constant().value_or(-1)); });
}

ShapePattern item_shapes(const Port& port) {
    ShapePattern pattern = port.has_rank ? ShapePattern{.fewest_axes = length(port.shape)} : ShapePattern::any();
    for (const Size& size : port.shape) {
        pattern.sizes.push_back(size == -1 ? std::nullopt : std::optional(size));
    }
    return pattern;
}

Port output_port(const ValueInfo& output, const Form& form) {
    refuse_zero_byte(output.name);
    Port port{.name = output.name, .element_type = form.type.value(), .shape = form.shapes.filled(-1)};
    port.has_rank = form.is_sequence ? form.shapes.has_one_rank() : !form.has_open_rank();
    if (form.is_sequence) {
        port.kind = Port::Kind::kSequence;
        refuse_packed_items(port);
        port.shape = port.has_rank ? fixed_sizes(port.shape) : Shape();
    }
    const std::optional<std::vector<Dimension>>& declared = DeclaredType(output.type).tensor->shape;
    for (std::size_t axis = 0; axis < port.shape.size(); ++axis) {
        port.axis_names.push_back(declared && declared->size() == port.shape.size() ? (*declared)[axis].name : "");
    }
    return port;
}

/// The caller gives a map as two vectors.
std::vector<ValueInfo> halves_of(const ValueInfo& map) {
    if (!map.type.element || map.type.element->kind != TypeProto::Kind::kTensor) {
        fail("input {} must map its keys to numbers or strings", in_quotes(map.name));
    }
    const auto half = [&](const char* suffix, i64 data_type) {
        const std::vector<Dimension> shape{{.name = map.name + ".entries"}};
        return ValueInfo{map.name + suffix, {.kind = TypeProto::Kind::kTensor, .data_type = data_type, .shape = shape}};
    };
    return {half(".keys", map.type.data_type), half(".values", map.type.element->data_type)};
}

/// Notes the keys of a row of maps, which are constant.
void list_keys(const Binding& maps, Port& port) {
    if (maps.value->rank() != 2) {
        fail("output {} is a map; pass it through DictVectorizer or CastMap", in_quotes(port.name));
    }
    if (maps.keys->is_string()) {
        port.string_keys = constant_strings(*maps.keys);
    } else {
        port.integer_keys = constant_of(maps.keys->value)->integers();
    }
}

/// Makes the model's signature, around what `import_graph` does.
class Importer {
public:
    /// `narrowed` is empty, or what `narrowed_inputs` has made of an earlier import.
    Importer(const GraphProto& graph, const ImportOptions& options, const CustomOperators& custom,
             std::vector<Port> narrowed = {})
        : graph_(graph), options_(options), narrowed_(std::move(narrowed)), index_(graph, custom) {}

    Model run() {
        import_inputs();
        try {
            import_outputs(import_graph(scope_, graph_));
        } catch (const Error& error) {
            const auto open =
                std::ranges::find_if(model_.inputs, [](const Port& port) { return port.rank.has_value(); });
            if (open == model_.inputs.end()) {
                throw;
            }
            fail("{}. Input {} has no shape, and every rank failed; give it one with --shape to see why that one does",
                 error.what(), in_quotes(open->name));
        }
        return std::move(model_);
    }

private:
    void import_inputs() {
        std::vector<const ValueInfo*> declared;
        std::vector<ValueInfo> inputs;
        for (const ValueInfo& input : graph_.inputs) {
            if (index_.initializer(input.name) == nullptr && !options_.supplied.contains(input.name)) {
                declared.push_back(&input);
                append(inputs, input.type.kind == TypeProto::Kind::kMap ? halves_of(input) : std::vector{input});
            }
        }
        // A shape that is fixed fixes its named sizes in the other inputs too, unless two of them disagree.
        for (const auto& [name, shape] : options_.shapes) {
            const auto found = std::ranges::find(inputs, name, &ValueInfo::name);
            if (found == inputs.end()) {
                fail("--shape names {}, but the inputs are {}", in_quotes(name),
                     join(inputs, ", ", [](const ValueInfo& input) { return in_quotes(input.name); }));
            }
            note_given_shape("--shape", name, *DeclaredType(found->type).tensor, shape, given_sizes_);
        }
        for (const ValueInfo& input : inputs) {
            concerning("input " + in_quotes(input.name), [&] { add_input(input); });
        }
        define_inputs(declared, inputs);
        define_supplied_inputs();
        for (const auto& [name, size] : options_.dims) {
            if (!given_sizes_.contains(name) || given_sizes_.at(name) != size) {
                fail("--dim {}={} fits no input: none has a size of that name, or --shape gives it another value",
                     in_quotes(name), size);
            }
        }
    }

    /// `ports` has two for each map among `declared`.
    void define_inputs(const std::vector<const ValueInfo*>& declared, const std::vector<ValueInfo>& ports) {
        std::size_t taken = 0;
        const auto next = [&] {
            const std::size_t index = taken++;
            return bind_input(ports[index], model_.inputs[index], model_.graph->parameters()[index]);
        };
        for (const ValueInfo* input : declared) {
            Binding binding = next();
            if (input->type.kind == TypeProto::Kind::kMap) {
                const auto keys = std::make_shared<const Binding>(std::exchange(binding, next()));
                builder_.require_equal(keys->value->count(), binding.value->count(), "the numbers of keys and values");
                binding.value = builder_.reshape(binding.value, keys->value->shape());
                binding.keys = keys;
            }
            scope_.define(input->name, binding);
        }
    }

    void define_supplied_inputs() {
        for (const ValueInfo& input : graph_.inputs) {
            if (const auto found = options_.supplied.find(input.name); found != options_.supplied.end()) {
                builder_.set_name(input.name);
                const ElementType type = element_type(input.type.data_type);
                scope_.define(input.name,
                              {.value = builder_.cast(found->second(scope_), traits(type).carrier), .type = type});
            }
        }
    }

    Size size_of(const Dimension& dimension, const DeclaredType& type, const std::string& input, std::size_t axis) {
        const std::string origin = fmt::format("axis {} of input {}", axis, in_quotes(input));
        if (dimension.value) {
            return builder_.require_extent(*dimension.value, origin);
        }
        if (!dimension.has_name()) {
            return builder_.new_symbol(origin);
        }
        if (const auto shared = options_.shared_sizes.find(dimension.name); shared != options_.shared_sizes.end()) {
            return shared_.try_emplace(dimension.name, builder_.new_symbol(origin, shared->second)).first->second;
        }
        if (const auto fixed = options_.dims.find(dimension.name); fixed != options_.dims.end()) {
            given_sizes_.insert(*fixed);
            return fixed->second;
        }
        const auto given = given_sizes_.find(dimension.name);
        const std::optional<i64> shared = given != given_sizes_.end() ? given->second : std::nullopt;
        return shared && !type.is_sequence && !type.is_optional
                   ? *shared
                   : builder_.new_symbol(fmt::format("{} ({})", in_quotes(dimension.name), origin));
    }

    /// The symbols of an earlier import are made again.
    Port renewed(Port port) {
        for (Size& size : port.shape) {
            if (const Atom* symbol = size.as_atom()) {
                size = renewed_.try_emplace(symbol->id, builder_.new_symbol(symbol->origin)).first->second;
            }
        }
        return port;
    }

    Port input_port(const ValueInfo& input) {
        const DeclaredType declared(input.type);
        if (declared.tensor->kind != TypeProto::Kind::kTensor) {
            fail("its type is not a tensor, a sequence of tensors, an optional one of those, or a map");
        }
        refuse_zero_byte(input.name);
        Port port{.name = input.name, .element_type = element_type_or_string(declared.tensor->data_type)};
        if (const auto fixed = options_.shapes.find(input.name); fixed != options_.shapes.end()) {
            port.shape.assign(fixed->second.begin(), fixed->second.end());
        } else if (declared.tensor->shape) {
            for (const Dimension& dimension : *declared.tensor->shape) {
                port.shape.push_back(size_of(dimension, declared, input.name, port.shape.size()));
                port.axis_names.push_back(dimension.name);
            }
        } else {
            port.has_rank = false;
        }
        if (!port.has_rank && !declared.is_sequence) {
            const std::string origin = "the shape of input " + in_quotes(input.name);
            port.rank = builder_.new_symbol(origin, {.low = 0, .high = kLargestOpenRank});
            std::generate_n(std::back_inserter(port.shape), kLargestOpenRank,
                            [&] { return builder_.new_symbol(origin); });
        }
        port.axis_names.resize(port.shape.size());
        return port;
    }

    /// Adds the port and its first parameter. `bind_input` adds the others, which come after those of all ports.
    void add_input(const ValueInfo& input) {
        Port& port = model_.inputs.emplace_back(input_port(input));
        if (const std::size_t index = model_.inputs.size() - 1; index < narrowed_.size() && narrowed_[index].has_rank) {
            port = renewed(narrowed_[index]);
        }
        Shape shape = port.shape;
        if (DeclaredType(input.type).is_sequence) {
            refuse_packed_items(port);
            shape = {builder_.new_symbol("the items of input " + in_quotes(input.name))};
            port.shape = fixed_sizes(port.shape);
        }
        model_.graph->add_parameter(storage_type(port.element_type, shape));
    }

    Binding bind_input(const ValueInfo& input, Port& port, Value* stored) {
        const DeclaredType declared(input.type);
        const auto add_part = [&](runtime::Part part, const Type& type) {
            port.parts[part] = length(model_.graph->parameters());
            return model_.graph->add_parameter(type);
        };
        builder_.set_name(input.name);
        Binding binding =
            from_storage(builder_, stored, port.element_type, declared.is_sequence ? stored->shape() : port.shape);
        binding.rank = port.rank;
        if (declared.is_sequence) {
            port.kind = Port::Kind::kSequence;
            const Size count = builder_.new_symbol("the length of input " + in_quotes(input.name));
            Value* table = add_part(runtime::kTable, {.dtype = DType::kI64, .shape = {count, runtime::kTableWidth}});
            binding = sequence_binding(binding.type, {.dtype = binding.value->dtype(),
                                                      .data = binding.value,
                                                      .table = table,
                                                      .packed_shapes = item_shapes(port)});
        }
        if (binding.is_string()) {
            const Size bytes = builder_.new_symbol("the text of input " + in_quotes(input.name), kTextRange);
            binding.text = add_part(runtime::kText, {.dtype = DType::kU8, .shape = {bytes}});
        }
        if (declared.is_optional) {
            binding.present = builder_.read_sizes(add_part(runtime::kFlag, {.dtype = DType::kBool}))[0];
        }
        return binding;
    }

    void import_outputs(const Bindings& outputs) {
        Values results(outputs.size());
        for (std::size_t index = 0; index < outputs.size(); ++index) {
            const ValueInfo& output = graph_.outputs[index];
            builder_.set_name(output.name);
            Binding binding = outputs[index];
            binding.keys = nullptr;
            Form form = form_of(binding);
            if (form.has_open_rank()) {
                form.shapes = form.shapes.last(kLargestOpenRank);
            }
            const Values parts = to_parts(builder_, form, binding);
            Port& port = model_.outputs.emplace_back(output_port(output, form));
            port.rank = port.has_rank ? std::nullopt : outputs[index].rank;
            results[index] = to_storage(builder_, {.value = parts[0], .type = port.element_type});
            if (form.is_sequence) {
                port.parts[runtime::kTable] = length(results);
                results.push_back(parts[1]);
            }
            if (binding.is_string()) {
                port.parts[runtime::kText] = length(results);
                results.push_back(parts[1]);
            }
            if (outputs[index].keys) {
                list_keys(outputs[index], port);
            }
            if (form.is_optional) {
                port.parts[runtime::kFlag] = length(results);
                results.push_back(parts.back());
            }
        }
        model_.graph->set_results(results);
    }

    const GraphProto& graph_;
    const ImportOptions& options_;
    std::vector<Port> narrowed_;
    std::map<i64, Size> renewed_;
    std::map<std::string, Size> shared_;
    Model model_;
    Builder builder_{*model_.graph};
    GraphIndex index_;
    Scope scope_{index_, builder_};
    NamedSizes given_sizes_;  // by the options
};

}  // namespace

Model import_model(const ModelProto& proto, const ImportOptions& options) {
    GraphProto graph = flatten_model(proto);
    put_states_last(graph, options.states);
    const CustomOperators custom(options.custom_operators);
    refuse_unsupported(graph, custom);
    try {
        Model model = Importer(graph, options, custom).run();
        if (auto narrowed = options.shared_sizes.empty() ? narrowed_inputs(model) : std::nullopt) {
            model = {};
            model = Importer(graph, options, custom, std::move(*narrowed)).run();
        }
        keep_states(model, options);
        model.metadata = proto.metadata;
        return model;
    } catch (const ImportLimit& limit) {
        fail("{}", limit.what());
    }
}

}  // namespace ingot::onnx
