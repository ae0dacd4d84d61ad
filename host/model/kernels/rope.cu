// What happens to each head between the QKV product and attention: norm, rotation, cache write.
//
// Channel i of a head turns against channel i + HALF_DIM. A thread takes 8 such pairs, and
// HEAD_LANES neighbouring lanes take a head.

constexpr int HALF_DIM = HEAD_DIM / 2;
constexpr int HEAD_LANES = HALF_DIM <= 8 ? 1 : HALF_DIM <= 16 ? 2 : HALF_DIM <= 32 ? 4 : 8;
static_assert(HALF_DIM <= 8 * HEAD_LANES, "a head is too wide");

struct RotationArgs {
    // A time, a row and a column for each row of the pass.
    Matrix<u32> positions;
    // For each pair: the bits of its frequency, and which part of a position turns it.
    Matrix<u32> pairs;
    Matrix<float> cos, sin;
    float amplitude;
};

KERNEL(rotation_table, RotationArgs, ROW_THREADS, 0) {
    const auto [row, first] = own_cell(args.cos.columns);
    if (row >= args.cos.rows) return;
    for (int pair = first; pair < min(first + 8, args.cos.columns); pair++) {
        const float position = args.positions.load(row, args.pairs.load(pair, 1));
        // The angle is rounded to f32, as in transformers. Whole turns are taken off it exactly.
        const float angle = position * __uint_as_float(args.pairs.load(pair, 0));
        const double turns = angle * 0.15915494309189535;
        float sine, cosine;
        sincospif((float)(2 * (turns - rint(turns))), &sine, &cosine);
        args.cos.store(row, pair, cosine * args.amplitude);
        args.sin.store(row, pair, sine * args.amplitude);
    }
}

struct Pairs {
    Float8 first, second;
};

// This thread's part of a grid over rows, heads and pairs. A thread beyond the last row stays for
// the shuffles, and neither loads nor stores.
struct HeadPart {
    int row, head, pair, end;

    INLINE HeadPart(int rows, int heads) {
        const u32 index = thread_in_grid(), unit = index / HEAD_LANES;
        row = unit / heads, head = unit % heads, pair = index % HEAD_LANES * 8;
        end = row < rows ? HALF_DIM : 0;
    }

    template <class T> INLINE Pairs load(const Matrix<T> &from, int at_row, int at_head) const {
        const int first = at_head * HEAD_DIM, second = first + HALF_DIM;
        return {load8(from, at_row, first + pair, first + end),
                load8(from, at_row, second + pair, second + end)};
    }

    INLINE void store(const Matrix<bf16> &to, int at_row, int at_head, const Pairs &x) const {
        const int first = at_head * HEAD_DIM, second = first + HALF_DIM;
        store8(to, at_row, first + pair, first + end, x.first);
        store8(to, at_row, second + pair, second + end, x.second);
    }

    INLINE void rotate(Pairs &x, const Matrix<float> &cos, const Matrix<float> &sin,
                       float sign) const {
        const Float8 cosine = load8(cos, row, pair, end), sine = load8(sin, row, pair, end);
        FOR_EACH (at, 8) {
            const float first = x.first[at], second = x.second[at];
            x.first[at] = first * cosine[at] - sign * second * sine[at];
            x.second[at] = second * cosine[at] + sign * first * sine[at];
        }
    }
};

INLINE float mean_over_head(const Pairs &a, const Pairs &b) {
    return warp_reduce<HEAD_LANES>(dot8(a.first, b.first) + dot8(a.second, b.second), Sum()) /
           HEAD_DIM;
}

INLINE void multiply(Pairs &x, const Pairs &factors, float scale) {
    FOR_EACH (at, 8) x.first[at] *= factors.first[at] * scale;
    FOR_EACH (at, 8) x.second[at] *= factors.second[at] * scale;
}

struct RopeArgs {
    // The heads of the queries and of the keys. With a cache, those of the values follow.
    Matrix<bf16> qkv;
    Matrix<float> query_norm, key_norm; // optional
    Matrix<float> cos, sin;
    // The queries, and without a cache the keys. It may be `qkv`.
    Matrix<bf16> out;
    // Optional. A row whose slot is NONE only fills the batch of a graph.
    Matrix<u32> slots;
    Matrix<bf16> key_cache, value_cache;
    int query_heads;
    float eps;
};

KERNEL(rope, RopeArgs, ROW_THREADS, 0) {
    const HeadPart own(args.qkv.rows, args.qkv.columns / HEAD_DIM);
    const int key_heads = args.query_heads / GROUP, key_head = own.head - args.query_heads;
    const bool is_query = key_head < 0, is_value = key_head >= key_heads;
    Pairs x = own.load(args.qkv, own.row, own.head);
    if (args.query_norm) {
        const float scale = rsqrtf(mean_over_head(x, x) + args.eps);
        if (!is_value)
            multiply(x, own.load(is_query ? args.query_norm : args.key_norm, 0, 0), scale);
    }
    if (!own.end) return;
    if (!is_value) own.rotate(x, args.cos, args.sin, 1);
    if (is_query || !args.slots) return own.store(args.out, own.row, own.head, x);
    const u32 slot = args.slots[own.row];
    if (slot != NONE)
        own.store(is_value ? args.value_cache : args.key_cache, slot, key_head % key_heads, x);
}

struct RopeBackwardArgs {
    Matrix<float> cos, sin;
    // Of the queries and the keys. It is changed in place.
    Matrix<bf16> grad;
};

KERNEL(rope_backward, RopeBackwardArgs, ROW_THREADS, 0) {
    const HeadPart own(args.grad.rows, args.grad.columns / HEAD_DIM);
    Pairs grad = own.load(args.grad, own.row, own.head);
    own.rotate(grad, args.cos, args.sin, -1);
    own.store(args.grad, own.row, own.head, grad);
}

struct QkNormBackwardArgs {
    // The queries and keys before their norms.
    Matrix<bf16> x;
    Matrix<float> query_norm, key_norm;
    // It is changed in place.
    Matrix<bf16> grad;
    int query_heads;
    float eps;
};

KERNEL(qk_norm_backward, QkNormBackwardArgs, ROW_THREADS, 0) {
    const HeadPart own(args.grad.rows, args.grad.columns / HEAD_DIM);
    const Pairs x = own.load(args.x, own.row, own.head);
    Pairs grad = own.load(args.grad, own.row, own.head);
    const float scale = rsqrtf(mean_over_head(x, x) + args.eps);
    const bool is_query = own.head < args.query_heads;
    multiply(grad, own.load(is_query ? args.query_norm : args.key_norm, 0, 0), scale);
    const float along = mean_over_head(grad, x) * scale * scale;
    FOR_EACH (at, 8) grad.first[at] -= x.first[at] * along;
    FOR_EACH (at, 8) grad.second[at] -= x.second[at] * along;
    own.store(args.grad, own.row, own.head, grad);
}
