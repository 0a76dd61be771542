/* What the caches promise: how far an access reaches by itself, and what a cache instruction does.
 *
 * The rules are those of the sections on GFX90A, GFX942, GFX10-GFX11 and GFX12 in LLVM's AMDGPUUsage.rst, and
 * for `nt` of the CDNA 3 manual's tables of cache controls. */
#pragma once

#include "isa/instruction.h"
#include "wave/memory_type.h"

enum mg_scope {
    MG_SCOPE_WAVE,
    MG_SCOPE_WORKGROUP,
    MG_SCOPE_AGENT,
    MG_SCOPE_SYSTEM,
    MG_SCOPES,
};

/* Whether stores have a scope too. Elsewhere, an atomic store is a plain one. */
static inline bool mg_coherence_has_scope_bits(enum mg_target target)
{
    return mg_isa_features(target)->cache_bits != MG_CACHE_BITS_GLC;
}

/* Whether an access of workgroup scope differs from a plain one, even where a workgroup has one cache. */
static inline bool mg_coherence_marks_workgroup_scope(enum mg_target target)
{
    return mg_isa_features(target)->cache_bits == MG_CACHE_BITS_SC;
}

/* What an access's cache bits ask for. */
struct mg_cache_policy {
    uint8_t scope;       /* enum mg_scope. `glc` does not tell agent from system, and counts as agent. */
    bool is_nontemporal; /* It also misses L1 on CDNA. */
};

/* `rights` are MG_READ, MG_WRITE, or both for an atomic. */
struct mg_cache_policy mg_coherence_policy(const struct mg_instruction *instruction, unsigned rights);

/* The scope to which a store or atomic is available once it is complete, with no write-back. */
enum mg_scope mg_coherence_store_scope(enum mg_target target, struct mg_cache_policy policy, bool is_atomic,
                                       enum mg_mtype mtype);

/* The scope whose available stores a load is sure to see with no invalidation. An atomic counts as a load. */
enum mg_scope mg_coherence_load_scope(enum mg_target target, struct mg_cache_policy policy,
                                      enum mg_mtype mtype);

/* Whether a load needs an invalidation of system scope to see another agent's store. Otherwise L2 is kept
 * coherent, and one of agent scope is enough. */
static inline bool mg_coherence_l2_goes_stale(enum mg_mtype mtype)
{
    return mtype == MG_MTYPE_NC;
}

/* A cache instruction. MG_SCOPE_WAVE stands for none. */
struct mg_cache_operation {
    uint8_t writes_back; /* Once it is complete, the earlier stores are available to this scope. */
    uint8_t invalidates; /* Later vector loads see what is available to this scope. */
    bool invalidates_scalar;
};

struct mg_cache_operation mg_coherence_operation(const struct mg_instruction *instruction);
