/* Turns one of a plan's programs into a driver's program, and back into a binary. */
#pragma once

#include "device.h"
#include "plan.h"

bool program_key(const Device *device, const Program *program, Key *key, Error *error);

/* A driver's program for the kernels from `start` to `stop`: all of them, unless the driver cannot build so many. */
typedef struct {
  cl_program handle;
  size_t start, stop;
} Part;

/* NULL when the driver rejects it. */
cl_program program_from_binary(const Device *device, const Program *program, Bytes binary);
/* NULL when it does not build. The error quotes the compiler. */
cl_program program_from_source(const Device *device, const Program *program, size_t start, size_t stop, Error *error);

/* Adds to the buffer the driver's binary of a single part, which may be empty, or the split binary of several. */
void program_binary(const Device *device, const Part *parts, size_t count, Buffer *binary);

/* Whether this is a split binary whose parts cover the program. If so, it is left at its first part. */
bool open_split_binary(const Program *program, Bytes *binary);
/* Takes a part off an opened split binary, and gives the driver's binary of it. */
Bytes next_split_part(Bytes *rest, size_t *kernel_count);
bool is_split_binary(Bytes binary);
