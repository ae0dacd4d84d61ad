// The optimiser, on flat buffers in f32.

struct SumSquaresArgs {
    Matrix<float> values;
    // One for each block. The host adds them.
    Matrix<float> sums;
};

KERNEL(sum_squares, SumSquaresArgs, ROW_THREADS, sizeof(BlockReduction)) {
    double sum = 0;
    for (int at = 8 * thread_in_grid(); at < args.values.columns;
         at += 8 * ROW_THREADS * gridDim.x) {
        const Float8 values = load8(args.values, 0, at);
        sum += dot8(values, values);
    }
    const float total = shared_memory<BlockReduction>().reduce((float)sum, Sum());
    if (threadIdx.x == 0) args.sums.store(0, blockIdx.x, total);
}

struct AdamWArgs {
    // The new weights replace the gradients.
    Matrix<float> weights, grads, exp_avg, exp_avg_sq;
    // As `AdamWStep` in kernels.rs has them.
    float first[2], second[2], step_size, denominator[2], decay;
};

KERNEL(adamw, AdamWArgs, ROW_THREADS, 0) {
    const int column = 8 * thread_in_grid();
    if (column >= args.weights.columns) return;
    const Float8 grad = load8(args.grads, 0, column);
    Float8 weight = load8(args.weights, 0, column);
    Float8 m = load8(args.exp_avg, 0, column), v = load8(args.exp_avg_sq, 0, column);
    FOR_EACH (at, 8) {
        m[at] = m[at] * args.first[0] + grad[at] * args.first[1];
        v[at] = v[at] * args.second[0] + grad[at] * grad[at] * args.second[1];
        const float denominator = sqrtf(v[at]) * args.denominator[0] + args.denominator[1];
        weight[at] = weight[at] * args.decay - m[at] * args.step_size / denominator;
    }
    store8(args.exp_avg, 0, column, m);
    store8(args.exp_avg_sq, 0, column, v);
    store8(args.grads, 0, column, weight);
}
