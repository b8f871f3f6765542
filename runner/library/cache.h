/* A folder of kernel binaries or of blobs, each under its key, as docs/protocol.md lays it out. */
#pragma once

#include "checksum.h"

/* What is under a key, or nothing if that is missing or damaged. It lies within `file`, which the caller unmaps. */
Bytes cache_read(const char *folder, const Key *key, Bytes *file);
/* Leaves the reason for a failure in errno. */
bool cache_write(const char *folder, const Key *key, Bytes contents);
