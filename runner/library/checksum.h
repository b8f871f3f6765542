/* CRC-32 finds damage. SHA-256 makes keys. */
#pragma once

#include "base.h"

/* zlib's. Start from 0, or go on from an earlier result. */
uint32_t crc32_update(uint32_t crc, Bytes bytes);

typedef struct {
  char text[65];
} Key;

static inline bool same_key(const Key *a, const Key *b) { return strcmp(a->text, b->text) == 0; }

/* The SHA-256, in hexadecimal, of the parts joined by zero bytes. */
Key make_key(const Bytes *parts, size_t count);
