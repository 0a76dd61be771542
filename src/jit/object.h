/* Loading a compiler's object file, without dlopen, whose lock a library's constructor may hold while it
 * waits for the GPU. */
#pragma once

#include "base/error.h"
#include "wave/step.h"

struct mg_jit_object {
    void (*function)(void); /* The one named `region`. */
    void *image;
    size_t image_size;
};

/* NULL if it cannot be loaded. */
struct mg_jit_object *mg_jit_load_object(const uint8_t *bytes, size_t size, struct mg_error *error);

/* `loaded` may be NULL. */
void mg_jit_unload_object(struct mg_jit_object *loaded);
