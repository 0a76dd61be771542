/* What is installed in a root. The host's root is "". */
#pragma once

#include <jansson.h>

/* An object from names to versions; empty if the root has no dpkg database. The caller owns it. */
json_t *mg_sdk_packages(const char *root);

/* The releases in a root, or NULL. Release with free. */
char *mg_sdk_rocm_version(const char *root);
char *mg_sdk_rccl_version(const char *root);
