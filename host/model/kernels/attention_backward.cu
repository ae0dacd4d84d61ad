// Flash attention over a prefix tree, backward. One kernel owns queries and one owns keys, so
// nothing is added atomically and the result repeats. Both compute the probabilities again:
//   P = exp2(Q Kᵀ * scale - log_sum_exp)      dS = P * (dOut Vᵀ - delta)
//   dQ = dS K * scale       dK = dSᵀ Q * scale       dV = Pᵀ dOut
// where delta is the dot product of each output with its gradient.

struct QueryGradArgs {
    Matrix<bf16> queries;
    KeySource source;
    Matrix<bf16> out, out_grad;
    Matrix<float> log_sum_exp;
    // Results.
    Matrix<float> delta;
    Matrix<bf16> query_grad;
};

// Over the same tiles as the forward pass.
KERNEL(attention_query_grad, QueryGradArgs, ATTENTION_THREADS, sizeof(KeyStages)) {
    const int key_heads = args.source.keys.columns / HEAD_DIM, key_head = blockIdx.x % key_heads;
    const QueryTile tile = load_tile(args.source.plan, blockIdx.x / key_heads);
    const Query queries[2] = {{tile, key_head, 0}, {tile, key_head, 1}};
    HeadRegisters q, out_grad;
    float log_sum_exp[2], delta[2];
    FOR_EACH (half, 2) {
        const Query &query = queries[half];
        out_grad.load(half, args.out_grad, query.token, query.head, query.is_real);
        // The outputs pass through the registers that the queries then take.
        q.load(half, args.out, query.token, query.head, query.is_real);
        float dot = 0;
        FOR_EACH (at, 2 * HEAD_STEPS) {
            const u32 a = q.steps[at / 2][half + at % 2 * 2];
            const u32 b = out_grad.steps[at / 2][half + at % 2 * 2];
            dot += low_half(a) * low_half(b) + high_half(a) * high_half(b);
        }
        delta[half] = warp_reduce<4>(dot, Sum());
        if (query.is_real && lane_index() % 4 == 0)
            args.delta.store(query.token, query.head, delta[half]);
        q.load(half, args.queries, query.token, query.head, query.is_real);
        log_sum_exp[half] = query.is_real ? args.log_sum_exp.load(query.token, query.head) : 0;
    }

    const float scale = softmax_scale() * LOG2_E;
    Accumulator<PADDED_DIM> query_grad;
    for_each_key_tile(
        args.source, tile, key_head, [&](int first, const KeyTile &keys, const KeyTile &values) {
            // 32 keys at a time, since the registers would not hold more at a width of 128.
            _Pragma("unroll 1") for (int row = 0; row < KEY_TILE; row += 32) {
                Accumulator<32> scores, score_grad;
                add_scores(scores, q, keys, row);
                add_scores(score_grad, out_grad, values, row);
                FOR_EACH (at, scores.COUNT) {
                    const int half = scores.half(at);
                    const bool is_seen = first + row + scores.column(at) < queries[half].visible;
                    const float prob =
                        is_seen ? fast_exp2(scores[at] * scale - log_sum_exp[half]) : 0;
                    score_grad[at] = prob * (score_grad[at] - delta[half]);
                }
                add_weighted(query_grad, score_grad, keys, row);
            }
        });
    FOR_EACH (half, 2)
        if (queries[half].is_real)
            store_head(args.query_grad, queries[half].token, queries[half].head, query_grad, half,
                       softmax_scale());
}

struct KeyGradArgs {
    Matrix<bf16> queries, keys, values, out_grad;
    Matrix<float> log_sum_exp, delta;
    // In the order of a prefix tree, a key is seen by the rows from its own up to this end.
    Matrix<u32> subtree_ends;
    // For each block: the first of its BLOCK_ROWS keys, the range of tokens whose queries it takes,
    // and which partial result it makes. A prompt's keys are seen by a whole group, and are split
    // among blocks so that they do not outlast all others.
    Matrix<u32> work;
    // [part * BLOCK_ROWS + key, the key heads and then the value heads]
    Matrix<float> partial_grads;
};

struct QueryStage {
    Tile<QUERY_TILE> queries, out_grad;
    float log_sum_exp[QUERY_TILE], delta[QUERY_TILE];
};

struct KeyGradShared {
    Tile<BLOCK_ROWS> keys, values;
    QueryStage stages[2];
};

static_assert(QUERY_TILE % 16 == 0 && QUERY_TILE <= ATTENTION_THREADS,
              "query_tile must be a multiple of 16, and at most 32 a warp");

// Queries are numbered token * GROUP + head. Those from `end` on are zeros, which add nothing.
INLINE void load_queries(QueryStage &stage, const KeyGradArgs &args, int first, int end,
                         int key_head) {
    FOR_EACH (round, (QUERY_TILE * ROW_COPIES + ATTENTION_THREADS - 1) / ATTENTION_THREADS) {
        const int index = round * ATTENTION_THREADS + threadIdx.x;
        const int row = index / ROW_COPIES, piece = index % ROW_COPIES, query = first + row;
        if (row >= QUERY_TILE) continue;
        const int token = query / GROUP, head = key_head * GROUP + query % GROUP;
        stage.queries.copy(row, piece, args.queries, token, head, query < end);
        stage.out_grad.copy(row, piece, args.out_grad, token, head, query < end);
    }
    const int row = threadIdx.x, query = first + row;
    if (row >= QUERY_TILE) return;
    const auto copy = [&](float *to, const Matrix<float> &from) {
        const int token = query / GROUP, head = key_head * GROUP + query % GROUP;
        cp_async<4>(to, query < end ? from.address(token, head, 1, false) : from.data, query < end);
    };
    copy(&stage.log_sum_exp[row], args.log_sum_exp);
    copy(&stage.delta[row], args.delta);
}

// All is transposed here: a warp owns 16 keys, and its columns are queries.
KERNEL(attention_key_grad, KeyGradArgs, ATTENTION_THREADS, sizeof(KeyGradShared)) {
    KeyGradShared &shared = shared_memory<KeyGradShared>();
    const int key_heads = args.keys.columns / HEAD_DIM;
    const int item = blockIdx.x / key_heads, key_head = blockIdx.x % key_heads;
    const int first_key = args.work.load(item, 0), part = args.work.load(item, 3);
    const int begin = args.work.load(item, 1) * GROUP, end = args.work.load(item, 2) * GROUP;

    for (int index = threadIdx.x; index < BLOCK_ROWS * ROW_COPIES; index += ATTENTION_THREADS) {
        const int row = index / ROW_COPIES, piece = index % ROW_COPIES, key = first_key + row;
        shared.keys.copy(row, piece, args.keys, key, key_head, key < args.keys.rows);
        shared.values.copy(row, piece, args.values, key, key_head, key < args.keys.rows);
    }
    load_queries(shared.stages[0], args, begin, end, key_head);
    int seen_from[2], seen_to[2];
    FOR_EACH (half, 2) {
        const int key = first_key + own_row(half);
        seen_from[half] = key * GROUP;
        seen_to[half] = key < args.keys.rows ? args.subtree_ends[key] * GROUP : 0;
    }

    const float scale = softmax_scale() * LOG2_E;
    Accumulator<PADDED_DIM> key_grad, value_grad;
    for (int first = begin, at_stage = 0; first < end; first += QUERY_TILE, at_stage ^= 1) {
        cp_async_wait();
        __syncthreads();
        if (first + QUERY_TILE < end)
            load_queries(shared.stages[at_stage ^ 1], args, first + QUERY_TILE, end, key_head);
        const QueryStage &stage = shared.stages[at_stage];
        Accumulator<QUERY_TILE> probs, score_grad;
        add_scores(probs, OwnRows{shared.keys}, stage.queries, 0);
        FOR_EACH (at, probs.COUNT) {
            const int half = probs.half(at), column = probs.column(at), query = first + column;
            const bool is_seen = query >= seen_from[half] && query < seen_to[half];
            probs[at] = is_seen ? fast_exp2(probs[at] * scale - stage.log_sum_exp[column]) : 0;
        }
        add_weighted(value_grad, probs, stage.out_grad, 0);
        add_scores(score_grad, OwnRows{shared.values}, stage.out_grad, 0);
        FOR_EACH (at, probs.COUNT)
            score_grad[at] = probs[at] * (score_grad[at] - stage.delta[probs.column(at)]);
        add_weighted(key_grad, score_grad, stage.queries, 0);
    }
    FOR_EACH (half, 2) {
        const int row = part * BLOCK_ROWS + own_row(half);
        store_head(args.partial_grads, row, key_head, key_grad, half, softmax_scale());
        store_head(args.partial_grads, row, key_heads + key_head, value_grad, half, 1);
    }
}

struct KeyGradSumArgs {
    Matrix<float> partial_grads;
    // Where the parts of each BLOCK_ROWS keys begin, and then where the last end.
    Matrix<u32> first_parts;
    // Of the keys and then the values.
    Matrix<bf16> grads;
};

KERNEL(attention_key_grad_sum, KeyGradSumArgs, ROW_THREADS, 0) {
    const auto [row, column] = own_cell(args.grads.columns);
    if (row >= args.grads.rows) return;
    const int end = args.first_parts[row / BLOCK_ROWS + 1];
    Float8 sum = {};
    for (int part = args.first_parts[row / BLOCK_ROWS]; part < end; part++) {
        const Float8 term = load8(args.partial_grads, part * BLOCK_ROWS + row % BLOCK_ROWS, column);
        FOR_EACH (at, 8) sum[at] += term[at];
    }
    store8(args.grads, row, column, sum);
}
