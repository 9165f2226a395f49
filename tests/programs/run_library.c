/* run_library LIBRARY INPUTS OUTPUTS: runs a library's first model on two threads, from a stack of 128 KiB.
 * In both files each tensor is its shape and its byte count, as 64-bit numbers, and then its data. */
#include "host_system.h"

static void read_tensor(FILE* file, const ingot_port* port, ingot_tensor* tensor) {
    int64_t* shape = calloc(port->ndim + 1, sizeof(int64_t));
    CHECK(fread(shape, sizeof(int64_t), port->ndim + 1, file) == (size_t)port->ndim + 1);
    const size_t bytes = shape[port->ndim];
    *tensor = (ingot_tensor){.data = malloc(bytes), .ndim = port->ndim, .dtype = port->dtype, .shape = shape};
    CHECK(fread(tensor->data, 1, bytes, file) == bytes);
}

static void write_tensor(FILE* file, const ingot_tensor* tensor) {
    int64_t bytes = tensor->dtype.bits / 8;
    for (int axis = 0; axis < tensor->ndim; ++axis) {
        bytes *= tensor->shape[axis];
    }
    fwrite(tensor->shape, sizeof(int64_t), tensor->ndim, file);
    fwrite(&bytes, sizeof(bytes), 1, file);
    fwrite(tensor->data, 1, bytes, file);
}

static void* run(void* argument) {
    char** paths = argument;
#ifdef __i386__
    const unsigned short rounds_down_and_traps = 0x0440; /* the x87 unit, in 24 bits */
    __asm__ volatile("fnclex\n fldcw %0" : : "m"(rounds_down_and_traps));
#endif
    const ingot_model_api* api = directory_of(load(paths[0]))->models;
    const ingot_model* model = api->model();
    ingot_tensor* inputs = calloc(model->input_count, sizeof(ingot_tensor));
    ingot_tensor* outputs = calloc(model->output_count, sizeof(ingot_tensor));
    FILE* source = fopen(paths[1], "rb");
    for (size_t index = 0; index < model->input_count; ++index) {
        read_tensor(source, &model->inputs[index], &inputs[index]);
    }
    const ingot_options options = {.threads = 2};
    ingot_instance* instance;
    ingot_error error;
    if (api->create(&options, &instance, &error) != 0 ||
        api->run(instance, inputs, model->input_count, outputs, model->output_count, &error) != 0) {
        fprintf(stderr, "%s\n", error.message);
        exit(error.code);
    }
    FILE* destination = fopen(paths[2], "wb");
    for (size_t index = 0; index < model->output_count; ++index) {
        write_tensor(destination, &outputs[index]);
    }
    CHECK(fclose(destination) == 0);
    printf("%s", api->query(instance, "instruction_set"));
    api->destroy(instance);
    for (size_t index = 0; index < model->input_count; ++index) {
        free(inputs[index].data);
        free(inputs[index].shape);
    }
    free(inputs);
    free(outputs);
    return NULL;
}

int main(int count, char** arguments) {
    CHECK(count == 4);
    call_on_stack(128 * 1024, run, arguments + 1);
    return 0;
}
