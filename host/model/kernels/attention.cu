// Flash attention, forward: for training, prefill, decoding and the vision towers.
//
// A block takes one tile of queries and one key head. The GROUP query heads that share that key
// head are the rows of the tile: row i is head i % GROUP of token i / GROUP. Keys are reached
// through a list of their slots, so they are read in place, be it in the KV cache or among the
// rows of a prefix tree. Scores are in base 2.
//
// attention/plan.rs writes a plan as words:
//   the number of tiles, the number of spans,
//   each QueryTile,
//   each span of the list of slots: where it starts in the list, its first slot, its length.

struct QueryTile {
    // Rows of the pass.
    int first_token, tokens;
    // Its range of the list of slots.
    int first_key, keys;
    // How many of those keys its first token sees. Each further token sees one more.
    int visible;
    // Where keys are split among tiles: which of its tokens' partial results it makes.
    int part;
};

constexpr int PLAN_HEADER = 2, TILE_WORDS = 6, SPAN_WORDS = 3;

INLINE QueryTile load_tile(const Matrix<u32> &plan, int index) {
    const auto word = [&](int at) { return (int)plan[PLAN_HEADER + index * TILE_WORDS + at]; };
    return {word(0), word(1), word(2), word(3), word(4), word(5)};
}

struct ListSlotsArgs {
    Matrix<u32> plan, slots;
};

// Runs once for all layers, with a warp for each span.
KERNEL(list_slots, ListSlotsArgs, ROW_THREADS, 0) {
    const int first_span = PLAN_HEADER + args.plan[0] * TILE_WORDS, spans = args.plan[1];
    for (int span = thread_in_grid() / 32; span < spans; span += gridDim.x * ROW_THREADS / 32) {
        const int at = first_span + span * SPAN_WORDS;
        const u32 start = args.plan[at], first_slot = args.plan[at + 1], length = args.plan[at + 2];
        for (u32 key = lane_index(); key < length; key += 32)
            args.slots.store(0, start + key, first_slot + key);
    }
}

// One of the two rows of a tile that this lane has a part of.
struct Query {
    int token, head, visible;
    bool is_real;

    INLINE Query(const QueryTile &tile, int key_head, int half) {
        const int row = own_row(half);
        token = tile.first_token + row / GROUP, head = key_head * GROUP + row % GROUP;
        visible = min(tile.visible + row / GROUP, tile.keys);
        is_real = row < tile.tokens * GROUP;
    }
};

struct KeySource {
    Matrix<bf16> keys, values;
    Matrix<u32> plan, slots;
};

using KeyTile = Tile<KEY_TILE>;

// One stage is loaded while the other is used.
struct KeyStages {
    KeyTile keys[2], values[2];
};

// Each warp loads so many rows of a stage.
constexpr int WARP_KEYS = KEY_TILE / ATTENTION_WARPS;
static_assert(KEY_TILE % 32 == 0 && KEY_TILE % ATTENTION_WARPS == 0 && WARP_KEYS <= 32,
              "key_tile must be a multiple of 32 and of attention_warps, and at most 32 a warp");

// Calls `visit(first, keys, values)` for each KEY_TILE keys of a tile, on the warps that have
// queries. In decoding most have none, and only help to load.
template <class Visit>
INLINE void for_each_key_tile(const KeySource &source, const QueryTile &tile, int key_head,
                              Visit visit) {
    KeyStages &stages = shared_memory<KeyStages>();
    const int lane = lane_index(), first_row = warp_index() * WARP_KEYS;
    // Slots are fetched a tile ahead, so that no copy waits for its address.
    const auto fetch_slot = [&](int first) {
        const int key = first + first_row + lane;
        return lane < WARP_KEYS && key < tile.keys ? source.slots[tile.first_key + key] : NONE;
    };
    const auto load_stage = [&](int stage, u32 own_slot) {
        FOR_EACH (round, (WARP_KEYS * ROW_COPIES + 31) / 32) {
            const int index = 32 * round + lane, row = index / ROW_COPIES,
                      piece = index % ROW_COPIES;
            const u32 slot = shuffle(own_slot, row % 32);
            if (row >= WARP_KEYS) continue;
            stages.keys[stage].copy(first_row + row, piece, source.keys, slot, key_head,
                                    slot != NONE);
            stages.values[stage].copy(first_row + row, piece, source.values, slot, key_head,
                                      slot != NONE);
        }
    };

    load_stage(0, fetch_slot(0));
    u32 next_slot = fetch_slot(KEY_TILE);
    for (int first = 0, stage = 0; first < tile.keys; first += KEY_TILE, stage ^= 1) {
        cp_async_wait(); // for this stage
        __syncthreads(); // after which no warp reads the other
        if (first + KEY_TILE < tile.keys) {
            load_stage(stage ^ 1, next_slot);
            next_slot = fetch_slot(first + 2 * KEY_TILE);
        }
        if (16 * warp_index() < tile.tokens * GROUP)
            visit(first, stages.keys[stage], stages.values[stage]);
    }
    __syncthreads(); // before the block's next tile overwrites a stage
}

INLINE float softmax_scale() {
    return rsqrtf((float)HEAD_DIM);
}

struct AttentionArgs {
    Matrix<bf16> queries;
    KeySource source;
    // Either the output, or the partial outputs as [part * rows + row, heads * HEAD_DIM].
    Matrix<bf16> out;
    Matrix<float> partial_out;
    // [part * rows + row, heads]
    Matrix<float> log_sum_exp;
};

INLINE void attend(const AttentionArgs &args, const QueryTile &tile, int key_head) {
    const Query queries[2] = {{tile, key_head, 0}, {tile, key_head, 1}};
    HeadRegisters q;
    FOR_EACH (half, 2)
        q.load(half, args.queries, queries[half].token, queries[half].head, queries[half].is_real);
    const float scale = softmax_scale() * LOG2_E;
    Accumulator<PADDED_DIM> out;
    // The online softmax. Every query sees the tile's first key, so `top` is finite from then on.
    float top[2] = {MINUS_INFINITY, MINUS_INFINITY}, total[2] = {};

    for_each_key_tile(
        args.source, tile, key_head, [&](int first, const KeyTile &keys, const KeyTile &values) {
            Accumulator<KEY_TILE> scores;
            add_scores(scores, q, keys, 0);
            if (first + KEY_TILE > tile.visible) {
                FOR_EACH (at, scores.COUNT)
                    if (first + scores.column(at) >= queries[scores.half(at)].visible)
                        scores[at] = MINUS_INFINITY;
            }
            float new_top[2] = {top[0], top[1]}, shrink[2];
            FOR_EACH (at, scores.COUNT)
                new_top[scores.half(at)] = fmaxf(new_top[scores.half(at)], scores[at]);
            FOR_EACH (half, 2) {
                new_top[half] = warp_reduce<4>(new_top[half], Max());
                shrink[half] = fast_exp2((top[half] - new_top[half]) * scale);
                top[half] = new_top[half], total[half] *= shrink[half];
            }
            FOR_EACH (at, out.COUNT) out[at] *= shrink[out.half(at)];
            FOR_EACH (at, scores.COUNT) {
                scores[at] = fast_exp2(scores[at] * scale - top[scores.half(at)] * scale);
                total[scores.half(at)] += scores[at];
            }
            add_weighted(out, scores, values, 0);
        });

    FOR_EACH (half, 2) {
        const Query &query = queries[half];
        const float sum = warp_reduce<4>(total[half], Sum());
        if (!query.is_real) continue;
        const int row = tile.part * args.queries.rows + query.token;
        if (args.out)
            store_head(args.out, row, query.head, out, half, 1 / sum);
        else
            store_head(args.partial_out, row, query.head, out, half, 1 / sum);
        if (lane_index() % 4 == 0)
            args.log_sum_exp.store(row, query.head, top[half] * scale + log2f(sum));
    }
}

// The grid of a graph is fixed while the number of tiles is not, so a block may take several.
KERNEL(attention, AttentionArgs, ATTENTION_THREADS, sizeof(KeyStages)) {
    const int key_heads = args.source.keys.columns / HEAD_DIM;
    const int count = args.source.plan[0] * key_heads;
    for (int index = blockIdx.x; index < count; index += gridDim.x)
        attend(args, load_tile(args.source.plan, index / key_heads), index % key_heads);
}

struct MergeArgs {
    Matrix<float> partial_out, log_sum_exp;
    // How many partial results each row has. Without any, its output is 0.
    Matrix<u32> parts;
    Matrix<bf16> out;
};

// Weighs the partial results of decoding by their shares of the softmax.
KERNEL(attention_merge, MergeArgs, ROW_THREADS, 0) {
    const int heads = args.log_sum_exp.columns, rows = args.out.rows;
    const auto [unit, offset] = own_cell(HEAD_DIM);
    const int row = unit / heads, head = unit % heads;
    if (row >= rows) return;
    const int parts = args.parts[row], column = head * HEAD_DIM + offset,
              end = (head + 1) * HEAD_DIM;
    float top = MINUS_INFINITY, total = 0;
    for (int part = 0; part < parts; part++)
        top = fmaxf(top, args.log_sum_exp.load(part * rows + row, head));
    Float8 out = {};
    for (int part = 0; part < parts; part++) {
        const float share = fast_exp2(args.log_sum_exp.load(part * rows + row, head) - top);
        const Float8 partial = load8(args.partial_out, part * rows + row, column, end);
        FOR_EACH (at, 8) out[at] += share * partial[at];
        total += share;
    }
    FOR_EACH (at, 8) out[at] = parts ? out[at] / total : 0;
    store8(args.out, row, column, end, out);
}
