/* A wave's state, and running it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "isa/allocation.h"
#include "isa/instruction.h"
#include "wave/pace.h"
#include "wave/space.h"

#define MG_MAX_LANES 64

struct mg_counted_wave;
struct mg_executor;
struct mg_weak_unit;

/* Why mg_wave_run returned. Up to MG_STOP_TRAP, running the wave again carries on. */
enum mg_stop {
    MG_STOP_NONE,
    MG_STOP_BUDGET,
    MG_STOP_SPIN,     /* It keeps rereading memory that does not change. */
    MG_STOP_SPIN_LDS, /* The same in LDS alone, so it waits for a wave of its own workgroup. */
    MG_STOP_SLEEP,    /* s_sleep */
    MG_STOP_PACE, /* It is ahead of its siblings: `detail` is the enum mg_pace_access that it is held at. */
    MG_STOP_BARRIER,       /* s_barrier */
    MG_STOP_MESSAGE,       /* s_sendmsg: `detail` is its simm16, and M0 its payload. */
    MG_STOP_GWS,           /* ds_gws_*: `detail` is the enum mg_op, and `gws` its operands. */
    MG_STOP_HALT,          /* For a debugger: see wave/debugging.h. */
    MG_STOP_OTHER_BARRIER, /* Named, or a cluster's: as for GWS, with its operands in `barrier`. */
    MG_STOP_TRAP,          /* s_trap: `detail` is the trap id. */
    MG_STOP_END,
    MG_STOP_FAULT,   /* A bad access, described by `fault`. */
    MG_STOP_ILLEGAL, /* No instruction, or one that is not implemented: `detail` is the enum mg_op. */
};

/* How closely wave/observer.h sees a wave. Each level has decoded blocks of its own. */
enum mg_observation {
    MG_OBSERVE_NOTHING,
    MG_OBSERVE_RANGES,   /* Its accesses, of which those inside the observer's ranges may go unseen. */
    MG_OBSERVE_ACCESSES, /* All its accesses, waits and fences. */
    MG_OBSERVE_INSTRUCTIONS,
};

struct mg_wave_fault {
    uint64_t address;
    unsigned rights; /* What the access needed. */
    unsigned lane;
    bool mapped;           /* The page is there, but lacks the rights. */
    uint8_t alignment;     /* Unless it is 0, the access is an atomic whose address is no multiple of this. */
    bool overruns_scratch; /* It is a write past the end of the wave's scratch. */
    enum {
        MG_FAULT_IN_LOCKSTEP, /* Or in no wave. */
        MG_FAULT_IN_REGION,
        MG_FAULT_INTERPRETED, /* Only then are the wave's registers up to date. */
    } engine;
};

/* Fields of the MODE register. Bits 7:0 are the kernel descriptor's FLOAT_MODE. */
enum {
    MG_MODE_ROUND_F32_SHIFT = 0,
    MG_MODE_ROUND_F64_F16_SHIFT = 2,
    MG_MODE_DENORM_F32_SHIFT = 4,
    MG_MODE_DENORM_F64_F16_SHIFT = 6,
    MG_MODE_DX10_CLAMP = 1 << 8,
    MG_MODE_IEEE = 1 << 9,
    MG_MODE_VGPR_MSBS_SHIFT = 12, /* Eight bits, as mg_isa_extend_vgprs takes them. */
    MG_MODE_IN_CLUSTER = 1 << 21, /* Not the hardware's. It gives those waves their own blocks. */
    MG_MODE_FP16_OVERFLOW = 1 << 23,
    MG_MODE_GPR_INDEX = 1 << 27,
    MG_MODE_VSKIP = 1 << 28,
};

enum {
    MG_KEEPS_DENORMAL_SOURCES = 1,
    MG_KEEPS_DENORMAL_RESULTS = 2,
    MG_KEEPS_DENORMALS = MG_KEEPS_DENORMAL_SOURCES | MG_KEEPS_DENORMAL_RESULTS,
};

static inline unsigned mg_wave_kept_denormals(uint32_t mode, bool of_f32)
{
    return mode >> (of_f32 ? MG_MODE_DENORM_F32_SHIFT : MG_MODE_DENORM_F64_F16_SHIFT) & MG_KEEPS_DENORMALS;
}

/* Registers past the architectural ones: slack for tuples that start at the last register, then the
 * interpreter's temporaries. */
enum {
    MG_SGPR_FILE = MG_SGPR_COUNT + 32,
    MG_VGPR_FIRST_TEMPORARY = MG_VGPR_COUNT + 32,
    MG_VGPR_FIRST_INDEX = MG_VGPR_FIRST_TEMPORARY + 64, /* Where the JIT keeps the indices of addresses. */
    MG_VGPR_FILE = MG_VGPR_FIRST_INDEX + 8,
};

#define MG_SPIN_BUCKETS 32

enum {
    MG_WORKGROUP_BARRIER = -1,
    MG_CLUSTER_BARRIER = -3,
};

/* What the waves of a workgroup share of its barriers. */
struct mg_group_barriers {
    bool is_signalled; /* By an s_barrier_signal_isfirst, since the waves last passed. */
};

/* About 280 KiB, of which a kernel touches only the registers it uses: take waves from untouched pages
 * and reuse them. */
struct mg_wave {
    /* Set by whoever starts the wave, after mg_wave_reset. */
    uint32_t sgpr[MG_SGPR_FILE];
    uint64_t
        scratch; /* The GPU address of this wave's scratch. CDNA's instructions use FLAT_SCRATCH instead. */
    uint64_t scratch_size;
    uint64_t pc;
    uint32_t mode;
    uint32_t lanes;
    mg_allocation allocation;
    uint32_t number; /* In its workgroup. */
    uint8_t *lds;    /* Aligned to 64 bytes. */
    uint32_t lds_size;
    struct mg_group_barriers *barriers;
    uint32_t shared_aperture, private_aperture; /* Bits 63:32 of their flat addresses. */
    uint32_t hw_id, xcc_id;                     /* As s_getreg reads them. */
    uint32_t shader_clock_mhz;
    struct mg_weak_unit *weak_unit;  /* Its CU. NULL without --weak-memory. */
    void *observed;                  /* The observer's own record of the wave. */
    enum mg_observation observation; /* It only rises, and the wave must then look its next block up anew. */
    uint32_t observed_lds_size, observed_private_size; /* As the launch asked, without rounding. */
    struct mg_counted_wave *counted;                   /* NULL unless wave/counter.h sees it. */

    /* Results of mg_wave_run. */
    enum mg_stop stop;
    uint32_t detail;
    uint64_t stop_pc;     /* Of the instruction that trapped, faulted or was illegal. */
    bool progressed;      /* It touched memory that it had not just seen, or saw a new value. */
    uint64_t executed;    /* Instructions since the reset. */
    uint64_t interpreted; /* Those of them that did not run as compiled code. */
    struct mg_wave_fault fault;
    struct {
        uint32_t resource, value;
    } gws;
    struct {
        int8_t id;
        uint8_t members; /* 0 leaves their number as it is. */
        uint8_t result;  /* The SGPR for s_get_barrier_state. */
    } barrier;

    /* The interpreter's own. */
    bool scc;
    bool invalidates_code; /* s_icache_inv is waiting for its block to end. */
    bool follows_hazards;  /* See lower/hazards.c. */
    uint32_t trap_status;
    uint64_t tensor_bytes_done; /* Of the tile that the current instruction moves. */
    const struct mg_features *features;
    struct mg_executor *executor;
    struct mg_tlb *tlb; /* The executor's. */
    int64_t budget;
    struct mg_wave_pace pace; /* Its limits are set by whoever runs the wave. After a reset there are none. */
    uint64_t root;            /* Where it started, or last came by an indirect jump. */
    struct {
        uint32_t repeats, memory_repeats;
        bool is_advancing;            /* It has progressed or passed a barrier, and repeated no poll since. */
        int64_t lds_budget;           /* Reads of LDS are watched once the budget is below this. */
        uint64_t address, pc;         /* Of the last poll outside LDS that found nothing new. */
        uint64_t lds_address, lds_pc; /* The same in LDS. */
        uint64_t seen[MG_SPIN_BUCKETS]; /* Two signatures of recent accesses in each. */
    } spin;

    _Alignas(64) uint32_t vgpr[MG_VGPR_FILE][MG_MAX_LANES];

    /* While it follows hazards */
    uint8_t hazard_source_count;
    struct mg_hazard_source hazard_sources[MG_HAZARD_REACH];
};

/* Chooses the SIMD back end: "avx512", "avx2", "portable", or NULL for MORGANA_SIMD and else the best
 * that the host has. Call it before any wave runs. Returns NULL, or why the choice cannot be had. */
const char *mg_wave_select_backend(const char *name);
const char *mg_wave_backend_name(void);

/* Sets the calling thread's MXCSR as waves need it. */
void mg_wave_prepare_thread(void);

/* Clears the interpreter's state for a new wave. Registers keep their values, as on hardware. */
void mg_wave_reset(struct mg_wave *wave);

/* Runs about `budget` instructions in the space that the executor has entered. After MG_STOP_PACE it
 * continues that turn instead, with what is left of its budget. */
enum mg_stop mg_wave_run(struct mg_wave *wave, struct mg_executor *executor, int64_t budget);

static inline uint64_t mg_wave_sgpr_pair(const struct mg_wave *wave, unsigned index)
{
    uint64_t value;
    __builtin_memcpy(&value, &wave->sgpr[index], sizeof value);
    return value;
}

static inline void mg_wave_set_sgpr_pair(struct mg_wave *wave, unsigned index, uint64_t value)
{
    __builtin_memcpy(&wave->sgpr[index], &value, sizeof value);
}

static inline uint64_t mg_wave_scratch(const struct mg_wave *wave)
{
    return wave->features->has_fixed_sgprs ? wave->scratch : mg_wave_sgpr_pair(wave, MG_SGPR_FLAT_SCRATCH);
}
