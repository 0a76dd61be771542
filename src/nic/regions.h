/* Memory regions, and the check of each access against its key. */
#pragma once

#include <rdma/ib_user_ioctl_verbs.h>

#include "nic/objects.h"

/* Takes over the area, even if it fails. Returns 0 or an errno. */
int mg_region_create(struct mg_object *domain, struct mg_area area, uint64_t address, uint64_t size,
                     uint32_t access, struct mg_region **region);

struct mg_keyed_range {
    uint64_t address;
    uint32_t size, key;
};

/* Finds the memory of a range, if the queue pair may have it for `access`: one of IB_UVERBS_ACCESS_*, or 0
 * for a local read. If not, it writes why to `reason`, which holds MG_REASON_SIZE bytes. */
bool mg_regions_resolve(const struct mg_queue_pair *queue_pair, struct mg_keyed_range range, uint32_t access,
                        struct mg_area *area, char *reason);

/* "IBV_ACCESS_REMOTE_WRITE" */
const char *mg_regions_access_name(uint32_t access);

/* The reason for an access that mg_regions_resolve allowed and that failed. */
#define MG_REGION_IS_UNMAPPED \
    "the program has unmapped the region's memory, or made it read-only, since it registered it"

void mg_regions_forget(void);
