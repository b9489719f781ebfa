// NVML for one idle GPU.
#include <stdlib.h>

enum { SUCCESS = 0, DRIVER_NOT_LOADED = 9 };

int nvmlInitWithFlags() { return getenv("NULL_DRIVER_NOT_LOADED") ? DRIVER_NOT_LOADED : SUCCESS; }
int nvmlInit() { return nvmlInitWithFlags(); }
int nvmlInit_v2() { return nvmlInitWithFlags(); }
int nvmlShutdown() { return SUCCESS; }

int nvmlSystemGetCudaDriverVersion(int* version) {
    *version = getenv("NULL_DRIVER") ? atoi(getenv("NULL_DRIVER")) : 13000;
    return SUCCESS;
}

int nvmlDeviceGetCount_v2(int* count) {
    *count = 1;
    return SUCCESS;
}

// pynvml hands over zeroed results, which will do.
int nvmlDeviceGetHandleByUUID() { return SUCCESS; }
int nvmlDeviceGetUtilizationRates() { return SUCCESS; }
int nvmlDeviceGetMemoryInfo() { return SUCCESS; }
int nvmlDeviceGetTemperature() { return SUCCESS; }

// torch lists the GPU's processes in an out-of-memory error, and wants the rest to exist.
int nvmlDeviceGetComputeRunningProcesses(void* device, unsigned* count) { return *count = 0; }
int nvmlDeviceGetHandleByPciBusId_v2() { return SUCCESS; }
int nvmlDeviceGetNvLinkRemoteDeviceType() { return SUCCESS; }
int nvmlDeviceGetNvLinkRemotePciInfo_v2() { return SUCCESS; }
int nvmlSystemGetCudaDriverVersion_v2(int* version) {
    return nvmlSystemGetCudaDriverVersion(version);
}
