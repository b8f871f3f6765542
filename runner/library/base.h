/* Errors, bytes, files and time. */
#pragma once

#include "edgekit.h"
#include "libc.h"

#define COUNT(array) (sizeof(array) / sizeof(array)[0])
/* Takes an item out of the list, linked by `next`, that holds it. */
#define UNLINK(head, item)                       \
  do {                                           \
    __typeof__(head) link = head;                \
    while (*link != item) link = &(*link)->next; \
    *link = item->next;                          \
  } while (0)
#define PRINTF(format_index) __attribute__((format(printf, format_index, format_index + 1)))

/* A function that can fail returns false and leaves the reason here. These three always return false. */
typedef edgekit_error Error;
PRINTF(3) bool fail(Error *error, edgekit_status status, const char *format, ...);
PRINTF(2) bool prefix_error(Error *error, const char *format, ...);
PRINTF(2) bool extend_error(Error *error, const char *format, ...);

/* Zeroed memory, also for a count of 0; or NULL and an error. */
void *allocate(size_t count, size_t size, Error *error);

typedef struct {
  const uint8_t *data;
  size_t size;
} Bytes;

static inline Bytes text_bytes(const char *text) { return (Bytes){(const uint8_t *)text, strlen(text)}; }

/* Every platform of the runner is little-endian, as are its files and its protocol. */
static inline uint64_t load_number(const uint8_t *from, size_t width) {
  uint64_t number = 0;
  memcpy(&number, from, width);
  return number;
}

/* Bytes that grow, followed by a zero so that they can be text. When memory runs out it ignores what is added. */
typedef struct {
  uint8_t *data;
  size_t size, capacity;
  bool exhausted;
} Buffer;

/* Adds `size` bytes and gives their address, or NULL. */
uint8_t *buffer_extend(Buffer *buffer, uint64_t size);
void buffer_add(Buffer *buffer, const void *data, size_t size);
PRINTF(2) void buffer_print(Buffer *buffer, const char *format, ...);
/* Whether it holds all that was added. */
bool buffer_whole(const Buffer *buffer, Error *error);
/* Empties it and keeps its memory. */
void buffer_clear(Buffer *buffer);
void buffer_free(Buffer *buffer);

/* These leave the reason for a failure in errno. */
bool map_file(const char *path, Bytes *contents);
void unmap_file(Bytes contents);
bool write_all(int descriptor, Bytes contents);
bool write_file_atomically(const char *path, Bytes header, Bytes body);

uint64_t now_ns(void);
