/* What the OpenCL backend holds for an open device. */
#pragma once

#include "driver.h"

typedef struct {
  OpenCl cl;
  cl_device_id id;
  cl_context context;
  cl_command_queue queue;
  cl_event last_launch, last_transfer; /* Of what was queued since the last wait, or NULL. */
} Context;

bool opencl_open(Device *device, const DeviceChoice *choice, Error *error);
void opencl_close(Device *device);
