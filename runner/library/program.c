#include "program.h"

/* The prelude and the kernels from `start` to `stop`. */
static Buffer join_source(const Program *program, size_t start, size_t stop) {
  Buffer source = {0};
  buffer_add(&source, program->prelude, strlen(program->prelude));
  for (size_t i = start; i < stop; i++) buffer_add(&source, program->kernels[i].text, strlen(program->kernels[i].text));
  return source;
}

bool program_key(const Device *device, const Program *program, Key *key, Error *error) {
  Buffer source = join_source(program, 0, program->kernel_count);
  Bytes parts[] = {text_bytes(device->key.text), text_bytes(program->options), {source.data, source.size}};
  *key = make_key(parts, COUNT(parts));
  bool whole = buffer_whole(&source, error);
  buffer_free(&source);
  return whole;
}

cl_program program_from_binary(const Device *device, const Program *program, Bytes binary) {
  const OpenCl *cl = device->cl;
  cl_int status, binary_status = CL_SUCCESS;
  cl_program built = cl->clCreateProgramWithBinary(device->context, 1, &device->id, &binary.size, &binary.data,
                                                   &binary_status, &status);
  if (status != CL_SUCCESS) return NULL;
  if (binary_status == CL_SUCCESS &&
      cl->clBuildProgram(built, 1, &device->id, program->options, NULL, NULL) == CL_SUCCESS)
    return built;
  cl->clReleaseProgram(built);
  return NULL;
}

static void quote_build_log(const Device *device, cl_program failed, Error *error) {
  const OpenCl *cl = device->cl;
  size_t size = 0;
  if (cl->clGetProgramBuildInfo(failed, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size) != CL_SUCCESS) return;
  char *log = calloc(size + 1, 1);
  if (log && cl->clGetProgramBuildInfo(failed, device->id, CL_PROGRAM_BUILD_LOG, size, log, NULL) == CL_SUCCESS)
    extend_error(error, "\n%s", log);
  free(log);
}

static cl_program build_kernels(const Device *device, const Program *program, size_t start, size_t stop, Error *error) {
  Buffer source = join_source(program, start, stop);
  const uint8_t *text = source.data;
  cl_int status = CL_SUCCESS;
  cl_program built = NULL;
  if (buffer_whole(&source, error))
    built = device->cl->clCreateProgramWithSource(device->context, 1, &text, &source.size, &status);
  buffer_free(&source);
  if (!cl_succeeded(status, "clCreateProgramWithSource", error) || !built) return NULL;
  if (CL_CALL(device->cl, error, clBuildProgram, built, 1, &device->id, program->options, NULL, NULL)) return built;
  quote_build_log(device, built, error);
  device->cl->clReleaseProgram(built);
  return NULL;
}

static bool kernels_build(const Device *device, const Program *program, size_t start, size_t stop, Error *error) {
  cl_program built = build_kernels(device, program, start, stop, error);
  if (built) device->cl->clReleaseProgram(built);
  return built;
}

cl_program program_from_source(const Device *device, const Program *program, Error *error) {
  size_t start = 0, stop = program->kernel_count;
  cl_program built = build_kernels(device, program, start, stop, error);
  if (built) return built;
  /* Narrows the failure down by halves. The error is always that of the last range that failed. */
  while (stop - start > 1) {
    size_t middle = start + (stop - start) / 2;
    if (!kernels_build(device, program, start, middle, error)) stop = middle;
    else if (!kernels_build(device, program, middle, stop, error)) start = middle;
    else break;
  }
  const char *first = program->kernels[start].name, *last = program->kernels[stop - 1].name;
  if (stop - start == 1) prefix_error(error, "kernel %s does not build", first);
  else prefix_error(error, "kernels %s to %s do not build together", first, last);
  return NULL;
}

void program_binary(const Device *device, cl_program built, Buffer *binary) {
  size_t size = 0;
  if (device->cl->clGetProgramInfo(built, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL) != CL_SUCCESS) return;
  uint8_t *to = size ? buffer_extend(binary, size) : NULL;
  if (to && device->cl->clGetProgramInfo(built, CL_PROGRAM_BINARIES, sizeof to, &to, NULL) != CL_SUCCESS)
    binary->size -= size;
}
