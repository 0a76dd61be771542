/* The size of a compute queue's context-save area, by Linux's rules. */
#include "driver/save_area.h"

#include <errno.h>

#include "base/log.h"
#include "driver/kfd_abi.h"
#include "wave/space.h"

#define SGPR_BYTES_PER_CU 0x4000
#define HARDWARE_REGISTER_BYTES_PER_CU 0x1000
#define FIRST_RDNA_VERSION 100100

struct mg_save_area mg_save_area_of(const struct mg_profile *profile)
{
    uint64_t cus = profile->compute_units / profile->xccs;
    uint64_t stack_entries = profile->gfx_target_version >= FIRST_RDNA_VERSION
                                 ? cus * 32 * 12
                                 : mg_min(cus * 40, profile->shader_engines * 512ULL) * 8;
    uint64_t stack = mg_round_up(sizeof(struct kfd_save_area_header) + stack_entries + 8, MG_PAGE_SIZE);
    uint64_t per_cu =
        profile->vgpr_bytes + SGPR_BYTES_PER_CU + profile->lds_bytes + HARDWARE_REGISTER_BYTES_PER_CU;
    return (struct mg_save_area){(uint32_t)(stack + mg_round_up(cus * per_cu, MG_PAGE_SIZE)),
                                 (uint32_t)stack};
}

int mg_save_area_check(const struct mg_profile *profile, uint32_t bytes, uint32_t control_stack_bytes)
{
    struct mg_save_area needed = mg_save_area_of(profile);
    if (bytes >= needed.bytes && control_stack_bytes == needed.control_stack_bytes)
        return 0;
    mg_log("a queue is refused, as Linux would refuse it: its context-save area has %u bytes with a control "
           "stack of %u, and %s needs %u with %u\n"
           "  the runtime has the wrong figures for %s: use the ROCr of ROCm %s or later",
           bytes, control_stack_bytes, profile->name, needed.bytes, needed.control_stack_bytes,
           profile->target, profile->first_rocm);
    return EINVAL;
}
