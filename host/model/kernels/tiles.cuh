// Tiles of heads in shared memory, and their products on the tensor cores.
//
// A warp owns 16 rows of the left factor and of the result. Lane 4g+t holds rows g and g+8, and of
// each 8 columns those at 2t and 2t+1.

constexpr int ATTENTION_THREADS = 32 * ATTENTION_WARPS;
// The rows that a block owns: queries, or in one backward kernel keys.
constexpr int BLOCK_ROWS = 16 * ATTENTION_WARPS;
// A head is padded with zeros to whole steps of a product.
constexpr int HEAD_STEPS = (HEAD_DIM + 15) / 16, PADDED_DIM = 16 * HEAD_STEPS;
// Only heads of a multiple of 8 values start on 16 bytes.
constexpr int COPY_VALUES = HEAD_DIM % 8 ? 2 : 8, ROW_COPIES = PADDED_DIM / COPY_VALUES;

template <int ROWS> struct Tile {
    // With 16 spare bytes a row, the 8 rows of an ldmatrix fall into different banks.
    alignas(16) bf16 values[ROWS][PADDED_DIM + 8];

    // Starts one of the ROW_COPIES copies that fill `row` with a head, or with zeros.
    INLINE void copy(int row, int piece, const Matrix<bf16> &from, int from_row, int head,
                     bool is_real) {
        const int column = piece * COPY_VALUES;
        is_real = is_real && column < HEAD_DIM;
        const bf16 *source =
            is_real ? from.address(from_row, head * HEAD_DIM + column, COPY_VALUES, false)
                    : from.data;
        cp_async<2 * COPY_VALUES>(&values[row][column], source, is_real);
    }
};

// 16 rows of COLUMNS results in f32.
template <int COLUMNS> struct Accumulator {
    static constexpr int COUNT = COLUMNS / 2;
    float values[COLUMNS / 8][4] = {};

    // This lane's values are numbered from 0 to COUNT.
    INLINE float &operator[](int at) {
        return values[at / 4][at % 4];
    }

    // 0 for row g, and 1 for row g+8.
    static INLINE int half(int at) {
        return at % 4 / 2;
    }

    static INLINE int column(int at) {
        return at / 4 * 8 + lane_index() % 4 * 2 + at % 2;
    }
};

// Among the rows of the block.
INLINE int own_row(int half) {
    return 16 * warp_index() + lane_index() / 4 + 8 * half;
}

// 16 heads as the left factor of a product, in registers.
struct HeadRegisters {
    u32 steps[HEAD_STEPS][4];

    // Loads this lane's part of row g or g+8, or zeros.
    INLINE void load(int half, const Matrix<bf16> &from, int row, int head, bool is_real) {
        FOR_EACH (at, 2 * HEAD_STEPS) {
            const int column = 8 * at + lane_index() % 4 * 2;
            steps[at / 2][half + at % 2 * 2] =
                is_real && column < HEAD_DIM ? from.load_as<u32>(row, head * HEAD_DIM + column) : 0;
        }
    }

    INLINE void get(u32 (&out)[4], int step) const {
        FOR_EACH (at, 4) out[at] = steps[step][at];
    }
};

// The warp's 16 rows of a tile as the left factor of a product.
struct OwnRows {
    const Tile<BLOCK_ROWS> &tile;

    INLINE void get(u32 (&out)[4], int step) const {
        const int lane = lane_index();
        ldmatrix<false>(out,
                        &tile.values[16 * warp_index() + lane % 16][16 * step + lane / 16 * 8]);
    }
};

// sum += left * transpose(N rows of `right`, from `first` on)
template <int N, class Left, int ROWS>
INLINE void add_scores(Accumulator<N> &sum, const Left &left, const Tile<ROWS> &right, int first) {
    const int lane = lane_index(), row = first + lane % 8 + lane / 16 * 8,
              column = lane / 8 % 2 * 8;
    FOR_EACH (step, HEAD_STEPS) {
        u32 a[4], b[4];
        left.get(a, step);
        FOR_EACH (part, N / 16) {
            ldmatrix<false>(b, &right.values[row + 16 * part][column + 16 * step]);
            mma(sum.values[2 * part], a, b[0], b[1]);
            mma(sum.values[2 * part + 1], a, b[2], b[3]);
        }
    }
}

// sum += weights * (N rows of `right`, from `first` on). The weights are rounded to bf16. Two
// neighbouring 16x8 results are laid out just as one left factor is, so no lane needs another's.
template <int N, int ROWS>
INLINE void add_weighted(Accumulator<PADDED_DIM> &sum, Accumulator<N> &weights,
                         const Tile<ROWS> &right, int first) {
    const int lane = lane_index(), row = first + lane % 16, column = lane / 16 * 8;
    FOR_EACH (part, N / 16) {
        u32 a[4], b[4];
        FOR_EACH (at, 4)
            a[at] = pack_bf16(weights[8 * part + 2 * at], weights[8 * part + 2 * at + 1]);
        FOR_EACH (step, HEAD_STEPS) {
            ldmatrix<true>(b, &right.values[row + 16 * part][column + 16 * step]);
            mma(sum.values[2 * step], a, b[0], b[1]);
            mma(sum.values[2 * step + 1], a, b[2], b[3]);
        }
    }
}

INLINE void store_pair(const Matrix<bf16> &to, int row, int column, float first, float second) {
    to.store_as(row, column, pack_bf16(first, second));
}

INLINE void store_pair(const Matrix<float> &to, int row, int column, float first, float second) {
    to.store_as(row, column, (u64)__float_as_uint(second) << 32 | __float_as_uint(first));
}

// Stores this lane's part of row g or g+8, times `scale`.
template <class T>
INLINE void store_head(const Matrix<T> &to, int row, int head, Accumulator<PADDED_DIM> &values,
                       int half, float scale) {
    FOR_EACH (part, PADDED_DIM / 8) {
        const int at = 4 * part + 2 * half, column = values.column(at);
        if (column < HEAD_DIM)
            store_pair(to, row, head * HEAD_DIM + column, values[at] * scale,
                       values[at + 1] * scale);
    }
}
