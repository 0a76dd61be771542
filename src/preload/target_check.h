/* Says which targets a binary has when none is the GPU's, since HIP's own error does not. */
#pragma once

#include "node/bundle_targets.h"
#include "preload/library.h"

/* Whether the library is already known to have some code for the GPU. */
bool mg_target_check_is_settled(const struct mg_library_place *library);

/* Takes note of one of a library's bundles. */
void mg_target_check_note(const struct mg_library_place *library, const struct mg_bundle_targets *targets);

/* The GPU is open: names the libraries that have no code for it, now and as more are loaded. */
void mg_target_check_report(void);
