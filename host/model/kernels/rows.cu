// Kernels that treat each row by itself. All compute in f32, and memory bounds them.

// --- RMSNorm: a block for each row, which it holds in registers.

constexpr int NORM_CHUNKS = MAX_NORM_WIDTH / (8 * ROW_THREADS);

INLINE int norm_column(int chunk) {
    return (chunk * ROW_THREADS + threadIdx.x) * 8;
}

INLINE float dot8(const Float8 &a, const Float8 &b) {
    float sum = 0;
    FOR_EACH (at, 8) sum += a[at] * b[at];
    return sum;
}

// Loads this thread's part of the block's row, and returns the reciprocal of the row's RMS.
INLINE float load_for_norm(Float8 (&own)[NORM_CHUNKS], const Matrix<bf16> &x, float eps) {
    float squares = 0;
    FOR_EACH (chunk, NORM_CHUNKS) {
        if (norm_column(chunk) >= x.columns) continue;
        own[chunk] = load8(x, blockIdx.x, norm_column(chunk));
        squares += dot8(own[chunk], own[chunk]);
    }
    return rsqrtf(shared_memory<BlockReduction>().reduce(squares, Sum()) / x.columns + eps);
}

struct NormArgs {
    Matrix<bf16> x;
    Matrix<float> weight;
    Matrix<bf16> out;
    float eps;
};

KERNEL(rms_norm, NormArgs, ROW_THREADS, sizeof(BlockReduction)) {
    Float8 x[NORM_CHUNKS];
    const float scale = load_for_norm(x, args.x, args.eps);
    FOR_EACH (chunk, NORM_CHUNKS) {
        if (norm_column(chunk) >= args.x.columns) continue;
        const Float8 weight = load8(args.weight, 0, norm_column(chunk));
        FOR_EACH (at, 8) x[chunk][at] *= scale * weight[at];
        store8(args.out, blockIdx.x, norm_column(chunk), x[chunk]);
    }
}

struct NormBackwardArgs {
    Matrix<bf16> x;
    Matrix<float> weight;
    Matrix<bf16> grad;
    Matrix<bf16> residual_grad; // optional
    Matrix<bf16> x_grad;
    float eps;
};

KERNEL(rms_norm_backward, NormBackwardArgs, ROW_THREADS, sizeof(BlockReduction)) {
    const int row = blockIdx.x, width = args.x.columns;
    Float8 x[NORM_CHUNKS], grad[NORM_CHUNKS];
    const float scale = load_for_norm(x, args.x, args.eps);
    float along = 0;
    FOR_EACH (chunk, NORM_CHUNKS) {
        if (norm_column(chunk) >= width) continue;
        const Float8 weight = load8(args.weight, 0, norm_column(chunk));
        grad[chunk] = load8(args.grad, row, norm_column(chunk));
        FOR_EACH (at, 8) grad[chunk][at] *= weight[at];
        along += dot8(grad[chunk], x[chunk]);
    }
    along = shared_memory<BlockReduction>().reduce(along, Sum()) * scale * scale / width;
    FOR_EACH (chunk, NORM_CHUNKS) {
        if (norm_column(chunk) >= width) continue;
        Float8 sum = load8(args.residual_grad, row, norm_column(chunk));
        FOR_EACH (at, 8) sum[at] += (grad[chunk][at] - x[chunk][at] * along) * scale;
        store8(args.x_grad, row, norm_column(chunk), sum);
    }
}

// --- The rest have a thread for each 8 columns.

INLINE float sigmoid(float x) {
    return __fdividef(1, 1 + fast_exp2(-LOG2_E * x));
}

struct SwigluArgs {
    Matrix<bf16> gate, up, out;
};

KERNEL(swiglu, SwigluArgs, ROW_THREADS, 0) {
    const auto [row, column] = own_cell(args.out.columns);
    if (row >= args.out.rows) return;
    const Float8 gate = load8(args.gate, row, column);
    Float8 out = load8(args.up, row, column);
    FOR_EACH (at, 8) out[at] *= gate[at] * sigmoid(gate[at]);
    store8(args.out, row, column, out);
}

struct SwigluBackwardArgs {
    Matrix<bf16> gate, up, grad, gate_grad, up_grad;
};

KERNEL(swiglu_backward, SwigluBackwardArgs, ROW_THREADS, 0) {
    const auto [row, column] = own_cell(args.grad.columns);
    if (row >= args.grad.rows) return;
    const Float8 gate = load8(args.gate, row, column), up = load8(args.up, row, column);
    const Float8 grad = load8(args.grad, row, column);
    Float8 gate_grad, up_grad;
    FOR_EACH (at, 8) {
        const float open = sigmoid(gate[at]);
        gate_grad[at] = grad[at] * up[at] * open * (1 + gate[at] * (1 - open));
        up_grad[at] = grad[at] * gate[at] * open;
    }
    store8(args.gate_grad, row, column, gate_grad);
    store8(args.up_grad, row, column, up_grad);
}

struct GatherArgs {
    Matrix<bf16> table;
    Matrix<u32> rows; // without them, it is a copy
    Matrix<bf16> out;
};

KERNEL(gather_rows, GatherArgs, ROW_THREADS, 0) {
    const auto [row, column] = own_cell(args.out.columns);
    if (row >= args.out.rows) return;
    store8(args.out, row, column, load8(args.table, args.rows ? args.rows[row] : row, column));
}

struct ScatterAddArgs {
    Matrix<bf16> values;
    // For each distinct row of `sum`: that row, and the range of `sources` that is added to it.
    Matrix<u32> targets;
    // Rows of `values`.
    Matrix<u32> sources;
    Matrix<float> sum;
};

// One thread adds all that goes to a place, so the order is fixed and no atomics are needed.
KERNEL(scatter_add_rows, ScatterAddArgs, ROW_THREADS, 0) {
    const auto [target, column] = own_cell(args.sum.columns);
    if (target >= args.targets.rows) return;
    const int row = args.targets.load(target, 0), end = args.targets.load(target, 2);
    Float8 sum = load8(args.sum, row, column);
    for (int source = args.targets.load(target, 1); source < end; source++) {
        const Float8 term = load8(args.values, args.sources[source], column);
        FOR_EACH (at, 8) sum[at] += term[at];
    }
    store8(args.sum, row, column, sum);
}
