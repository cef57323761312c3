#include "tester.h"
#include "ukernels/crc32.h"

static uint32_t bit_by_bit(uint32_t crc, const uint8_t *bytes, size_t n) {
  crc = ~crc;
  for (size_t bit = 0; bit < 8 * n; bit++) crc = crc >> 1 ^ ((crc ^ bytes[bit / 8] >> bit % 8) & 1) * 0xedb88320;
  return ~crc;
}

TEST_ONCE(every_length_and_start) {
  begin_case("the reference");
  EXPECT(bit_by_bit(0, (const uint8_t *)"123456789", 9) == 0xcbf43926); /* the standard's check value */
  const ortlet_crc32_kernel crc32 = ortlet_choose_crc32();
  for (size_t n = 0; crc32 != NULL && n <= 5000; n += n < 300 ? 1 : 379) {
    begin_case("n=%zu", n);
    const uint8_t *bytes = random_bytes(n);
    const uint32_t start = n % 2 * random_below(UINT32_MAX);
    EXPECT(crc32(start, bytes, n) == bit_by_bit(start, bytes, n));
  }
}
