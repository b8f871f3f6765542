#include "launch.h"

static void fit_local_size(size_t size[3], const size_t axis_limits[3], size_t group_limit) {
  for (size_t axis = 0; axis < 3; axis++)
    while (size[axis] > axis_limits[axis] && size[axis] > 1) size[axis] /= 2;
  while ((uint64_t)size[0] * size[1] * size[2] > (group_limit ? group_limit : 1)) {
    size_t largest = size[1] >= size[0] ? 1 : 0;
    size[size[2] >= size[largest] ? 2 : largest] /= 2;
  }
}

bool launch_create(LoadedPlan *loaded, const Dispatch *dispatch, Launch *launch, Error *error) {
  Device *device = &loaded->model->device;
  const Part *part = loaded->programs[dispatch->program]->parts;
  while (dispatch->kernel_index >= part->stop) part++;
  size_t group_limit = 0;
  if (!(launch->kernel = device->backend->create_kernel(device, part->handle, dispatch->kernel, error)) ||
      !device->backend->group_limit(device, launch->kernel, &group_limit, error))
    return prefix_error(error, "cannot create kernel %s", dispatch->kernel);
  memcpy(launch->local_size, dispatch->local_size, sizeof launch->local_size);
  fit_local_size(launch->local_size, device->max_work_item_sizes, group_limit);
  return true;
}

bool launch_bind(LoadedPlan *loaded, const Dispatch *dispatch, const Launch *launch, size_t first, Error *error) {
  Device *device = &loaded->model->device;
  for (size_t i = 0; i < dispatch->argument_count; i++) {
    Argument argument = dispatch->arguments[i];
    MemoryHandle *memory = argument.memory == NO_MEMORY ? NULL : loaded->memories[argument.memory]->handle;
    if (!(memory ? device->backend->bind_memory(device, launch->kernel, first + i, memory, error)
                 : device->backend->bind_value(device, launch->kernel, first + i, argument.value, error)))
      return prefix_error(error, "cannot bind argument %zu of kernel %s", first + i, dispatch->kernel);
  }
  return true;
}

void launch_free(Device *device, Launch *launch) {
  if (launch->kernel) device->backend->free_kernel(device, launch->kernel);
}

bool launch_bind_all(LoadedPlan *loaded, Error *error) {
  for (size_t i = 0; i < loaded->plan.dispatch_count; i++)
    if (!launch_bind(loaded, &loaded->plan.dispatches[i], &loaded->launches[i], 0, error)) return false;
  loaded->scratch_generation = loaded->model->scratch_generation;
  return true;
}
