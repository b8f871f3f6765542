#include "binary_cache.h"
#include "schema.h"
#include "session.h"

static void report(const LoadOptions *options, Stage stage, size_t program) {
  if (options->progress) options->progress(options->listener, stage, program);
}

static bool check_limits(const Device *device, const Plan *plan, Error *error) {
  const edgekit_status status = EDGEKIT_DEVICE_ERROR;
  for (size_t i = 0; i < plan->memory_count; i++) {
    const Memory *memory = &plan->memories[i];
    if (memory->size_bytes > device->max_allocation_bytes)
      return fail(error, status, "the plan needs %zu bytes in one piece, and the device allows %llu",
                  memory->size_bytes, (unsigned long long)device->max_allocation_bytes);
    if (memory->image_width > device->max_image_width || memory->image_height > device->max_image_height)
      return fail(error, status, "the plan needs an image of %zux%zu, and the device allows %zux%zu",
                  memory->image_width, memory->image_height, device->max_image_width, device->max_image_height);
    if (memory->image_width && memory->image_half && !device->half_images)
      return fail(error, status, "the plan needs half images, and the device has none");
  }
  return plan->memory_bytes <= device->global_memory_bytes ||
         fail(error, status, "the plan needs %llu bytes of memory, and the device has %llu",
              (unsigned long long)plan->memory_bytes, (unsigned long long)device->global_memory_bytes);
}

static bool create_memory(Session *session, size_t index, Error *error) {
  const Device *device = session->device;
  const Memory *memory = &session->plan.memories[index];
  const uint8_t *data = memory->blob.size && !memory->packing.kernel ? memory->blob.data : NULL;
  cl_ulong flags = memory->role == ROLE_CONSTANT && data ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE;
  if (data) flags |= CL_MEM_COPY_HOST_PTR;
  cl_image_format format = {CL_RGBA, memory->image_half ? CL_HALF_FLOAT : CL_FLOAT};
  cl_image_desc image = {.type = CL_MEM_OBJECT_IMAGE2D, .width = memory->image_width, .height = memory->image_height};
  cl_int status;
  session->memories[index] =
      image.width ? device->cl->clCreateImage(device->context, flags, &format, &image, data, &status)
                  : device->cl->clCreateBuffer(device->context, flags, memory->size_bytes, data, &status);
  return cl_succeeded(status, image.width ? "clCreateImage" : "clCreateBuffer", error) ||
         prefix_error(error, "cannot allocate %zu bytes on the device", memory->size_bytes);
}

static bool is_in_part(const Dispatch *dispatch, size_t program, Part part) {
  return dispatch->program == program && dispatch->kernel_index >= part.start && dispatch->kernel_index < part.stop;
}

static void release_part(Session *session, size_t index, Part part) {
  const OpenCl *cl = session->device->cl;
  for (size_t i = 0; i < session->plan.dispatch_count; i++) {
    Launch *launch = &session->launches[i];
    if (!is_in_part(&session->plan.dispatches[i], index, part) || !launch->kernel) continue;
    cl->clReleaseKernel(launch->kernel);
    launch->kernel = NULL;
  }
  cl->clReleaseProgram(part.handle);
}

/* Takes a part that may not have built, and creates its dispatches' kernels. Mali may compile only now. */
static bool adopt_part(Session *session, size_t index, Part part, Error *error) {
  if (!part.handle) return false;
  for (size_t i = 0; i < session->plan.dispatch_count; i++) {
    const Dispatch *dispatch = &session->plan.dispatches[i];
    if (!is_in_part(dispatch, index, part)) continue;
    cl_int status;
    session->launches[i].kernel = session->device->cl->clCreateKernel(part.handle, dispatch->kernel, &status);
    if (cl_succeeded(status, "clCreateKernel", error)) continue;
    release_part(session, index, part);
    return prefix_error(error, "cannot create kernel %s", dispatch->kernel);
  }
  BuiltProgram *built = &session->programs[index];
  built->parts[built->part_count++] = part;
  return true;
}

/* Adreno 6xx compilers fail on large programs whose kernels build alone, so what fails is built in halves. */
static bool build_part(Session *session, size_t index, size_t start, size_t stop, const LoadOptions *options,
                       Error *error) {
  const Program *program = &session->plan.programs[index];
  report(options, STAGE_SOURCE, index);
  session->programs[index].from_source = true;
  Part part = {program_from_source(session->device, program, start, stop, error), start, stop};
  if (adopt_part(session, index, part, error)) return true;
  if (stop - start == 1) return prefix_error(error, "kernel %s does not build", program->kernels[start].name);
  size_t middle = start + (stop - start) / 2;
  return build_part(session, index, start, middle, options, error) &&
         build_part(session, index, middle, stop, options, error);
}

static bool try_binary(Session *session, size_t index, size_t start, size_t stop, Bytes binary,
                       const LoadOptions *options) {
  if (!binary.size || is_split_binary(binary)) return false;
  report(options, STAGE_BINARY, index);
  Part part = {program_from_binary(session->device, &session->plan.programs[index], binary), start, stop};
  Error ignored;
  return adopt_part(session, index, part, &ignored);
}

/* Loads all of the program, or nothing if the binary is of no use. A split one still tells which parts to build. */
static bool use_binary(Session *session, size_t index, Bytes binary, const LoadOptions *options, Error *error) {
  const Program *program = &session->plan.programs[index];
  if (options->ignore_binaries || session->programs[index].part_count) return true;
  if (!open_split_binary(program, &binary)) {
    try_binary(session, index, 0, program->kernel_count, binary, options);
    return true;
  }
  for (size_t start = 0, count; binary.size; start += count) {
    Bytes part = next_split_part(&binary, &count);
    if (!try_binary(session, index, start, start + count, part, options) &&
        !build_part(session, index, start, start + count, options, error))
      return false;
  }
  return true;
}

static bool load_program(Session *session, size_t index, const LoadOptions *options, Error *error) {
  const Device *device = session->device;
  const Program *program = &session->plan.programs[index];
  BuiltProgram *built = &session->programs[index];
  if (!(built->parts = allocate(program->kernel_count, sizeof(Part), error))) return false;
  if (options->cache_folder) {
    if (!program_key(device, program, &built->key, error)) return false;
    Bytes file = {0};
    bool ok = use_binary(session, index, binary_cache_read(options->cache_folder, &built->key, &file), options, error);
    unmap_file(file);
    if (!ok) return false;
  }
  bool same_driver = strcmp(session->plan.label.device_key, device->key.text) == 0;
  if (same_driver && !use_binary(session, index, program->binary, options, error)) return false;
  if (!built->part_count && !build_part(session, index, 0, program->kernel_count, options, error)) return false;
  session->programs_compiled += built->from_source;
  return true;
}

static void fit_local_size(size_t size[3], const size_t axis_limits[3], size_t group_limit) {
  for (size_t axis = 0; axis < 3; axis++)
    while (size[axis] > axis_limits[axis] && size[axis] > 1) size[axis] /= 2;
  while ((uint64_t)size[0] * size[1] * size[2] > (group_limit ? group_limit : 1)) {
    size_t largest = size[1] >= size[0] ? 1 : 0;
    size[size[2] >= size[largest] ? 2 : largest] /= 2;
  }
}

static bool prepare_launch(Session *session, const Dispatch *dispatch, cl_uint first, Launch *launch, Error *error) {
  const Device *device = session->device;
  for (cl_uint i = 0; i < dispatch->argument_count; i++) {
    Argument argument = dispatch->arguments[i];
    if (argument.memory != NO_MEMORY)
      argument.value = (Bytes){(const uint8_t *)&session->memories[argument.memory], sizeof(cl_mem)};
    if (!CL_CALL(device->cl, error, clSetKernelArg, launch->kernel, first + i, argument.value.size, argument.value.data))
      return prefix_error(error, "cannot bind argument %u of kernel %s", i, dispatch->kernel);
  }
  size_t group_limit = 0; /* A kernel's can be below the device's. */
  if (!CL_CALL(device->cl, error, clGetKernelWorkGroupInfo, launch->kernel, device->id, CL_KERNEL_WORK_GROUP_SIZE,
               sizeof group_limit, &group_limit, NULL))
    return false;
  memcpy(launch->local_size, dispatch->local_size, sizeof launch->local_size);
  fit_local_size(launch->local_size, device->max_work_item_sizes, group_limit);
  return true;
}

static bool pack(Session *session, size_t index, Error *error) {
  const Device *device = session->device;
  const OpenCl *cl = device->cl;
  const Memory *memory = &session->plan.memories[index];
  const Dispatch *dispatch = &memory->packing;
  const Part *part = session->programs[dispatch->program].parts;
  while (!is_in_part(dispatch, dispatch->program, *part)) part++;
  cl_int status;
  Launch launch = {.kernel = cl->clCreateKernel(part->handle, dispatch->kernel, &status)};
  if (!cl_succeeded(status, "clCreateKernel", error)) return false;
  cl_mem source = cl->clCreateBuffer(device->context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, memory->blob.size,
                                     memory->blob.data, &status);
  bool ok = cl_succeeded(status, "clCreateBuffer", error) &&
            CL_CALL(cl, error, clSetKernelArg, launch.kernel, 0, sizeof source, &source) &&
            CL_CALL(cl, error, clSetKernelArg, launch.kernel, 1, sizeof source, &session->memories[index]) &&
            prepare_launch(session, dispatch, 2, &launch, error) &&
            CL_CALL(cl, error, clEnqueueNDRangeKernel, device->queue, launch.kernel, 3, NULL, dispatch->global_size,
                    launch.local_size, 0, NULL, &session->last_launch);
  ok = session_finish(session, ok, error);
  if (source) cl->clReleaseMemObject(source);
  cl->clReleaseKernel(launch.kernel);
  return ok || prefix_error(error, "cannot pack a weight with kernel %s", dispatch->kernel);
}

/* After the kernels exist, since Mali may compile only when they are created. */
static void save_binaries(const Session *session, const LoadOptions *options) {
  for (size_t i = 0; i < session->plan.program_count; i++) {
    const BuiltProgram *built = &session->programs[i];
    if (!built->from_source) continue;
    report(options, STAGE_SAVE, i);
    Buffer binary = {0};
    program_binary(session->device, built->parts, built->part_count, &binary);
    if (binary.size && !binary.exhausted)
      binary_cache_write(options->cache_folder, &built->key, (Bytes){binary.data, binary.size});
    buffer_free(&binary);
  }
}

static bool create_objects(Session *session, const LoadOptions *options, Error *error) {
  const Plan *plan = &session->plan;
  bool ok = (session->memories = allocate(plan->memory_count, sizeof(cl_mem), error)) &&
            (session->launches = allocate(plan->dispatch_count, sizeof(Launch), error)) &&
            (session->programs = allocate(plan->program_count, sizeof(BuiltProgram), error));
  for (size_t i = 0; ok && i < plan->memory_count; i++) ok = create_memory(session, i, error);
  for (size_t i = 0; ok && i < plan->program_count; i++) ok = load_program(session, i, options, error);
  for (size_t i = 0; ok && i < plan->memory_count; i++) ok = !plan->memories[i].packing.kernel || pack(session, i, error);
  for (size_t i = 0; ok && i < plan->dispatch_count; i++)
    ok = prepare_launch(session, &plan->dispatches[i], 0, &session->launches[i], error);
  return ok;
}

bool session_load(Session *session, const Device *device, ModelFile *file, Table plan, const LoadOptions *options,
                  Error *error) {
  *session = (Session){.device = device};
  bool loaded = plan_read(&session->plan, file, plan, error) && check_limits(device, &session->plan, error) &&
                create_objects(session, options, error);
  if (!loaded) session_close(session);
  else if (options->cache_folder) save_binaries(session, options);
  return loaded;
}

void session_close(Session *session) {
  for (size_t i = 0; session->programs && i < session->plan.program_count; i++) {
    const BuiltProgram *built = &session->programs[i];
    for (size_t part = 0; part < built->part_count; part++) release_part(session, i, built->parts[part]);
    free(built->parts);
  }
  for (size_t i = 0; session->memories && i < session->plan.memory_count; i++)
    if (session->memories[i]) session->device->cl->clReleaseMemObject(session->memories[i]);
  free(session->programs);
  free(session->launches);
  free(session->memories);
  plan_free(&session->plan);
  *session = (Session){0};
}
