/* Which of an entry's plans an app runs. docs/embedding.md gives the order. */
#include "session.h"

typedef enum { SAME_DRIVER, SAME_DEVICE, SAME_FAMILY, PORTABLE, FOREIGN } Distance;

/* Each phone target, and the other word by which its GPUs are known, as in edgekit/compiler/targets.py. */
static const char FAMILIES[][2][12] = {{"adreno", "qualcomm"}, {"mali", "immortalis"}, {"powervr", "imagination"}};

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

bool session_load_best(Session *session, const Device *device, ModelFile *file, const Entry *entry,
                       const LoadOptions *options, Error *error) {
  if (!entry->plans.count)
    return fail(error, EDGEKIT_BAD_MODEL, "the model file holds no plan; make one that does with `edgekit export`");
  fail(error, EDGEKIT_DEVICE_ERROR, "no plan of the model runs on %s", device->name);
  for (Distance wanted = SAME_DRIVER; wanted <= FOREIGN; wanted++) {
    for (size_t i = 0; i < entry->plans.count; i++) {
      Table plan = vector_table(entry->plans, i);
      PlanLabel label = plan_label(plan);
      if (distance(label, device) != wanted) continue;
      Error reason;
      if (session_load(session, device, file, plan, options, &reason)) return true;
      if (!model_file_sound(file, error)) return false;
      extend_error(error, "\n  %s: %s", label.target, reason.message);
    }
  }
  return false;
}
