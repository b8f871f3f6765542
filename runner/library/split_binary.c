#include "split_binary.h"

/* docs/protocol.md gives the layout. */
#define SPLIT_SIGNATURE "\211EKSPLIT"
enum { SIGNATURE_BYTES = 8, WORD_BYTES = 8, PART_HEADER_BYTES = 2 * WORD_BYTES };

void program_binary(Device *device, const BuiltProgram *built, Buffer *binary) {
  const Part *parts = built->parts;
  size_t count = built->part_count;
  if (count == 1) {
    device->backend->add_binary(device, parts->handle, binary);
    return;
  }
  buffer_add(binary, SPLIT_SIGNATURE, SIGNATURE_BYTES);
  for (size_t i = 0; i < count; i++) {
    buffer_add(binary, (uint64_t[]){parts[i].stop - parts[i].start, 0}, PART_HEADER_BYTES);
    size_t start = binary->size;
    device->backend->add_binary(device, parts[i].handle, binary);
    if (!binary->exhausted) memcpy(binary->data + start - WORD_BYTES, &(uint64_t){binary->size - start}, WORD_BYTES);
  }
}

bool is_split_binary(Bytes binary) {
  return binary.size >= SIGNATURE_BYTES && memcmp(binary.data, SPLIT_SIGNATURE, SIGNATURE_BYTES) == 0;
}

Bytes next_split_part(Bytes *rest, size_t *kernel_count) {
  *kernel_count = (size_t)load_number(rest->data, WORD_BYTES);
  Bytes part = {rest->data + PART_HEADER_BYTES, (size_t)load_number(rest->data + WORD_BYTES, WORD_BYTES)};
  *rest = (Bytes){part.data + part.size, rest->size - PART_HEADER_BYTES - part.size};
  return part;
}

bool open_split_binary(const Program *program, Bytes *binary) {
  if (!is_split_binary(*binary)) return false;
  Bytes parts = {binary->data + SIGNATURE_BYTES, binary->size - SIGNATURE_BYTES}, rest = parts;
  size_t left = program->kernel_count;
  for (size_t taken; rest.size >= PART_HEADER_BYTES; left -= taken) {
    uint64_t kernels = load_number(rest.data, WORD_BYTES), size = load_number(rest.data + WORD_BYTES, WORD_BYTES);
    if (!kernels || kernels > left || size > rest.size - PART_HEADER_BYTES) return false;
    next_split_part(&rest, &taken);
  }
  if (left || rest.size) return false;
  *binary = parts;
  return true;
}
