/* What the runner's own commands need of the C API beyond edgekit.h. */
#pragma once

#include "backend.h"

/* Opens `path`, or `contents` when that is NULL. `choice` takes the place of the options' library and device. */
edgekit_model *open_model(const char *path, Bytes contents, const edgekit_options *options, const DeviceChoice *choice,
                          Error *error);
