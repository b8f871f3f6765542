/* Reads an untrusted FlatBuffer. Every access is checked. One that fails marks the buffer as faulty and gives zero or
 * something empty, so callers read on and ask once, at the end. Field ids come from the generated schema.h. */
#pragma once

#include "base.h"

typedef struct {
  Bytes bytes;
  uint64_t budget_bytes; /* Offsets can point at one vector many times: this bounds the work that a file can cause. */
  const char *fault;     /* The first thing found wrong, or NULL. */
} Flatbuffer;

typedef struct {
  Flatbuffer *buffer;
  uint64_t position;
} Table;

typedef struct {
  Flatbuffer *buffer;
  uint64_t position; /* Of the first element. */
  size_t count, element_size;
} Vector;

enum { OFFSET_SIZE = 4 }; /* The element size of a vector of tables or strings. */

/* Returns the condition, and records the fault when it is false. */
bool require(Flatbuffer *buffer, bool condition, const char *fault);

Table flatbuffer_root(Flatbuffer *buffer, Bytes bytes);
/* Before a new piece of work that the caller, not the file, asked for. */
void flatbuffer_renew_budget(Flatbuffer *buffer);
uint64_t table_number(Table table, unsigned field, size_t width, uint64_t default_value);
/* NULL when it is absent. */
const uint8_t *table_struct(Table table, unsigned field, size_t size);
/* "" when it is absent. A string with a zero byte in it is a fault. */
const char *table_string(Table table, unsigned field);
/* False when it is absent. */
bool table_table(Table table, unsigned field, Table *inner);
Vector table_vector(Table table, unsigned field, size_t element_size);

/* The index must be below the count. */
const uint8_t *vector_element(Vector vector, size_t index);
Table vector_table(Vector vector, size_t index);
const char *vector_string(Vector vector, size_t index);
