/* Calls libedgekit.so as an app does: use_library APP.ekm INPUT.bin writes the first output's bytes to stdout.
 * examples/c does the same, but needs headers that only the NDK has. */
#include "edgekit.h"
#include "libc.h"

int main(int count, char **words) {
  static uint8_t elements[1 << 16];
  edgekit_data inputs[2] = {{elements, (size_t)read(open(words[2], O_RDONLY), elements, sizeof elements)}};
  edgekit_model *model;
  edgekit_error error;
  if (edgekit_open(words[1], NULL, &model, &error) ||
      edgekit_predict(model, inputs, edgekit_describe(model)->input_count, &error)) {
    dprintf(STDERR, "%s\n", error.message);
    return 1;
  }
  write(STDOUT, edgekit_output(model, 0)->data, edgekit_output(model, 0)->size_bytes);
  edgekit_close(model);
  return 0;
}
