/* The blobs that a pushed plan names by hash: from a folder on the device, or else from the host. */
#pragma once

#include "checksum.h"
#include "frames.h"

/* For one load. */
typedef struct {
  int input, output;
  const char *folder; /* Keeps what the host sends. NULL for none. */
  bool broken;        /* The host did not answer with the blob, so that the stream makes no more sense. */
  Bytes mapping;
  Frame frame;
} Blobs;

/* The bytes last until the next call, or blobs_free. NULL when it fails. */
const uint8_t *blobs_fetch(Blobs *blobs, const Key *hash, size_t size_bytes, Error *error);
void blobs_free(Blobs *blobs);
