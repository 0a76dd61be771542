/* The cgroups that this process is in, of either version. */
#pragma once

#include <stdint.h>

#include "base/text.h"

/* The directories of its cgroup and of each ancestor, some of which may not exist: in a container only the
 * top does, and is the container's own. `controller` is a name of version 1, or "" for version 2. `root` goes
 * before /proc and /sys. */
struct mg_words mg_cgroup_list(const char *root, const char *controller);

/* The text of one of a directory's files, or NULL. Release with free. */
char *mg_cgroup_read(const char *directory, const char *name);

/* How many cores' time the quotas allow, rounded up. UINT64_MAX if there is none. */
uint64_t mg_cgroup_cores(const char *root);
