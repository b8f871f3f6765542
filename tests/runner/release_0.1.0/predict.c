/* Classifies one input: predict APP.ekm INPUT.bin [CACHE_FOLDER]. INPUT.bin holds the input's elements as they are. */
#include <stdio.h>
#include <stdlib.h>

#include "edgekit.h"

static int classify(edgekit_model *model, FILE *file) {
  const edgekit_tensor *tensor = edgekit_input(model, 0);
  size_t capacity = (tensor ? tensor->size_bytes : 0) + 1; /* One more, to notice a file that is too long. */
  void *elements = malloc(capacity);
  if (!elements) return 1;
  edgekit_data input = {elements, fread(elements, 1, capacity, file)};
  edgekit_error error;
  edgekit_status status = edgekit_predict(model, &input, 1, &error);
  free(elements);
  if (status != EDGEKIT_OK) {
    fprintf(stderr, "%s\n", error.message);
    return 1;
  }

  const edgekit_tensor *output = edgekit_output(model, 0);
  if (output->dtype != EDGEKIT_FLOAT32 || output->size_bytes == 0) {
    fprintf(stderr, "%s holds no float scores\n", output->name);
    return 1;
  }
  const float *scores = output->data;
  size_t best = 0;
  for (size_t i = 1; i < output->size_bytes / sizeof(float); i++)
    if (scores[i] > scores[best]) best = i;
  printf("class: %zu\nscore: %.7g\n", best, scores[best]);
  return 0;
}

int main(int argc, char **argv) {
  FILE *file = argc >= 3 ? fopen(argv[2], "rb") : NULL;
  if (!file) {
    fprintf(stderr, "usage: predict APP.ekm INPUT.bin [CACHE_FOLDER]\n");
    return 2;
  }
  edgekit_options options = {.size = sizeof options, .cache_folder = argv[3]};
  edgekit_model *model;
  edgekit_error error;
  int status = 1;
  if (edgekit_open(argv[1], &options, &model, &error) == EDGEKIT_OK) {
    const edgekit_info *info = edgekit_describe(model);
    printf("device: %s\nplan: %s\nprograms compiled: %zu\n", info->device_name, info->target, info->programs_compiled);
    status = classify(model, file);
  } else {
    fprintf(stderr, "%s\n", error.message);
  }
  edgekit_close(model);
  fclose(file);
  return status;
}
