/* One OpenCL device: what it says of itself, its context and its queue. */
#pragma once

#include "checksum.h"
#include "driver.h"

typedef struct {
  const OpenCl *cl;
  cl_device_id id;
  cl_context context;
  cl_command_queue queue;

  /* As in DeviceDescription, edgekit/plan/description.py. */
  char *name, *vendor, *device_version, *driver_version, *platform_name, *platform_version, *extensions;
  const char *kind, *profile;
  char build_fingerprint[256];
  cl_uint compute_units, native_float_width;
  size_t max_work_group_size, max_work_item_sizes[16];
  cl_ulong local_memory_bytes, global_memory_bytes, max_allocation_bytes;
  size_t max_image_width, max_image_height;
  bool half_images, int64;
  cl_ulong float_config, half_config; /* OpenCL's bits. */
  Key key;
} Device;

/* Starts from a zeroed device, which must be closed even when this fails. The driver must outlive it. */
bool device_open(Device *device, const Driver *driver, const DeviceChoice *choice, Error *error);
void device_close(Device *device);
