// Sampling in one launch: a block takes a request, with its grammar's mask, top_k and top_p.
// As on the CPU, the random number is the token's place among those that are kept, in the order of
// their ids, and tokens that tie stay or go together.

// How far a logit is below the largest, as a fixed-point number that sorts like it.
INLINE u32 depth_of(float log2_weight) {
    return log2_weight <= -127 ? NONE : (u32)(-log2_weight * (1 << 25));
}

constexpr int BINS = 2048, THREAD_BINS = BINS / SOFTMAX_THREADS;
// Weights are added as integers in these units, so the order of the atomics does not matter.
constexpr float WEIGHT_UNITS = 1099511627776.0f;

struct SampleShared {
    BlockReduction block;
    double warp_sums[32];
    // What `find_crossing` has found.
    double before, amount;
    u32 counts[BINS];
    u64 weights[BINS];
};

// The thread, in order, at whose amount the running sum crosses a point.
struct Crossing {
    int thread;
    // The amount of that thread, and how far into it the point lies.
    double amount, rest;
};

// The point is `fixed` plus a `share` of the sum of all amounts. `is_reached` also accepts a sum
// that equals it. If no thread gets there, it is the last that has an amount.
INLINE Crossing find_crossing(double amount, double fixed, double share, bool is_reached) {
    SampleShared &shared = shared_memory<SampleShared>();
    double sum = amount;
    for (int step = 1; step < 32; step *= 2) {
        const double earlier = shuffle(sum, max(lane_index() - step, 0));
        if (lane_index() >= step) sum += earlier;
    }
    if (lane_index() == 31) shared.warp_sums[warp_index()] = sum;
    __syncthreads();
    double total = 0;
    for (int warp = 0; warp < SOFTMAX_WARPS; warp++) {
        if (warp == warp_index()) sum += total;
        total += shared.warp_sums[warp];
    }
    const double point = fixed + share * total;
    const bool crosses = is_reached ? sum >= point : sum > point;
    // The first that crosses ranks highest, and after those the last that has an amount.
    const int own = threadIdx.x, rank = amount <= 0 ? 0 : crosses ? 2 * SOFTMAX_THREADS - own : own;
    const int best = shared.block.reduce(rank, Max());
    const int thread = best < SOFTMAX_THREADS ? best : 2 * SOFTMAX_THREADS - best;
    if (own == thread) shared.before = sum - amount, shared.amount = amount;
    __syncthreads();
    return {thread, shared.amount, point - shared.before};
}

// The least depth up to which the tokens number `count`, or with a count of 0 hold `share` of the
// weight. Only tokens up to `limit` take part. It is a radix select of 11, 11 and 10 bits. Depths
// spread over many bins where the bits of floats would not, so the atomics seldom collide.
INLINE u32 select_depth(const LogitRow &row, float top, u32 limit, u32 count, float share) {
    SampleShared &shared = shared_memory<SampleShared>();
    const auto amount_in = [&](int bin) {
        return count ? (double)shared.counts[bin] : (double)shared.weights[bin];
    };
    double wanted = count;
    u32 low = 0, high = limit;
    for (int round = 0; round < 3; round++) {
        const int shift = max(21 - 11 * round, 0);
        __syncthreads(); // after which the last round's bins are no longer read
        for (int bin = threadIdx.x; bin < BINS; bin += SOFTMAX_THREADS)
            shared.counts[bin] = 0, shared.weights[bin] = 0;
        __syncthreads();
        row.for_each([&](const Float8 &logits) {
            FOR_EACH (at, 8) {
                const float power = row.log2_weight(logits[at], top);
                const u32 depth = depth_of(power), bin = (depth - low) >> shift;
                if (depth < low || depth > high) continue;
                atomicAdd(&shared.counts[bin], 1u);
                if (!count) atomicAdd(&shared.weights[bin], (u64)(fast_exp2(power) * WEIGHT_UNITS));
            }
        });
        __syncthreads();
        double own = 0;
        FOR_EACH (at, THREAD_BINS) own += amount_in(threadIdx.x * THREAD_BINS + at);
        const Crossing crossing = find_crossing(own, wanted, count || round ? 0 : share, true);
        // There are fewer tokens than `count`.
        if (crossing.rest > crossing.amount) return high;
        int bin = crossing.thread * THREAD_BINS;
        wanted = crossing.rest;
        for (int left = THREAD_BINS - 1; left && (wanted > amount_in(bin) || !amount_in(bin));
             left--)
            wanted -= amount_in(bin++);
        low += (u32)bin << shift;
        const u32 last = low + ((1u << shift) - 1);
        high = last < high ? last : high;
        if (shared.counts[bin] == (count ? wanted : 1)) break;
    }
    return high;
}

struct SampleArgs {
    Matrix<float> logits;
    // For each request: its row of the logits or NONE, its mask, its top_k, its random number in
    // 32 bits, and the bits of its temperature and its top_p.
    Matrix<u32> requests;
    Matrix<u32> masks;
    // For each request: the token, its log-probability, the entropy, and the sum of the weights,
    // which is at least 1 unless the logits are not finite.
    Matrix<float> results;
};

KERNEL(sample, SampleArgs, SOFTMAX_THREADS, sizeof(SampleShared)) {
    SampleShared &shared = shared_memory<SampleShared>();
    const auto word = [&](int at) { return args.requests.load(blockIdx.x, at); };
    if (word(0) == NONE) return;
    const u32 top_k = word(2);
    const float temperature = __uint_as_float(word(4)), top_p = __uint_as_float(word(5));
    const bool is_greedy = temperature == 0;
    const LogitRow row = {args.logits, (int)word(0), args.masks, word(1),
                          LOG2_E / (is_greedy ? 1 : temperature)};
    const Softmax softmax(row, shared.block);
    if (threadIdx.x == 0) args.results.store(blockIdx.x, 3, softmax.total);
    if (!(softmax.total >= 1)) return;

    u32 limit = is_greedy ? 0 : NONE - 1;
    _Pragma("unroll 1") for (int by_weight = 0; by_weight < 2;
                             by_weight++) if (!is_greedy && (by_weight ? top_p < 1 : top_k > 0))
        limit = select_depth(row, softmax.top, limit, by_weight ? 0 : top_k, top_p);
    const auto kept_weight = [&](float logit) {
        const float power = row.log2_weight(logit, softmax.top);
        return depth_of(power) <= limit ? fast_exp2(power) : 0;
    };
    const auto kept_sum = [&](const Float8 &logits) {
        float sum = 0;
        FOR_EACH (at, 8) sum += kept_weight(logits[at]);
        return sum;
    };

    // First the warp whose columns hold the token. Without a limit, their sums are known already.
    float own = softmax.own_total;
    if (limit != NONE - 1) {
        own = 0;
        row.for_each([&](const Float8 &logits) { own += kept_sum(logits); });
    }
    own = warp_reduce(own, Sum());
    const double uniform = is_greedy ? 0 : word(3) * (1.0 / 4294967296.0);
    const Crossing warp = find_crossing(lane_index() == 0 ? own : 0, 0, uniform, false);

    // Then the whole block shares those columns. The point is handed on as a share, since the same
    // weights add up a little differently the second time.
    const int each = (row.warp_columns() + 8 * SOFTMAX_THREADS - 1) / (8 * SOFTMAX_THREADS) * 8;
    const int start = warp.thread / 32 * row.warp_columns(), first = start + threadIdx.x * each;
    const int end = min(first + each, start + row.warp_columns());
    double amount = 0;
    for (int column = first; column < end; column += 8) {
        const Float8 logits = row.load(column);
        FOR_EACH (at, 8) amount += kept_weight(logits[at]);
    }
    const Crossing crossing = find_crossing(amount, 0, warp.rest / warp.amount, false);
    if (crossing.thread != (int)threadIdx.x) return;

    int token = 0;
    double rest = crossing.rest;
    bool is_found = false;
    for (int column = first; column < end; column += 8) {
        const Float8 logits = row.load(column);
        FOR_EACH (at, 8) {
            const float weight = kept_weight(logits[at]);
            if (is_found || weight == 0) continue;
            token = column + at, rest -= weight, is_found = rest < 0;
        }
    }
    args.results.store(blockIdx.x, 0, token);
    args.results.store(blockIdx.x, 1, softmax.logprob(row, token));
    args.results.store(blockIdx.x, 2, softmax.entropy);
}
