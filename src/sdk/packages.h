/* What dpkg has installed in a root. */
#pragma once

#include <jansson.h>

/* An object from names to versions; empty if the root has no dpkg database. The caller owns it. */
json_t *mg_sdk_packages(const char *root);

/* The releases in such an object, without Debian's revision, or NULL. Release with free. */
char *mg_sdk_rocm_version(const json_t *packages);
char *mg_sdk_rccl_version(const json_t *packages);
