enum { DOT_ROWS = 8 }; /* read side by side, which keeps that many streams from memory going */

static void gemv_rows(size_t rows, size_t depth, const float *x, const float *w, float *y) {
  EXPECT(depth >= 1);
  EXPECT(are_apart(x, depth * sizeof *x, y, rows * sizeof *y));
  const size_t whole = (depth - 1) / VF32_LANES * VF32_LANES, each = (rows + DOT_ROWS - 1) / DOT_ROWS;
  const vtail tail = vtail_of(depth - whole);
  for (size_t i = 0; i < each; i++) {
    size_t row[DOT_ROWS]; /* each stream goes through a part of its own; a surplus one repeats the last row */
    vf32 sums[DOT_ROWS];
    UNROLL
    for (int r = 0; r < DOT_ROWS; r++) {
      row[r] = r * each + i < rows ? r * each + i : rows - 1;
      sums[r] = vf32_zero();
    }
    for (size_t k = 0; k < whole; k += VF32_LANES) {
      UNROLL
      for (int r = 0; r < DOT_ROWS; r++)
        sums[r] = vf32_fma(vf32_load(x + k), vf32_load(w + row[r] * depth + k), sums[r]);
    }
    const vf32 last = vf32_load_tail(x + whole, tail);
    for (int r = 0; r < DOT_ROWS; r++) {
      y[row[r]] = vf32_sum(vf32_fma(last, vf32_load_tail(w + row[r] * depth + whole, tail), sums[r]));
    }
  }
}
