/* Which of an entry's plans an app runs. docs/embedding.md gives the order. */
#include "session.h"

typedef enum { SAME_DRIVER, SAME_DEVICE, SAME_FAMILY, PORTABLE, FOREIGN } Distance;

/* A phone's target is named after its GPU: "QUALCOMM Adreno(TM)", "Mali-G76", "PowerVR Rogue GE8320". */
static bool is_family(const char *target, const Device *device) {
#ifndef __ANDROID__
  if (strcmp(target, "desktop") == 0) return strcmp(device->kind, "gpu") == 0 && !strcasestr(device->name, "mali");
#endif
  return strcmp(target, device->kind) == 0 || strcasestr(device->name, target);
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
