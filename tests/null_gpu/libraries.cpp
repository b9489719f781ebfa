// cuBLAS and cuDNN. A call that computes counts as one node, though it may launch several kernels.
// Their headers are not needed, so the few constants in use are named here.
#include <cstring>

#include "null.h"

namespace {

enum { CUDNN_STATUS_NOT_SUPPORTED = 3000, CUDNN_TYPE_INT64 = 3, CUDNN_FMA_MATH = 3 };
enum { CUDNN_LSTM = 2, CUDNN_GRU = 3 };
enum { HEURISTIC_RESULTS = 202, ENGINE_OF_CONFIG = 300, PLAN_WORKSPACE_SIZE = 402 };

struct Shape {
    int rank;
    int sizes[8];
};

struct Recurrent {
    long gates, inputs, units;
    bool tf32;
};

thread_local void* blas_stream;
thread_local void* dnn_stream;

}  // namespace

#define COMPUTES(stream, name) \
    int name() { return enqueue(stream, #name); }
#define CREATES(name)               \
    int name(void** descriptor) {   \
        *descriptor = calloc(1, 64); \
        return 0;                   \
    }

extern "C" {

int cublasCreate_v2(void** handle) {
    *handle = malloc(8);
    return outside_capture("cublasCreate");
}
int cublasSetStream_v2(void*, void* stream) {
    blas_stream = stream;
    return 0;
}
COMPUTES(blas_stream, cublasDotEx)
COMPUTES(blas_stream, cublasGemmEx)
COMPUTES(blas_stream, cublasGemmStridedBatchedEx)
COMPUTES(blas_stream, cublasSdot_v2)
COMPUTES(blas_stream, cublasSgemmEx)
COMPUTES(blas_stream, cublasSgemm_v2)
COMPUTES(blas_stream, cublasSgemv_v2)
int cublasLtMatmul(void*, void*, void*, void*, void*, void*, void*, void*, void*, void*, void*,
                   void*, void*, void*, size_t, void* stream) {
    return enqueue(stream, "cublasLtMatmul");
}
int cublasLtMatmulAlgoGetHeuristic(void*, void*, void*, void*, void*, void*, void*, int, void*,
                                   int* found) {
    *found = 1;
    return 0;
}

int cudnnCreate(void** handle) {
    *handle = malloc(8);
    return outside_capture("cudnnCreate");
}
int cudnnSetStream(void*, void* stream) {
    dnn_stream = stream;
    return 0;
}
CREATES(cudnnCreateDropoutDescriptor)
CREATES(cudnnCreateFilterDescriptor)
CREATES(cudnnCreateRNNDataDescriptor)
CREATES(cudnnCreateRNNDescriptor)
CREATES(cudnnCreateTensorDescriptor)
int cudnnGetTensorNdDescriptor(Shape* shape, int, int* type, int* rank, int* sizes, int*) {
    *type = 0, *rank = shape->rank;
    memcpy(sizes, shape->sizes, sizeof(int) * shape->rank);
    return 0;
}

// Convolutions: one engine for everything, whose plan asks for NULL_WS_GB of workspace.

int cudnnBackendCreateDescriptor(int, void** descriptor) {
    *descriptor = malloc(8);
    return 0;
}
int cudnnBackendDestroyDescriptor(void* descriptor) {
    free(descriptor);
    return 0;
}
int cudnnBackendGetAttribute(void*, int attribute, int type, long wanted, long* found, void* out) {
    if (found) *found = attribute == HEURISTIC_RESULTS || attribute == ENGINE_OF_CONFIG;
    if (out && wanted && type == CUDNN_TYPE_INT64) {
        long gigabytes = attribute == PLAN_WORKSPACE_SIZE ? setting("NULL_WS_GB", 0) : 0;
        *static_cast<long*>(out) = gigabytes << 30;
    }
    return 0;
}
int cudnnBackendExecute() {
    if (setting("NULL_BROKEN_CUDNN", 0)) return CUDNN_STATUS_NOT_SUPPORTED;
    return enqueue(dnn_stream, "cudnnBackendExecute");
}

// Batch normalisation, which needs no workspace.

COMPUTES(dnn_stream, cudnnBatchNormalizationBackwardEx)
COMPUTES(dnn_stream, cudnnBatchNormalizationForwardInference)
COMPUTES(dnn_stream, cudnnBatchNormalizationForwardTrainingEx)
int cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(void*, int, int, void*, void*, void*,
                                                             void*, void*, size_t* bytes) {
    return *bytes = 0;
}
int cudnnGetBatchNormalizationTrainingExReserveSpaceSize(void*, int, int, void*, void*,
                                                         size_t* bytes) {
    return *bytes = 0;
}
int cudnnGetBatchNormalizationBackwardExWorkspaceSize(void*, int, int, void*, void*, void*, void*,
                                                      void*, void*, void*, size_t* bytes) {
    return *bytes = 0;
}

// One recurrent layer. Its buffer holds the input weights, the hidden weights and two biases.

int cudnnSetRNNDescriptor_v8(Recurrent* layer, int, int cell, int, int, int, int, int, int math,
                             int inputs, int units) {
    *layer = {cell == CUDNN_LSTM ? 4 : cell == CUDNN_GRU ? 3 : 1, inputs, units,
              math != CUDNN_FMA_MATH};
    return 0;
}
int cudnnGetRNNWeightSpaceSize(void*, Recurrent* layer, size_t* bytes) {
    *bytes = sizeof(float) * layer->gates * layer->units * (layer->inputs + layer->units + 2);
    return 0;
}
int cudnnGetRNNTempSpaceSizes(void*, void*, int, void*, size_t* workspace, size_t* reserve) {
    if (workspace) *workspace = 64;
    if (reserve) *reserve = 64;
    return 0;
}
int cudnnGetRNNWeightParams(void*, Recurrent* layer, int, size_t, float* buffer, int part,
                            Shape* matrix, void** matrix_at, Shape* bias, void** bias_at) {
    auto [gates, inputs, units, tf32] = *layer;
    bool of_input = part < gates;
    if (matrix) {
        *matrix = {3, {1, int(units), int(of_input ? inputs : units)}};
        long rows_before = of_input ? part * inputs : gates * inputs + (part - gates) * units;
        *matrix_at = buffer + rows_before * units;
    }
    if (bias) {
        *bias = {3, {1, int(units), 1}};
        *bias_at = buffer + gates * units * (inputs + units) + part * units;
    }
    return 0;
}
int cudnnRNNForward(void*, Recurrent* layer) {
    count(layer->tf32 ? "recurrent with TF32" : "recurrent without TF32");
    return enqueue(dnn_stream, "cudnnRNNForward");
}
COMPUTES(dnn_stream, cudnnRNNBackwardData_v8)
COMPUTES(dnn_stream, cudnnRNNBackwardWeights_v8)

}  // extern "C"
