/* /opt/rocm as AMD lays it out, made of links to where Debian puts things. Private to this module. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#define MG_SDK_ROCM_PATH "/opt/rocm"

/* Adds bwrap's options for /opt. Returns false if the root has an /opt/rocm of its own, which it then keeps.
 */
bool mg_sdk_plan_opt(struct mg_words *options, const char *root);

/* Fills the empty /opt/rocm of the namespace that this process has joined, and makes it read-only. */
bool mg_sdk_make_tree(struct mg_error *error);
