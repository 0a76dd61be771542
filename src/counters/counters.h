/* `--counters` inside a process: which workgroups are counted, and what they add to its journal. */
#pragma once

#include "counters/events.h"
#include "finding/site.h"

struct mg_counted_group;
struct mg_counted_launch;

/* Reads the environment. Call it before any worker starts. */
void mg_counters_configure(void);
bool mg_counters_are_on(void);

/* `span` is that of the launch's event. Returns NULL if the journal is full. */
struct mg_counted_launch *mg_counters_begin_launch(const struct mg_kernel *kernel, const struct mg_chip *chip,
                                                   struct mg_launch_shape shape, uint64_t groups,
                                                   const struct mg_event_span *span);

/* All of its workgroups have ended, counted or not, after that many instructions. */
void mg_counters_end_launch(struct mg_counted_launch *launch, uint64_t instructions);
void mg_counters_destroy_launch(struct mg_counted_launch *launch);

/* Returns whether the workgroup is counted. `*group` starts as NULL, and serves one workgroup after another.
 */
bool mg_counters_begin_group(struct mg_counted_launch *launch, uint64_t index,
                             struct mg_counted_group **group);
struct mg_counted_wave *mg_counters_begin_wave(struct mg_counted_group *group, unsigned index);
void mg_counters_note_wait(struct mg_counted_group *group, uint64_t instructions);

/* After a turn that did not end it. Returns whether it is still needed for the sample. */
bool mg_counters_pause_group(struct mg_counted_group *group);
void mg_counters_end_group(struct mg_counted_group *group);
void mg_counters_destroy_group(struct mg_counted_group *group);
