/* A CUDA runtime with no card behind it. onnxruntime's real provider loads over it, places its graphs and takes its
   memory, which is counted and refused past a budget. No kernel runs, so every result is zero.
   Each function that the provider links and this file lacks is generated, and reports success. */
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { OUT_OF_MEMORY = 2, NO_KERNEL_IMAGE = 209, PAGE = 4096 };

size_t mock_budget = (size_t)80 << 30, mock_used;
int mock_launch_error; /* What every kernel fails with. */
int mock_tf32_asked;
static __thread int last_error;

int cudaMalloc(void **address, size_t size) {
    if (mock_used + size > mock_budget) return last_error = OUT_OF_MEMORY;
    /* Pages that are never written cost nothing, so the card may be larger than the machine. */
    char *block = mmap(0, size + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (block == MAP_FAILED) abort();
    mock_used += *(size_t *)block = size;
    *address = block + PAGE;
    return 0;
}

int cudaFree(char *address) {
    if (!address) return 0;
    size_t size = *(size_t *)(address - PAGE);
    mock_used -= size;
    return munmap(address - PAGE, size + PAGE);
}

int cudaMemGetInfo(size_t *unused, size_t *total) { *unused = mock_budget - mock_used; *total = mock_budget; return 0; }
int cudaMallocHost(void **address, size_t size) { *address = calloc(1, size); return 0; }
int cudaHostAlloc(void **address, size_t size) { return cudaMallocHost(address, size); }
int cudaFreeHost(void *address) { free(address); return 0; }
int cudaMemcpy(void *to, void *from, size_t size) { memmove(to, from, size); return 0; }
int cudaMemcpyAsync(void *to, void *from, size_t size) { return cudaMemcpy(to, from, size); }
int cudaMemcpyFromSymbol(void *to, void *symbol, size_t size) { memset(to, 0, size); return 0; }

int cudaLaunchKernel(void) { return mock_launch_error ? last_error = mock_launch_error : 0; }
int __cudaLaunchKernel(void) { return cudaLaunchKernel(); }
int cudaLaunchHostFunc(void *stream, void (*function)(void *), void *data) { function(data); return 0; }
int cudaPeekAtLastError(void) { return last_error; }
int cudaGetLastError(void) { int error = last_error; last_error = 0; return error; }
const char *cudaGetErrorString(int error) {
    return error == OUT_OF_MEMORY     ? "out of memory"
           : error == NO_KERNEL_IMAGE ? "no kernel image is available for execution on the device"
                                      : "an illegal memory access was encountered";
}
const char *cudaGetErrorName(int error) { return "cudaError"; }

int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cudaDriverGetVersion(int *version) { return cuDriverGetVersion(version); }
int cudaRuntimeGetVersion(int *version) { return cuDriverGetVersion(version); }
int cudaGetDeviceCount(int *count) { *count = 1; return 0; }
int cudaGetDevice(int *device) { *device = 0; return 0; }
int cudaDeviceGetAttribute(int *value, int attribute) {
    *value = attribute == 75 ? 8 : attribute == 76 ? 6 : 1024; /* The compute capability is 8.6. */
    return 0;
}
int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks) { *blocks = 1; return 0; }
int cudaStreamIsCapturing(void *stream, int *status) { *status = 0; return 0; }

/* The start of CUDA 13's cudaDeviceProp, which has 1,008 bytes. */
struct properties {
    char name[288];
    size_t memory, shared_memory;
    int registers, warp;
    size_t pitch;
    int threads, block[3], grid[3];
    size_t constant_memory;
    int major, minor;
    size_t alignments[2];
    int multiprocessors, other_limits[155];
};

int cudaGetDeviceProperties(struct properties *card) {
    *card = (struct properties){"Mock", mock_budget, 48 << 10, 65536, 32, 1 << 30, 1024, {1024, 1024, 64},
                                {1 << 30, 65535, 65535}, 65536, 8, 6, {512, 32}, 28};
    for (int i = 0; i < 155; i++) card->other_limits[i] = i % 2 ? 1024 : 0;
    return 0;
}

static int make_handle(void **handle) { static size_t count; *handle = (void *)(++count * 8); return 0; }
int cudaStreamCreate(void **stream) { return make_handle(stream); }
int cudaStreamCreateWithFlags(void **stream) { return make_handle(stream); }
int cudaEventCreate(void **event) { return make_handle(event); }
int cudaEventCreateWithFlags(void **event) { return make_handle(event); }
int cublasCreate_v2(void **handle) { return make_handle(handle); }
int cublasLtCreate(void **handle) { return make_handle(handle); }
int cublasGetMathMode(void *handle, int *mode) { *mode = 0; return 0; }
int cublasSetMathMode(void *handle, int mode) { mock_tf32_asked |= mode == 3; return 0; }
