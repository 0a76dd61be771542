/* How the device tells the checkers of waves what runs. All of it is for when MG_CHECKS_OF_WAVES are on. */
#pragma once

#include "check/kernels.h"
#include "check/race/queue.h"
#include "wave/wave.h"

/* Makes the checkers the observer of waves. */
void mg_check_observe_waves(void);

struct mg_checked_kernel {
    struct mg_kernel kernel;
    uint32_t lds_size, private_size; /* As the launch asked, without rounding. */

    enum mg_observation observation; /* That its waves start with. With none, it needs no mg_checked_group. */
    struct mg_kernel_facts facts;
    bool follows_order, checks_races;
    struct mg_race_launch race;
};

/* Decides how closely a launch is observed. `start` is where its waves begin. Any launch may call it. */
void mg_check_begin_launch(struct mg_checked_kernel *kernel, uint64_t start, struct mg_tlb *tlb);

/* Like the workgroup that it belongs to, it serves for one index after another. */
struct mg_checked_group;

struct mg_checked_group *mg_check_create_group(struct mg_checked_kernel *kernel);
void mg_check_destroy_group(struct mg_checked_group *group);
void mg_check_begin_group(struct mg_checked_group *group, const uint32_t id[3], unsigned wave_count,
                          uint8_t *lds);

void mg_check_begin_wave(struct mg_checked_group *group, unsigned index, struct mg_wave *wave);

/* The same for all waves, if they are those that the workgroup before has ended in lockstep. */
void mg_check_reuse_waves(struct mg_checked_group *group);

/* The ranges that the observer has allowed a launch hold until this changes. */
uint64_t mg_check_bounds_stamp(void);

/* The waves go on one by one, after the accesses to LDS that lockstep code has logged. `wave` is any of them.
 */
void mg_check_leave_lockstep(struct mg_wave *wave, uint32_t log);

/* The wave has stopped, for any reason. */
void mg_check_stop_wave(struct mg_wave *wave);

/* All the waves that have not ended, one bit each, are at a barrier and now go on. */
void mg_check_pass_barrier(struct mg_checked_group *group, uint32_t waves, struct mg_tlb *tlb);

/* The wave arrives at a resource of the global wave sync, which keeps `signals`, or goes on from there. */
void mg_check_signal_gws(struct mg_wave *wave, _Atomic uint32_t *signals);
void mg_check_pass_gws(struct mg_wave *wave, uint32_t signals);
