// How kernels reach global memory, and reductions over a warp and a block.

using u32 = unsigned;
using u64 = unsigned long long;

constexpr u32 NONE = 0xffffffff;
constexpr float LOG2_E = 1.4426950408889634f, LN_2 = 0.6931471805599453f;
#define MINUS_INFINITY __uint_as_float(0xff800000)

struct bf16 {
    unsigned short bits;
};

INLINE float low_half(u32 pair) {
    return __uint_as_float(pair << 16);
}

INLINE float high_half(u32 pair) {
    return __uint_as_float(pair & 0xffff0000);
}

// Rows that lie `stride` elements apart. The fields are those that matrix.rs writes.
// A vector is one row, and an argument that is left out has none.
template <class T> struct Matrix {
    T *data;
    int stride, rows, columns, element_bytes;

    INLINE explicit operator bool() const {
        return rows > 0;
    }

    INLINE bool is_aligned(int row, int column) const {
        return (u64)(data + (long long)row * stride + column) % 16 == 0;
    }

    // Of `count` elements of a row, which are about to be loaded or stored.
    INLINE T *address(int row, int column, int count, bool is_store) const {
        T *const first = data + (long long)row * stride + column;
        const bool is_in_bounds =
            row >= 0 && row < rows && column >= 0 && column + count <= columns;
        audit_access(first, count * sizeof(T), is_store, is_in_bounds, element_bytes == sizeof(T));
        return first;
    }

    INLINE T load(int row, int column) const {
        return *address(row, column, 1, false);
    }

    INLINE T operator[](int column) const {
        return load(0, column);
    }

    INLINE void store(int row, int column, T value) const {
        *address(row, column, 1, true) = value;
    }

    // Neighbours as one word of the type W, to which they must be aligned.
    template <class W> INLINE W load_as(int row, int column) const {
        return *aligned_as<W>(address(row, column, sizeof(W) / sizeof(T), false));
    }

    template <class W> INLINE void store_as(int row, int column, W value) const {
        *aligned_as<W>(address(row, column, sizeof(W) / sizeof(T), true)) = value;
    }
};

// Eight neighbours of a row: what one thread handles in a kernel that memory bounds.
struct Float8 {
    float values[8];

    INLINE float &operator[](int at) {
        return values[at];
    }

    INLINE float operator[](int at) const {
        return values[at];
    }
};

#define FOR_EACH(at, count) _Pragma("unroll") for (int at = 0; at < (count); at++)

// Loads the columns from `column` on, and gives 0 for those from `end` on. Rows of real models
// take 16 bytes at a time. Other widths go one element at a time.
INLINE Float8 load8(const Matrix<bf16> &from, int row, int column, int end) {
    u32 pairs[4] = {};
    if (column + 8 <= end && from.is_aligned(row, column)) {
        const uint4 all = from.load_as<uint4>(row, column);
        pairs[0] = all.x, pairs[1] = all.y, pairs[2] = all.z, pairs[3] = all.w;
    } else {
        FOR_EACH (at, 8)
            if (column + at < end)
                pairs[at / 2] |= (u32)from.load(row, column + at).bits << at % 2 * 16;
    }
    Float8 loaded;
    FOR_EACH (at, 8) loaded[at] = at % 2 ? high_half(pairs[at / 2]) : low_half(pairs[at / 2]);
    return loaded;
}

INLINE Float8 load8(const Matrix<float> &from, int row, int column, int end) {
    Float8 loaded;
    if (column + 8 <= end && from.is_aligned(row, column)) {
        FOR_EACH (half, 2) {
            const uint4 all = from.load_as<uint4>(row, column + 4 * half);
            const u32 words[4] = {all.x, all.y, all.z, all.w};
            FOR_EACH (at, 4) loaded[4 * half + at] = __uint_as_float(words[at]);
        }
    } else {
        FOR_EACH (at, 8) loaded[at] = column + at < end ? from.load(row, column + at) : 0;
    }
    return loaded;
}

INLINE void store8(const Matrix<bf16> &to, int row, int column, int end, const Float8 &values) {
    u32 pairs[4];
    FOR_EACH (at, 4) pairs[at] = pack_bf16(values[2 * at], values[2 * at + 1]);
    if (column + 8 <= end && to.is_aligned(row, column))
        return to.store_as(row, column, uint4{pairs[0], pairs[1], pairs[2], pairs[3]});
    FOR_EACH (at, 8)
        if (column + at < end)
            to.store(row, column + at, {(unsigned short)(pairs[at / 2] >> at % 2 * 16)});
}

INLINE void store8(const Matrix<float> &to, int row, int column, int end, const Float8 &values) {
    if (column + 8 <= end && to.is_aligned(row, column)) {
        FOR_EACH (half, 2) {
            u32 words[4];
            FOR_EACH (at, 4) words[at] = __float_as_uint(values[4 * half + at]);
            to.store_as(row, column + 4 * half, uint4{words[0], words[1], words[2], words[3]});
        }
    } else {
        FOR_EACH (at, 8)
            if (column + at < end) to.store(row, column + at, values[at]);
    }
}

template <class T> INLINE Float8 load8(const Matrix<T> &from, int row, int column) {
    return load8(from, row, column, from.columns);
}

template <class T> INLINE void store8(const Matrix<T> &to, int row, int column, Float8 values) {
    store8(to, row, column, to.columns, values);
}

INLINE int lane_index() {
    return threadIdx.x % 32;
}

INLINE int warp_index() {
    return threadIdx.x / 32;
}

INLINE int thread_in_grid() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

// Where the grid has a thread for each 8 columns of each row: this thread's.
struct Cell {
    int row, column;
};

INLINE Cell own_cell(int columns) {
    const u32 in_row = (columns + 7) / 8, index = thread_in_grid();
    return {(int)(index / in_row), (int)(index % in_row * 8)};
}

struct Sum {
    template <class T> INLINE T operator()(T a, T b) const {
        return a + b;
    }
};

struct Max {
    INLINE float operator()(float a, float b) const {
        return fmaxf(a, b);
    }
};

// Over each run of LANES lanes. All of them get the result.
template <int LANES = 32, class Op> INLINE float warp_reduce(float value, Op op) {
    _Pragma("unroll") for (int step = LANES / 2; step > 0; step /= 2) value =
        op(value, shuffle(value, lane_index() ^ step));
    return value;
}

struct BlockReduction {
    float warps[32];

    // All threads call it and get the result, in an order that never varies.
    template <class Op> INLINE float reduce(float value, Op op) {
        value = warp_reduce(value, op);
        if (lane_index() == 0) warps[warp_index()] = value;
        __syncthreads();
        value = warps[0];
        for (u32 warp = 1; warp < blockDim.x / 32; warp++) value = op(value, warps[warp]);
        __syncthreads();
        return value;
    }
};
