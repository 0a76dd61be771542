/* Which code objects of an offload bundle a GPU can run. */
#pragma once

#include "isa/bundle.h"

struct mg_bundle_targets {
    uint32_t runnable;
    char names[252]; /* "gfx90a:xnack-, gfx942", cut short if need be. */
};

/* Whether HIP could choose the entry for a GPU of that target, with XNACK off. */
bool mg_bundle_entry_suits(const struct mg_bundle_entry *entry, const char *target);

struct mg_bundle_targets mg_bundle_list_targets(const struct mg_bundle *bundle, const char *target);
