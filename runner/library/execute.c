#include "schema.h"
#include "session.h"

enum { NON_BLOCKING = 0 };
#define NO_EVENTS 0, NULL, NULL
#define WHOLE_IMAGE(memory) (size_t[3]){0}, (size_t[3]){(memory)->image_width, (memory)->image_height, 1}, 0, 0
#define ENQUEUE(name, ...) CL_CALL(session->device->cl, error, name, session->device->queue, __VA_ARGS__, NO_EVENTS)

bool session_write(Session *session, size_t index, const void *from, size_t size_bytes, Error *error) {
  const Memory *memory = &session->plan.memories[index];
  cl_mem handle = session->memories[index];
  if (memory->image_width) return ENQUEUE(clEnqueueWriteImage, handle, NON_BLOCKING, WHOLE_IMAGE(memory), from);
  return !size_bytes || ENQUEUE(clEnqueueWriteBuffer, handle, NON_BLOCKING, 0, size_bytes, from);
}

bool session_read(Session *session, size_t index, void *to, size_t size_bytes, Error *error) {
  const Memory *memory = &session->plan.memories[index];
  cl_mem handle = session->memories[index];
  if (memory->image_width) return ENQUEUE(clEnqueueReadImage, handle, NON_BLOCKING, WHOLE_IMAGE(memory), to);
  return !size_bytes || ENQUEUE(clEnqueueReadBuffer, handle, NON_BLOCKING, 0, size_bytes, to);
}

bool session_launch(Session *session, size_t start, size_t stop, Error *error) {
  size_t unflushed = 0;
  for (size_t i = start; i < stop; i++) {
    const Dispatch *dispatch = &session->plan.dispatches[i];
    const Launch *launch = &session->launches[i];
    if (!ENQUEUE(clEnqueueNDRangeKernel, launch->kernel, 3, NULL, dispatch->global_size, launch->local_size))
      return prefix_error(error, "cannot launch dispatch %zu, kernel %s", i, dispatch->kernel);
    if (++unflushed == session->plan.flush_interval) {
      if (!session_flush(session, error)) return false;
      unflushed = 0;
    }
  }
  return true;
}

bool session_flush(Session *session, Error *error) {
  return CL_CALL(session->device->cl, error, clFlush, session->device->queue);
}

bool session_finish(Session *session, bool queued, Error *error) {
  cl_int status = session->device->cl->clFinish(session->device->queue);
  return queued && cl_succeeded(status, "clFinish", error);
}

bool session_reset(Session *session, Error *error) {
  bool queued = true;
  for (size_t i = 0; queued && i < session->plan.memory_count; i++) {
    const Memory *memory = &session->plan.memories[i];
    if (memory->role == ROLE_STATE) queued = session_write(session, i, memory->data, memory->size_bytes, error);
  }
  return session_finish(session, queued, error);
}
