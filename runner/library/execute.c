#include "launch.h"
#include "schema.h"

static Layout start_of(const LoadedPlan *loaded, size_t memory, size_t size_bytes) {
  Layout part = loaded->plan.memories[memory].layout;
  part.size_bytes = size_bytes;
  return part;
}

bool plan_write(LoadedPlan *loaded, size_t memory, const void *from, size_t size_bytes, Error *error) {
  Device *device = &loaded->model->device;
  MemoryHandle *handle = loaded->memories[memory]->handle;
  return device->backend->write(device, handle, start_of(loaded, memory, size_bytes), from, error);
}

bool plan_read(LoadedPlan *loaded, size_t memory, void *to, size_t size_bytes, Error *error) {
  Device *device = &loaded->model->device;
  MemoryHandle *handle = loaded->memories[memory]->handle;
  return device->backend->read(device, handle, start_of(loaded, memory, size_bytes), to, error);
}

bool plan_launch(LoadedPlan *loaded, size_t start, size_t stop, Error *error) {
  Device *device = &loaded->model->device;
  if (loaded->scratch_generation != loaded->model->scratch_generation && !launch_bind_all(loaded, error)) return false;
  size_t unflushed = 0;
  for (size_t i = start; i < stop; i++) {
    const Dispatch *dispatch = &loaded->plan.dispatches[i];
    const Launch *launch = &loaded->launches[i];
    if (!device->backend->launch(device, launch->kernel, dispatch->global_size, launch->local_size, i + 1 == stop,
                                 error))
      return prefix_error(error, "cannot launch dispatch %zu, kernel %s", i, dispatch->kernel);
    if (++unflushed == loaded->plan.flush_interval) {
      if (!device->backend->flush(device, error)) return false;
      unflushed = 0;
    }
  }
  return true;
}

/* The oldest plan writes last, so that shared state is again what its first load made it. */
bool model_reset(Model *model, Error *error) {
  bool queued = true;
  for (LoadedPlan *loaded = model->plans; loaded; loaded = loaded->next) {
    for (size_t i = 0; queued && i < loaded->plan.memory_count; i++) {
      const Memory *memory = &loaded->plan.memories[i];
      if (memory->role == ROLE_STATE) queued = plan_write(loaded, i, memory->blob.data, memory->blob.size, error);
    }
  }
  return device_finish(&model->device, queued, error);
}
