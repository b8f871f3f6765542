/* Tells Android's tools which API level a binary was built for. */
#include <stdint.h>

__attribute__((used, section(".note.android.ident"), aligned(4))) static const struct {
  uint32_t name_size, description_size, type;
  char name[8];
  uint32_t api_level;
} android_note = {8, 4, 1, "Android", __ANDROID_MIN_SDK_VERSION__};
