#include "binary_cache.h"

typedef struct {
  char text[4096];
} Path;

static bool make_path(Path *path, const char *folder, const Key *key) {
  return (size_t)snprintf(path->text, sizeof path->text, "%s/%s.bin", folder, key->text) < sizeof path->text;
}

/* Covers the key, so that a file under another program's name is a miss. */
static uint32_t checksum(const Key *key, Bytes binary) {
  return crc32_update(crc32_update(0, text_bytes(key->text)), binary);
}

Bytes binary_cache_read(const char *folder, const Key *key, Bytes *file) {
  Path path;
  if (!make_path(&path, folder, key) || !map_file(path.text, file) || file->size < sizeof(uint32_t)) return (Bytes){0};
  Bytes binary = {file->data + sizeof(uint32_t), file->size - sizeof(uint32_t)};
  return load_number(file->data, sizeof(uint32_t)) == checksum(key, binary) ? binary : (Bytes){0};
}

void binary_cache_write(const char *folder, const Key *key, Bytes binary) {
  Path path;
  if (!make_path(&path, folder, key)) return;
  uint32_t crc = checksum(key, binary);
  mkdir(folder, 0755);
  write_file_atomically(path.text, (Bytes){(const uint8_t *)&crc, sizeof crc}, binary);
}
