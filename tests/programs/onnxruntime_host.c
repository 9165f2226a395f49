/* onnxruntime_host ONNXRUNTIME.DLL PLUGIN.DLL MODEL CACHE INPUT OUTPUT
 * Runs a model from "x", rows of 32 floats, to "y", with every node on Ingot. INPUT and OUTPUT hold the raw numbers.
 * With a CACHE of "-", the model is given as bytes and no cache is named. Temporary files go to INGOT_CACHE_DIR. */
#include <windows.h>
/* after windows.h */
#include <onnxruntime_c_api.h>
#include <stdio.h>

enum { kColumns = 32, kMostRows = 64 };

static const OrtApi* api;

static void check(OrtStatus* status) {
    if (status != NULL) {
        fprintf(stderr, "%s\n", api->GetErrorMessage(status));
        exit(1);
    }
}

static OrtSession* open_session(OrtEnv* environment, const wchar_t* model, const wchar_t* cache) {
    const OrtEpDevice* const* devices = NULL;
    size_t count = 0;
    check(api->GetEpDevices(environment, &devices, &count));
    OrtSessionOptions* options = NULL;
    check(api->CreateSessionOptions(&options));
    check(api->AddSessionConfigEntry(options, "session.disable_cpu_ep_fallback", "1"));
    char folder[MAX_PATH];
    WideCharToMultiByte(CP_UTF8, 0, cache, -1, folder, sizeof(folder), NULL, NULL);
    const char* keys[] = {"cache_dir"};
    const int as_bytes = strcmp(folder, "-") == 0;
    const char* values[] = {as_bytes ? "" : folder};
    for (size_t index = 0; index < count; ++index) {
        if (strcmp(api->EpDevice_EpName(devices[index]), "IngotExecutionProvider") == 0) {
            check(api->SessionOptionsAppendExecutionProvider_V2(options, environment, devices + index, 1, keys, values,
                                                                1));
            break;
        }
    }
    OrtSession* session = NULL;
    if (as_bytes) {
        static char bytes[1 << 20];
        const size_t size = fread(bytes, 1, sizeof(bytes), _wfopen(model, L"rb"));
        check(api->CreateSessionFromArray(environment, bytes, size, options, &session));
    } else {
        check(api->CreateSession(environment, model, options, &session));
    }
    api->ReleaseSessionOptions(options);
    return session;
}

static void run(OrtSession* session, FILE* source, FILE* destination) {
    static float x[kMostRows][kColumns];
    const int64_t shape[] = {(int64_t)fread(x, sizeof(x[0]), kMostRows, source), kColumns};
    OrtMemoryInfo* memory = NULL;
    OrtValue* input = NULL;
    OrtValue* output = NULL;
    check(api->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
    check(api->CreateTensorWithDataAsOrtValue(memory, x, sizeof(x), shape, 2, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
                                              &input));
    const char* names[] = {"x", "y"};
    check(api->Run(session, NULL, names, (const OrtValue* const*)&input, 1, names + 1, 1, &output));
    const void* y = NULL;
    size_t bytes = 0;
    check(api->GetTensorData(output, &y));
    check(api->GetTensorSizeInBytes(output, &bytes));
    fwrite(y, 1, bytes, destination);
    api->ReleaseValue(output);
    api->ReleaseValue(input);
    api->ReleaseMemoryInfo(memory);
}

int wmain(int count, wchar_t** arguments) {
    HMODULE runtime = count == 7 ? LoadLibraryW(arguments[1]) : NULL;
    if (runtime == NULL) {
        fprintf(stderr, "cannot load ONNX Runtime: error %lu\n", GetLastError());
        return 1;
    }
    SetEnvironmentVariableW(L"TMP", _wgetenv(L"INGOT_CACHE_DIR")); /* Wine sets its own */
    typedef const OrtApiBase* (*Entry)(void);
    api = ((Entry)GetProcAddress(runtime, "OrtGetApiBase"))()->GetApi(ORT_API_VERSION);
    OrtEnv* environment = NULL;
    check(api->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "host", &environment));
    check(api->DisableTelemetryEvents(environment));
    check(api->RegisterExecutionProviderLibrary(environment, "ingot", arguments[2]));
    OrtSession* session = open_session(environment, arguments[3], arguments[4]);
    FILE* destination = _wfopen(arguments[6], L"wb");
    run(session, _wfopen(arguments[5], L"rb"), destination);
    api->ReleaseSession(session);
    check(api->UnregisterExecutionProviderLibrary(environment, "ingot"));
    api->ReleaseEnv(environment);
    return fclose(destination);
}
