// The log-probabilities and entropy of sampled tokens, and the gradient of the logits. A block
// takes a row. Between the two kernels, Rust turns log-probabilities into derivatives of the loss.

struct TargetRows {
    Matrix<float> logits;
    // For each row: its range of `tokens`, and its mask.
    Matrix<u32> rows;
    Matrix<u32> tokens, masks;
    float temperature;

    INLINE LogitRow own() const {
        return {logits, (int)blockIdx.x, masks, rows.load(blockIdx.x, 2), LOG2_E / temperature};
    }
};

struct LogprobsArgs {
    TargetRows targets;
    // For each row: the largest logit, the sum of the weights, and the entropy.
    Matrix<float> softmax;
    // For each token: its log-probability, and its row's entropy.
    Matrix<float> results;
};

KERNEL(logprobs, LogprobsArgs, SOFTMAX_THREADS, sizeof(BlockReduction)) {
    const LogitRow row = args.targets.own();
    const Softmax softmax(row, shared_memory<BlockReduction>());
    if (threadIdx.x == 0) {
        args.softmax.store(row.row, 0, softmax.top);
        args.softmax.store(row.row, 1, softmax.total);
        args.softmax.store(row.row, 2, softmax.entropy);
    }
    const int first = args.targets.rows.load(row.row, 0), end = args.targets.rows.load(row.row, 1);
    for (int target = first + threadIdx.x; target < end; target += SOFTMAX_THREADS) {
        args.results.store(target, 0, softmax.logprob(row, args.targets.tokens[target]));
        args.results.store(target, 1, softmax.entropy);
    }
}

struct LogprobsBackwardArgs {
    TargetRows targets;
    Matrix<float> softmax, dloss_dlogprob;
    Matrix<bf16> grad;
    // For each target.
    float dloss_dentropy;
};

KERNEL(logprobs_backward, LogprobsBackwardArgs, SOFTMAX_THREADS, 0) {
    const LogitRow row = args.targets.own();
    const int first = args.targets.rows.load(row.row, 0), end = args.targets.rows.load(row.row, 1);
    const float top = args.softmax.load(row.row, 0), total = args.softmax.load(row.row, 1);
    // A token's log-probability plus the entropy is its power of two in nats, plus this.
    const float offset = args.softmax.load(row.row, 2) - logf(total);
    const float by_entropy = args.dloss_dentropy * (end - first);
    const float inv_temperature = 1 / args.targets.temperature, factor = -inv_temperature / total;
    float by_logprobs = 0;
    for (int target = first; target < end; target++) by_logprobs += args.dloss_dlogprob[target];

    for (int column = 8 * threadIdx.x; column < args.grad.columns; column += 8 * SOFTMAX_THREADS) {
        Float8 grad = row.load(column);
        FOR_EACH (at, 8) {
            const float power = row.log2_weight(grad[at], top);
            grad[at] =
                factor * fast_exp2(power) * (by_logprobs + by_entropy * (power * LN_2 + offset));
        }
        // Before the rounding, since for a likely token the two terms almost cancel.
        for (int target = first; target < end; target++) {
            const u32 place = args.targets.tokens[target] - column;
            if (place >= 8) continue;
            const float own = args.dloss_dlogprob[target] * inv_temperature;
            FOR_EACH (at, 8) grad[at] += place == (u32)at ? own : 0;
        }
        store8(args.grad, row.row, column, grad);
    }
}
