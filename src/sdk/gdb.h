/* A gdb that can debug AMD GPUs, which Debian has only the source of. Private to this module. */
#pragma once

#include "sdk/step.h"

/* What building it takes. NULL-terminated. */
extern const char *const mg_sdk_gdb_packages[];

bool mg_sdk_build_gdb(const struct mg_sdk_draft *draft);
