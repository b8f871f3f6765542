/* One binary for a program that the driver could build only in parts. */
#pragma once

#include "model.h"

/* Adds to the buffer the driver's binary of a single part, which may be empty, or the split binary of several. */
void program_binary(Device *device, const BuiltProgram *built, Buffer *binary);

/* Whether this is a split binary whose parts cover the program. If so, it is left at its first part. */
bool open_split_binary(const Program *program, Bytes *binary);
/* Takes a part off an opened split binary, and gives the driver's binary of it. */
Bytes next_split_part(Bytes *rest, size_t *kernel_count);
bool is_split_binary(Bytes binary);
