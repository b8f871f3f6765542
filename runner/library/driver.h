/* Finds an OpenCL library that lists a device. */
#pragma once

#include "base.h"
#include "opencl.h"

/* NULL is each text's default. */
typedef struct {
  const char *only_library; /* Default: $EDGEKIT_OPENCL_LIBRARY. */
  const char *preferred_library;
  const char *build_fingerprint;
  size_t device_index;
} DeviceChoice;

typedef struct {
  const char *path;
  char result[256];
} Attempt;

typedef struct {
  cl_platform_id platform;
  cl_device_id id;
} ListedDevice;

/* Owns nothing. Libraries are never unloaded, because drivers leave threads and exit handlers behind. */
typedef struct {
  OpenCl cl;
  ListedDevice devices[32]; /* GPUs first. None when no library would do. */
  size_t device_count;
  Attempt attempts[24];
  size_t attempt_count;
} Driver;

void driver_find(Driver *driver, const DeviceChoice *choice);

/* Whether an OpenCL call succeeded. If not, the error names the call and the status. */
bool cl_succeeded(cl_int status, const char *call, Error *error);
#define CL_CALL(cl, error, name, ...) cl_succeeded((cl)->name(__VA_ARGS__), #name, error)
