/* A resident workgroup: its waves, its LDS and its barrier. It runs on one thread at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "gpu/dispatch.h"
#include "gpu/halt.h"
#include "gpu/pace.h"
#include "gpu/worker.h"
#include "jit/lockstep.h"

struct mg_wave_slot {
    struct mg_wave *wave; /* NULL before it starts and after it ends. */
    uint32_t scratch_slot;
    uint64_t gws_ticket;
    uint64_t counted; /* Of its instructions, those that a tally has. */
};

enum mg_group_stage {
    MG_GROUP_NEW,
    MG_GROUP_IN_LOCKSTEP,
    MG_GROUP_BY_WAVES,
};

struct mg_workgroup {
    /* The scheduler's. */
    TAILQ_ENTRY(mg_workgroup) among_residents, in_list;
    struct mg_group_list *list; /* NULL while a worker has it. */
    bool is_working;            /* A worker has it, and not just to poll it. */
    bool is_under_way;          /* It has waited, or has had several turns. */
    uint64_t batch_start;
    unsigned streak; /* Turns that it has had in a row. */

    struct mg_dispatch *dispatch;
    uint64_t index;          /* Flat. */
    uint32_t id[3], size[3]; /* It is smaller than the dispatch's at the edge of an uneven grid. */
    uint32_t work_items, wave_count;
    uint32_t hw_id, xcc_id;
    struct mg_checked_group *checked;   /* NULL unless waves are checked. */
    struct mg_weak_unit *weak_units[2]; /* Its CUs. NULL without --weak-memory. */
    uint32_t on_second_unit;            /* One bit for each wave. */
    uint64_t shuffle_state;             /* 0 without --schedule-seed. */

    struct mg_group_barriers barriers;
    uint32_t live, at_barrier; /* One bit for each wave. */
    uint32_t parked; /* The same, for those that wait at the global wave sync or at another barrier. */
    struct mg_group_halts halts;
    struct mg_pace pace; /* After the last pass over them. */
    bool holds_signals;  /* What its waves were last told of the dispatch's. */
    struct mg_wave_slot slots[MG_MAX_GROUP_WAVES];

    enum mg_group_stage stage;
    unsigned lockstep_turns;
    struct {
        bool is_drawn; /* The trace counts all of its turns or none. */
        uint32_t weight;
    } mix;
    bool is_counted;
    struct mg_counted_group *counted; /* NULL until it has run one that is counted. */
    bool keeps_waves; /* Its slots have those of the workgroup before, for lockstep code to use again. */
    struct mg_lockstep lockstep;
    struct mg_other_barriers other_barriers;

    /* For a debugger. */
    struct mg_wave_halt wave_halts[MG_MAX_GROUP_WAVES];
    int saved_xcc; /* Whose part of the context-save area has it, or -1. */

    /* The slack also lets the interpreter load a whole vector at the last address. */
    _Alignas(64) uint8_t below_lds[MG_LDS_SLACK], lds[MG_MAX_LDS_SIZE + MG_LDS_SLACK];
};

enum mg_group_state {
    MG_GROUP_ENDED,
    MG_GROUP_PREEMPTED, /* The worker's budget ran out. */
    MG_GROUP_WAITING,   /* For something outside itself, as far as the interpreter can tell. */
};

struct mg_group_tally {
    bool progressed;
    bool is_busy;    /* A wave that seems to wait is passing time, or working between its polls. */
    bool has_called; /* A wave has left its kernel's own code. */
    uint64_t executed, interpreted;
};

/* A workgroup is a container, which can run one index of its dispatch after another. */
struct mg_workgroup *mg_workgroup_create(struct mg_worker *worker, struct mg_dispatch *dispatch);
void mg_workgroup_begin(struct mg_workgroup *group, const struct mg_queue *queue, uint64_t index);

/* Runs the worker's group, and adds to the tally. */
enum mg_group_state mg_workgroup_run(struct mg_worker *worker, struct mg_group_tally *tally);

/* A wave, which is started if need be. */
struct mg_wave *mg_workgroup_wave(struct mg_worker *worker, struct mg_workgroup *group, unsigned index);
void mg_workgroup_end_wave(struct mg_worker *worker, struct mg_workgroup *group, unsigned index);

/* For a wave that is kept from the workgroup before: the SGPRs in which it differs from its siblings, and
 * where it runs. */
void mg_workgroup_set_own_sgprs(const struct mg_workgroup *group, struct mg_wave *wave);
void mg_workgroup_place_wave(const struct mg_workgroup *group, struct mg_wave *wave);

/* Sets a bit for each SGPR that mg_workgroup_set_own_sgprs writes. */
void mg_workgroup_list_own_sgprs(const struct mg_dispatch *dispatch, uint64_t bits[2]);

/* Gives up the waves that it keeps. */
void mg_workgroup_release_waves(struct mg_worker *worker, struct mg_workgroup *group);

/* From now on its waves run one by one. */
void mg_workgroup_leave_lockstep(struct mg_worker *worker, struct mg_workgroup *group);

struct mg_position mg_workgroup_position(const struct mg_workgroup *group, uint64_t pc, int wave, int lane);

/* `worker` is NULL on any other thread. */
void mg_workgroup_destroy(struct mg_worker *worker, struct mg_workgroup *group);

/* Returns the memory of spare waves and workgroups to the system. */
void mg_workgroup_trim_spares(void);

/* For the child of a fork. */
void mg_workgroup_forget_spares(void);
