/* Enough independent sums to fill every unit's pipeline, and few enough to stay in registers. */
enum { PROBE_SUMS = VECTOR_REGISTERS * 3 / 4, PROBE_STREAMS = 4 };

static size_t probe_compute(size_t rounds) {
  volatile vf32 unknown = vf32_splat(0.5f); /* so that the compiler can neither merge the sums nor drop them */
  const vf32 half = unknown;
  vf32 sums[PROBE_SUMS];
  UNROLL
  for (int i = 0; i < PROBE_SUMS; i++) sums[i] = unknown;
  for (size_t round = 0; round < rounds; round++) {
    UNROLL
    for (int i = 0; i < PROBE_SUMS; i++) sums[i] = vf32_fma(sums[i], half, half);
  }
  UNROLL
  for (int i = 0; i < PROBE_SUMS; i++) unknown = sums[i];
  return rounds * PROBE_SUMS * VF32_LANES;
}

/* Several streams at once, since prefetchers fetch less than the core can take for a single one. */
static void probe_read(const char *buffer, size_t bytes, size_t passes) {
  EXPECT(bytes % ORTLET_PROBE_GRAIN == 0);
  const float *first = (const float *)buffer;
  const size_t length = bytes / sizeof(float) / PROBE_STREAMS;
  volatile vf32 unknown = vf32_zero();
  vf32 sums[2 * PROBE_STREAMS];
  UNROLL
  for (int i = 0; i < 2 * PROBE_STREAMS; i++) sums[i] = unknown;
  for (size_t pass = 0; pass < passes; pass++) {
    for (const float *x = first; x != first + length; x += 2 * VF32_LANES) {
      UNROLL
      for (int i = 0; i < 2 * PROBE_STREAMS; i++) sums[i] += vf32_load(x + i / 2 * length + i % 2 * VF32_LANES);
    }
  }
  UNROLL
  for (int i = 0; i < 2 * PROBE_STREAMS; i++) unknown = sums[i];
}

static const struct ortlet_probe_kernels probe_kernels = {
    .compute = probe_compute,
    .read = probe_read,
};
