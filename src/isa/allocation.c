/* Compares the registers that an instruction names with those that its wave has. */
#include "isa/allocation.h"

#include <stdio.h>

#include "base/macros.h"

enum {
    SGPR_BLOCK = 16,
    ACC_OFFSET_GRANULE = 4,
    FIRST_ACC = MG_USED_FIRST_VGPR + MG_VGPR_FIRST_ACC,
};

mg_allocation mg_isa_allocation(enum mg_target target, uint32_t rsrc1, uint32_t rsrc3)
{
    const struct mg_features *features = mg_isa_features(target);
    return (mg_allocation)(mg_bits(rsrc1, 5, 0) | (features->has_acc_vgprs ? mg_bits(rsrc3, 5, 0) << 6 : 0) |
                           (features->has_fixed_sgprs ? 0 : mg_bits(rsrc1, 9, 7) << 12));
}

/* Of one kind of register: the number of the first, how many the kernel asks for, and how many work. */
struct limits {
    unsigned first, asked, working;
};

static struct limits limits_for(unsigned number, enum mg_target target, unsigned lanes,
                                mg_allocation allocation)
{
    const struct mg_features *features = mg_isa_features(target);
    if (number < MG_USED_FIRST_VGPR) {
        unsigned count = features->has_fixed_sgprs ? MG_SGPR_COUNT
                                                   : ((unsigned)mg_bits(allocation, 14, 12) + 1) * SGPR_BLOCK;
        return (struct limits){0, count, count};
    }
    unsigned granule = features->vgpr_granule_dwords / lanes;
    unsigned total = ((unsigned)mg_bits(allocation, 5, 0) + 1) * granule;
    if (!features->has_acc_vgprs)
        return (struct limits){MG_USED_FIRST_VGPR, total,
                               (unsigned)mg_round_up(total, granule * features->vgpr_granules_per_block)};
    /* CDNA's AccVGPRs take the rest of the allocation from this offset on. */
    unsigned offset = (unsigned)mg_min((mg_bits(allocation, 11, 6) + 1) * ACC_OFFSET_GRANULE, total);
    return number < FIRST_ACC ? (struct limits){MG_USED_FIRST_VGPR, offset, total}
                              : (struct limits){FIRST_ACC, total - offset, total - offset};
}

bool mg_isa_find_excess(enum mg_target target, unsigned lanes, mg_allocation allocation,
                        const struct mg_usage *usage, struct mg_excess *excess)
{
    bool found = false;
    for (uint32_t uses = usage->uses; uses; uses &= uses - 1) {
        struct mg_used_registers used = usage->registers[__builtin_ctz(uses)];
        if ((used.first >= MG_SGPR_FLAT_SCRATCH && used.first < MG_USED_FIRST_VGPR) ||
            used.first >= MG_USED_FIRST_HARDWARE)
            continue;
        struct limits limits = limits_for(used.first, target, lanes, allocation);
        unsigned last = used.first + used.count - 1U;
        if (last - limits.first >= limits.asked && (!found || excess->is_doubtful)) {
            *excess = (struct mg_excess){(uint16_t)last, (uint16_t)limits.asked,
                                         last - limits.first < limits.working};
            found = true;
        }
    }
    return found;
}

struct mg_hazard_text mg_isa_explain_excess(const struct mg_excess *excess, enum mg_target target)
{
    struct mg_hazard_text text;
    unsigned number = excess->register_number;
    bool is_scalar = number < MG_USED_FIRST_VGPR,
         is_acc = number >= FIRST_ACC && mg_isa_features(target)->has_acc_vgprs;
    snprintf(text.problem, sizeof text.problem, "%s is beyond the %u %s that the kernel allocates",
             mg_isa_name_register(number, is_acc).text, excess->allocated,
             is_scalar ? "SGPRs"
             : is_acc  ? "AccVGPRs"
                       : "VGPRs");
    snprintf(text.remedy, sizeof text.remedy, "name it among the asm's clobbers, or raise %s%s",
             is_scalar ? ".amdhsa_next_free_sgpr" : ".amdhsa_next_free_vgpr",
             is_scalar || is_acc || !mg_isa_features(target)->has_acc_vgprs ? ""
                                                                            : " and .amdhsa_accum_offset");
    return text;
}
