#include "cache.h"

typedef struct {
  char text[4096];
} Path;

static bool make_path(Path *path, const char *folder, const Key *key) {
  return (size_t)snprintf(path->text, sizeof path->text, "%s/%s.bin", folder, key->text) < sizeof path->text;
}

/* Covers the key, so that a file under another's name is a miss. */
static uint32_t checksum(const Key *key, Bytes contents) {
  return crc32_update(crc32_update(0, text_bytes(key->text)), contents);
}

Bytes cache_read(const char *folder, const Key *key, Bytes *file) {
  Path path;
  if (!make_path(&path, folder, key) || !map_file(path.text, file) || file->size < sizeof(uint32_t)) return (Bytes){0};
  Bytes contents = {file->data + sizeof(uint32_t), file->size - sizeof(uint32_t)};
  return load_number(file->data, sizeof(uint32_t)) == checksum(key, contents) ? contents : (Bytes){0};
}

bool cache_write(const char *folder, const Key *key, Bytes contents) {
  Path path;
  if (!make_path(&path, folder, key)) return false;
  uint32_t crc = checksum(key, contents);
  mkdir(folder, 0755);
  return write_file_atomically(path.text, (Bytes){(const uint8_t *)&crc, sizeof crc}, contents);
}
