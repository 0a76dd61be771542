/* What is installed in a root. The host's root is "". */
#pragma once

#include <jansson.h>

#include "base/text.h"

#define MG_SDK_LIBRARIES "/usr/lib/x86_64-linux-gnu"
#define MG_SDK_ROCR_PACKAGE "libhsa-runtime64-1" /* Its version is that of ROCm. */

/* An object from names to versions; empty if the root has no dpkg database. The caller owns it. */
json_t *mg_sdk_packages(const char *root);

/* What apt's lists had at their last update: an object whose keys are the packages, and one's versions. */
json_t *mg_sdk_offered_packages(const char *root);
struct mg_words mg_sdk_offered_versions(const char *root, const char *package);

/* The newest of Debian's LLVMs that has ROCm's device libraries, or else the newest, or 0. */
unsigned mg_sdk_llvm_version(const char *root);

/* The releases in a root, or NULL. Release with free. */
char *mg_sdk_rocm_version(const char *root);
char *mg_sdk_rccl_version(const char *root);
