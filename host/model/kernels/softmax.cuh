// The softmax over a row of f32 logits, by one block. The sampler and the trainer share it, so
// equal logits give them equal log-probabilities.

constexpr int SOFTMAX_WARPS = SOFTMAX_THREADS / 32;

struct LogitRow {
    const Matrix<float> &logits;
    int row;
    // A grammar's mask has a bit for each token, and starts at this word of `masks`, or is NONE.
    const Matrix<u32> &masks;
    u32 mask;
    // From a difference of logits to one of log-probabilities in base 2.
    float scale;

    // Minus infinity for a token that is barred, or beyond the vocabulary.
    INLINE Float8 load(int column) const {
        Float8 values = load8(logits, row, column);
        const int count = logits.columns - column;
        const u32 allowed =
            mask == NONE || count <= 0 ? 0xff : masks[mask + column / 32] >> column % 32;
        FOR_EACH (at, 8)
            if (at >= count || !(allowed >> at & 1)) values[at] = MINUS_INFINITY;
        return values;
    }

    // The weight of a logit is 2 to this power. It is finite for a barred one, so that it can be
    // multiplied by its weight of 0, and it keeps a NaN.
    INLINE float log2_weight(float logit, float top) const {
        const float power = (logit - top) * scale;
        return power < -200 ? -200 : power;
    }

    // Each warp owns so many neighbouring columns, which lets the sampler find a token's warp
    // first.
    INLINE int warp_columns() const {
        return (logits.columns + 8 * SOFTMAX_WARPS - 1) / (8 * SOFTMAX_WARPS) * 8;
    }

    // Calls `visit(logits)` for each 8 that are this thread's.
    template <class Visit> INLINE void for_each(Visit visit) const {
        const int first = warp_index() * warp_columns();
        const int end = min(first + warp_columns(), logits.columns);
        for (int column = first + 8 * lane_index(); column < end; column += 8 * 32)
            visit(load(column));
    }
};

struct Softmax {
    // The largest logit has the weight 1.
    float top;
    // The sum of the weights: of this thread's, and of all. It is NaN if a logit is.
    float own_total, total;
    // In nats.
    float entropy;

    // Reads the row once, and rescales its sums whenever a larger logit turns up.
    INLINE Softmax(const LogitRow &row, BlockReduction &block) {
        float weighted_powers = 0;
        top = -3e38f, own_total = 0;
        const auto raise_top = [&](float higher) {
            const float power = row.log2_weight(top, higher), shrink = fast_exp2(power);
            weighted_powers = shrink * (weighted_powers + own_total * power);
            own_total *= shrink, top = higher;
        };
        row.for_each([&](const Float8 &logits) {
            float higher = top;
            FOR_EACH (at, 8) higher = fmaxf(higher, logits[at]);
            raise_top(higher);
            FOR_EACH (at, 8) {
                const float power = row.log2_weight(logits[at], top), weight = fast_exp2(power);
                own_total += weight, weighted_powers += weight * power;
            }
        });
        raise_top(block.reduce(top, Max()));
        total = block.reduce(own_total, Sum());
        entropy = logf(total) - LN_2 * block.reduce(weighted_powers, Sum()) / total;
    }

    INLINE float logprob(const LogitRow &row, int token) const {
        return (row.logits.load(row.row, token) - top) * row.scale * LN_2 - logf(total);
    }
};
