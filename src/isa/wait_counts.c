/* Reads the limits of the counters out of a wait's immediate. */
#include "isa/wait_counts.h"

#include "base/macros.h"

#define LARGEST_VMCNT 63

static struct mg_wait_counts counts_of_waitcnt(enum mg_encoding_family encoding, unsigned immediate)
{
    if (encoding == MG_ENCODING_GFX12) /* It waits for everything there. */
        return (struct mg_wait_counts){0};
    bool is_gfx9 = encoding == MG_ENCODING_GFX9;
    uint8_t vm =
        is_gfx9 ? mg_bits(immediate, 15, 14) << 4 | mg_bits(immediate, 3, 0) : mg_bits(immediate, 15, 10);
    uint8_t lgkm = is_gfx9 ? mg_bits(immediate, 11, 8) : mg_bits(immediate, 9, 4);
    return (struct mg_wait_counts){.loads = vm,
                                   .stores = is_gfx9 && vm != LARGEST_VMCNT ? vm : MG_NO_WAIT,
                                   .lds = lgkm,
                                   .scalar = lgkm,
                                   .async = MG_NO_WAIT,
                                   .tensors = MG_NO_WAIT};
}

struct mg_wait_counts mg_isa_wait_counts(const struct mg_instruction *instruction)
{
    struct mg_wait_counts counts = {MG_NO_WAIT, MG_NO_WAIT, MG_NO_WAIT, MG_NO_WAIT, MG_NO_WAIT, MG_NO_WAIT};
    uint8_t low = mg_bits(instruction->simm16, 5, 0), high = mg_bits(instruction->simm16, 13, 8);
    switch (instruction->op) {
    case MG_OP_s_waitcnt:
        return counts_of_waitcnt(mg_isa_features(instruction->target)->encoding, instruction->simm16);
    case MG_OP_s_wait_idle:
        return (struct mg_wait_counts){0};
    case MG_OP_s_waitcnt_vmcnt:
    case MG_OP_s_wait_loadcnt:
        counts.loads = low;
        break;
    case MG_OP_s_waitcnt_vscnt:
    case MG_OP_s_wait_storecnt:
        counts.stores = low;
        break;
    case MG_OP_s_waitcnt_lgkmcnt:
        counts.lds = counts.scalar = low;
        break;
    case MG_OP_s_wait_dscnt:
        counts.lds = low;
        break;
    case MG_OP_s_wait_asynccnt:
        counts.async = low;
        break;
    case MG_OP_s_wait_tensorcnt:
        counts.tensors = low;
        break;
    case MG_OP_s_wait_kmcnt:
        counts.scalar = mg_bits(low, 4, 0);
        break;
    case MG_OP_s_wait_loadcnt_dscnt:
        counts.loads = high;
        counts.lds = low;
        break;
    case MG_OP_s_wait_storecnt_dscnt:
        counts.stores = high;
        counts.lds = low;
        break;
    default:
        break;
    }
    return counts;
}
