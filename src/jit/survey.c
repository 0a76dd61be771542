/* Following a kernel's branches, and cutting it into regions. */
#include "jit/survey.h"

#include <search.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/log.h"
#include "wave/scalar/scalar.h"

/* In bytes of GPU code. */
enum {
    MOST_IN_REGION = 6 << 10, /* About a thousand instructions, which take a compiler about a second. */
    MOST_LOOKED_AT = 12 << 10 /* Besides those, for liveness. */
};

struct walk {
    struct mg_start *starts;
    size_t count, capacity;
    void *seen; /* A tree whose keys are the pcs themselves. */
};

static bool is_stop(const struct mg_step *step, enum mg_stop reason)
{
    return step->run == mg_step_stop && step->control == reason;
}

void mg_jit_find_targets(const struct mg_lowering *lowering, struct mg_node *node)
{
    const struct mg_step *last = &lowering->steps[lowering->step_count - 1];
    const struct mg_kind *before = lowering->step_count > 1 ? mg_jit_kind_of(last - 1) : NULL;
    if (last->run == mg_step_jump) {
        bool branches = before && before->role == MG_ROLE_BRANCH;
        if (branches)
            node->targets[node->target_count++] = last[-1].pc;
        if (!branches || lowering->instruction.op != MG_OP_s_branch)
            node->targets[node->target_count++] = last->pc;
    } else if (is_stop(last, MG_STOP_BARRIER) || is_stop(last, MG_STOP_SLEEP)) {
        node->targets[node->target_count++] = lowering->next_pc;
    } else {
        node->leaves = !is_stop(last, MG_STOP_END);
    }
}

static int by_value(const void *left, const void *right)
{
    return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

static int by_pc(const void *left, const void *right)
{
    uint64_t a = ((const struct mg_start *)left)->pc, b = ((const struct mg_start *)right)->pc;
    return (a > b) - (a < b);
}

static void add_start(struct walk *walk, uint64_t pc, bool compiled)
{
    if (tfind((void *)pc, &walk->seen, by_value))
        return;
    if (!tsearch((void *)pc, &walk->seen, by_value))
        mg_log_fatal("out of host memory");
    walk->starts = mg_alloc_grow(walk->starts, &walk->capacity, walk->count + 1, sizeof *walk->starts);
    walk->starts[walk->count++] = (struct mg_start){.pc = pc, .compiled = compiled};
}

static void keep_key(void *key MG_UNUSED)
{
}

/* Breadth first, so that what `most_bytes` leaves out is what lies furthest on. */
static struct mg_survey follow_branches(struct walk walk, const struct mg_wave *wave, uint64_t most_bytes,
                                        struct mg_lowering *lowering)
{
    size_t kept = 0;
    for (uint64_t i = 0, bytes = 0; i < walk.count && bytes < most_bytes; i++) {
        struct mg_start start = walk.starts[i];
        mg_lower_begin(lowering, wave, start.pc);
        while (mg_lower_next(lowering))
            continue;
        if (!lowering->instructions) /* It cannot be fetched, and the interpreter will say so. */
            continue;
        start.end = lowering->next_pc;
        bytes += start.compiled ? 0 : start.end - start.pc;
        struct mg_node node = {0};
        mg_jit_find_targets(lowering, &node);
        for (unsigned n = 0; n < node.target_count; n++) {
            if (node.targets[n] <= start.pc)
                start.loops_to = node.targets[n];
            add_start(&walk, node.targets[n], false);
        }
        walk.starts[kept++] = start;
    }
    tdestroy(walk.seen, keep_key);
    qsort(walk.starts, kept, sizeof *walk.starts, by_pc);
    return (struct mg_survey){walk.starts, kept};
}

static struct mg_survey survey_all(const struct mg_wave *wave, uint64_t origin, struct mg_lowering *lowering)
{
    struct walk walk = {0};
    add_start(&walk, origin, false);
    return follow_branches(walk, wave, UINT64_MAX, lowering);
}

static const struct mg_start *find_start(const struct mg_survey *survey, uint64_t pc)
{
    return bsearch(&(struct mg_start){.pc = pc}, survey->starts, survey->count, sizeof *survey->starts,
                   by_pc);
}

/* For each block, how many more loops run across its start than across that of the block before. */
static int *count_loops(const struct mg_survey *all)
{
    int *changes = mg_alloc((all->count + 1) * sizeof *changes);
    for (size_t i = 0; i < all->count; i++) {
        const struct mg_start *head =
            all->starts[i].loops_to ? find_start(all, all->starts[i].loops_to) : NULL;
        if (head) {
            changes[head - all->starts + 1]++;
            changes[i + 1]--;
        }
    }
    return changes;
}

/* A region that cannot hold all the rest ends in its second half, where that cuts the fewest loops. */
static size_t end_of_region(const struct mg_survey *all, const int *loop_changes, size_t first)
{
    size_t end = 0;
    uint64_t bytes = 0;
    int loops = 0, fewest = 0;
    for (size_t next = first + 1; next < all->count; next++) {
        const struct mg_start *last = &all->starts[next - 1];
        bytes += mg_min(last->end, last[1].pc) - last->pc;
        if (end && bytes > MOST_IN_REGION)
            return end;
        loops += loop_changes[next];
        if (bytes >= MOST_IN_REGION / 2 && (!end || loops <= fewest)) {
            end = next;
            fewest = loops;
        }
    }
    return all->count;
}

struct mg_survey mg_jit_survey_region(const struct mg_wave *wave, uint64_t pc, struct mg_lowering *lowering)
{
    struct mg_survey all = survey_all(wave, wave->root, lowering);
    if (!find_start(&all, pc)) {
        free(all.starts);
        all = survey_all(wave, pc, lowering);
    }
    if (!all.count)
        return all;
    MG_AUTO_FREE int *loop_changes = count_loops(&all);
    size_t first, end = 0;
    do {
        first = end;
        end = end_of_region(&all, loop_changes, first);
    } while (all.starts[end - 1].pc < pc);

    if (end - first == all.count) {
        for (size_t i = 0; i < all.count; i++)
            all.starts[i].compiled = true;
        return all;
    }
    struct walk walk = {0};
    for (size_t i = first; i < end; i++)
        add_start(&walk, all.starts[i].pc, true);
    free(all.starts);
    return follow_branches(walk, wave, MOST_LOOKED_AT, lowering);
}

struct mg_survey mg_jit_survey_kernel(const struct mg_wave *wave, uint64_t most_bytes,
                                      struct mg_lowering *lowering)
{
    struct mg_survey all = survey_all(wave, wave->pc, lowering);
    uint64_t bytes = 0;
    for (size_t i = 0; i < all.count; i++) {
        struct mg_start *start = &all.starts[i];
        start->compiled = true;
        bytes += (i + 1 < all.count ? mg_min(start->end, start[1].pc) : start->end) - start->pc;
    }
    if (bytes > most_bytes)
        all.count = 0;
    return all;
}
