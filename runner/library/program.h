/* The model's built programs. */
#pragma once

#include "model.h"

/* Gives the plan its program of this index: the model's, or one from the cache, the file's binary or the source. */
bool program_acquire(LoadedPlan *loaded, size_t index, const LoadOptions *options, Error *error);
/* Accepts NULL. */
void program_release(Model *model, BuiltProgram *built);
