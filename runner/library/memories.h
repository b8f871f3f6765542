/* The model's memory objects: constants, state and the scratch pool. */
#pragma once

#include "model.h"

/* Gives the plan all of its memories, and makes those that the model lacks. Its programs must be built. */
bool memories_acquire(LoadedPlan *loaded, const Entry *entry, const LoadOptions *options, Error *error);
/* Accepts NULL. */
void memory_release(Model *model, Allocation *allocation);
