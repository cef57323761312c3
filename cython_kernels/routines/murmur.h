/* MurmurHash3, in its 32-bit form. */
#ifndef ORTLET_ROUTINES_MURMUR_H
#define ORTLET_ROUTINES_MURMUR_H

#include <stddef.h>
#include <stdint.h>

static inline uint32_t murmur_rotated(uint32_t word, int bits) { return word << bits | word >> (32 - bits); }
static inline uint32_t murmur_scrambled(uint32_t word) { return murmur_rotated(word * 0xCC9E2D51, 15) * 0x1B873593; }

static inline uint32_t ortlet_murmur_hash(const void *key, size_t length, uint32_t seed) {
  const uint8_t *bytes = key;
  uint32_t word, state = seed;
  for (size_t left = length / 4; left != 0; left--, bytes += 4) {
    __builtin_memcpy(&word, bytes, 4);
    state = murmur_rotated(state ^ murmur_scrambled(word), 13) * 5 + 0xE6546B64;
  }
  word = 0;
  for (size_t i = length % 4; i != 0; i--) word = word << 8 | bytes[i - 1];
  state ^= murmur_scrambled(word) ^ (uint32_t)length;
  state = (state ^ state >> 16) * 0x85EBCA6B;
  state = (state ^ state >> 13) * 0xC2B2AE35;
  return state ^ state >> 16;
}

#endif
