// The primitives that kernels are written in, for Ampere and later. emulator.h has a twin of each.

#define INLINE __device__ __forceinline__

// Declares a kernel with its one struct of arguments. The launcher reads NAME_info from the module,
// so it need not know the kernel's threads or shared memory.
#define KERNEL(name, Args, threads, shared_bytes)                                                  \
    extern "C" {                                                                                   \
    __device__ unsigned name##_info[3] = {threads, shared_bytes, sizeof(Args)};                    \
    }                                                                                              \
    extern "C" __global__ void __launch_bounds__(threads, 1) name(const __grid_constant__ Args args)

template <class T> INLINE T &shared_memory() {
    extern __shared__ __align__(16) unsigned char shared_bytes[];
    return *reinterpret_cast<T *>(shared_bytes);
}

// Only the emulator checks and counts accesses.
INLINE void audit_access(const void *, int, bool, bool, bool) {}

template <class T> INLINE T *aligned_as(const void *address) {
    return reinterpret_cast<T *>(const_cast<void *>(address));
}

// Two values rounded to bf16, the first in the low half.
INLINE unsigned pack_bf16(float low, float high) {
    unsigned pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

INLINE float f16_to_float(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

INLINE float fast_exp2(float x) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    return power;
}

// The value that lane `source` of the warp holds.
template <class T> INLINE T shuffle(T value, int source) {
    return __shfl_sync(0xffffffffu, value, source);
}

INLINE unsigned shared_address(const void *address) {
    return (unsigned)__cvta_generic_to_shared(address);
}

// Starts a copy of 4 or 16 bytes from global to shared memory. Without `is_valid` it writes zeros.
template <int BYTES> INLINE void cp_async(void *to, const void *from, bool is_valid) {
    const int read = is_valid ? BYTES : 0;
    if constexpr (BYTES == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)),
                     "l"(__cvta_generic_to_global(from)), "r"(read)
                     : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(shared_address(to)),
                     "l"(__cvta_generic_to_global(from)), "r"(read)
                     : "memory");
}

// Waits for this thread's copies. Other threads see them after the next barrier.
INLINE void cp_async_wait() {
    asm volatile("cp.async.wait_all;" ::: "memory");
}

// Loads four 8x8 matrices of bf16. Lanes 8i to 8i+7 give the rows of matrix i. Lane 4g+t gets
// columns 2t and 2t+1 of row g of each matrix, or of its transpose.
template <bool TRANSPOSED> INLINE void ldmatrix(unsigned (&out)[4], const void *row) {
    if constexpr (TRANSPOSED)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
                     : "r"(shared_address(row))
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
                     : "r"(shared_address(row))
                     : "memory");
}

// c[16x8] += a[16x16] * b[16x8] on a tensor core, summed in f32. Lane 4g+t holds pairs of bf16:
//   a[0]: row g, columns 2t..    a[1]: row g+8, columns 2t..    a[2], a[3]: those at columns 2t+8..
//   b0: rows 2t.., column g      b1: rows 2t+8.., column g
//   c[0], c[1]: row g, columns 2t and 2t+1                      c[2], c[3]: those of row g+8
INLINE void mma(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}
