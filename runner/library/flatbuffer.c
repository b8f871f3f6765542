#include "flatbuffer.h"

/* Positions are sums of a few 32-bit numbers, held in 64 bits: they cannot wrap into the buffer. 0 means absent. */

bool require(Flatbuffer *buffer, bool condition, const char *fault) {
  if (!condition && !buffer->fault) buffer->fault = fault;
  return condition;
}

static const uint8_t *bytes_at(Flatbuffer *buffer, uint64_t position, uint64_t size) {
  bool inside = position <= buffer->bytes.size && size <= buffer->bytes.size - position;
  return require(buffer, inside, "an offset points outside the metadata") ? buffer->bytes.data + position : NULL;
}

static uint64_t number_at(Flatbuffer *buffer, uint64_t position, size_t width) {
  const uint8_t *bytes = bytes_at(buffer, position, width);
  return bytes ? load_number(bytes, width) : 0;
}

static uint64_t follow(Flatbuffer *buffer, uint64_t position) {
  return position + number_at(buffer, position, OFFSET_SIZE);
}

static uint64_t field_position(Table table, unsigned field) {
  uint64_t vtable = table.position - (uint64_t)(int64_t)(int32_t)number_at(table.buffer, table.position, 4);
  uint64_t slot = 4 + 2 * field;
  if (slot + 2 > number_at(table.buffer, vtable, 2)) return 0;
  uint64_t offset = number_at(table.buffer, vtable + slot, 2);
  return offset ? table.position + offset : 0;
}

static Vector vector_at(Flatbuffer *buffer, uint64_t offset_position, size_t element_size) {
  Vector empty = {buffer, 0, 0, element_size};
  if (!offset_position) return empty;
  uint64_t position = follow(buffer, offset_position);
  uint64_t count = number_at(buffer, position, 4), size = count * element_size;
  if (!bytes_at(buffer, position + 4, size)) return empty;
  if (!require(buffer, size <= buffer->budget_bytes, "it refers to the same data too often")) return empty;
  buffer->budget_bytes -= size;
  return (Vector){buffer, position + 4, (size_t)count, element_size};
}

static const char *string_at(Flatbuffer *buffer, uint64_t offset_position) {
  Vector characters = vector_at(buffer, offset_position, 1);
  const uint8_t *text = characters.count ? bytes_at(buffer, characters.position, characters.count + 1) : NULL;
  if (!text) return "";
  bool terminated = memchr(text, 0, characters.count + 1) == text + characters.count;
  return require(buffer, terminated, "a string has a zero byte inside it, or none after it") ? (const char *)text : "";
}

void flatbuffer_renew_budget(Flatbuffer *buffer) {
  buffer->budget_bytes = (32 << 20) + 8 * (uint64_t)buffer->bytes.size;
}

Table flatbuffer_root(Flatbuffer *buffer, Bytes bytes) {
  *buffer = (Flatbuffer){.bytes = bytes};
  flatbuffer_renew_budget(buffer);
  return (Table){buffer, follow(buffer, 0)};
}

uint64_t table_number(Table table, unsigned field, size_t width, uint64_t default_value) {
  uint64_t position = field_position(table, field);
  return position ? number_at(table.buffer, position, width) : default_value;
}

const uint8_t *table_struct(Table table, unsigned field, size_t size) {
  uint64_t position = field_position(table, field);
  return position ? bytes_at(table.buffer, position, size) : NULL;
}

const char *table_string(Table table, unsigned field) { return string_at(table.buffer, field_position(table, field)); }

bool table_table(Table table, unsigned field, Table *inner) {
  uint64_t position = field_position(table, field);
  if (position) *inner = (Table){table.buffer, follow(table.buffer, position)};
  return position;
}

Vector table_vector(Table table, unsigned field, size_t element_size) {
  return vector_at(table.buffer, field_position(table, field), element_size);
}

const uint8_t *vector_element(Vector vector, size_t index) {
  return vector.buffer->bytes.data + vector.position + index * vector.element_size;
}

Table vector_table(Vector vector, size_t index) {
  return (Table){vector.buffer, follow(vector.buffer, vector.position + index * OFFSET_SIZE)};
}

const char *vector_string(Vector vector, size_t index) {
  return string_at(vector.buffer, vector.position + index * OFFSET_SIZE);
}
