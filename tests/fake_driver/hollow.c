/* A device without a compiler. Memory objects work, a program's binary is its source, and a source with `#error` fails
 * to build. Of all kernels only `add(a, b, sum, int count)`, on floats, does anything.
 *
 * Transfers are not checked against their objects, so that a sanitizer sees the runner's mistakes. */
#include "fake.h"

#define MAGIC "hollow:"
enum { MAX_MEMORIES = 4096, MAX_ARGUMENTS = 64 };

struct cl_mem {
  size_t size, pixel_size;
  _Alignas(float) uint8_t data[];
};

struct cl_program {
  size_t size;
  char binary[];
};

struct cl_kernel {
  bool adds;
  uintptr_t arguments[MAX_ARGUMENTS];
};

/* Tells a memory object from bytes passed by value. Inverted, so that a leak checker does not count them as in use. */
static uintptr_t live_memories[MAX_MEMORIES];

static uintptr_t *find_slot(uintptr_t contents) {
  for (size_t i = 0; i < MAX_MEMORIES; i++)
    if (live_memories[i] == contents) return &live_memories[i];
  return NULL;
}

static void *create(size_t size, cl_int *status) {
  void *object = calloc(1, size);
  *status = object ? CL_SUCCESS : OUT_OF_RESOURCES;
  return object;
}

cl_int answer_query(const void *answer, size_t answer_size, size_t size, void *value, size_t *needed) {
  if (value && size < answer_size) return INVALID_VALUE;
  if (value) memcpy(value, answer, answer_size);
  if (needed) *needed = answer_size;
  return CL_SUCCESS;
}

#define ANSWER(type, ...) answer_query((type[]){__VA_ARGS__}, sizeof (type[]){__VA_ARGS__}, size, value, needed)
#define ANSWER_TEXT(text) answer_query(text, sizeof text, size, value, needed)

static cl_int get_platforms(cl_uint capacity, cl_platform_id *platforms, cl_uint *count) {
  *platforms = (cl_platform_id)&HOLLOW;
  *count = 1;
  return CL_SUCCESS;
}

static cl_int get_platform_info(cl_platform_id platform, CL_QUERY) {
  return name == CL_PLATFORM_NAME ? ANSWER_TEXT("Hollow") : ANSWER_TEXT("OpenCL 1.2 hollow");
}

static cl_int get_devices(cl_platform_id platform, cl_ulong type, cl_uint capacity, cl_device_id *ids, cl_uint *count) {
  *ids = (cl_device_id)&HOLLOW;
  *count = 1;
  return CL_SUCCESS;
}

static cl_int get_device_info(cl_device_id device, CL_QUERY) {
  switch (name) {
    case CL_DEVICE_NAME: return ANSWER_TEXT("Hollow GPU");
    case CL_DEVICE_VENDOR: return ANSWER_TEXT("edgekit's \"tests\"");
    case CL_DEVICE_VERSION: return ANSWER_TEXT("OpenCL 1.2");
    case CL_DRIVER_VERSION: return ANSWER_TEXT("1.0");
    case CL_DEVICE_EXTENSIONS: return ANSWER_TEXT("cl_khr_fp16  cl_khr_icd ");
    case CL_DEVICE_PROFILE: return ANSWER_TEXT("FULL_PROFILE");
    case CL_DEVICE_SINGLE_FP_CONFIG: return ANSWER(cl_ulong, 0x86);
    case CL_DEVICE_HALF_FP_CONFIG: return ANSWER(cl_ulong, 0x0A);
    case CL_DEVICE_TYPE: return ANSWER(cl_ulong, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_IMAGE_SUPPORT: return ANSWER(cl_uint, 1);
    case CL_DEVICE_MAX_COMPUTE_UNITS: return ANSWER(cl_uint, 2);
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT: return ANSWER(cl_uint, 4);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: return ANSWER(size_t, 256);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES: return ANSWER(size_t, 256, 256, 64);
    case CL_DEVICE_IMAGE2D_MAX_WIDTH:
    case CL_DEVICE_IMAGE2D_MAX_HEIGHT: return ANSWER(size_t, 8192);
    case CL_DEVICE_LOCAL_MEM_SIZE: return ANSWER(cl_ulong, 32 << 10);
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE: return ANSWER(cl_ulong, 64 << 20);
    case CL_DEVICE_GLOBAL_MEM_SIZE: return ANSWER(cl_ulong, 128 << 20);
    default: return INVALID_VALUE;
  }
}

static cl_int get_formats(cl_context context, cl_ulong flags, cl_uint type, cl_uint capacity, cl_image_format *formats,
                          cl_uint *count) {
  formats[0] = (cl_image_format){CL_RGBA, CL_FLOAT};
  formats[1] = (cl_image_format){CL_RGBA, CL_HALF_FLOAT};
  *count = 2;
  return CL_SUCCESS;
}

static cl_context create_context(const intptr_t *properties, cl_uint count, const cl_device_id *ids, void *callback,
                                 void *argument, cl_int *status) {
  return create(1, status);
}

static cl_command_queue create_queue(cl_context context, cl_device_id device, cl_ulong properties, cl_int *status) {
  return create(1, status);
}

#define DEFINE_RELEASE(type)                  \
  static cl_int release_##type(type object) { \
    free(object);                             \
    return CL_SUCCESS;                        \
  }
DEFINE_RELEASE(cl_context)
DEFINE_RELEASE(cl_command_queue)
DEFINE_RELEASE(cl_program)
DEFINE_RELEASE(cl_kernel)
DEFINE_RELEASE(cl_event)

/* Commands run as they are queued. An event is allocated so that a leak checker sees one that is never released. */
static cl_int complete(cl_event *event) {
  cl_int status = CL_SUCCESS;
  if (event) *event = create(1, &status);
  return status;
}

static cl_int wait_for_events(cl_uint count, const cl_event *events) { return CL_SUCCESS; }

static cl_mem create_buffer(cl_context context, cl_ulong flags, size_t size, const void *data, cl_int *status) {
  uintptr_t *slot = find_slot(0);
  *status = OUT_OF_RESOURCES;
  cl_mem memory = slot ? create(sizeof *memory + size, status) : NULL;
  if (!memory) return NULL;
  *slot = ~(uintptr_t)memory;
  memory->size = size;
  if (flags & CL_MEM_COPY_HOST_PTR) memcpy(memory->data, data, size);
  return memory;
}

static cl_mem create_image(cl_context context, cl_ulong flags, const cl_image_format *format,
                           const cl_image_desc *image, const void *data, cl_int *status) {
  size_t pixel_size = format->type == CL_HALF_FLOAT ? 8 : 16;
  cl_mem memory = create_buffer(context, flags, image->width * image->height * pixel_size, data, status);
  if (memory) memory->pixel_size = pixel_size;
  return memory;
}

static cl_int release_memory(cl_mem memory) {
  *find_slot(~(uintptr_t)memory) = 0;
  free(memory);
  return CL_SUCCESS;
}

static cl_int read_buffer(cl_command_queue queue, cl_mem memory, cl_uint blocking, size_t offset, size_t size, void *to,
                          CL_EVENTS) {
  memcpy(to, memory->data + offset, size);
  return size ? complete(event) : INVALID_VALUE;
}

static cl_int write_buffer(cl_command_queue queue, cl_mem memory, cl_uint blocking, size_t offset, size_t size,
                           const void *from, CL_EVENTS) {
  memcpy(memory->data + offset, from, size);
  return size ? complete(event) : INVALID_VALUE;
}

static cl_int read_image(cl_command_queue queue, cl_mem image, cl_uint blocking, CL_REGION, void *to, CL_EVENTS) {
  return read_buffer(queue, image, blocking, 0, region[0] * region[1] * image->pixel_size, to, 0, NULL, event);
}

static cl_int write_image(cl_command_queue queue, cl_mem image, cl_uint blocking, CL_REGION, const void *from,
                          CL_EVENTS) {
  return write_buffer(queue, image, blocking, 0, region[0] * region[1] * image->pixel_size, from, 0, NULL, event);
}

static cl_program create_from_source(cl_context context, cl_uint count, const uint8_t **sources, const size_t *sizes,
                                     cl_int *status) {
  cl_program program = create(sizeof *program + sizeof MAGIC + *sizes, status);
  if (!program) return NULL;
  program->size = strlen(MAGIC) + *sizes;
  memcpy(program->binary, MAGIC, strlen(MAGIC));
  memcpy(program->binary + strlen(MAGIC), *sources, *sizes);
  return program;
}

static cl_program create_from_binary(cl_context context, cl_uint count, const cl_device_id *ids, const size_t *sizes,
                                     const uint8_t **binaries, cl_int *binary_status, cl_int *status) {
  *status = INVALID_BINARY;
  if (*sizes < strlen(MAGIC) || memcmp(*binaries, MAGIC, strlen(MAGIC)) != 0) return NULL;
  const uint8_t *source = *binaries + strlen(MAGIC);
  return create_from_source(context, 1, &source, &(size_t){*sizes - strlen(MAGIC)}, status);
}

static cl_int build_program(cl_program program, cl_uint count, const cl_device_id *ids, const char *options,
                            void *callback, void *argument) {
  return strstr(program->binary, "#error") ? BUILD_PROGRAM_FAILURE : CL_SUCCESS;
}

static cl_int get_program_info(cl_program program, CL_QUERY) {
  if (name == CL_PROGRAM_BINARY_SIZES) return ANSWER(size_t, program->size);
  memcpy(*(void **)value, program->binary, program->size);
  return CL_SUCCESS;
}

static cl_int get_build_log(cl_program program, cl_device_id device, CL_QUERY) {
  const char *log = strstr(program->binary, "#error");
  return log ? answer_query(log, strlen(log) + 1, size, value, needed) : ANSWER_TEXT("");
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *status) {
  *status = INVALID_KERNEL_NAME;
  cl_kernel kernel = strstr(program->binary, name) ? create(sizeof *kernel, status) : NULL;
  if (kernel) kernel->adds = strcmp(name, "add") == 0;
  return kernel;
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
  if (index >= MAX_ARGUMENTS) return INVALID_ARG_INDEX;
  memcpy(&kernel->arguments[index], value, size < sizeof(uintptr_t) ? size : sizeof(uintptr_t));
  return CL_SUCCESS;
}

static cl_int get_group_size(cl_kernel kernel, cl_device_id device, CL_QUERY) { return ANSWER(size_t, 256); }

static float *floats_in(uintptr_t argument, size_t count) {
  cl_mem memory = (cl_mem)argument;
  bool usable = ~argument && find_slot(~argument) && count <= memory->size / sizeof(float);
  return usable ? (float *)memory->data : NULL;
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t *offset, const size_t *global,
                     const size_t *local, CL_EVENTS) {
  if (!kernel->adds) return complete(event);
  const uintptr_t *arguments = kernel->arguments;
  size_t count = arguments[3] < global[0] ? arguments[3] : global[0];
  float *a = floats_in(arguments[0], count), *b = floats_in(arguments[1], count), *sum = floats_in(arguments[2], count);
  if (!a || !b || !sum) return OUT_OF_RESOURCES;
  for (size_t i = 0; i < count; i++) sum[i] = a[i] + b[i];
  return complete(event);
}

static cl_int do_nothing(cl_command_queue queue) { return CL_SUCCESS; }

const OpenCl HOLLOW = {
    .clGetPlatformIDs = get_platforms,
    .clGetPlatformInfo = get_platform_info,
    .clGetDeviceIDs = get_devices,
    .clGetDeviceInfo = get_device_info,
    .clCreateContext = create_context,
    .clReleaseContext = release_cl_context,
    .clCreateCommandQueue = create_queue,
    .clReleaseCommandQueue = release_cl_command_queue,
    .clCreateBuffer = create_buffer,
    .clReleaseMemObject = release_memory,
    .clGetSupportedImageFormats = get_formats,
    .clCreateProgramWithSource = create_from_source,
    .clCreateProgramWithBinary = create_from_binary,
    .clReleaseProgram = release_cl_program,
    .clBuildProgram = build_program,
    .clGetProgramInfo = get_program_info,
    .clGetProgramBuildInfo = get_build_log,
    .clCreateKernel = create_kernel,
    .clReleaseKernel = release_cl_kernel,
    .clSetKernelArg = set_argument,
    .clGetKernelWorkGroupInfo = get_group_size,
    .clWaitForEvents = wait_for_events,
    .clReleaseEvent = release_cl_event,
    .clFlush = do_nothing,
    .clFinish = do_nothing,
    .clEnqueueReadBuffer = read_buffer,
    .clEnqueueWriteBuffer = write_buffer,
    .clEnqueueReadImage = read_image,
    .clEnqueueWriteImage = write_image,
    .clEnqueueNDRangeKernel = launch,
    .clCreateImage = create_image,
};
