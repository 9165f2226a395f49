// Ingot's C ABI for C++17: RAII, exceptions, and loading a library by path.
//
//     ingot::Instance model = ingot::Library("resnet50.dll").create();    // or, linked: INGOT_LINKED(resnet50)
//     const auto& outputs = model.run({{"image", pixels}});
//     const float* logits = outputs[0].data<float>();
#ifndef INGOT_INGOT_HPP
#define INGOT_INGOT_HPP

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>
#include <utility>
#include <vector>

#include "abi.h"
#include "devices.h"
#include "labels.h"
#include "pictures.h"

#ifdef _WIN32
// As <windows.h> declares them, so that it may be included too, but need not be.
struct HINSTANCE__;  // NOLINT(readability-identifier-naming)
extern "C" {
__declspec(dllimport) HINSTANCE__* __stdcall LoadLibraryW(const wchar_t*);
__declspec(dllimport) int __stdcall FreeLibrary(HINSTANCE__*);
__declspec(dllimport) std::intptr_t(__stdcall* __stdcall GetProcAddress(HINSTANCE__*, const char*))();
__declspec(dllimport) unsigned long __stdcall GetLastError();
}
#else
#include <dlfcn.h>
#endif

/// The functions of a model that the program is linked to, for `Instance`. Include NAME.h first.
#define INGOT_LINKED(name) \
    (ingot_model_api{name##_model, name##_create, name##_run, name##_run_values, name##_destroy, name##_query})

namespace ingot {
inline namespace v2 {

class Exception : public std::runtime_error {
public:
    Exception(std::int32_t code, const std::string& message) : std::runtime_error(message), code_(code) {}

    /// INGOT_INVALID_INPUT, for instance.
    std::int32_t code() const noexcept { return code_; }

private:
    std::int32_t code_;
};

/// A shape, a type and a pointer. It does not own the elements, which are numbers, `ingot_picture`s, or anything like a
/// `std::string`.
class TensorView {
public:
    template <class T>
    TensorView(const T* data, std::vector<std::int64_t> shape) : TensorView(data, dtype_for<T>(), std::move(shape)) {
        list_strings(data);
    }
    /// Of a span or a container, which must have as many elements as the shape.
    template <class Elements, class = decltype(std::declval<const Elements&>().data())>
    TensorView(const Elements& elements, std::vector<std::int64_t> shape)
        : TensorView(elements.data(), dtype_for<std::decay_t<decltype(*elements.data())>>(), std::move(shape)) {
        if (static_cast<std::size_t>(elements.size()) != size()) {
            throw Exception(INGOT_INVALID_INPUT, "a tensor of shape " + text_of(shape_) + " cannot be made of " +
                                                     std::to_string(elements.size()) + " elements");
        }
        list_strings(elements.data());
    }
    /// For the types that C++ lacks, such as float16.
    TensorView(const void* data, ingot_dtype dtype, std::vector<std::int64_t> shape)
        : data_(data), dtype_(dtype), shape_(std::move(shape)), strides_(shape_.size()) {
        std::uint64_t step = 1;  // an impossible shape is the library's to refuse
        for (std::size_t axis = shape_.size(); axis-- > 0; step *= static_cast<std::uint64_t>(shape_[axis])) {
            strides_[axis] = static_cast<std::int64_t>(step);
        }
    }
    explicit TensorView(const ingot_tensor& tensor)
        : TensorView(tensor.data, tensor.dtype, {tensor.shape, tensor.shape + tensor.ndim}) {
        *this = on(tensor.device, tensor.byte_offset);
    }

    /// The same, where the pointer is to a GPU's memory. For OpenCL it is a `cl_mem`.
    TensorView on(ingot_device device, std::uint64_t byte_offset = 0) const {
        TensorView view = *this;
        view.device_ = device;
        if (device.type == INGOT_OPENCL) {
            view.byte_offset_ += byte_offset;
        } else {
            view.data_ = static_cast<const char*>(data_) + byte_offset;
        }
        return view;
    }

    /// Throws if the elements are not of type `T`.
    template <class T>
    const T* data() const {
        static_assert(!kIsText<T>, "call strings()");
        if (dtype_.code != dtype_for<T>().code || dtype_.bits != dtype_for<T>().bits) {
            throw Exception(INGOT_INVALID_ARGUMENT, "the tensor's elements are of another type; see dtype()");
        }
        return static_cast<const T*>(data_);
    }
    /// Throws if the elements are not strings.
    std::vector<std::string_view> strings() const {
        std::vector<std::string_view> views;
        const auto* elements = data<ingot_string>();
        for (std::size_t index = 0; index < size(); ++index) {
            views.emplace_back(elements[index].data, elements[index].length);
        }
        return views;
    }
    const void* bytes() const noexcept { return data_; }
    ingot_device device() const noexcept { return device_; }
    ingot_dtype dtype() const noexcept { return dtype_; }
    const std::vector<std::int64_t>& shape() const noexcept { return shape_; }

    /// The number of elements: 0 for an impossible shape, which is the library's to refuse.
    std::size_t size() const noexcept {
        std::size_t count = 1;
        for (const std::int64_t extent : shape_) {
            count *= extent > 0 ? static_cast<std::size_t>(extent) : 0;
        }
        return count;
    }

    /// Valid while this view is.
    ingot_tensor c_tensor() const noexcept {
        ingot_tensor tensor{};
        tensor.data = const_cast<void*>(data_);
        tensor.device = device_;
        tensor.byte_offset = byte_offset_;
        tensor.ndim = static_cast<std::int32_t>(shape_.size());
        tensor.dtype = dtype_;
        tensor.shape = const_cast<std::int64_t*>(shape_.data());
        tensor.strides = const_cast<std::int64_t*>(strides_.data());
        return tensor;
    }

private:
    friend class Instance;
    friend class NamedTensor;

    template <class T>
    static constexpr bool kIsText = std::is_convertible_v<const T&, std::string_view>;

    template <class T>
    void list_strings([[maybe_unused]] const T* data) {
        if constexpr (kIsText<T>) {
            strings_ = std::make_shared<std::vector<ingot_string>>();
            for (std::size_t index = 0; index < size(); ++index) {
                const std::string_view text = data[index];
                strings_->push_back({text.data(), text.size()});
            }
            data_ = strings_->data();
        }
    }

    /// As "[1, 3, ?]".
    static std::string text_of(const std::vector<std::int64_t>& shape) {
        std::string text;
        for (const std::int64_t extent : shape) {
            text += (text.empty() ? "" : ", ") + (extent < 0 ? "?" : std::to_string(extent));
        }
        return "[" + text + "]";
    }

    template <class T>
    static constexpr ingot_dtype dtype_for() {
        if constexpr (kIsText<T> || std::is_same_v<T, ingot_string>) {
            return {INGOT_STRING, 8 * sizeof(ingot_string), 1};
        } else if constexpr (std::is_same_v<T, ingot_picture>) {
            return {INGOT_PICTURE, 8, 1};
        } else {
            static_assert(std::is_arithmetic_v<T>, "give the ingot_dtype of such elements yourself");
            const std::uint8_t integer = std::is_signed_v<T> ? INGOT_INT : INGOT_UINT;
            const std::uint8_t number = std::is_floating_point_v<T> ? std::uint8_t{INGOT_FLOAT} : integer;
            return {std::is_same_v<T, bool> ? std::uint8_t{INGOT_BOOL} : number, 8 * sizeof(T), 1};
        }
    }

    const void* data_;
    ingot_dtype dtype_;
    std::vector<std::int64_t> shape_;
    std::vector<std::int64_t> strides_;
    ingot_device device_ = {INGOT_CPU, 0};
    std::uint64_t byte_offset_ = 0;
    std::shared_ptr<std::vector<ingot_string>> strings_;  // what `data_` points to, for C++'s own kinds of string
};

/// An input or output by its name in the model. It does not own the elements.
class NamedTensor {
public:
    NamedTensor(std::string name, TensorView view) : name_(std::move(name)), view_(std::move(view)) {}
    /// A span, a container or an array takes the model's shape. Its length decides a size that is not fixed.
    template <class Elements, class = decltype(std::data(std::declval<const Elements&>()))>
    NamedTensor(std::string name, const Elements& elements)
        : name_(std::move(name)),
          view_(std::data(elements), {static_cast<std::int64_t>(std::size(elements))}),
          is_flat_(true) {}

    /// One picture. A container of them is a batch.
    template <class Picture, std::enable_if_t<std::is_same_v<Picture, ingot_picture>, int> = 0>
    NamedTensor(std::string name, const Picture& picture) : name_(std::move(name)), view_(&picture, {1}) {}

    const std::string& name() const noexcept { return name_; }

    /// Throws if the length does not fit the port.
    TensorView view_for(const ingot_port& port) const {
        if (!is_flat_) {
            return view_;
        }
        std::vector<std::int64_t> shape(port.shape, port.shape + (port.ndim > 0 ? port.ndim : 0));
        const std::string about =
            "'" + name_ + "' has the shape " + (port.ndim < 0 ? "[...]" : TensorView::text_of(shape));
        const std::int64_t count = view_.shape()[0];
        std::int64_t fixed = 1;
        std::vector<std::int64_t*> open;
        for (std::int64_t& extent : shape) {
            extent < 0 ? open.push_back(&extent) : void(fixed *= extent);
        }
        if (port.ndim < 0 || open.size() > 1 || (!open.empty() && fixed == 0)) {
            throw Exception(INGOT_INVALID_INPUT, about + ", which a length does not decide; give {elements, {shape}}");
        }
        if (open.empty() ? count != fixed : count % fixed != 0) {
            throw Exception(INGOT_INVALID_INPUT, about + ", which " + std::to_string(count) +
                                                     " elements do not fit: " + "it takes " +
                                                     (open.empty() ? "" : "a multiple of ") + std::to_string(fixed));
        }
        if (!open.empty()) {
            *open[0] = count / fixed;
        }
        TensorView shaped(view_.bytes(), view_.dtype(), std::move(shape));
        shaped.strings_ = view_.strings_;
        return shaped;
    }

private:
    std::string name_;
    TensorView view_;
    bool is_flat_ = false;
};

/// A setting for a run, which throws INGOT_CANCELLED soon after any thread has set the flag.
inline ingot_setting cancel_on(const std::atomic<bool>& flag) noexcept { return {"cancel", &flag}; }

/// A setting for an instance, which then treats numbers below about 1e-38 as zero. Some processors are slow on those.
inline ingot_setting zero_denormals() noexcept { return {"denormals", "zero"}; }

struct InstanceOptions {
    std::int32_t threads = 0;  // all usable cores
    std::string device = "cpu";
    std::vector<ingot_setting> settings = {};
};

/// The threads and the memory to run one model, one call at a time. It keeps its library loaded.
class Instance {
public:
    using Settings = std::vector<ingot_setting>;

    explicit Instance(const ingot_model_api& api, const InstanceOptions& options = {},
                      std::shared_ptr<void> library = nullptr)
        : api_(api), instance_(nullptr, Destroy{api.destroy, std::move(library)}) {
        const ingot_options plain{options.threads, options.device.c_str(), options.settings.data(),
                                  options.settings.size()};
        ingot_instance* created = nullptr;
        ingot_error error;
        check(api_.create(&plain, &created, &error), error);
        instance_.reset(created);
    }

    const ingot_model& model() const { return *api_.model(); }
    ingot_instance* get() const noexcept { return instance_.get(); }

    /// "device", "instruction_set", "dot_product", "matrix_unit" or "threads"; with GPU code also "device_name" and
    /// "passed_over". Empty for any other key.
    std::string query(const char* key) const {
        const char* answer = api_.query(get(), key);
        return answer != nullptr ? answer : "";
    }

    /// The outputs come in the model's order. They lie in the instance's memory, and last until the next run ends.
    std::vector<TensorView> run(const std::vector<TensorView>& inputs, const Settings& settings = {}) {
        std::vector<ingot_value> outputs(model().output_count);
        run_tensors(inputs, outputs, settings);
        std::vector<TensorView> views;
        views.reserve(outputs.size());
        for (const ingot_value& output : outputs) {
            views.emplace_back(output.tensor);
        }
        return views;
    }

    /// The same with the inputs by name, in any order.
    std::vector<TensorView> run(const std::vector<NamedTensor>& inputs, const Settings& settings = {}) {
        return run(in_order("input", model().inputs, model().input_count, inputs), settings);
    }
    std::vector<TensorView> run(std::initializer_list<NamedTensor> inputs, const Settings& settings = {}) {
        return run(std::vector<NamedTensor>(inputs), settings);
    }

    /// Where `run` gives that output.
    std::size_t output_index(std::string_view name) const {
        return index_of("output", model().outputs, model().output_count, name);
    }

    /// What the columns of a ZipMap output stand for: a vector of strings or of `std::int64_t`.
    TensorView output_keys(std::string_view name) const {
        const ingot_tensor* keys = ingot_port_keys(&model().outputs[output_index(name)]);
        if (keys == nullptr) {
            throw Exception(INGOT_INVALID_ARGUMENT,
                            "output '" + std::string(name) + "' has no keys: no ZipMap makes it");
        }
        return TensorView(*keys);
    }

    /// The names of the classes, if the library was compiled with `--labels`. They last while it is loaded.
    std::vector<std::string_view> labels() const {
        const ingot_labels all = ingot_model_labels(&model());
        return {all.names, all.names + all.count};
    }

    /// The highest of one picture's or one text's scores, in order. For a row of a batch give `{pointer, {classes}}`.
    std::vector<ingot_class> top(const TensorView& scores, std::size_t count = 5) const {
        const auto size = static_cast<std::int64_t>(scores.size());
        if (std::find(scores.shape().begin(), scores.shape().end(), size) == scores.shape().end()) {
            throw Exception(INGOT_INVALID_ARGUMENT, "top takes one score for each class, not the shape " +
                                                        TensorView::text_of(scores.shape()) +
                                                        "; give each row by itself");
        }
        std::vector<ingot_class> best(count < scores.size() ? count : scores.size());
        best.resize(ingot_top_classes(&model(), scores.data<float>(), scores.size(), best.data(), best.size()));
        return best;
    }

    /// Writes the outputs to the caller's memory, which `outputs` must view with the right types and shapes.
    void run_into(const std::vector<TensorView>& inputs, const std::vector<TensorView>& outputs,
                  const Settings& settings = {}) {
        for (const TensorView& output : outputs) {
            if (output.strings_ != nullptr) {
                throw Exception(INGOT_INVALID_ARGUMENT, "an output of strings is written to elements of ingot_string");
            }
        }
        std::vector<ingot_value> values = c_values(outputs);
        run_tensors(inputs, values, settings);
    }
    void run_into(std::initializer_list<NamedTensor> inputs, std::initializer_list<NamedTensor> outputs,
                  const Settings& settings = {}) {
        run_into(in_order("input", model().inputs, model().input_count, inputs),
                 in_order("output", model().outputs, model().output_count, outputs), settings);
    }

    /// Gives back the memory that is idle between runs. The last run's outputs stay.
    void trim() {
        if (trim_ == nullptr) {
            throw Exception(INGOT_UNSUPPORTED,
                            "for a linked model call NAME_trim(instance.get()); a library of Ingot 0.1.0 has none");
        }
        if (const std::int32_t code = trim_(get()); code != INGOT_OK) {
            throw Exception(code, "cannot trim an instance that is running, or whose device has failed");
        }
    }

    /// For sequences, optionals and the settings of one run. The outputs last as those of `run` do.
    std::vector<ingot_value> run_values(const std::vector<ingot_value>& inputs, const Settings& settings = {}) {
        std::vector<ingot_value> outputs(model().output_count);
        ingot_error error;
        check(api_.run_values(get(), inputs.data(), inputs.size(), outputs.data(), outputs.size(), settings.data(),
                              settings.size(), &error),
              error);
        return outputs;
    }

private:
    friend class Library;

    struct Destroy {
        void (*destroy)(ingot_instance*);
        std::shared_ptr<void> library;

        void operator()(ingot_instance* instance) const { destroy(instance); }
    };

    static void check(std::int32_t code, const ingot_error& error) {
        if (code != INGOT_OK) {
            throw Exception(code, error.message);
        }
    }

    static std::size_t index_of(const std::string& role, const ingot_port* ports, std::size_t count,
                                std::string_view name) {
        std::string names;
        for (std::size_t index = 0; index < count; ++index) {
            if (name == ports[index].name) {
                return index;
            }
            names += (index == 0 ? "'" : ", '") + std::string(ports[index].name) + "'";
        }
        throw Exception(INGOT_INVALID_INPUT, "the model has no " + role + " '" + std::string(name) + "', but " +
                                                 (count == 0 ? "none at all" : names));
    }

    static std::vector<TensorView> in_order(const std::string& role, const ingot_port* ports, std::size_t count,
                                            const std::vector<NamedTensor>& tensors) {
        std::vector<const NamedTensor*> found(count);
        for (const NamedTensor& tensor : tensors) {
            if (std::exchange(found[index_of(role, ports, count, tensor.name())], &tensor) != nullptr) {
                throw Exception(INGOT_INVALID_INPUT, role + " '" + tensor.name() + "' is given twice");
            }
        }
        std::vector<TensorView> views;
        for (std::size_t index = 0; index < count; ++index) {
            if (found[index] == nullptr) {
                throw Exception(INGOT_INVALID_INPUT, role + " '" + ports[index].name + "' is missing");
            }
            views.push_back(found[index]->view_for(ports[index]));
        }
        return views;
    }

    static std::vector<ingot_value> c_values(const std::vector<TensorView>& views) {
        std::vector<ingot_value> values;
        values.reserve(views.size());
        for (const TensorView& view : views) {
            values.push_back({INGOT_TENSOR, view.c_tensor(), nullptr, 0});
        }
        return values;
    }

    void run_tensors(const std::vector<TensorView>& inputs, std::vector<ingot_value>& outputs,
                     const Settings& settings) {
        for (std::size_t index = 0; index < model().output_count; ++index) {
            if (const ingot_port& port = model().outputs[index]; port.kind != INGOT_TENSOR || port.optional != 0) {
                throw Exception(INGOT_INVALID_ARGUMENT, "output '" + std::string(port.name) +
                                                            "' is a sequence or an optional; call run_values");
            }
        }
        const std::vector<ingot_value> values = c_values(inputs);
        ingot_error error;
        check(api_.run_values(get(), values.data(), values.size(), outputs.data(), outputs.size(), settings.data(),
                              settings.size(), &error),
              error);
    }

    ingot_model_api api_;
    std::unique_ptr<ingot_instance, Destroy> instance_;
    std::int32_t (*trim_)(ingot_instance*) = nullptr;
};

/// A shared library, loaded by its path. A library is code: load only what you would run.
class Library {
public:
    explicit Library(const std::filesystem::path& path) {
        const auto name = path.u8string();
        name_.assign(name.begin(), name.end());
        examine(path);
        open(std::filesystem::absolute(path));
        const auto entry = find<Entry>("ingot_library");
        if (entry == nullptr) {
            throw Exception(INGOT_INVALID_ARGUMENT, "'" + name_ + "' was not made by Ingot");
        }
        info_ = entry(INGOT_ABI_VERSION);
        if (info_ == nullptr) {
            throw Exception(INGOT_UNSUPPORTED, "'" + name_ + "' needs a later release of Ingot");
        }
    }

    const ingot_library_info& info() const noexcept { return *info_; }

    /// What `InstanceOptions::device` can name, the CPU first.
    std::vector<ingot_device_info> devices() const {
        const auto list = find<ingot_devices_function>("ingot_devices");
        if (list == nullptr) {
            return {{"cpu", "CPU", "", {INGOT_CPU, 0}, 0, INGOT_PROCESSOR}};
        }
        std::vector<ingot_device_info> found(list(nullptr, 0));
        list(found.data(), found.size());
        return found;
    }

    /// `model` may be empty if the library holds only one.
    Instance create(const InstanceOptions& options = {}, std::string_view model = {}) const {
        std::string names;
        for (std::size_t index = 0; index < info_->model_count; ++index) {
            const ingot_model_api& api = info_->models[index];
            if (model.empty() ? info_->model_count == 1 : model == api.model()->name) {
                Instance instance(api, options, handle_);
                instance.trim_ = find<decltype(instance.trim_)>((api.model()->name + std::string("_trim")).c_str());
                return instance;
            }
            names += (index == 0 ? "" : ", ") + std::string(api.model()->name);
        }
        throw Exception(INGOT_INVALID_ARGUMENT, "choose one of the models in '" + name_ + "': " + names);
    }

    /// One that the library exports, or null.
    template <class Function>
    Function find(const char* name) const {
#ifdef _WIN32
        const auto address = GetProcAddress(static_cast<HINSTANCE__*>(handle_.get()), name);
        return reinterpret_cast<Function>(reinterpret_cast<void (*)()>(address));
#else
        return reinterpret_cast<Function>(dlsym(handle_.get(), name));
#endif
    }

private:
    using Entry = const ingot_library_info* (*)(std::uint32_t);

    static constexpr const char* kInspect = "; `ingot inspect` shows which system it was made for";

    [[noreturn]] void refuse(const std::string& why) const {
        throw Exception(INGOT_INVALID_ARGUMENT, "cannot load '" + name_ + "': " + why);
    }

    /// Refuses what the system's loader would crash on, or not explain.
    void examine(const std::filesystem::path& path) const {
        std::error_code error;
        const std::uintmax_t bytes = std::filesystem::file_size(path, error);
        if (std::error_code ignored; error && !std::filesystem::is_regular_file(path, ignored)) {
            refuse(std::filesystem::is_directory(path, ignored) ? "it is a folder; give the library's file"
                   : path.is_absolute() ? "there is no such file"
                                        : "there is no such file; the path starts from the current folder");
        }
        struct {
            char magic[0x20];
            std::uint32_t elf32_section_table[2];
            std::uint64_t elf64_section_table;
        } start{};
        std::ifstream file(path, std::ios::binary);
        if (!file.is_open()) {
            refuse("it cannot be read; check its permissions");
        }
        file.read(reinterpret_cast<char*>(&start), sizeof(start));
        const std::string_view magic(start.magic, 4);
        const bool is_dll = magic.substr(0, 2) == "MZ";
        const bool is_elf = magic == "\177ELF";
        if (!is_dll && !is_elf && magic != "\xcf\xfa\xed\xfe" && magic != "\xca\xfe\xba\xbe") {
            refuse("it is not a shared library; make one from a model with `ingot compile`");
        }
#ifdef _WIN32
        const bool is_foreign = !is_dll;
#else
        const bool is_foreign = is_dll;
#endif
        if (is_foreign) {
            refuse("it is a library for another system" + std::string(kInspect));
        }
        if (is_elf && (start.magic[4] == 1 ? start.elf32_section_table[0] : start.elf64_section_table) > bytes) {
            refuse("it is truncated; copy or compile it again");
        }
    }

    void open(const std::filesystem::path& path) {
#ifdef _WIN32
        HINSTANCE__* module = LoadLibraryW(path.c_str());
        if (module == nullptr) {
            const auto code = static_cast<int>(GetLastError());
            constexpr int kMissingModule = 126;
            constexpr int kBadImage = 193;
            refuse(code == kMissingModule ? "a DLL that it needs is missing"
                   : code == kBadImage    ? "it is damaged, or is for another processor" + std::string(kInspect)
                                          : std::system_category().message(code));
        }
        handle_.reset(module, FreeLibrary);
#else
        void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
        if (module == nullptr) {
            refuse(dlerror() + std::string(kInspect));  // for another processor's it says "No such file"
        }
        handle_.reset(module, dlclose);
#endif
    }

    std::string name_;
    std::shared_ptr<void> handle_;
    const ingot_library_info* info_ = nullptr;
};

}  // namespace v2
}  // namespace ingot

#endif
