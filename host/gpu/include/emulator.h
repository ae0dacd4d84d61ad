// The primitives of ptx.cuh, and what kernels use of CUDA itself, in plain C++ on fibers.h.

#define INLINE inline

#define KERNEL(name, Args, threads, shared_bytes)                                                  \
    extern "C" {                                                                                   \
    unsigned name##_info[3] = {threads, shared_bytes, sizeof(Args)};                               \
    }                                                                                              \
    extern "C" void name(const Args &args)

struct Index {
    unsigned x;
};
#define threadIdx (Index{emulator::core->thread})
#define blockIdx (Index{emulator::core->block})
#define blockDim (Index{emulator::core->grid.threads})
#define gridDim (Index{emulator::core->grid.blocks})
#define __syncthreads()                                                                            \
    emulator::wait(emulator::Stop::Barrier, {__FILE__, __LINE__}, nullptr, nullptr)

struct alignas(16) uint4 {
    unsigned x, y, z, w;
};

INLINE int min(int a, int b) {
    return a < b ? a : b;
}

INLINE int max(int a, int b) {
    return a > b ? a : b;
}

INLINE float __uint_as_float(unsigned bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

INLINE unsigned __float_as_uint(float value) {
    unsigned bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINE float __fdividef(float a, float b) {
    return a / b;
}

INLINE float rsqrtf(float x) {
    return 1.0f / sqrtf(x);
}

INLINE void sincospif(float half_turns, float *sine, float *cosine) {
    *sine = (float)sin(M_PI * half_turns), *cosine = (float)cos(M_PI * half_turns);
}

namespace emulator {

static void check_shared(const void *address, int bytes, Site site) {
    const size_t offset = (uintptr_t)address - (uintptr_t)core->shared;
    if (offset >= core->grid.shared_bytes || offset + bytes > core->grid.shared_bytes)
        fail("an address is outside shared memory", site);
    if (offset % bytes) fail("an address in shared memory is misaligned", site);
}

struct Shuffle {
    uint64_t value, result;
    int source;

    static void run(void *const (&lanes)[32]) {
        for (void *lane : lanes)
            ((Shuffle *)lane)->result = ((Shuffle *)lanes[((Shuffle *)lane)->source & 31])->value;
    }
};

struct Ldmatrix {
    unsigned *out;
    const uint16_t *row;

    template <bool TRANSPOSED> static void run(void *const (&lanes)[32]) {
        for (int matrix = 0; matrix < 4; matrix++) {
            const uint16_t *rows[8];
            for (int row = 0; row < 8; row++)
                rows[row] = ((Ldmatrix *)lanes[8 * matrix + row])->row;
            for (int lane = 0; lane < 32; lane++) {
                const int g = lane / 4, t = lane % 4;
                const unsigned low = TRANSPOSED ? rows[2 * t][g] : rows[g][2 * t];
                const unsigned high = TRANSPOSED ? rows[2 * t + 1][g] : rows[g][2 * t + 1];
                ((Ldmatrix *)lanes[lane])->out[matrix] = low | high << 16;
            }
        }
    }
};

struct Mma {
    float *c;
    const unsigned *a;
    unsigned b[2];

    static void run(void *const (&lanes)[32]) {
        using Row = float __attribute__((vector_size(32)));
        float a[16][16];
        Row b[16], c[16] = {};
        for (int lane = 0; lane < 32; lane++) {
            const Mma &own = *(Mma *)lanes[lane];
            const int g = lane / 4, t = lane % 4;
            for (int at = 0; at < 4; at++) {
                float *pair = &a[g + at % 2 * 8][2 * t + at / 2 * 8];
                pair[0] = __uint_as_float(own.a[at] << 16);
                pair[1] = __uint_as_float(own.a[at] & 0xffff0000);
            }
            for (int at = 0; at < 2; at++) {
                b[2 * t + 8 * at][g] = __uint_as_float(own.b[at] << 16);
                b[2 * t + 8 * at + 1][g] = __uint_as_float(own.b[at] & 0xffff0000);
            }
        }
        for (int k = 0; k < 16; k++)
            for (int row = 0; row < 16; row++) c[row] += a[row][k] * b[k];
        for (int lane = 0; lane < 32; lane++)
            for (int at = 0; at < 4; at++)
                ((Mma *)lanes[lane])->c[at] += c[lane / 4 + at / 2 * 8][lane % 4 * 2 + at % 2];
    }
};

} // namespace emulator

template <class T> INLINE T &shared_memory() {
    if (sizeof(T) > emulator::core->grid.shared_bytes)
        emulator::fail("the kernel declares too little shared memory");
    return *reinterpret_cast<T *>(emulator::core->shared);
}

// Lanes run one at a time, so no addition is lost.
template <class T> INLINE void atomicAdd(T *sum, T term) {
    emulator::check_shared(sum, sizeof(T), {});
    *sum += term;
}

static void audit_access(const void *address, int bytes, bool is_store, bool is_in_bounds,
                         bool has_type) {
    using namespace emulator;
    if (!is_in_bounds) fail("an access is outside its matrix");
    if (!has_type) fail("a matrix has another element type than the kernel expects");
    Core &own = *core;
    if (!own.grid.counts_bytes) return;
    const uintptr_t last = ((uintptr_t)address + bytes - 1) / SECTOR_BYTES;
    for (uintptr_t sector = (uintptr_t)address / SECTOR_BYTES; sector <= last; sector++) {
        const uintptr_t tag = 2 * sector + is_store;
        uintptr_t &cached = own.sectors[(tag * 0x9e3779b97f4a7c15 >> 32) % CACHED_SECTORS];
        own.bytes += cached == tag ? 0 : SECTOR_BYTES;
        cached = tag;
    }
}

template <class T> INLINE T *aligned_as(const void *address) {
    if ((uintptr_t)address % sizeof(T)) emulator::fail("an address is misaligned");
    return reinterpret_cast<T *>(const_cast<void *>(address));
}

INLINE unsigned pack_bf16(float low, float high) {
    const auto rounded = [](float value) {
        const unsigned bits = __float_as_uint(value);
        return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    };
    return rounded(low) | rounded(high) << 16;
}

INLINE float f16_to_float(unsigned short bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const float special = fraction ? NAN : INFINITY;
    const float finite = exponent ? ldexpf(1024 + fraction, exponent - 25) : ldexpf(fraction, -24);
    return (bits >> 15 ? -1 : 1) * (exponent == 31 ? special : finite);
}

INLINE float fast_exp2(float x) {
    return x < -126 ? 0 : exp2f(x);
}

template <class T>
INLINE T shuffle(T value, int source, const char *file = __builtin_FILE(),
                 int line = __builtin_LINE()) {
    emulator::Shuffle own = {0, 0, source};
    memcpy(&own.value, &value, sizeof value);
    emulator::wait(emulator::Stop::Warp, {file, line}, own.run, &own);
    memcpy(&value, &own.result, sizeof value);
    return value;
}

// The target is spoiled at once, and is filled only by the wait.
template <int BYTES> static void cp_async(void *to, const void *from, bool is_valid) {
    using namespace emulator;
    check_shared(to, BYTES, {});
    if (is_valid && (uintptr_t)from % BYTES) fail("the source of a copy is misaligned");
    Thread &thread = core->threads[core->thread];
    if (thread.pending_copies == MAX_COPIES) fail("too many copies are not waited for");
    thread.copies[thread.pending_copies++] = {to, is_valid ? from : nullptr, BYTES};
    memset(to, 0xff, BYTES);
}

static void cp_async_wait() {
    emulator::Thread &thread = emulator::core->threads[emulator::core->thread];
    for (; thread.pending_copies; thread.pending_copies--) {
        const emulator::Copy &copy = thread.copies[thread.pending_copies - 1];
        copy.from ? memcpy(copy.to, copy.from, copy.bytes) : memset(copy.to, 0, copy.bytes);
    }
}

template <bool TRANSPOSED>
static void ldmatrix(unsigned (&out)[4], const void *row, const char *file = __builtin_FILE(),
                     int line = __builtin_LINE()) {
    emulator::check_shared(row, 16, {file, line});
    emulator::Ldmatrix own = {out, (const uint16_t *)row};
    emulator::wait(emulator::Stop::Warp, {file, line}, own.run<TRANSPOSED>, &own);
}

static void mma(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1,
                const char *file = __builtin_FILE(), int line = __builtin_LINE()) {
    emulator::Mma own = {c, a, {b0, b1}};
    emulator::wait(emulator::Stop::Warp, {file, line}, own.run, &own);
}
