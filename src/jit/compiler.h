/* Running the host's C compiler, unseen by the program that morgana lives in. */
#pragma once

#include "base/error.h"

/* The text that goes ahead of every region. */
extern const char mg_jit_prelude[], mg_jit_prelude_end[];

/* The compiler's name, file, size and time of change, and its flags. Release with free. */
char *mg_jit_describe_compiler(const char *backend);

/* Compiles the prelude and `source` for a SIMD back end into the object file `output`. */
bool mg_jit_compile(const char *source, const char *backend, const char *output, struct mg_error *error);
