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

cl_program program_from_source(const Device *device, const Program *program, size_t start, size_t stop, Error *error) {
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

static void add_driver_binary(const Device *device, cl_program built, Buffer *binary) {
  size_t size = 0;
  if (device->cl->clGetProgramInfo(built, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL) != CL_SUCCESS) return;
  uint8_t *to = size ? buffer_extend(binary, size) : NULL;
  if (to && device->cl->clGetProgramInfo(built, CL_PROGRAM_BINARIES, sizeof to, &to, NULL) != CL_SUCCESS)
    binary->size -= size;
}

/* docs/protocol.md gives the layout. */
#define SPLIT_SIGNATURE "\211EKSPLIT"
enum { SIGNATURE_BYTES = 8, WORD_BYTES = 8, PART_HEADER_BYTES = 2 * WORD_BYTES };

void program_binary(const Device *device, const Part *parts, size_t count, Buffer *binary) {
  if (count == 1) {
    add_driver_binary(device, parts->handle, binary);
    return;
  }
  buffer_add(binary, SPLIT_SIGNATURE, SIGNATURE_BYTES);
  for (size_t i = 0; i < count; i++) {
    buffer_add(binary, (uint64_t[]){parts[i].stop - parts[i].start, 0}, PART_HEADER_BYTES);
    size_t start = binary->size;
    add_driver_binary(device, parts[i].handle, binary);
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
