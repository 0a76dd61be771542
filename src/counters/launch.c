/* Chooses the launches and workgroups to count, so that the choice never depends on timing.
 *
 * Each workgroup has a level: half of a grid has level 0, a quarter level 1, and so on, evenly spread. A
 * launch is described by the workgroups from some level up: the lowest level for which they fit in its budget
 * of instructions. That is only known at the end. Until then all are counted that might belong, level by
 * level, and a level is given up as soon as it is sure not to fit. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/variables.h"
#include "counters/demands.h"
#include "counters/group.h"
#include "counters/occupancy.h"
#include "counters/series.h"
#include "journal/journal.h"

enum {
    FIRST_BUDGET = 1 << 20, /* Each launch of a series has half the budget of the one before. */
    MOST_HALVINGS = 6,

    LAUNCHES_PER_WEIGHT = 16, /* So many are all counted, then one in two of as many again, and so on. */
    HIGHEST_WEIGHT = 128,

    /* Whatever the budget, one in so many workgroups is counted, up to a limit. */
    GROUPS_PER_SAMPLE = 64,
    ENOUGH_SAMPLES = 16,

    /* The first workgroup and, in a grid of this many, the last. They often differ from the rest, so they are
     * always counted and stand only for themselves. */
    GROUPS_FOR_LAST_EDGE = 32,
    EDGE_LEVEL = 40,
    LEVELS,
};

struct mg_counted_launch {
    struct mg_series *series;
    struct mg_event_launch event;
    uint64_t entry;
    uint32_t weight; /* 0 if none of its workgroups is counted. */
    uint32_t waves_per_group, lines_per_group;
    uint64_t budget;
    unsigned highest_level; /* That it may need to go to. */
    atomic_uint lowest_level;

    pthread_mutex_t lock;
    uint64_t first_instructions; /* Of the first workgroup, so far. */
    struct mg_tally tallies[];   /* One for each level, if it has a weight. */
};

static bool is_on, counts_all;

void mg_counters_configure(void)
{
    is_on = mg_variables_is_on(MG_COUNTERS_VARIABLE);
    if (!is_on)
        return;
    counts_all = strcmp(mg_variables_get(MG_COUNTERS_VARIABLE), MG_COUNTERS_ALL) == 0;
    mg_wave_counter = &mg_counters_steps;
    pthread_atfork(NULL, NULL, mg_series_forget);
}

bool mg_counters_are_on(void)
{
    return is_on;
}

static unsigned bit_width(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

/* One launch is drawn from each run of `weight`, so that no period in the program hides from the sample. */
static uint32_t draw_weight(uint64_t earlier)
{
    uint32_t weight = mg_min(UINT64_C(1) << bit_width(earlier / LAUNCHES_PER_WEIGHT), HIGHEST_WEIGHT);
    return mg_hash_mix(weight, earlier / weight) % weight == earlier % weight ? weight : 0;
}

struct mg_counted_launch *mg_counters_begin_launch(const struct mg_kernel *kernel, const struct mg_chip *chip,
                                                   struct mg_launch_shape shape, uint64_t groups,
                                                   const struct mg_event_span *span)
{
    uint64_t earlier;
    shape.grid_order = bit_width(groups);
    struct mg_series *series = mg_series_add_launch(kernel, chip, &shape, &earlier);
    if (!series)
        return NULL;
    uint32_t weight = counts_all ? 1 : draw_weight(earlier);
    struct mg_occupancy occupancy = mg_occupancy_of(chip, &shape);
    uint64_t least_samples = mg_min(groups / GROUPS_PER_SAMPLE, ENOUGH_SAMPLES);
    struct mg_counted_launch *launch =
        mg_alloc(sizeof *launch + (weight ? LEVELS : 0) * sizeof(struct mg_tally));
    *launch = (struct mg_counted_launch){
        .series = series,
        .event = {.series = series->event->number,
                  .queue = span->queue,
                  .start_ns = span->start_ns,
                  .groups = groups,
                  .weight = weight},
        .entry = kernel->entry,
        .weight = weight,
        .waves_per_group = occupancy.waves_per_group,
        .lines_per_group = chip->l1_bytes * shape.cus_per_site /
                           mg_isa_features(chip->target)->l1_line_bytes /
                           mg_occupancy_resident(occupancy, groups),
        .budget = FIRST_BUDGET >> mg_min(earlier, MOST_HALVINGS),
        .highest_level = counts_all          ? 0
                         : least_samples > 1 ? mg_min(bit_width(groups / least_samples) - 1, EDGE_LEVEL)
                                             : EDGE_LEVEL,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    return launch;
}

static unsigned level_of(uint64_t index, uint64_t groups)
{
    if (index == 0 || (index == groups - 1 && groups >= GROUPS_FOR_LAST_EDGE))
        return EDGE_LEVEL;
    /* Multiples of the golden ratio fall evenly, and in step with no row of a grid. */
    return mg_min(64 - bit_width(index * 0x9e3779b97f4a7c15), EDGE_LEVEL - 1);
}

bool mg_counters_begin_group(struct mg_counted_launch *launch, uint64_t index,
                             struct mg_counted_group **group)
{
    unsigned level = level_of(index, launch->event.groups);
    if (!launch->weight || level < atomic_load_explicit(&launch->lowest_level, memory_order_relaxed))
        return false;
    if (!*group)
        *group = mg_alloc(sizeof **group + launch->waves_per_group * sizeof(struct mg_counted_wave));
    struct mg_counted_group *self = *group;
    self->launch = launch;
    self->level = level;
    self->is_first = index == 0;
    self->target = launch->series->event->chip.target;
    self->slowest = self->at_barrier[0] = self->at_barrier[1] = (struct mg_moment){0};
    mg_tally_clear(&self->tally);
    mg_lines_reset(&self->lines, launch->lines_per_group, launch->waves_per_group);
    return true;
}

void mg_counters_note_wait(struct mg_counted_group *group, uint64_t instructions)
{
    __atomic_fetch_add(&group->launch->series->event->polling, instructions, __ATOMIC_RELAXED);
}

/* Both tests can only become true as the launch goes on. The second saves counting many long ones in vain.
 */
static bool exceeds_budget(const struct mg_counted_launch *launch, unsigned level)
{
    uint64_t instructions = 0;
    for (unsigned above = level; above < LEVELS; above++)
        instructions += launch->tallies[above].instructions;
    return instructions > launch->budget ||
           (double)launch->first_instructions * (double)(launch->event.groups >> level) >
               2.0 * (double)launch->budget;
}

static void give_up_levels(const struct mg_counted_group *group, uint64_t instructions)
{
    struct mg_counted_launch *launch = group->launch;
    if (group->is_first)
        launch->first_instructions = instructions;
    while (launch->lowest_level < launch->highest_level && exceeds_budget(launch, launch->lowest_level))
        launch->lowest_level++;
}

static uint64_t instructions_of(const struct mg_tally *tally)
{
    uint64_t instructions = 0;
    for (size_t i = 0; i < tally->row_count; i++)
        instructions += tally->rows[i]->counts[MG_COUNT_EXECUTIONS];
    return instructions;
}

bool mg_counters_pause_group(struct mg_counted_group *group)
{
    struct mg_counted_launch *launch = group->launch;
    if (group->is_first) {
        pthread_mutex_lock(&launch->lock);
        give_up_levels(group, instructions_of(&group->tally));
        pthread_mutex_unlock(&launch->lock);
    }
    return group->level >= launch->lowest_level;
}

void mg_counters_end_group(struct mg_counted_group *group)
{
    struct mg_counted_launch *launch = group->launch;
    struct mg_tally *tally = &group->tally;
    tally->groups = 1;
    tally->instructions = instructions_of(tally);
    memcpy(&tally->demands[MG_DEMAND_PATH_CYCLES], group->slowest.cycles, sizeof group->slowest.cycles);
    tally->longest_cycles = group->slowest.cycles[MG_FROM_L3];

    pthread_mutex_lock(&launch->lock);
    mg_tally_add(&launch->tallies[group->level], tally, 1);
    give_up_levels(group, tally->instructions);
    pthread_mutex_unlock(&launch->lock);
}

void mg_counters_destroy_group(struct mg_counted_group *group)
{
    mg_tally_free(&group->tally);
    free(group->lines.slots);
    free(group);
}

/* The sample gives the shares, and the launch's total of instructions is known. */
static struct mg_tally estimate(struct mg_counted_launch *launch, uint64_t instructions)
{
    struct mg_tally inner = {0}, whole = {0};
    const struct mg_tally *edges = &launch->tallies[EDGE_LEVEL];
    for (unsigned level = launch->lowest_level; level < EDGE_LEVEL; level++)
        mg_tally_add(&inner, &launch->tallies[level], 1);
    bool is_whole = inner.groups + edges->groups == launch->event.groups;
    double rest = (double)instructions - (double)mg_min(edges->instructions, instructions);
    mg_tally_add(&whole, edges,
                 is_whole || inner.groups ? 1 : (double)instructions / (double)edges->instructions);
    if (inner.groups)
        mg_tally_add(&whole, &inner, is_whole ? 1 : rest / (double)inner.instructions);
    mg_tally_free(&inner);
    return whole;
}

void mg_counters_end_launch(struct mg_counted_launch *launch, uint64_t instructions)
{
    struct mg_event_launch *event = &launch->event;
    event->instructions = instructions;
    if (!launch->weight) {
        mg_journal_add(MG_EVENT_LAUNCH, event, offsetof(struct mg_event_launch, demands));
        return;
    }
    struct mg_tally whole = estimate(launch, instructions);
    event->counted_groups = whole.groups;
    mg_demands_describe(&whole, &launch->series->event->chip, event);
    mg_series_add_counts(launch->series, launch->entry, &whole, launch->weight);
    mg_journal_add(MG_EVENT_LAUNCH, event, sizeof *event);
    mg_tally_free(&whole);
}

void mg_counters_destroy_launch(struct mg_counted_launch *launch)
{
    for (unsigned level = 0; launch->weight && level < LEVELS; level++)
        mg_tally_free(&launch->tallies[level]);
    free(launch);
}
