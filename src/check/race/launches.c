/* Writes and reads the descriptions of kernels. */
#include "check/race/launches.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "check/race/shadow.h"
#include "isa/instruction.h"
#include "wave/tlb.h"

#define RECENT_KERNELS 4096

struct description {
    enum mg_target target;
    uint32_t lanes, name_size;
    uint64_t physical;          /* Of the entry, or 0. */
    struct mg_code_place place; /* Its line of Python is the launch's. */
    char name[MG_KERNEL_NAME_SIZE];
};

/* Another kernel may be loaded where one was, so the start of the code counts too. */
static uint64_t identify(const struct mg_kernel *kernel, struct mg_tlb *tlb)
{
    uint64_t code[32] = {0}, identity = mg_hash_mix(kernel->object, (uintptr_t)kernel->origin.line);
    identity = mg_hash_mix(identity, (uint64_t)getpid()); /* The child of a fork may have another history. */
    mg_tlb_read(tlb, kernel->entry, code, sizeof code);
    for (size_t i = 0; i < MG_COUNT(code); i++)
        identity = mg_hash_mix(identity, code[i]);
    return identity;
}

static uint32_t add_description(const struct mg_kernel *kernel, struct mg_tlb *tlb)
{
    const struct mg_code_index *index = kernel->index;
    const struct mg_mapping *mapping = mg_tlb_find(tlb, kernel->entry);
    struct description description = {
        .target = mg_space_target(tlb->space),
        .lanes = kernel->lanes,
        .physical = mapping && mapping->physical ? mg_shadow_key(mapping, kernel->entry) : 0,
    };
    if (index->locate_code)
        index->locate_code(index->driver, kernel->entry, &description.place);
    description.place.python = mg_site_python_place(kernel->origin.line);
    mg_site_name_kernel(kernel, description.name);
    description.name_size = (uint32_t)strlen(description.name) + 1;
    return mg_history_add((union mg_record){MG_RECORD_DATA}, &description,
                          offsetof(struct description, name) + description.name_size);
}

uint32_t mg_launches_describe(const struct mg_kernel *kernel, struct mg_tlb *tlb)
{
    static _Atomic uint64_t recent[RECENT_KERNELS]; /* Half of an identity, and then its record. */
    uint64_t identity = identify(kernel, tlb), entry = recent[identity % RECENT_KERNELS];
    uint32_t record = (uint32_t)entry;
    /* A description must not be forgotten long before the launches that use it. */
    if (entry >> 32 != identity >> 32 || mg_history->count - record > MG_HISTORY_RECORDS / 8) {
        record = add_description(kernel, tlb);
        recent[identity % RECENT_KERNELS] = identity >> 32 << 32 | record;
    }
    return record;
}

bool mg_launches_find_site(const struct mg_segment *segment, int32_t pc, const char *role,
                           struct mg_site *site)
{
    union mg_record launch = mg_history_get(segment->launch), group = mg_history_get(segment->group);
    if (launch.kind == MG_RECORD_FORGOTTEN || group.kind == MG_RECORD_FORGOTTEN)
        return false;
    *site = (struct mg_site){
        .place.pid = launch.launch.pid,
        .rank = launch.launch.rank,
        .gpu = mg_history->slots[segment->slot].gpu,
        .wave = -1,
        .lane = -1,
    };
    snprintf(site->role, sizeof site->role, "%s", role);
    if (mg_history_is_copy(segment)) {
        bool is_nic = mg_history->slots[segment->slot].kind == MG_SLOT_NIC;
        site->gpu = is_nic ? -1 : site->gpu;
        site->is_copy = true;
        snprintf(site->kernel, sizeof site->kernel, "%s",
                 is_nic ? "a transfer by the NIC" : "an SDMA copy or fill");
        return true;
    }

    struct description description;
    if (!mg_history_read(launch.launch.description, 0, &description, offsetof(struct description, name)) ||
        !mg_history_read(launch.launch.description, offsetof(struct description, name), site->kernel,
                         description.name_size))
        return false;
    site->entry = launch.launch.entry;
    site->pc = site->entry + (uint64_t)(pc * 4L);
    site->wave = segment->wave;
    memcpy(site->workgroup, group.group.id, sizeof site->workgroup);
    site->launch = description.place.python;
    memcpy(site->place.image, description.place.image, sizeof site->place.image);
    site->place.address = description.place.address + (site->pc - site->entry);
    uint8_t bytes[MG_INSTRUCTION_MAX_BYTES];
    if (description.physical &&
        mg_shadow_read_physical(description.physical + (site->pc - site->entry), bytes, sizeof bytes))
        mg_site_disassemble(site, description.target, description.lanes, bytes, sizeof bytes);
    return true;
}
