#include "schema.h"
#include "session.h"

enum { NON_BLOCKING = 0 };
#define WHOLE_IMAGE(memory) (size_t[3]){0}, (size_t[3]){(memory)->image_width, (memory)->image_height, 1}, 0, 0
#define ENQUEUE(name, event, ...) \
  CL_CALL(session->device->cl, error, name, session->device->queue, __VA_ARGS__, 0, NULL, event)
#define TRANSFER(name, ...) \
  ENQUEUE(name, vacate(session, &session->last_transfer), session->memories[index], NON_BLOCKING, __VA_ARGS__)

/* Releases the event in a place, and gives the place. */
static cl_event *vacate(const Session *session, cl_event *place) {
  if (*place) session->device->cl->clReleaseEvent(*place);
  *place = NULL;
  return place;
}

bool session_write(Session *session, size_t index, const void *from, size_t size_bytes, Error *error) {
  const Memory *memory = &session->plan.memories[index];
  if (memory->image_width) return TRANSFER(clEnqueueWriteImage, WHOLE_IMAGE(memory), from);
  return !size_bytes || TRANSFER(clEnqueueWriteBuffer, 0, size_bytes, from);
}

bool session_read(Session *session, size_t index, void *to, size_t size_bytes, Error *error) {
  const Memory *memory = &session->plan.memories[index];
  if (memory->image_width) return TRANSFER(clEnqueueReadImage, WHOLE_IMAGE(memory), to);
  return !size_bytes || TRANSFER(clEnqueueReadBuffer, 0, size_bytes, to);
}

bool session_launch(Session *session, size_t start, size_t stop, Error *error) {
  size_t unflushed = 0;
  for (size_t i = start; i < stop; i++) {
    const Dispatch *dispatch = &session->plan.dispatches[i];
    const Launch *launch = &session->launches[i];
    cl_event *event = i + 1 == stop ? vacate(session, &session->last_launch) : NULL;
    if (!ENQUEUE(clEnqueueNDRangeKernel, event, launch->kernel, 3, NULL, dispatch->global_size, launch->local_size))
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

/* clFinish may succeed although the GPU faulted or its watchdog struck, which leaves the last results in place. Only an
 * event tells whether its command ran. */
static bool has_run(const Session *session, cl_event event, Error *error) {
  return !event || CL_CALL(session->device->cl, error, clWaitForEvents, 1, &event) ||
         prefix_error(error, "the device gave up its work, as after a fault or a kernel that takes too long");
}

bool session_finish(Session *session, bool queued, Error *error) {
  cl_int status = session->device->cl->clFinish(session->device->queue);
  bool done = queued && cl_succeeded(status, "clFinish", error) && has_run(session, session->last_launch, error) &&
              has_run(session, session->last_transfer, error);
  vacate(session, &session->last_launch);
  vacate(session, &session->last_transfer);
  return done;
}

bool session_reset(Session *session, Error *error) {
  bool queued = true;
  for (size_t i = 0; queued && i < session->plan.memory_count; i++) {
    const Memory *memory = &session->plan.memories[i];
    if (memory->role == ROLE_STATE) queued = session_write(session, i, memory->blob.data, memory->size_bytes, error);
  }
  return session_finish(session, queued, error);
}
