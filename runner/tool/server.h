#pragma once

#include "backend.h"

/* Answers the requests of docs/protocol.md until `close` or the end of the input. Fails when the stream breaks. */
bool serve(int input, int output, const DeviceChoice *choice, Error *error);
