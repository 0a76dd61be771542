/* Which of a fat binary's code objects a GPU can run. */
#pragma once

#include "isa/bundle.h"

struct mg_bundle_targets {
    uint32_t runnable;
    char names[252]; /* "gfx90a:xnack-, gfx942", cut short if need be. */
};

/* A GPU's target as the functions below take it: "gfx942", or "gfx942:xnack+" with XNACK on. */
struct mg_target_id {
    char text[32];
};

/* A target that has no XNACK ignores the wish. */
struct mg_target_id mg_bundle_target_id(const char *target, bool wants_xnack);

/* Whether ROCr will ask the driver for XNACK. Fat binaries are registered before it does. */
bool mg_bundle_wants_xnack(void);

/* Whether HIP could choose the entry for a GPU of that target. */
bool mg_bundle_entry_suits(const struct mg_bundle_entry *entry, const char *target);

struct mg_bundle_targets mg_bundle_list_targets(const struct mg_bundle *bundle, const char *target);

/* Adds a code object's target ID, such as "gfx942:xnack-", unless it is listed already. */
void mg_bundle_add_target(struct mg_bundle_targets *targets, const char *id, size_t length,
                          const char *target);

bool mg_bundle_any_suits(const char *names, const char *target);

/* Of the built-in profiles that can run one of the `names`, that whose target is most like this one. NULL if
 * there is none. */
const char *mg_bundle_nearest_profile(const char *names, const char *target);
