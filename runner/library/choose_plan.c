/* Which of an entry's plans an app runs. docs/embedding.md gives the order. `local`, which must work where there is no
 * runner, follows it in edgekit/devices/local_choice.py, and tests/devices/test_choice.py holds the two together. */
#include "families.h"
#include "model.h"

typedef enum { SAME_DRIVER, SAME_DEVICE, SAME_FAMILY, PORTABLE, FOREIGN } Distance;

/* Each phone target, and the other word by which its GPUs are known. */
static const char FAMILIES[][2][16] = PHONE_FAMILIES;

static const char *phone_family(const Device *device) {
  for (size_t i = 0; i < sizeof FAMILIES / sizeof *FAMILIES; i++)
    for (size_t word = 0; word < 2; word++)
      if (strcasestr(device->name, FAMILIES[i][word]) || strcasestr(device->vendor, FAMILIES[i][word]))
        return FAMILIES[i][0];
  return NULL;
}

static bool is_family(const char *target, const Device *device) {
  const char *family = phone_family(device);
#ifndef __ANDROID__
  if (strcmp(target, "desktop") == 0) return strcmp(device->kind, "gpu") == 0 && !family;
#endif
  return strcmp(target, device->kind) == 0 || (family && strcmp(target, family) == 0);
}

static Distance distance(PlanLabel label, const Device *device) {
  if (strcmp(label.device_key, device->key.text) == 0) return SAME_DRIVER;
  if (strcmp(label.device_name, device->name) == 0) return SAME_DEVICE;
  if (*label.device_key) return FOREIGN; /* It has another device's limits in its kernels, whatever its target. */
  if (is_family(label.target, device)) return SAME_FAMILY;
  return strcmp(label.target, "portable") == 0 ? PORTABLE : FOREIGN;
}

LoadedPlan *model_load_best(Model *model, ModelFile *file, const Entry *entry, const LoadOptions *options,
                            Error *error) {
  flatbuffer_renew_budget(&file->metadata);
  if (entry->plans.count == 1) return model_load(model, file, entry, 0, options, error);
  if (entry->plans.count) fail(error, EDGEKIT_DEVICE_ERROR, "no plan of the model runs on %s", model->device.name);
  else fail(error, EDGEKIT_BAD_MODEL, "the model file holds no plan; make one that does with `edgekit export`");
  for (Distance wanted = SAME_DRIVER; wanted <= FOREIGN; wanted++) {
    for (size_t i = 0; i < entry->plans.count; i++) {
      PlanLabel label = plan_label(vector_table(entry->plans, i));
      if (distance(label, &model->device) != wanted) continue;
      Error reason;
      LoadedPlan *loaded = model_load(model, file, entry, i, options, &reason);
      if (loaded) return loaded;
      if (reason.status != EDGEKIT_DEVICE_ERROR) { /* It is not the device that cannot run this plan. */
        *error = reason;
        return NULL;
      }
      extend_error(error, "\n  %s: %s", label.target, reason.message);
    }
  }
  return NULL;
}
