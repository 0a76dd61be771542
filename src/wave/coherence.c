/* The scopes of accesses and of cache instructions, for each target. */
#include "wave/coherence.h"

#include "base/macros.h"
#include "wave/space.h"

static enum mg_scope scope_bits(const struct mg_instruction *instruction)
{
    enum mg_scope scope = instruction->memory.sc1 << 1 | instruction->memory.sc0;
    /* A shader engine's scope, which is a cluster's, has no cache before L2. */
    return scope == MG_SCOPE_WORKGROUP && mg_isa_features(instruction->target)->has_clusters ? MG_SCOPE_AGENT
                                                                                             : scope;
}

struct mg_cache_policy mg_coherence_policy(const struct mg_instruction *instruction, unsigned rights)
{
    enum mg_cache_bits bits = mg_isa_features(instruction->target)->cache_bits;
    bool has_bits =
        bits == MG_CACHE_BITS_SCOPE || (bits == MG_CACHE_BITS_SC && instruction->format != MG_FORMAT_SMEM);
    bool is_nontemporal = instruction->memory.nt;
    enum mg_scope scope;
    if (instruction->format == MG_FORMAT_DS)
        scope = MG_SCOPE_WAVE;
    else if (rights == (MG_READ | MG_WRITE)) /* Its sc0 or glc asks for the old value. */
        scope = has_bits && instruction->memory.sc1 ? MG_SCOPE_SYSTEM : MG_SCOPE_AGENT;
    else if (has_bits)
        scope = scope_bits(instruction);
    else /* A non-temporal load of gfx90a's has glc too. */
        scope =
            rights == MG_READ && instruction->memory.sc0 && !is_nontemporal ? MG_SCOPE_AGENT : MG_SCOPE_WAVE;
    return (struct mg_cache_policy){scope, is_nontemporal};
}

enum mg_scope mg_coherence_store_scope(enum mg_target target, struct mg_cache_policy policy, bool is_atomic,
                                       enum mg_mtype mtype)
{
    if (mtype == MG_MTYPE_UC || mtype == MG_MTYPE_CC)
        return MG_SCOPE_SYSTEM;
    if (!mg_coherence_has_scope_bits(target))
        return MG_SCOPE_AGENT;
    if (!mg_isa_features(target)->has_l2_per_xcd) /* The caches above L2 write through. */
        return (enum mg_scope)mg_max(policy.scope, MG_SCOPE_AGENT);
    /* XCDs meet only in memory, so an atomic is done there. */
    if (is_atomic && mtype == MG_MTYPE_RW)
        return MG_SCOPE_SYSTEM;
    return policy.scope < MG_SCOPE_AGENT ? MG_SCOPE_WORKGROUP : policy.scope;
}

enum mg_scope mg_coherence_load_scope(enum mg_target target, struct mg_cache_policy policy,
                                      enum mg_mtype mtype)
{
    if (mtype == MG_MTYPE_UC)
        return MG_SCOPE_SYSTEM;
    /* To reach the other CU of its pair, a load misses L0, and L2 is the next cache. */
    if (policy.scope == MG_SCOPE_WORKGROUP && mg_isa_features(target)->has_wgps)
        policy.scope = MG_SCOPE_AGENT;
    bool misses_l1 = policy.scope >= MG_SCOPE_AGENT ||
                     (policy.is_nontemporal && mg_isa_features(target)->nontemporal_misses_l1);
    if (!misses_l1) /* The waves of a workgroup may be on two of RDNA's CUs, each with its own L0. */
        return mg_isa_features(target)->has_wgps ? MG_SCOPE_WAVE : MG_SCOPE_WORKGROUP;
    if (!mg_coherence_l2_goes_stale(mtype))
        return MG_SCOPE_SYSTEM;
    if (!mg_coherence_has_scope_bits(target))
        return MG_SCOPE_AGENT;
    return policy.scope < MG_SCOPE_AGENT ? MG_SCOPE_WORKGROUP : policy.scope;
}

struct mg_cache_operation mg_coherence_operation(const struct mg_instruction *instruction)
{
    bool has_bits = mg_coherence_has_scope_bits(instruction->target);
    switch (instruction->op) {
    case MG_OP_buffer_wbl2:
        return (struct mg_cache_operation){.writes_back =
                                               has_bits ? scope_bits(instruction) : MG_SCOPE_SYSTEM};
    case MG_OP_global_wb:
        return (struct mg_cache_operation){.writes_back = scope_bits(instruction)};
    case MG_OP_global_wbinv:
        return (struct mg_cache_operation){.writes_back = scope_bits(instruction),
                                           .invalidates = scope_bits(instruction)};
    case MG_OP_buffer_inv:
    case MG_OP_global_inv:
        return (struct mg_cache_operation){.invalidates = scope_bits(instruction)};
    case MG_OP_buffer_invl2:
        return (struct mg_cache_operation){.invalidates = MG_SCOPE_SYSTEM};
    case MG_OP_buffer_wbinvl1:
    case MG_OP_buffer_wbinvl1_vol:
    case MG_OP_buffer_gl1_inv:
        return (struct mg_cache_operation){.invalidates = MG_SCOPE_AGENT};
    case MG_OP_buffer_gl0_inv:
        return (struct mg_cache_operation){.invalidates = MG_SCOPE_WORKGROUP};
    case MG_OP_s_dcache_inv:
    case MG_OP_s_dcache_inv_vol:
    case MG_OP_s_gl1_inv:
        return (struct mg_cache_operation){.invalidates_scalar = true};
    default:
        return (struct mg_cache_operation){0};
    }
}
