/* Runs a model that `edgekit export` wrote, on the device's GPU.
 *
 * No function prints or ends the process. Any thread may use a model, one at a time; different models are independent.
 *
 * What the library hands out belongs to the model, and keeps its address until the model is closed. What a caller
 * passes in is used only during the call, except for the model file. Texts are UTF-8.
 *
 * A later version may add functions, enum values, and members at the end of edgekit_options, edgekit_info and
 * edgekit_tensor. Nothing else changes, so a program keeps working with a later library. */
#ifndef EDGEKIT_H
#define EDGEKIT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum {
  EDGEKIT_OK = 0,
  EDGEKIT_BAD_ARGUMENT = 1, /* The call itself is wrong: an unknown entry, an input of the wrong size. */
  EDGEKIT_BAD_MODEL = 2,    /* The file is missing, damaged, too new or without plans. */
  EDGEKIT_DEVICE_ERROR = 3, /* The driver failed, memory ran out, or no plan fits the device. */
  EDGEKIT_NO_DEVICE = 4     /* No OpenCL library lists a device. */
} edgekit_status;

/* Filled by a call that fails, and otherwise left alone. Every call accepts NULL in its place. */
typedef struct {
  edgekit_status status;
  char message[2048]; /* For people. Always ends in a zero byte; a longer text is cut. */
} edgekit_error;

typedef enum {
  EDGEKIT_BOOL = 1, /* One byte, 0 or 1. */
  EDGEKIT_INT8,
  EDGEKIT_UINT8,
  EDGEKIT_INT16,
  EDGEKIT_UINT16,
  EDGEKIT_INT32,
  EDGEKIT_UINT32,
  EDGEKIT_INT64,
  EDGEKIT_UINT64,
  EDGEKIT_FLOAT16,
  EDGEKIT_FLOAT32
} edgekit_dtype;

/* Zero is every member's default: `edgekit_options options = {.size = sizeof options};` */
typedef struct {
  size_t size;                /* sizeof(edgekit_options), so that members can be added. */
  const char *entry;          /* Default: the file's first. */
  const char *cache_folder;   /* Keeps kernel binaries built on this device. Default: nothing is kept. */
  const char *opencl_library; /* The only library to try. Default: $EDGEKIT_OPENCL_LIBRARY, else the usual places. */
  size_t device_index;        /* Among the library's devices, GPUs first. */
} edgekit_options;

typedef struct {
  const char *device_name;
  const char *target;       /* Of the plan that was chosen: "adreno", "portable" and so on. */
  const char *precision;    /* "fp32", "fp16", "fp16-math" or "auto". */
  size_t programs_compiled; /* Built from source while opening, for lack of a usable binary. */
  size_t input_count;
  size_t output_count;
  size_t entry_count;
} edgekit_info;

/* Row-major. When an output's size depends on the data, shape and size_bytes are its capacity until the first
 * prediction, and from then on those of the last result. */
typedef struct {
  const char *name;
  edgekit_dtype dtype;
  size_t rank;
  const int64_t *shape;
  size_t size_bytes;
  const void *data; /* An output's last result, aligned for its type. NULL for an input. */
  int is_state;     /* Whether this input may be left out, to carry on from the last prediction. */
} edgekit_tensor;

typedef struct {
  const void *data; /* NULL leaves out an input that is state. */
  size_t size_bytes;
} edgekit_data;

typedef struct edgekit_model edgekit_model;

/* As "0.1.0": that of the Python package which the library came with. */
const char *edgekit_version(void);

/* Both accept NULL options, and set *model to NULL when they fail. The file is mapped and the memory is borrowed:
 * neither may change until the model is closed. The memory needs no alignment. */
edgekit_status edgekit_open(const char *path, const edgekit_options *options, edgekit_model **model,
                            edgekit_error *error);
edgekit_status edgekit_open_memory(const void *data, size_t size_bytes, const edgekit_options *options,
                                   edgekit_model **model, edgekit_error *error);
/* Accepts NULL. */
void edgekit_close(edgekit_model *model);

/* These give NULL for a NULL model and for an index past the end. */
const edgekit_info *edgekit_describe(const edgekit_model *model);
const edgekit_tensor *edgekit_input(const edgekit_model *model, size_t index);
const edgekit_tensor *edgekit_output(const edgekit_model *model, size_t index);
const char *edgekit_entry_name(const edgekit_model *model, size_t index);

/* Takes one element for each input, in order, and returns when it has overwritten the outputs. An input needs no
 * alignment, and may be the data of an output. EDGEKIT_BAD_ARGUMENT changes nothing. After any other failure outputs
 * and state are undefined, and the driver may have lost the device: close the model and open it again. */
edgekit_status edgekit_predict(edgekit_model *model, const edgekit_data *inputs, size_t input_count,
                               edgekit_error *error);
/* Forgets the state that earlier predictions left. */
edgekit_status edgekit_reset(edgekit_model *model, edgekit_error *error);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
