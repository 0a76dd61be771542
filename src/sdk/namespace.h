/* Mount namespaces over a root, made by bwrap. Private to this module. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* The host's own /usr is under this one, for a morgana or a Python that is installed there. */
#define MG_SDK_HOST_ROOT "/.host"

/* The host's files that a root needs in order to reach the network. NULL-terminated. */
extern const char *const mg_sdk_network_files[];

/* Moves this process into a writable root, as its administrator, for good. */
bool mg_sdk_enter_as_root(const char *root, struct mg_error *error);
