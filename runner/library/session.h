/* A plan, loaded on a device: load.c makes one, and execute.c runs it. */
#pragma once

#include "program.h"

typedef struct {
  Part *parts;
  size_t part_count;
  Key key;
  bool from_source;
} BuiltProgram;

/* A dispatch has a kernel object of its own, so that its arguments are bound once. */
typedef struct {
  cl_kernel kernel;
  size_t local_size[3];
} Launch;

typedef struct {
  const Device *device;
  Plan plan;
  cl_mem *memories;
  BuiltProgram *programs;
  Launch *launches;
  size_t programs_compiled;
  cl_event last_launch, last_transfer; /* Of what was queued since session_finish, or NULL. */
} Session;

/* The numbers are the protocol's. */
typedef enum { STAGE_BINARY, STAGE_SOURCE, STAGE_SAVE } Stage;

typedef struct {
  const char *cache_folder; /* NULL for none. */
  bool ignore_binaries;
  void (*progress)(void *listener, Stage stage, size_t program); /* NULL for none. */
  void *listener;
} LoadOptions;

/* Both leave the session zeroed when they fail. The device and the file must outlive it. */
bool session_load(Session *session, const Device *device, ModelFile *file, Table plan, const LoadOptions *options,
                  Error *error);
/* Loads the plan that suits the device best, among those that it can load. */
bool session_load_best(Session *session, const Device *device, ModelFile *file, const Entry *entry,
                       const LoadOptions *options, Error *error);
void session_close(Session *session);

/* These only queue work, and trust their arguments: the start of a buffer or a whole image, and a range of the plan.
 * The bytes are in use until session_finish. */
bool session_write(Session *session, size_t memory, const void *from, size_t size_bytes, Error *error);
bool session_read(Session *session, size_t memory, void *to, size_t size_bytes, Error *error);
bool session_launch(Session *session, size_t start, size_t stop, Error *error);
/* Sets the device to work without waiting for it. */
bool session_flush(Session *session, Error *error);
/* Waits for all that was queued. It does so even if queueing failed, and then keeps that error. */
bool session_finish(Session *session, bool queued, Error *error);

bool session_reset(Session *session, Error *error);
