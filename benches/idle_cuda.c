// A CUDA driver, cuBLAS and cuRAND that compute nothing, for LD_PRELOAD. Under them, candle's own
// CUDA back end runs without a card, and refuses the layouts, types and mixed devices that it would
// refuse on one. They add the checks of the real libraries: that a kernel exists, and that
// launches, copies and products are within bounds. At exit they print what was counted.

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Every f32 that no copy has written reads as this: an ordinary token's id, and a finite figure.
#define FILLER 40.0f
#define MAX_ALLOCATIONS 65536
#define DONE(name)                                                                                 \
    int name(void) {                                                                               \
        return 0;                                                                                  \
    }
#define HANDLE(name)                                                                               \
    int name(void **handle) {                                                                      \
        *handle = &lock;                                                                           \
        return 0;                                                                                  \
    }

enum { INVALID_VALUE = 1, NOT_FOUND = 500, BLAS_INVALID_VALUE = 7, R_32F = 0, R_64F = 1 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    char *start;
    size_t size;
} live[MAX_ALLOCATIONS];
static size_t live_count;
static _Atomic long launches, products, downloads;
static _Thread_local void *current;

__attribute__((destructor)) static void report(void) {
    if (launches)
        fprintf(stderr, "idle CUDA: {\"launches\": %ld, \"products\": %ld, \"downloads\": %ld}\n",
                launches, products, downloads);
}

static bool is_allocated(const void *from, size_t size) {
    bool found = size == 0;
    pthread_mutex_lock(&lock);
    for (size_t at = live_count; at-- > 0 && !found;)
        found = (uintptr_t)from >= (uintptr_t)live[at].start &&
                (uintptr_t)from + size <= (uintptr_t)live[at].start + live[at].size;
    pthread_mutex_unlock(&lock);
    return found;
}

DONE(cuInit)
DONE(cuDevicePrimaryCtxRelease_v2)
DONE(cuCtxSynchronize)
DONE(cuStreamSynchronize)
DONE(cuStreamWaitEvent)
DONE(cuStreamDestroy_v2)
DONE(cuEventRecord)
DONE(cuEventSynchronize)
DONE(cuEventDestroy_v2)
DONE(cuModuleUnload)
DONE(cublasSetStream_v2)
DONE(cublasDestroy_v2)
DONE(curandSetStream)
DONE(curandSetPseudoRandomGeneratorSeed)
DONE(curandDestroyGenerator)
HANDLE(cuDevicePrimaryCtxRetain)
HANDLE(cuStreamCreate)
HANDLE(cuEventCreate)
HANDLE(cublasCreate_v2)
HANDLE(curandCreateGenerator)

int cuDeviceGetCount(int *count) {
    *count = 1;
    return 0;
}

int cuDeviceGet(int *device, int ordinal) {
    *device = ordinal;
    return ordinal == 0 ? 0 : INVALID_VALUE;
}

// A Hopper card that has memory pools.
int cuDeviceGetAttribute(int *value, int attribute) {
    enum { MAJOR = 75, MINOR = 76 };
    *value = attribute == MAJOR ? 9 : attribute != MINOR;
    return 0;
}

int cuMemGetInfo_v2(size_t *available, size_t *total) {
    *available = *total = (size_t)80 << 30;
    return 0;
}

int cuCtxGetCurrent(void **context) {
    *context = current;
    return 0;
}

int cuCtxSetCurrent(void *context) {
    current = context;
    return 0;
}

int cuMemAllocAsync(void **start, size_t size) {
    float *values = malloc(size + sizeof(float));
    pthread_mutex_lock(&lock);
    if (!values || live_count == MAX_ALLOCATIONS) abort();
    live[live_count].start = *start = values;
    live[live_count++].size = size;
    pthread_mutex_unlock(&lock);
    for (size_t at = 0; at < size / sizeof(float); at++) values[at] = FILLER;
    return 0;
}

int cuMemFreeAsync(void *start) {
    int status = INVALID_VALUE;
    pthread_mutex_lock(&lock);
    for (size_t at = live_count; at-- > 0 && status;) {
        if (live[at].start == start) {
            live[at] = live[--live_count];
            free(start);
            status = 0;
        }
    }
    pthread_mutex_unlock(&lock);
    return status;
}

static int copy(void *to, const void *from, size_t size, bool is_within_bounds) {
    if (!is_within_bounds) return INVALID_VALUE;
    memmove(to, from, size);
    return 0;
}

int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t size) {
    return copy(to, from, size, is_allocated(to, size));
}

int cuMemcpyDtoDAsync_v2(void *to, const void *from, size_t size) {
    return copy(to, from, size, is_allocated(to, size) && is_allocated(from, size));
}

int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t size) {
    downloads++;
    return copy(to, from, size, is_allocated(from, size));
}

int cuMemsetD8Async(void *to, unsigned char value, size_t size) {
    if (!is_allocated(to, size)) return INVALID_VALUE;
    memset(to, value, size);
    return 0;
}

int cuModuleLoadData(char **module, const char *ptx) {
    size_t size = strlen(ptx) + 1;
    *module = memcpy(malloc(size), ptx, size);
    return 0;
}

int cuModuleGetFunction(const void **function, const char *ptx, const char *name) {
    char entry[256];
    snprintf(entry, sizeof entry, ".entry %s(", name);
    if ((*function = strstr(ptx, entry))) return 0;
    fprintf(stderr, "there is no CUDA kernel %s\n", name);
    return NOT_FOUND;
}

int cuLaunchKernel(const char *entry, unsigned x, unsigned y, unsigned z, unsigned wide,
                   unsigned high, unsigned deep) {
    uint64_t threads = (uint64_t)wide * high * deep;
    launches++;
    if (x && y && z && x <= INT32_MAX && y <= 65535 && z <= 65535 && threads && threads <= 1024)
        return 0;
    fprintf(stderr, "%.40s: a grid of %u, %u, %u with %lu threads\n", entry, x, y, z,
            (unsigned long)threads);
    return INVALID_VALUE;
}

// Matrices are stored by columns.
static bool fits(const void *start, int rows, int columns, int lead, long long stride, int count,
                 size_t width) {
    size_t last =
        (size_t)(count - 1) * (size_t)stride + (size_t)(columns - 1) * (size_t)lead + (size_t)rows;
    return lead >= 1 && lead >= rows &&
           (!rows || !columns || !count || is_allocated(start, last * width));
}

static size_t width_of(int type) {
    return type == R_64F ? 8 : type == R_32F ? 4 : 2;
}

int cublasGemmStridedBatchedEx(void *handle, int turn_a, int turn_b, int m, int n, int k,
                               const void *alpha, const void *a, int a_type, int lda,
                               long long stride_a, const void *b, int b_type, int ldb,
                               long long stride_b, const void *beta, void *c, int c_type, int ldc,
                               long long stride_c, int count) {
    products++;
    bool is_valid =
        handle && alpha && beta && a_type == b_type &&
        fits(a, turn_a ? k : m, turn_a ? m : k, lda, stride_a, count, width_of(a_type)) &&
        fits(b, turn_b ? n : k, turn_b ? k : n, ldb, stride_b, count, width_of(b_type)) &&
        fits(c, m, n, ldc, stride_c, count, width_of(c_type));
    return is_valid ? 0 : BLAS_INVALID_VALUE;
}

int cublasDgemmStridedBatched(void *handle, int turn_a, int turn_b, int m, int n, int k,
                              const void *alpha, const void *a, int lda, long long stride_a,
                              const void *b, int ldb, long long stride_b, const void *beta, void *c,
                              int ldc, long long stride_c, int count) {
    return cublasGemmStridedBatchedEx(handle, turn_a, turn_b, m, n, k, alpha, a, R_64F, lda,
                                      stride_a, b, R_64F, ldb, stride_b, beta, c, R_64F, ldc,
                                      stride_c, count);
}
