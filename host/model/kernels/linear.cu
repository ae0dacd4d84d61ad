// What surrounds the products of a linear layer: LoRA's factors, dropout, and 4-bit weights.

struct TransposeArgs {
    Matrix<float> factor; // optional
    Matrix<bf16> out;
};

// Writes a factor of LoRA transposed, and zeros where `out` is larger.
KERNEL(transpose_factor, TransposeArgs, ROW_THREADS, 0) {
    const auto [row, column] = own_cell(args.out.columns);
    if (row >= args.out.rows) return;
    Float8 values;
    FOR_EACH (at, 8) {
        const bool is_inside = column + at < args.factor.rows && row < args.factor.columns;
        values[at] = is_inside ? args.factor.load(column + at, row) : 0;
    }
    store8(args.out, row, column, values);
}

struct ZeroRowsArgs {
    Matrix<u32> is_kept;
    Matrix<bf16> values;
};

KERNEL(zero_rows, ZeroRowsArgs, ROW_THREADS, 0) {
    const auto [row, column] = own_cell(args.values.columns);
    if (row < args.values.rows && !args.is_kept[row]) store8(args.values, row, column, Float8{});
}

struct DropoutArgs {
    Matrix<bf16> x;
    // Masks, and which of them each row takes.
    Matrix<bf16> pool;
    Matrix<u32> picks;
    Matrix<bf16> addend; // optional, and may be `out`
    Matrix<bf16> out;
};

KERNEL(dropout, DropoutArgs, ROW_THREADS, 0) {
    const auto [row, column] = own_cell(args.out.columns);
    if (row >= args.out.rows) return;
    const Float8 x = load8(args.x, row, column), mask = load8(args.pool, args.picks[row], column);
    Float8 out = load8(args.addend, row, column);
    FOR_EACH (at, 8) out[at] += x[at] * mask[at];
    store8(args.out, row, column, out);
}

struct DequantizeArgs {
    // GGML's Q4_1. A run of 32 weights is five words: a step and a least value in f16, and 16
    // bytes, of which byte i holds weight i in its low half and weight i + 16 in its high half.
    Matrix<u32> runs;
    Matrix<bf16> lora; // optional: LoRA's columns, which follow those of the weight
    Matrix<bf16> out;
    int inputs;
};

KERNEL(dequantize, DequantizeArgs, ROW_THREADS, 0) {
    const int padded = (args.inputs + 7) / 8 * 8;
    const auto [row, column] = own_cell(padded + args.lora.columns);
    if (row >= args.out.rows) return;
    if (column >= padded)
        return store8(args.out, row, args.inputs + column - padded,
                      load8(args.lora, row, column - padded));
    const int run = column / 32 * 5, first = run + 1 + column % 16 / 4,
              shift = column % 32 / 16 * 4;
    const u32 scales = args.runs.load(row, run);
    const u32 codes[2] = {args.runs.load(row, first), args.runs.load(row, first + 1)};
    const float step = f16_to_float(scales & 0xffff), least = f16_to_float(scales >> 16);
    Float8 weights;
    FOR_EACH (at, 8) weights[at] = (codes[at / 4] >> (at % 4 * 8 + shift) & 15) * step + least;
    store8(args.out, row, column, args.inputs, weights);
}
