// The CUDA runtime: memory is counted, kernels do nothing, and the rules of capture are enforced.
#include <sys/mman.h>

#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "null.h"

namespace {

using Graph = std::vector<const char*>;  // its nodes' names

struct Capture {
    Graph* graph = nullptr;  // null unless the stream is capturing
    unsigned long long id = 0;
    bool spoiled = false;
};

struct State {
    std::recursive_mutex mutex;
    std::map<void*, Capture> captures;  // by stream
    std::map<void*, size_t> allocations;
    std::map<const void*, const char*> kernel_names;
    std::map<std::string, long> counts;
    size_t used = 0;
    unsigned long long last_capture_id = 0;
    long last_stream = 0x1000;
};

// Never destroyed, since torch calls in before main and after it.
State& state() {
    static State* one = new State;
    return *one;
}
#define LOCKED std::lock_guard<std::recursive_mutex> lock(state().mutex)

struct Launch {
    dim3 grid, block;
    size_t shared_bytes;
    void* stream;
};

thread_local void* capturing_stream;
thread_local cudaStreamCaptureMode capture_mode;
thread_local cudaError_t last_error;
thread_local Graph* last_graph;
thread_local Launch next_launch;

const size_t CONTEXT_BYTES = 500 << 20;
size_t total_bytes() { return size_t(setting("NULL_GB", 80)) << 30; }
int capability() { return setting("NULL_CC", 90); }
int driver_version() { return setting("NULL_DRIVER", 13000); }

cudaError_t fail(cudaError_t error) { return last_error = error; }

void illegal(const char* why, const char* name) {
    fprintf(stderr, "NULL GPU: illegal call: %s %s\n", name, why);
    count("illegal");
}

bool any_capture() {
    LOCKED;
    for (auto& [stream, capture] : state().captures)
        if (capture.graph) return true;
    return false;
}

cudaError_t launch(const void* kernel, dim3 grid, dim3 block, void* stream) {
    unsigned threads = block.x * block.y * block.z;
    if (!grid.x || !grid.y || !grid.z || grid.y > 65535 || grid.z > 65535 || !threads ||
        threads > 1024 || block.z > 64) {
        illegal("has an impossible grid or block", "a launch");
        return fail(cudaErrorInvalidConfiguration);
    }
    if (capability() < 75) return fail(cudaErrorNoKernelImageForDevice);
    LOCKED;
    const char* name = state().kernel_names[kernel];
    return enqueue(stream, name ? name : "?");
}

}  // namespace

void count(const char* name) {
    LOCKED;
    state().counts[name]++;
}

cudaError_t enqueue(void* stream, const char* name) {
    LOCKED;
    if (Graph* graph = state().captures[stream].graph)
        graph->push_back(name);
    else if (capturing_stream)
        illegal("escaped its capture to another stream", name);
    return cudaSuccess;
}

cudaError_t outside_capture(const char* name) {
    LOCKED;
    count(name);
    if (!capturing_stream || capture_mode == cudaStreamCaptureModeRelaxed) return cudaSuccess;
    illegal("in a capture", name);
    state().captures[capturing_stream].spoiled = true;
    return fail(cudaErrorStreamCaptureUnsupported);
}

extern "C" {

// For tests: a counter, and the nodes of this thread's last graph.

long null_count(const char* name) {
    LOCKED;
    return state().counts[name];
}
int null_nodes() { return last_graph ? last_graph->size() : 0; }
const char* null_node(int index) { return (*last_graph)[index]; }

// Kernels, as the compiler registers and launches them.

void** __cudaRegisterFatBinary(void*) {
    static void* handle;
    return &handle;
}
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
void __cudaRegisterVar() {}
void __cudaRegisterFunction(void**, const char* kernel, char*, const char* name) {
    state().kernel_names[kernel] = name;
}
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, void* stream) {
    next_launch = {grid, block, shared_bytes, stream};
    return 0;
}
cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, void** stream) {
    *grid = next_launch.grid, *block = next_launch.block;
    *shared = next_launch.shared_bytes, *stream = next_launch.stream;
    return cudaSuccess;
}
cudaError_t __cudaGetKernel(const void** kernel, const void* function) {
    *kernel = function;
    return cudaSuccess;
}
cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void**, size_t,
                               void* stream) {
    return launch(kernel, grid, block, stream);
}
cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void**, size_t,
                             cudaStream_t stream) {
    return launch(kernel, grid, block, stream);
}
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel, void**) {
    return launch(kernel, config->gridDim, config->blockDim, config->stream);
}
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
    *attributes = {};
    attributes->ptxVersion = attributes->binaryVersion = 90;
    attributes->maxThreadsPerBlock = 1024;
    attributes->numRegs = 32;
    return cudaSuccess;
}
cudaError_t cudaFuncSetAttribute(const void*, cudaFuncAttribute, int) { return cudaSuccess; }
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void*, int,
                                                                   size_t, unsigned) {
    *blocks = 4;
    return cudaSuccess;
}

// The driver and its one device, which has an H100's limits.

int cuInit(unsigned) { return 0; }
// torch looks up many functions before it words an out-of-memory error, and calls none of them.
cudaError_t cudaGetDriverEntryPointByVersion(const char*, void** function, unsigned,
                                             unsigned long long,
                                             cudaDriverEntryPointQueryResult* found) {
    *function = reinterpret_cast<void*>(cuInit);
    *found = cudaDriverEntryPointSuccess;
    return cudaSuccess;
}
int cuDevicePrimaryCtxGetState(int, unsigned*, int* active) {
    *active = 1;
    return 0;
}
int cuCtxGetCurrent(void** context) {
    *context = &state();
    return 0;
}
cudaError_t cudaDriverGetVersion(int* version) {
    *version = driver_version();
    return cudaSuccess;
}
cudaError_t cudaRuntimeGetVersion(int* version) {
    *version = 13000;
    return cudaSuccess;
}
cudaError_t cudaGetDeviceCount(int* devices) {
    *devices = driver_version() >= 13000;
    return *devices ? cudaSuccess : fail(cudaErrorInsufficientDriver);
}
cudaError_t cudaGetDevice(int* device) {
    *device = 0;
    return cudaSuccess;
}
cudaError_t cudaSetDevice(int) { return cudaSuccess; }
cudaError_t cudaPeekAtLastError() { return last_error; }
cudaError_t cudaGetLastError() {
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* device, int) {
    *device = {};
    strcpy(device->name, "Null GPU");
    device->major = capability() / 10, device->minor = capability() % 10;
    device->totalGlobalMem = total_bytes();
    device->l2CacheSize = 50 << 20;
    device->multiProcessorCount = 132;
    device->warpSize = 32;
    device->maxThreadsPerBlock = device->maxThreadsDim[0] = device->maxThreadsDim[1] = 1024;
    device->maxThreadsDim[2] = 64;
    device->maxThreadsPerMultiProcessor = 2048;
    device->maxBlocksPerMultiProcessor = 32;
    device->maxGridSize[0] = 2147483647;
    device->maxGridSize[1] = device->maxGridSize[2] = 65535;
    device->sharedMemPerBlock = 49152;
    device->sharedMemPerBlockOptin = 232448;
    device->sharedMemPerMultiprocessor = 233472;
    device->regsPerBlock = device->regsPerMultiprocessor = 65536;
    return cudaSuccess;
}
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
    switch (attribute) {
        case cudaDevAttrComputeCapabilityMajor: *value = capability() / 10; break;
        case cudaDevAttrComputeCapabilityMinor: *value = capability() % 10; break;
        case cudaDevAttrMultiProcessorCount: *value = 132; break;
        case cudaDevAttrMaxGridDimX: *value = 2147483647; break;
        default: *value = 49152;  // the others that torch asks for are sizes of shared memory
    }
    return cudaSuccess;
}

// Memory. Its pages are never touched, so they cost the host nothing.

cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total) {
    LOCKED;
    *total = total_bytes();
    *free_bytes = *total - state().used - CONTEXT_BYTES;
    return cudaSuccess;
}
cudaError_t cudaMalloc(void** address, size_t bytes) {
    if (cudaError_t error = outside_capture("cudaMalloc")) return error;
    LOCKED;
    if (state().used + bytes + CONTEXT_BYTES > total_bytes())
        return fail(cudaErrorMemoryAllocation);
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    *address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    state().used += state().allocations[*address] = bytes;
    return cudaSuccess;
}
cudaError_t cudaFree(void* address) {
    if (cudaError_t error = outside_capture("cudaFree")) return error;
    if (!address) return cudaSuccess;
    LOCKED;
    if (any_capture()) illegal("beside another thread's capture", "cudaFree");
    size_t bytes = state().allocations.extract(address).mapped();
    munmap(address, bytes);
    state().used -= bytes;
    return cudaSuccess;
}
cudaError_t cudaHostAlloc(void** address, size_t bytes, unsigned) {
    *address = calloc(bytes, 1);
    return outside_capture("cudaHostAlloc");
}
cudaError_t cudaFreeHost(void* address) {
    free(address);
    return cudaSuccess;
}
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void*) {
    *attributes = {};
    return cudaSuccess;
}
cudaError_t cudaMemsetAsync(void*, int, size_t, cudaStream_t stream) {
    return enqueue(stream, "memset");
}
cudaError_t cudaMemcpyAsync(void* target, const void*, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
    if (kind != cudaMemcpyDeviceToDevice)
        if (cudaError_t error = outside_capture("a copy to or from the host")) return error;
    if (kind == cudaMemcpyDeviceToHost && bytes) {
        // Tensors read as zeros. A scalar's lowest bit is set, so that `isfinite().all()` holds.
        memset(target, 0, bytes);
        *static_cast<char*>(target) = bytes <= 8;
    }
    return enqueue(stream, "memcpy");
}

// Streams and events. All work is done at once.

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
    *least = 0, *greatest = -5;
    return cudaSuccess;
}
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) {
    LOCKED;
    *stream = cudaStream_t(state().last_stream += 0x100);
    return cudaSuccess;
}
cudaError_t cudaStreamSynchronize(cudaStream_t) { return outside_capture("cudaStreamSynchronize"); }
cudaError_t cudaDeviceSynchronize() {
    if (!any_capture()) return cudaSuccess;
    illegal("while some thread captures", "cudaDeviceSynchronize");
    return fail(cudaErrorStreamCaptureUnsupported);
}
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
    *event = cudaEvent_t(&state());
    return cudaSuccess;
}
cudaError_t cudaEventDestroy(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return cudaSuccess; }
cudaError_t cudaEventRecordWithFlags(cudaEvent_t, cudaStream_t, unsigned) { return cudaSuccess; }
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) { return cudaSuccess; }
cudaError_t cudaEventQuery(cudaEvent_t) { return outside_capture("cudaEventQuery"); }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return outside_capture("cudaEventSynchronize"); }

// Graphs. An executable graph is the graph itself.

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
    std::swap(*mode, capture_mode);
    return cudaSuccess;
}
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
    LOCKED;
    state().captures[stream] = {new Graph, ++state().last_capture_id};
    capturing_stream = stream;
    return cudaSuccess;
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
    LOCKED;
    Capture capture = state().captures.extract(stream).mapped();
    capturing_stream = nullptr;
    last_graph = capture.graph;
    *graph = capture.spoiled ? nullptr : cudaGraph_t(capture.graph);
    return capture.spoiled ? fail(cudaErrorStreamCaptureInvalidated) : cudaSuccess;
}
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
    LOCKED;
    Capture& capture = state().captures[stream];
    *status = !capture.graph    ? cudaStreamCaptureStatusNone
              : capture.spoiled ? cudaStreamCaptureStatusInvalidated
                                : cudaStreamCaptureStatusActive;
    return cudaSuccess;
}
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t**, const cudaGraphEdgeData**,
                                     size_t* dependencies) {
    LOCKED;
    if (id) *id = state().captures[stream].id;
    if (graph) *graph = cudaGraph_t(state().captures[stream].graph);
    if (dependencies) *dependencies = 0;
    return cudaStreamIsCapturing(stream, status);
}
cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t*, size_t* nodes) {
    *nodes = reinterpret_cast<Graph*>(graph)->size();
    return cudaSuccess;
}
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long) {
    count("graphs");
    *executable = cudaGraphExec_t(graph);
    return cudaSuccess;
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t, cudaStream_t) {
    count("replays");
    return cudaSuccess;
}
cudaError_t cudaGraphDestroy(cudaGraph_t) { return cudaSuccess; }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t) {
    if (any_capture()) illegal("while some thread captures", "cudaGraphExecDestroy");
    count("graphs destroyed");
    return cudaSuccess;
}

}  // extern "C"
