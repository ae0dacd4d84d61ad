// A CUDA driver, cuBLAS and cuRAND that compute nothing, for LD_PRELOAD. Under them, candle's CUDA
// back end and our launches run without a card. They make the checks of the real libraries: that a
// kernel exists and may have its shared memory, that launches, copies and products are within
// bounds, and that a capture holds nothing else. NVRTC and cuBLASLt's descriptors are the real
// ones. At exit they print what was counted. IDLE_CUDA_MIB is the size of the card.

#include <elf.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Every f32 that no copy has written reads as a little above this: an ordinary token's id, and a
// finite figure.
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

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_FOUND = 500, CAPTURE_UNSUPPORTED = 900 };
enum { BLAS_INVALID_VALUE = 7, R_32F = 0, R_64F = 1, R_16BF = 14 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    char *start;
    size_t size;
} live[MAX_ALLOCATIONS];
static size_t live_count;
static _Atomic size_t live_bytes;
static _Atomic long launches, products, uploads, downloads, replays, replayed, refused, streams;
static _Thread_local void *current;
// The stream that is being captured, and how much it has been given.
static void *_Atomic capturing;
static long captured;

__attribute__((destructor)) static void report(void) {
    if (launches)
        fprintf(stderr,
                "idle CUDA: {\"launches\": %ld, \"products\": %ld, \"uploads\": %ld, "
                "\"downloads\": %ld, \"replays\": %ld, \"replayed\": %ld, \"refused\": %ld}\n",
                launches, products, uploads, downloads, replays, replayed, refused);
}

static bool is_captured(void *stream) {
    return stream && stream == capturing;
}

static void count(_Atomic long *counter, void *stream) {
    if (is_captured(stream))
        captured++;
    else
        ++*counter;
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
DONE(cuMemPoolSetAttribute)
DONE(cuGraphDestroy)
DONE(cuGraphExecDestroy)
DONE(cublasLtDestroy)
DONE(cublasSetStream_v2)
DONE(cublasDestroy_v2)
DONE(curandSetStream)
DONE(curandSetPseudoRandomGeneratorSeed)
DONE(curandDestroyGenerator)
HANDLE(cuDevicePrimaryCtxRetain)
HANDLE(cuEventCreate)
HANDLE(cuDeviceGetMemPool)
HANDLE(cublasCreate_v2)
HANDLE(cublasLtCreate)
HANDLE(curandCreateGenerator)

int cuStreamCreate(uintptr_t *stream) {
    *stream = 256 + (uintptr_t)++streams;
    return 0;
}

int cuEventElapsedTime_v2(float *milliseconds) {
    *milliseconds = 1;
    return 0;
}

int cuDeviceGetName(char *name, int room) {
    snprintf(name, (size_t)room, "an idle card");
    return 0;
}

int cuDeviceGetUuid_v2(char *uuid) {
    memset(uuid, 1, 16);
    return 0;
}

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
    enum { MULTIPROCESSORS = 16, MAJOR = 75, MINOR = 76 };
    *value = attribute == MULTIPROCESSORS ? 132 : attribute == MAJOR ? 9 : attribute != MINOR;
    return 0;
}

static size_t card_bytes(void) {
    const char *mib = getenv("IDLE_CUDA_MIB");
    return (mib ? strtoull(mib, NULL, 10) : 80 << 10) << 20;
}

int cuMemGetInfo_v2(size_t *available, size_t *total) {
    *total = card_bytes();
    *available = *total - live_bytes;
    return 0;
}

// The pool holds no more than is in use.
int cuMemPoolGetAttribute(void *pool, int attribute, uint64_t *bytes) {
    *bytes = live_bytes;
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

int cuMemAllocAsync(void **start, size_t size, void *stream) {
    if (is_captured(stream)) return CAPTURE_UNSUPPORTED;
    if (live_bytes + size > card_bytes()) {
        refused++;
        return OUT_OF_MEMORY;
    }
    live_bytes += size;
    float *values = aligned_alloc(256, size / 256 * 256 + 256);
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
            live_bytes -= live[at].size;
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

int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t size, void *stream) {
    if (is_captured(stream)) return CAPTURE_UNSUPPORTED;
    uploads++;
    return copy(to, from, size, is_allocated(to, size));
}

int cuMemcpyDtoDAsync_v2(void *to, const void *from, size_t size) {
    return copy(to, from, size, is_allocated(to, size) && is_allocated(from, size));
}

// Values vary, or all replies to a prompt would be one row.
int cuMemcpyDtoHAsync_v2(float *to, const void *from, size_t size, void *stream) {
    if (is_captured(stream)) return CAPTURE_UNSUPPORTED;
    downloads++;
    int status = copy(to, from, size, is_allocated(from, size));
    for (size_t at = 0; at < size / sizeof(float) && !status; at++)
        if (to[at] == FILLER) to[at] += (float)(rand() % 8);
    return status;
}

// Only the symbols of a module are read so.
int cuMemcpyDtoH_v2(void *to, const void *from, size_t size) {
    return copy(to, from, size, true);
}

int cuMemsetD8Async(void *to, unsigned char value, size_t size) {
    if (!is_allocated(to, size)) return INVALID_VALUE;
    memset(to, value, size);
    return 0;
}

// A module is candle's PTX, or a cubin of ours.
static const Elf64_Ehdr *as_cubin(const char *image) {
    return strncmp(image, ELFMAG, SELFMAG) ? NULL : (const Elf64_Ehdr *)image;
}

int cuModuleLoadData(char **module, const char *image) {
    const Elf64_Ehdr *cubin = as_cubin(image);
    size_t size = cubin ? cubin->e_shoff + cubin->e_shnum * sizeof(Elf64_Shdr) : strlen(image) + 1;
    *module = memcpy(malloc(size), image, size);
    return 0;
}

static int find_symbol(const char **start, size_t *size, const char *cubin, const char *name,
                       int type) {
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(cubin + as_cubin(cubin)->e_shoff);
    const Elf64_Shdr *table = sections;
    while (table->sh_type != SHT_SYMTAB) table++;
    const Elf64_Sym *symbols = (const Elf64_Sym *)(cubin + table->sh_offset);
    for (const Elf64_Sym *it = symbols; it < symbols + table->sh_size / sizeof *it; it++) {
        const char *own = cubin + sections[table->sh_link].sh_offset + it->st_name;
        if (strcmp(own, name) || ELF64_ST_TYPE(it->st_info) != type) continue;
        *start = cubin + sections[it->st_shndx].sh_offset + it->st_value;
        *size = it->st_size;
        return 0;
    }
    return NOT_FOUND;
}

int cuModuleGetGlobal_v2(const char **start, size_t *size, const char *module, const char *name) {
    return find_symbol(start, size, module, name, STT_OBJECT);
}

typedef struct {
    char name[200];
    unsigned shared_bytes;
} Function;

int cuModuleGetFunction(Function **function, const char *module, const char *name) {
    char entry[256];
    const char *code;
    size_t size;
    snprintf(entry, sizeof entry, ".entry %s(", name);
    if (as_cubin(module) ? find_symbol(&code, &size, module, name, STT_FUNC) != 0
                         : !strstr(module, entry)) {
        fprintf(stderr, "there is no CUDA kernel %s\n", name);
        return NOT_FOUND;
    }
    *function = malloc(sizeof(Function));
    snprintf((*function)->name, sizeof(*function)->name, "%s", name);
    (*function)->shared_bytes = 48 << 10;
    return 0;
}

// Its limit is that of the cards with the least shared memory since Ampere.
int cuFuncSetAttribute(Function *function, int attribute, unsigned value) {
    enum { MAX_DYNAMIC_SHARED_SIZE_BYTES = 8 };
    if (attribute != MAX_DYNAMIC_SHARED_SIZE_BYTES || value > 99 << 10) return INVALID_VALUE;
    function->shared_bytes = value;
    return 0;
}

int cuLaunchKernel(const Function *function, unsigned x, unsigned y, unsigned z, unsigned wide,
                   unsigned high, unsigned deep, unsigned shared_bytes, void *stream) {
    uint64_t threads = (uint64_t)wide * high * deep;
    count(&launches, stream);
    if (x && y && z && x <= INT32_MAX && y <= 65535 && z <= 65535 && threads && threads <= 1024 &&
        shared_bytes <= function->shared_bytes)
        return 0;
    fprintf(stderr, "%s: a grid of %u, %u, %u with %lu threads and %u shared bytes\n",
            function->name, x, y, z, (unsigned long)threads, shared_bytes);
    return INVALID_VALUE;
}

int cuStreamBeginCapture_v2(void *stream) {
    if (capturing) return CAPTURE_UNSUPPORTED;
    capturing = stream;
    captured = 0;
    return 0;
}

// A graph is the number of its launches and products.
int cuStreamEndCapture(void *stream, long *graph) {
    if (!is_captured(stream)) return INVALID_VALUE;
    capturing = NULL;
    *graph = captured;
    return 0;
}

int cuGraphInstantiateWithFlags(long *executable, long graph) {
    *executable = graph;
    return 0;
}

int cuGraphLaunch(long executable) {
    replays++;
    replayed += executable;
    return 0;
}

// Matrices are stored by columns.
static bool fits(const void *start, int rows, int columns, int lead, long long stride, int batches,
                 size_t width) {
    size_t last = (size_t)(batches - 1) * (size_t)stride + (size_t)(columns - 1) * (size_t)lead +
                  (size_t)rows;
    return lead >= 1 && lead >= rows &&
           (!rows || !columns || !batches || is_allocated(start, last * width));
}

static size_t width_of(int type) {
    return type == R_64F ? 8 : type == R_32F ? 4 : 2;
}

int cublasGemmStridedBatchedEx(void *handle, int turn_a, int turn_b, int m, int n, int k,
                               const void *alpha, const void *a, int a_type, int lda,
                               long long stride_a, const void *b, int b_type, int ldb,
                               long long stride_b, const void *beta, void *c, int c_type, int ldc,
                               long long stride_c, int batches) {
    products++;
    bool is_valid =
        handle && alpha && beta && a_type == b_type &&
        fits(a, turn_a ? k : m, turn_a ? m : k, lda, stride_a, batches, width_of(a_type)) &&
        fits(b, turn_b ? n : k, turn_b ? k : n, ldb, stride_b, batches, width_of(b_type)) &&
        fits(c, m, n, ldc, stride_c, batches, width_of(c_type));
    return is_valid ? 0 : BLAS_INVALID_VALUE;
}

int cublasDgemmStridedBatched(void *handle, int turn_a, int turn_b, int m, int n, int k,
                              const void *alpha, const void *a, int lda, long long stride_a,
                              const void *b, int ldb, long long stride_b, const void *beta, void *c,
                              int ldc, long long stride_c, int batches) {
    return cublasGemmStridedBatchedEx(handle, turn_a, turn_b, m, n, k, alpha, a, R_64F, lda,
                                      stride_a, b, R_64F, ldb, stride_b, beta, c, R_64F, ldc,
                                      stride_c, batches);
}

int cublasLtMatrixLayoutGetAttribute(void *layout, int name, void *to, size_t size,
                                     size_t *written);
int cublasLtMatmulDescGetAttribute(void *operation, int name, void *to, size_t size,
                                   size_t *written);

typedef struct {
    int type;
    int64_t rows, columns, lead;
} Layout;

static Layout read_layout(void *layout) {
    enum { TYPE = 0, ROWS = 2, COLUMNS = 3, LEAD = 4 };
    Layout read;
    size_t written;
    if (cublasLtMatrixLayoutGetAttribute(layout, TYPE, &read.type, 4, &written) ||
        cublasLtMatrixLayoutGetAttribute(layout, ROWS, &read.rows, 8, &written) ||
        cublasLtMatrixLayoutGetAttribute(layout, COLUMNS, &read.columns, 8, &written) ||
        cublasLtMatrixLayoutGetAttribute(layout, LEAD, &read.lead, 8, &written))
        abort();
    return read;
}

static uint64_t read_option(void *operation, int name, size_t size) {
    uint64_t value = 0;
    size_t written;
    if (cublasLtMatmulDescGetAttribute(operation, name, &value, size, &written)) abort();
    return value;
}

static bool holds(const void *start, Layout layout) {
    return fits(start, (int)layout.rows, (int)layout.columns, (int)layout.lead, 0, 1,
                width_of(layout.type));
}

int cublasLtMatmulAlgoGetHeuristic(void *handle, void *operation, void *a, void *b, void *c,
                                   void *d, void *wishes, int wanted, void *results, int *found) {
    enum { RESULT_BYTES = 96 };
    memset(results, 0, RESULT_BYTES);
    *found = 1;
    return 0;
}

int cublasLtMatmul(void *handle, void *operation, const float *alpha, const void *a, void *a_layout,
                   const void *b, void *b_layout, const float *beta, const void *c, void *c_layout,
                   void *d, void *d_layout, const void *algorithm, void *workspace,
                   size_t workspace_bytes, void *stream) {
    enum { TRANSA = 3, TRANSB = 4, EPILOGUE = 7, BIAS_POINTER = 8, EPILOGUE_BIAS = 4 };
    Layout la = read_layout(a_layout), lb = read_layout(b_layout);
    Layout lc = read_layout(c_layout), ld = read_layout(d_layout);
    bool turn_a = read_option(operation, TRANSA, 4), turn_b = read_option(operation, TRANSB, 4);
    const void *bias = (const void *)(uintptr_t)read_option(operation, BIAS_POINTER, 8);
    count(&products, stream);
    bool is_valid = handle && alpha && beta && algorithm && la.type == R_16BF &&
                    lb.type == R_16BF && lc.type == ld.type && lc.rows == ld.rows &&
                    lc.columns == ld.columns && (turn_a ? la.columns : la.rows) == ld.rows &&
                    (turn_b ? lb.rows : lb.columns) == ld.columns &&
                    (turn_a ? la.rows : la.columns) == (turn_b ? lb.columns : lb.rows) &&
                    holds(a, la) && holds(b, lb) && holds(c, lc) && holds(d, ld) &&
                    is_allocated(workspace, workspace_bytes) && (uintptr_t)workspace % 256 == 0 &&
                    (read_option(operation, EPILOGUE, 4) != EPILOGUE_BIAS ||
                     is_allocated(bias, (size_t)ld.rows * width_of(ld.type)));
    return is_valid ? 0 : BLAS_INVALID_VALUE;
}
