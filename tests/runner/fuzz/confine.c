/* The fuzzed runner calls these in place of open and mkdir, so that an invented path reaches nothing of the host's. */
#include "libc.h"

int confined_open(const char *path, int flags, ...) {
  bool cached = strncmp(path, "cache/", 6) == 0 && !strchr(path + 6, '/');
  bool model = strcmp(path, "model.ekm") == 0 || strcmp(path, "pushed.ekm") == 0;
  return open(cached || model ? path : "", flags, 0644);
}

int confined_mkdir(const char *path, unsigned mode) { return mkdir(strcmp(path, "cache") == 0 ? path : "", mode); }
