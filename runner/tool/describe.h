#pragma once

#include "backend.h"

/* Adds the libraries that were tried and the driver's devices to `json`, as docs/protocol.md shows them. */
bool describe_driver(Buffer *json, const DeviceChoice *choice, Error *error);
