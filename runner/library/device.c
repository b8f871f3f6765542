#include "device.h"

static bool no_such_device(const Driver *driver, size_t index, Error *error) {
  if (driver->device_count)
    return fail(error, EDGEKIT_NO_DEVICE, "there is no OpenCL device %zu: the last is %zu", index,
                driver->device_count - 1);
  fail(error, EDGEKIT_NO_DEVICE, "no OpenCL library lists a device. Tried:");
  for (size_t i = 0; i < driver->attempt_count; i++)
    extend_error(error, "\n  %s: %s", driver->attempts[i].path, driver->attempts[i].result);
  return false;
}

/* Asks the platform when one is given, and otherwise the device. */
static bool query(const Device *device, cl_platform_id platform, CL_QUERY, Error *error) {
  return platform ? CL_CALL(device->cl, error, clGetPlatformInfo, platform, name, size, value, needed)
                  : CL_CALL(device->cl, error, clGetDeviceInfo, device->id, name, size, value, needed);
}

static bool query_text(const Device *device, cl_platform_id platform, cl_uint name, char **text, Error *error) {
  size_t size = 0;
  return query(device, platform, name, 0, NULL, &size, error) && (*text = allocate(size + 1, 1, error)) &&
         query(device, platform, name, size, *text, NULL, error);
}

#define QUERY_VALUE(name, value) query(device, NULL, name, sizeof(value), &(value), NULL, error)

static bool query_identity(Device *device, cl_platform_id platform, Error *error) {
  cl_ulong type = 0;
  if (!QUERY_VALUE(CL_DEVICE_TYPE, type)) return false;
  device->kind = type & CL_DEVICE_TYPE_GPU ? "gpu" : type & CL_DEVICE_TYPE_CPU ? "cpu" : "other";
  return query_text(device, NULL, CL_DEVICE_NAME, &device->name, error) &&
         query_text(device, NULL, CL_DEVICE_VENDOR, &device->vendor, error) &&
         query_text(device, NULL, CL_DEVICE_VERSION, &device->device_version, error) &&
         query_text(device, NULL, CL_DRIVER_VERSION, &device->driver_version, error) &&
         query_text(device, NULL, CL_DEVICE_EXTENSIONS, &device->extensions, error) &&
         query_text(device, platform, CL_PLATFORM_NAME, &device->platform_name, error) &&
         query_text(device, platform, CL_PLATFORM_VERSION, &device->platform_version, error);
}

static bool query_limits(Device *device, Error *error) {
  return QUERY_VALUE(CL_DEVICE_MAX_COMPUTE_UNITS, device->compute_units) &&
         QUERY_VALUE(CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, device->native_float_width) &&
         QUERY_VALUE(CL_DEVICE_MAX_WORK_GROUP_SIZE, device->max_work_group_size) &&
         QUERY_VALUE(CL_DEVICE_MAX_WORK_ITEM_SIZES, device->max_work_item_sizes) &&
         QUERY_VALUE(CL_DEVICE_LOCAL_MEM_SIZE, device->local_memory_bytes) &&
         QUERY_VALUE(CL_DEVICE_GLOBAL_MEM_SIZE, device->global_memory_bytes) &&
         QUERY_VALUE(CL_DEVICE_MAX_MEM_ALLOC_SIZE, device->max_allocation_bytes);
}

static bool has_extension(const Device *device, const char *name) {
  for (const char *word = device->extensions; *(word += strspn(word, " ")); word += strcspn(word, " "))
    if (strcspn(word, " ") == strlen(name) && strncmp(word, name, strlen(name)) == 0) return true;
  return false;
}

static bool query_arithmetic(Device *device, Error *error) {
  char *profile = NULL;
  bool known = query_text(device, NULL, CL_DEVICE_PROFILE, &profile, error);
  bool embedded = known && strcmp(profile, "EMBEDDED_PROFILE") == 0;
  free(profile);
  device->profile = embedded ? "embedded" : "full";
  device->int64 = !embedded || has_extension(device, "cles_khr_int64");
  if (known && has_extension(device, "cl_khr_fp16")) /* The query is the extension's, and nothing depends on it. */
    device->cl->clGetDeviceInfo(device->id, CL_DEVICE_HALF_FP_CONFIG, sizeof(cl_ulong), &device->half_config, NULL);
  return known && QUERY_VALUE(CL_DEVICE_SINGLE_FP_CONFIG, device->float_config);
}

static bool query_images(Device *device, Error *error) {
  cl_uint supported = 0, count = 0;
  cl_image_format formats[512];
  if (!QUERY_VALUE(CL_DEVICE_IMAGE_SUPPORT, supported)) return false;
  if (supported && !CL_CALL(device->cl, error, clGetSupportedImageFormats, device->context, CL_MEM_READ_WRITE,
                            CL_MEM_OBJECT_IMAGE2D, COUNT(formats), formats, &count))
    return false;
  bool float_images = false;
  for (size_t i = 0; i < count && i < COUNT(formats); i++) {
    float_images |= formats[i].order == CL_RGBA && formats[i].type == CL_FLOAT;
    device->half_images |= formats[i].order == CL_RGBA && formats[i].type == CL_HALF_FLOAT;
  }
  return !float_images || (QUERY_VALUE(CL_DEVICE_IMAGE2D_MAX_WIDTH, device->max_image_width) &&
                           QUERY_VALUE(CL_DEVICE_IMAGE2D_MAX_HEIGHT, device->max_image_height));
}

static bool create_queue(Device *device, cl_platform_id platform, Error *error) {
  intptr_t properties[] = {CL_CONTEXT_PLATFORM, (intptr_t)platform, 0};
  cl_int status;
  device->context = device->cl->clCreateContext(properties, 1, &device->id, NULL, NULL, &status);
  if (!cl_succeeded(status, "clCreateContext", error)) return false;
  /* No profiling: clFinish can hang on a profiling queue on old Mali. */
  device->queue = device->cl->clCreateCommandQueue(device->context, device->id, 0, &status);
  return cl_succeeded(status, "clCreateCommandQueue", error);
}

static void set_fingerprint(void *target, const char *property, const char *value, uint32_t serial) {
  Device *device = target;
  snprintf(device->build_fingerprint, sizeof device->build_fingerprint, "%s", value);
}

static void read_fingerprint(Device *device) {
#ifdef __ANDROID__
  /* A value longer than PROP_VALUE_MAX can only be read by the call that came with Android 8. */
  _Static_assert(sizeof device->build_fingerprint >= PROP_VALUE_MAX, "a property must fit");
  void (*read_property)(const void *, __typeof__(set_fingerprint) *, void *) =
      dlsym(dlopen("libc.so", RTLD_NOW), "__system_property_read_callback");
  const void *property = __system_property_find("ro.build.fingerprint");
  if (property && read_property) read_property(property, set_fingerprint, device);
  else __system_property_get("ro.build.fingerprint", device->build_fingerprint);
#endif
}

static void set_key(Device *device, const char *fingerprint) {
  if (fingerprint) set_fingerprint(device, NULL, fingerprint, 0);
  else read_fingerprint(device);
  Bytes identity[] = {text_bytes(device->name),
                      text_bytes(device->device_version),
                      text_bytes(device->driver_version),
                      text_bytes(device->platform_version),
                      text_bytes(sizeof(void *) == 8 ? "64" : "32"),
                      text_bytes(device->build_fingerprint)};
  device->key = make_key(identity, COUNT(identity));
}

bool device_open(Device *device, const Driver *driver, const DeviceChoice *choice, Error *error) {
  if (choice->device_index >= driver->device_count) return no_such_device(driver, choice->device_index, error);
  ListedDevice listed = driver->devices[choice->device_index];
  device->cl = &driver->cl;
  device->id = listed.id;
  if (!query_identity(device, listed.platform, error) || !query_limits(device, error) ||
      !query_arithmetic(device, error) || !create_queue(device, listed.platform, error) || !query_images(device, error))
    return prefix_error(error, "cannot open OpenCL device %zu", choice->device_index);
  set_key(device, choice->build_fingerprint);
  /* Otherwise PoCL compiles each kernel again for the shape of its first launch, even when it came from a binary. */
  if (strcmp(device->platform_name, "Portable Computing Language") == 0)
    setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", 0);
  return true;
}

void device_close(Device *device) {
  if (device->queue) device->cl->clReleaseCommandQueue(device->queue);
  if (device->context) device->cl->clReleaseContext(device->context);
  char *texts[] = {device->name,          device->vendor,           device->device_version, device->driver_version,
                   device->platform_name, device->platform_version, device->extensions};
  for (size_t i = 0; i < COUNT(texts); i++) free(texts[i]);
  *device = (Device){0};
}
