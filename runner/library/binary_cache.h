/* Kernel binaries in a folder, as docs/protocol.md lays them out. It is only a cache: a failure is a miss. */
#pragma once

#include "checksum.h"

/* The binary under a key, or nothing. It lies within `file`, which the caller unmaps. */
Bytes binary_cache_read(const char *folder, const Key *key, Bytes *file);
void binary_cache_write(const char *folder, const Key *key, Bytes binary);
