#include "checksum.h"

enum { CRC_STEP = 16 }; /* Bytes at a time, each with a table of its own: a model is checked at every load. */

uint32_t crc32_update(uint32_t crc, Bytes bytes) {
  uint32_t tables[CRC_STEP][256]; /* Made anew in microseconds, so that threads share nothing. */
  for (uint32_t byte = 0; byte < 256; byte++) {
    uint32_t value = byte;
    for (int bit = 0; bit < 8; bit++) value = (value >> 1) ^ (value & 1 ? 0xEDB88320 : 0);
    tables[0][byte] = value;
  }
  for (size_t step = 1; step < CRC_STEP; step++)
    for (size_t byte = 0; byte < 256; byte++)
      tables[step][byte] = (tables[step - 1][byte] >> 8) ^ tables[0][tables[step - 1][byte] & 0xFF];

  crc = ~crc;
  size_t done = 0;
  for (; bytes.size - done >= CRC_STEP; done += CRC_STEP) {
    const uint8_t *block = bytes.data + done;
    uint32_t head = crc ^ (uint32_t)load_number(block, 4);
    crc = 0;
#pragma GCC unroll 16
    for (size_t i = CRC_STEP; i-- > 0;) crc ^= tables[CRC_STEP - 1 - i][i < 4 ? (head >> 8 * i) & 0xFF : block[i]];
  }
  for (; done < bytes.size; done++) crc = (crc >> 8) ^ tables[0][(crc ^ bytes.data[done]) & 0xFF];
  return ~crc;
}

/* FIPS 180-4. */
typedef struct {
  uint32_t state[8];
  uint8_t block[64];
  uint64_t size;
} Sha256;

static const uint32_t ROUND_CONSTANTS[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

static uint32_t rotate(uint32_t word, int bits) { return word >> bits | word << (32 - bits); }

static void compress_block(Sha256 *hash) {
  uint32_t w[64], v[8];
  for (size_t i = 0; i < 16; i++) w[i] = __builtin_bswap32((uint32_t)load_number(hash->block + 4 * i, 4));
  for (size_t i = 16; i < 64; i++)
    w[i] = w[i - 16] + (rotate(w[i - 15], 7) ^ rotate(w[i - 15], 18) ^ w[i - 15] >> 3) + w[i - 7] +
           (rotate(w[i - 2], 17) ^ rotate(w[i - 2], 19) ^ w[i - 2] >> 10);
  memcpy(v, hash->state, sizeof v);
  for (size_t i = 0; i < 64; i++) {
    uint32_t a = v[0], e = v[4];
    uint32_t choice = (e & v[5]) ^ (~e & v[6]), majority = (a & v[1]) ^ (a & v[2]) ^ (v[1] & v[2]);
    uint32_t sum = v[7] + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + choice + ROUND_CONSTANTS[i] + w[i];
    for (size_t j = 7; j > 0; j--) v[j] = v[j - 1];
    v[4] += sum;
    v[0] = sum + (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + majority;
  }
  for (size_t i = 0; i < 8; i++) hash->state[i] += v[i];
}

static void hash_byte(Sha256 *hash, uint8_t byte) {
  hash->block[hash->size++ % 64] = byte;
  if (hash->size % 64 == 0) compress_block(hash);
}

Key make_key(const Bytes *parts, size_t count) {
  Sha256 hash = {
      .state = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19}};
  for (size_t part = 0; part < count; part++) {
    if (part) hash_byte(&hash, 0);
    for (size_t i = 0; i < parts[part].size; i++) hash_byte(&hash, parts[part].data[i]);
  }
  uint64_t bits = hash.size * 8;
  hash_byte(&hash, 0x80);
  while (hash.size % 64 != 56) hash_byte(&hash, 0);
  for (int shift = 56; shift >= 0; shift -= 8) hash_byte(&hash, (uint8_t)(bits >> shift));
  Key key;
  for (size_t i = 0; i < 8; i++) snprintf(key.text + 8 * i, 9, "%08x", hash.state[i]);
  return key;
}
