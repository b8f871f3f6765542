/* Stands in for Android's libvndksupport.so. The vendor's namespace is the folder `sphal`. */
#include "libc.h"

__attribute__((visibility("default"))) void *android_load_sphal_library(const char *name, int flags) {
  char path[256];
  snprintf(path, sizeof path, "sphal/%s", name);
  return dlopen(path, flags);
}
