// Ingot's C ABI for C++17: RAII, exceptions, and loading a library by path.
//
//     ingot::Instance model = ingot::Library("resnet50.dll").create();    // or, linked: INGOT_LINKED(resnet50)
//     const auto& outputs = model.run({ingot::TensorView(pixels.data(), {1, 3, 224, 224})});
//     const float* logits = outputs[0].data<float>();
#ifndef INGOT_INGOT_HPP
#define INGOT_INGOT_HPP

#include <cstdint>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "abi.h"
#include "devices.h"

#ifdef _WIN32
// As <windows.h> declares them, so that it may be included too, but need not be.
struct HINSTANCE__;  // NOLINT(readability-identifier-naming)
extern "C" {
__declspec(dllimport) HINSTANCE__* __stdcall LoadLibraryW(const wchar_t*);
__declspec(dllimport) int __stdcall FreeLibrary(HINSTANCE__*);
__declspec(dllimport) long long(__stdcall* __stdcall GetProcAddress(HINSTANCE__*, const char*))();
__declspec(dllimport) unsigned long __stdcall GetLastError();
}
#else
#include <dlfcn.h>
#endif

/// The functions of a model that the program is linked to, for `Instance`. Include NAME.h first.
#define INGOT_LINKED(name) \
    (ingot_model_api{name##_model, name##_create, name##_run, name##_run_values, name##_destroy, name##_query})

namespace ingot {
inline namespace v1 {

class Exception : public std::runtime_error {
public:
    Exception(std::int32_t code, const std::string& message) : std::runtime_error(message), code_(code) {}

    /// INGOT_INVALID_INPUT, for instance.
    std::int32_t code() const noexcept { return code_; }

private:
    std::int32_t code_;
};

/// A shape, a type and a pointer. It does not own the elements.
class TensorView {
public:
    template <class T>
    TensorView(const T* data, std::vector<std::int64_t> shape) : TensorView(data, dtype_for<T>(), std::move(shape)) {}
    /// For the types that C++ lacks, such as float16.
    TensorView(const void* data, ingot_dtype dtype, std::vector<std::int64_t> shape)
        : data_(data), dtype_(dtype), shape_(std::move(shape)) {}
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
        if (dtype_.code != dtype_for<T>().code || dtype_.bits != dtype_for<T>().bits) {
            throw Exception(INGOT_INVALID_ARGUMENT, "the tensor's elements are of another type; see dtype()");
        }
        return static_cast<const T*>(data_);
    }
    const void* bytes() const noexcept { return data_; }
    ingot_device device() const noexcept { return device_; }
    ingot_dtype dtype() const noexcept { return dtype_; }
    const std::vector<std::int64_t>& shape() const noexcept { return shape_; }

    /// The number of elements.
    std::size_t size() const noexcept {
        std::size_t count = 1;
        for (const std::int64_t extent : shape_) {
            count *= static_cast<std::size_t>(extent);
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
        return tensor;
    }

private:
    template <class T>
    static constexpr ingot_dtype dtype_for() {
        static_assert(std::is_arithmetic_v<T>, "give the ingot_dtype of such elements yourself");
        const std::uint8_t integer = std::is_signed_v<T> ? INGOT_INT : INGOT_UINT;
        const std::uint8_t number = std::is_floating_point_v<T> ? std::uint8_t{INGOT_FLOAT} : integer;
        return {std::is_same_v<T, bool> ? std::uint8_t{INGOT_BOOL} : number, 8 * sizeof(T), 1};
    }

    const void* data_;
    ingot_dtype dtype_;
    std::vector<std::int64_t> shape_;
    ingot_device device_ = {INGOT_CPU, 0};
    std::uint64_t byte_offset_ = 0;
};

struct InstanceOptions {
    std::int32_t threads = 0;  // all usable cores
    std::string device = "cpu";
    std::vector<ingot_setting> settings = {};
};

/// The threads and the memory to run one model, one call at a time. It keeps its library loaded.
class Instance {
public:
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

    /// "device", "instruction_set" or "threads"; with GPU code also "device_name" and "passed_over". Empty for any
    /// other key.
    std::string query(const char* key) const {
        const char* answer = api_.query(get(), key);
        return answer != nullptr ? answer : "";
    }

    /// The outputs lie in the instance's memory, and last until the next run ends.
    std::vector<TensorView> run(const std::vector<TensorView>& inputs) {
        std::vector<ingot_tensor> outputs(model().output_count);
        run_tensors(inputs, outputs);
        return {outputs.begin(), outputs.end()};
    }

    /// Writes the outputs to the caller's memory, which `outputs` must view with the right types and shapes.
    void run_into(const std::vector<TensorView>& inputs, const std::vector<TensorView>& outputs) {
        std::vector<ingot_tensor> tensors = c_tensors(outputs);
        run_tensors(inputs, tensors);
    }

    /// For sequences, optionals and the settings of one run. The outputs last as those of `run` do.
    std::vector<ingot_value> run_values(const std::vector<ingot_value>& inputs,
                                        const std::vector<ingot_setting>& settings = {}) {
        std::vector<ingot_value> outputs(model().output_count);
        ingot_error error;
        check(api_.run_values(get(), inputs.data(), inputs.size(), outputs.data(), outputs.size(), settings.data(),
                              settings.size(), &error),
              error);
        return outputs;
    }

private:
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

    static std::vector<ingot_tensor> c_tensors(const std::vector<TensorView>& views) {
        std::vector<ingot_tensor> tensors;
        tensors.reserve(views.size());
        for (const TensorView& view : views) {
            tensors.push_back(view.c_tensor());
        }
        return tensors;
    }

    void run_tensors(const std::vector<TensorView>& inputs, std::vector<ingot_tensor>& outputs) {
        const std::vector<ingot_tensor> tensors = c_tensors(inputs);
        ingot_error error;
        check(api_.run(get(), tensors.data(), tensors.size(), outputs.data(), outputs.size(), &error), error);
    }

    ingot_model_api api_;
    std::unique_ptr<ingot_instance, Destroy> instance_;
};

/// A shared library, loaded by its path. A library is code: load only what you would run.
class Library {
public:
    explicit Library(const std::filesystem::path& path) {
        const auto name = path.u8string();
        name_.assign(name.begin(), name.end());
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
                return Instance(api, options, handle_);
            }
            names += (index == 0 ? "" : ", ") + std::string(api.model()->name);
        }
        throw Exception(INGOT_INVALID_ARGUMENT, "choose one of the models in '" + name_ + "': " + names);
    }

private:
    using Entry = const ingot_library_info* (*)(std::uint32_t);

    template <class Function>
    Function find(const char* name) const {
#ifdef _WIN32
        const auto address = GetProcAddress(static_cast<HINSTANCE__*>(handle_.get()), name);
        return reinterpret_cast<Function>(reinterpret_cast<void (*)()>(address));
#else
        return reinterpret_cast<Function>(dlsym(handle_.get(), name));
#endif
    }

    void open(const std::filesystem::path& path) {
#ifdef _WIN32
        HINSTANCE__* module = LoadLibraryW(path.c_str());
        if (module == nullptr) {
            const unsigned long code = GetLastError();
            throw Exception(INGOT_INVALID_ARGUMENT, "cannot load '" + name_ + "': error " + std::to_string(code));
        }
        handle_.reset(module, FreeLibrary);
#else
        void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
        if (module == nullptr) {
            throw Exception(INGOT_INVALID_ARGUMENT, "cannot load '" + name_ + "': " + dlerror());
        }
        handle_.reset(module, dlclose);
#endif
    }

    std::string name_;
    std::shared_ptr<void> handle_;
    const ingot_library_info* info_ = nullptr;
};

}  // namespace v1
}  // namespace ingot

#endif
