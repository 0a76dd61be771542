/* Loading a compiler's object file, without dlopen, whose lock a library's constructor may hold while it
 * waits for the GPU. */
#pragma once

#include "base/error.h"
#include "wave/step.h"

/* Maps the object for good and returns its function `region`, or NULL. */
mg_handler *mg_jit_load_object(const uint8_t *bytes, size_t size, struct mg_error *error);
