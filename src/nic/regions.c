/* The table of keys. */
#include "nic/regions.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "nic/fabric.h"

/* A key is an index above a byte that changes with each use of that index. */
enum {
    FIRST_INDEX = 0x1000,
    REMOTE_CHANGES = IB_UVERBS_ACCESS_REMOTE_WRITE | IB_UVERBS_ACCESS_REMOTE_ATOMIC,
    IMPLEMENTED = IB_UVERBS_ACCESS_LOCAL_WRITE | IB_UVERBS_ACCESS_REMOTE_READ | REMOTE_CHANGES |
                  IB_UVERBS_ACCESS_MW_BIND | IB_UVERBS_ACCESS_HUGETLB | IB_UVERBS_ACCESS_OPTIONAL_RANGE,
};

static struct mg_table regions;
static uint32_t registrations;

static void release(struct mg_object *object)
{
    struct mg_region *region = (struct mg_region *)object;
    mg_table_remove(&regions, (region->key >> 8) - FIRST_INDEX);
    mg_area_release(&region->area);
    region->domain->users--;
}

static int check_registration(struct mg_area area, uint64_t address, uint64_t size, uint32_t access)
{
    if (access & ~IMPLEMENTED)
        return EINVAL;
    const struct mg_pinned_piece *piece = mg_area_piece(area);
    uintptr_t host = (uintptr_t)piece->host + (area.offset - piece->start);
    bool is_valid = (host - address) % MG_PAGE_SIZE == 0 && address + size >= address &&
                    (!(access & REMOTE_CHANGES) || access & IB_UVERBS_ACCESS_LOCAL_WRITE);
    return is_valid ? 0 : EINVAL;
}

int mg_region_create(struct mg_object *domain, struct mg_area area, uint64_t address, uint64_t size,
                     uint32_t access, struct mg_region **created)
{
    int error = check_registration(area, address, size, access);
    if (error) {
        mg_area_release(&area);
        return error;
    }
    struct mg_region *region = mg_object_create(domain->context, MG_OBJECT_REGION, sizeof *region, release);
    region->domain = domain;
    region->area = area;
    region->address = address;
    region->size = size;
    region->access = access;
    /* Ranks that register alike still get different keys, so one that uses its own for a peer's fails. */
    uint8_t variant = (uint8_t)(registrations++ + mg_hash_mix(domain->context->lid, mg_fabric_slot()));
    region->key = (FIRST_INDEX + mg_table_add(&regions, region)) << 8 | variant;
    domain->users++;
    *created = region;
    return 0;
}

const char *mg_regions_access_name(uint32_t access)
{
    return access == IB_UVERBS_ACCESS_LOCAL_WRITE    ? "IBV_ACCESS_LOCAL_WRITE"
           : access == IB_UVERBS_ACCESS_REMOTE_WRITE ? "IBV_ACCESS_REMOTE_WRITE"
           : access == IB_UVERBS_ACCESS_REMOTE_READ  ? "IBV_ACCESS_REMOTE_READ"
                                                     : "IBV_ACCESS_REMOTE_ATOMIC";
}

static void explain_overrun(const struct mg_region *region, struct mg_keyed_range range, char *reason)
{
    bool is_before = range.address < region->address;
    uint64_t distance = is_before ? region->address - range.address
                                  : range.address + range.size - (region->address + region->size);
    snprintf(reason, MG_REASON_SIZE,
             "the %u bytes at 0x%" PRIx64 " %s %" PRIu64 " byte%s %s the %" PRIu64
             "-byte region at 0x%" PRIx64 " (key 0x%x)",
             range.size, range.address, is_before ? "start" : "end", distance, distance == 1 ? "" : "s",
             is_before ? "before" : "past", region->size, region->address, range.key);
}

bool mg_regions_resolve(const struct mg_queue_pair *queue_pair, struct mg_keyed_range range, uint32_t access,
                        struct mg_area *area, char *reason)
{
    const struct mg_region *region = mg_table_get(&regions, (range.key >> 8) - FIRST_INDEX);
    if (!region || region->key != range.key) {
        snprintf(reason, MG_REASON_SIZE,
                 "no region has the key 0x%x: it is another's, or has been deregistered", range.key);
        return false;
    }
    uint64_t offset = range.address - region->address;
    if (region->domain != queue_pair->domain) {
        snprintf(reason, MG_REASON_SIZE, "the region with the key 0x%x is in another protection domain",
                 range.key);
    } else if (access & ~region->access) {
        snprintf(reason, MG_REASON_SIZE, "the region with the key 0x%x was registered without %s", range.key,
                 mg_regions_access_name(access));
    } else if (offset > region->size || range.size > region->size - offset) {
        explain_overrun(region, range, reason);
    } else {
        *area = mg_area_at(region->area, offset);
        return true;
    }
    return false;
}

void mg_regions_forget(void)
{
    regions = (struct mg_table){0};
}
