/* Turns one of a plan's programs into a driver's program, and back into a binary. */
#pragma once

#include "device.h"
#include "plan.h"

bool program_key(const Device *device, const Program *program, Key *key, Error *error);

/* NULL when the driver rejects it. */
cl_program program_from_binary(const Device *device, const Program *program, Bytes binary);
/* NULL when it does not build. The error names the kernel at fault and quotes the compiler. */
cl_program program_from_source(const Device *device, const Program *program, Error *error);

/* Adds the driver's binary to the buffer: nothing when the driver gives none. */
void program_binary(const Device *device, cl_program built, Buffer *binary);
