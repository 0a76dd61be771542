/* Redirects a path of the driver's to its file in the node's directory. */
#pragma once

#include <alloca.h>
#include <limits.h>

#include "driver/paths.h"

/* A macro, so that only the driver's paths cost a buffer: the caller may be on a small stack. The result
 * lasts until the caller returns. */
#define MG_REDIRECT(path) (mg_paths_is_ours(path) ? mg_paths_locate(path, alloca(PATH_MAX)) : (path))
