/* Finds an OpenCL library that lists a device. */
#pragma once

#include "backend.h"
#include "opencl.h"

typedef struct {
  cl_platform_id platform;
  cl_device_id id;
} ListedDevice;

/* Owns nothing. Libraries are never unloaded, because drivers leave threads and exit handlers behind. */
typedef struct {
  OpenCl cl;
  ListedDevice devices[32]; /* GPUs first. None when no library would do. */
  Survey survey;
} Driver;

void driver_find(Driver *driver, const DeviceChoice *choice);

/* Whether an OpenCL call succeeded. If not, the error names the call and the status. */
bool cl_succeeded(cl_int status, const char *call, Error *error);
#define CL_CALL(cl, error, name, ...) cl_succeeded((cl)->name(__VA_ARGS__), #name, error)
