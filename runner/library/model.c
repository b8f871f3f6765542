/* The C API. */
#include "model.h"

#include "schema.h"
#include "session.h"

typedef struct {
  edgekit_tensor tensor;
  int64_t shape[MAX_RANK];
  uint8_t *data;
  int32_t count;
} Output;

struct edgekit_model {
  ModelFile file;
  Driver driver;
  Device device;
  Session session;
  edgekit_info info;
  edgekit_tensor *inputs;
  Output *outputs;
  uint8_t *strays; /* What the plan's checks found. */
};

const char *edgekit_version(void) { return EDGEKIT_VERSION; }

static const Entry *find_entry(const ModelFile *file, const char *name, Error *error) {
  for (size_t i = 0; i < file->entry_count; i++)
    if (!name || strcmp(file->entries[i].name, name) == 0) return &file->entries[i];
  fail(error, EDGEKIT_BAD_ARGUMENT, "the model has no entry '%s'; it has", name);
  for (size_t i = 0; i < file->entry_count; i++) extend_error(error, "%s '%s'", i ? "," : "", file->entries[i].name);
  return NULL;
}

static edgekit_tensor make_tensor(const Binding *binding, const int64_t *shape, const void *data, bool is_state) {
  return (edgekit_tensor){binding->name, binding->dtype, binding->rank, shape, binding->size_bytes, data, is_state};
}

static bool list_tensors(edgekit_model *model, Error *error) {
  const Plan *plan = &model->session.plan;
  if (!(model->inputs = allocate(plan->input_count, sizeof(edgekit_tensor), error)) ||
      !(model->outputs = allocate(plan->output_count, sizeof(Output), error)) ||
      !(model->strays = allocate(plan->checks.count, sizeof(int64_t), error)))
    return false;
  model->info = (edgekit_info){
      .device_name = model->device.name,
      .target = plan->label.target,
      .precision = plan->label.precision,
      .programs_compiled = model->session.programs_compiled,
      .input_count = plan->input_count,
      .output_count = plan->output_count,
      .entry_count = model->file.entry_count,
  };
  for (size_t i = 0; i < plan->input_count; i++) {
    const Binding *binding = &plan->inputs[i];
    model->inputs[i] = make_tensor(binding, binding->shape, NULL, plan->memories[binding->memory].role == ROLE_STATE);
  }
  for (size_t i = 0; i < plan->output_count; i++) {
    Output *output = &model->outputs[i];
    if (!(output->data = allocate(plan->outputs[i].size_bytes, 1, error))) return false;
    memcpy(output->shape, plan->outputs[i].shape, sizeof output->shape);
    output->tensor = make_tensor(&plan->outputs[i], output->shape, output->data, false);
  }
  return true;
}

static bool load_entry(edgekit_model *model, const edgekit_options *options, const DeviceChoice *choice, Error *error) {
  const Entry *entry = find_entry(&model->file, options->entry, error);
  if (!entry) return false;
  const char *cache = options->cache_folder;
  LoadOptions load = {.cache_folder = cache && *cache ? cache : NULL};
  driver_find(&model->driver, choice);
  return device_open(&model->device, &model->driver, choice, error) &&
         session_load_best(&model->session, &model->device, &model->file, entry, &load, error) &&
         list_tensors(model, error);
}

edgekit_model *model_open(const char *path, Bytes contents, const edgekit_options *options, const DeviceChoice *choice,
                          Error *error) {
  edgekit_model *model = allocate(1, sizeof *model, error);
  if (!model) return NULL;
  bool read = path ? model_file_open(&model->file, path, error) : model_file_borrow(&model->file, contents, error);
  if (read && load_entry(model, options, choice, error)) return model;
  edgekit_close(model);
  return NULL;
}

/* A caller built against an older header passes fewer members. One built against a newer may not set those unknown. */
static bool copy_options(edgekit_options *known, const edgekit_options *given, Error *error) {
  if (!given) return true;
  if (given->size < sizeof given->size || given->size % sizeof(void *) != 0 || given->size > 4096)
    return fail(error, EDGEKIT_BAD_ARGUMENT, "options.size must be sizeof(edgekit_options)");
  for (size_t i = sizeof *known; i < given->size; i++)
    if (((const uint8_t *)given)[i])
      return fail(error, EDGEKIT_BAD_ARGUMENT, "an option is set that edgekit " EDGEKIT_VERSION " does not know");
  memcpy(known, given, given->size < sizeof *known ? given->size : sizeof *known);
  return true;
}

static bool is_given(bool given, const char *what, Error *error) {
  return given || fail(error, EDGEKIT_BAD_ARGUMENT, "%s is NULL", what);
}

static edgekit_status conclude(bool succeeded, const Error *reason, edgekit_error *error) {
  if (succeeded) return EDGEKIT_OK;
  if (error) *error = *reason;
  return reason->status;
}

static bool open_for_app(const char *path, Bytes contents, const edgekit_options *given, edgekit_model **model,
                         Error *error) {
  if (!is_given(model, "the place for the model", error)) return false;
  *model = NULL;
  edgekit_options options = {0};
  if (!is_given(path || contents.data, "the model file", error) || !copy_options(&options, given, error)) return false;
  DeviceChoice choice = {.only_library = options.opencl_library, .device_index = options.device_index};
  return (*model = model_open(path, contents, &options, &choice, error));
}

edgekit_status edgekit_open(const char *path, const edgekit_options *options, edgekit_model **model,
                            edgekit_error *error) {
  Error reason;
  return conclude(open_for_app(path, (Bytes){0}, options, model, &reason), &reason, error);
}

edgekit_status edgekit_open_memory(const void *data, size_t size_bytes, const edgekit_options *options,
                                   edgekit_model **model, edgekit_error *error) {
  Error reason;
  return conclude(open_for_app(NULL, (Bytes){data, size_bytes}, options, model, &reason), &reason, error);
}

void edgekit_close(edgekit_model *model) {
  if (!model) return;
  for (size_t i = 0; i < model->info.output_count; i++) free(model->outputs[i].data);
  free(model->outputs);
  free(model->inputs);
  free(model->strays);
  session_close(&model->session);
  device_close(&model->device);
  model_file_close(&model->file);
  free(model);
}

const edgekit_info *edgekit_describe(const edgekit_model *model) { return model ? &model->info : NULL; }

const edgekit_tensor *edgekit_input(const edgekit_model *model, size_t index) {
  return model && index < model->info.input_count ? &model->inputs[index] : NULL;
}

const edgekit_tensor *edgekit_output(const edgekit_model *model, size_t index) {
  return model && index < model->info.output_count ? &model->outputs[index].tensor : NULL;
}

const char *edgekit_entry_name(const edgekit_model *model, size_t index) {
  return model && index < model->file.entry_count ? model->file.entries[index].name : NULL;
}

static bool check_inputs(const edgekit_model *model, const edgekit_data *inputs, size_t count, Error *error) {
  if (!is_given(model, "the model", error) || !is_given(inputs || !count, "the list of inputs", error)) return false;
  if (count != model->info.input_count)
    return fail(error, EDGEKIT_BAD_ARGUMENT, "the model takes %zu inputs, not %zu", model->info.input_count, count);
  for (size_t i = 0; i < count; i++) {
    const edgekit_tensor *tensor = &model->inputs[i];
    if (!inputs[i].data && tensor->size_bytes && !tensor->is_state)
      return fail(error, EDGEKIT_BAD_ARGUMENT, "input '%s' is missing", tensor->name);
    if (inputs[i].data && inputs[i].size_bytes != tensor->size_bytes)
      return fail(error, EDGEKIT_BAD_ARGUMENT, "input '%s' takes %zu bytes, not %zu", tensor->name, tensor->size_bytes,
                  inputs[i].size_bytes);
  }
  return true;
}

static bool queue_prediction(edgekit_model *model, const edgekit_data *inputs, Error *error) {
  Session *session = &model->session;
  const Plan *plan = &session->plan;
  for (size_t i = 0; i < plan->input_count; i++)
    if (inputs[i].data && !session_write(session, plan->inputs[i].memory, inputs[i].data, inputs[i].size_bytes, error))
      return false;
  if (!session_launch(session, 0, plan->dispatch_count, error)) return false;
  for (size_t i = 0; i < plan->output_count; i++) {
    const Binding *binding = &plan->outputs[i];
    Output *output = &model->outputs[i];
    if (!session_read(session, binding->memory, output->data, binding->size_bytes, error)) return false;
    if (binding->count_memory != NO_MEMORY &&
        !session_read(session, (size_t)binding->count_memory, &output->count, sizeof output->count, error))
      return false;
  }
  const Checks *checks = &plan->checks;
  if (checks->count && !session_read(session, checks->memory, model->strays, checks->count * checks->item_bytes, error))
    return false;
  return session_flush(session, error);
}

static bool checks_hold(const Checks *checks, const uint8_t *strays, Error *error) {
  bool wide = checks->item_bytes == sizeof(int64_t);
  for (size_t i = 0; i < checks->count; i++) {
    uint64_t bits = load_number(strays + i * checks->item_bytes, checks->item_bytes);
    int64_t stray = wide ? (int64_t)bits : (int32_t)bits;
    const Message *message = &checks->messages[i];
    if (stray != (wide ? INT64_MIN : INT32_MIN))
      return fail(error, EDGEKIT_INPUT_REFUSED, "%s%lld%s", message->before, (long long)stray, message->after);
  }
  return true;
}

/* Keeps the first `count` positions along the counted axis, and closes the gaps. */
static bool trim_output(Output *output, const Binding *binding, Error *error) {
  int64_t capacity = binding->shape[binding->count_axis];
  if (output->count < 0 || output->count > capacity)
    return fail(error, EDGEKIT_DEVICE_ERROR, "the device counts %d results in output '%s', which has room for %lld",
                output->count, binding->name, (long long)capacity);
  output->shape[binding->count_axis] = output->count;
  size_t position_bytes = dtype_size(binding->dtype);
  for (size_t axis = binding->count_axis + 1; axis < binding->rank; axis++)
    position_bytes *= (size_t)binding->shape[axis];
  size_t kept = position_bytes * (size_t)output->count, size = 0;
  for (size_t row = 0; row < binding->size_bytes; row += position_bytes * (size_t)capacity, size += kept)
    memmove(output->data + size, output->data + row, kept);
  output->tensor.size_bytes = size;
  return true;
}

edgekit_status edgekit_predict(edgekit_model *model, const edgekit_data *inputs, size_t input_count,
                               edgekit_error *error) {
  Error reason;
  bool ok = check_inputs(model, inputs, input_count, &reason) &&
            session_finish(&model->session, queue_prediction(model, inputs, &reason), &reason) &&
            checks_hold(&model->session.plan.checks, model->strays, &reason);
  for (size_t i = 0; ok && i < model->info.output_count; i++) {
    const Binding *binding = &model->session.plan.outputs[i];
    ok = binding->count_memory == NO_MEMORY || trim_output(&model->outputs[i], binding, &reason);
  }
  return conclude(ok, &reason, error);
}

edgekit_status edgekit_reset(edgekit_model *model, edgekit_error *error) {
  Error reason;
  return conclude(is_given(model, "the model", &reason) && session_reset(&model->session, &reason), &reason, error);
}
