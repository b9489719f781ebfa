// What the parts of the null GPU share. __init__.py says what it is for.
#pragma once
#include <cuda_runtime_api.h>

#include <cstdlib>

inline int setting(const char* variable, int otherwise) {
    const char* text = getenv(variable);
    return text ? atoi(text) : otherwise;
}

// Adds one to a counter that tests read with null_count.
void count(const char* name);

// Work for a stream: a node if the stream is capturing, and otherwise nothing.
cudaError_t enqueue(void* stream, const char* name);

// A call that CUDA forbids while this thread captures. It then fails, and spoils the capture.
cudaError_t outside_capture(const char* name);
