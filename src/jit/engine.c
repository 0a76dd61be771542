/* Deciding what to compile and when, and putting compiled code in place of blocks. */
#include "jit/jit.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "jit/emit.h"
#include "jit/engine.h"
#include "jit/jobs.h"
#include "wave/code_cache.h"
#include "wave/engine.h"
#include "wave/executor.h"
#include "wave/lower/lower.h"

enum {
    SAMPLE_INTERVAL = 4099, /* In instructions. A prime, so as not to fall in step with a loop. */

    /* What one instruction can take. A sample beyond that was interrupted. */
    LEAST_NS = 4,
    MOST_NS = 1000,

    WORTH_LOOKING_UP_US = 500, /* About what it takes to write a small region's C and look it up. */
};

/* It lives as long as the blocks do. */
struct mg_region {
    struct mg_unit *unit;
    unsigned count;
    struct member {
        struct mg_block *block;
        struct mg_step entry;
    } members[];
};

static pthread_mutex_t forming = PTHREAD_MUTEX_INITIALIZER;
enum mg_jit_choice mg_jit_choice;
static bool keeps_final_registers;

bool mg_jit_begin_forming(void)
{
    return (mg_jit_choice == MG_JIT_ALWAYS ? pthread_mutex_lock : pthread_mutex_trylock)(&forming) == 0;
}

void mg_jit_end_forming(void)
{
    pthread_mutex_unlock(&forming);
}

void *mg_jit_keep(const struct mg_wave *wave, const void *bytes, size_t size)
{
    return memcpy(mg_code_cache_alloc(wave->tlb->code, size), bytes ? bytes : "", size);
}

static struct mg_block *block_at(const struct mg_wave *wave, uint64_t pc, uint64_t state)
{
    uint64_t unfetched;
    struct mg_block *block = mg_code_cache_find(wave->tlb->code, pc, state);
    return block ? block : mg_lower_block(wave, pc, state, &unfetched);
}

static void release_unit(void *unit)
{
    mg_jit_release_unit(unit);
}

struct mg_unit *mg_jit_hold_unit(const struct mg_wave *wave, const char *source)
{
    struct mg_unit *unit = mg_jit_acquire_unit(source);
    mg_code_cache_on_destroy(wave->tlb->code, release_unit, unit);
    return unit;
}

/* NULL if the block's code has gone since it was decoded. */
static struct mg_region *form_region(const struct mg_wave *wave, struct mg_block *hot)
{
    struct mg_graph graph;
    mg_jit_build_graph(&graph, wave, hot->pc);
    mg_jit_find_liveness(&graph, keeps_final_registers);
    struct mg_emitted emitted = mg_jit_emit(&graph);

    struct mg_region *region =
        mg_code_cache_alloc(wave->tlb->code, sizeof *region + (graph.node_count + 1) * sizeof(struct member));
    region->unit = mg_jit_hold_unit(wave, emitted.source);
    const struct mg_step *table = mg_jit_keep(wave, emitted.table, emitted.table_count * sizeof *table);
    for (size_t i = 0; i < graph.node_count; i++) {
        if (!graph.nodes[i].compiled)
            continue;
        /* Two threads may each have decoded the hot block, and this one's copy is the one in use. */
        struct mg_block *block =
            graph.nodes[i].pc == hot->pc ? hot : block_at(wave, graph.nodes[i].pc, hot->state);
        if (block && !block->region)
            region->members[region->count++] =
                (struct member){block, {.control = (uint32_t)i, .data = table}};
    }
    for (unsigned n = 0; n < region->count; n++)
        __atomic_store_n(&region->members[n].block->region, region, __ATOMIC_RELEASE);
    free(emitted.source);
    free(emitted.table);
    mg_jit_free_graph(&graph);
    return hot->region;
}

static void install(struct mg_region *region)
{
    for (struct member *member = region->members; member < region->members + region->count; member++) {
        if (member->entry.run)
            return;
        member->entry.run = (mg_handler *)region->unit->code->function;
        __atomic_store_n(&member->block->compiled, &member->entry, __ATOMIC_RELEASE);
    }
}

/* Until a block has a region, its time goes to the block that its kernel or function starts with. That is
 * in microseconds, and negative while the forming of another region there has not been made up for. */
static int32_t *heat_of(const struct mg_wave *wave, struct mg_block *block)
{
    struct mg_block *root = mg_code_cache_find(wave->tlb->code, wave->root, block->state);
    return (int32_t *)&(root ? root : block)->heat;
}

static void sample(struct mg_wave *wave, struct mg_block *block)
{
    struct mg_region *region = __atomic_load_n(&block->region, __ATOMIC_ACQUIRE);
    int32_t *heat = heat_of(wave, block);
    bool is_due =
        region ? region->unit->code != NULL : __atomic_load_n(heat, __ATOMIC_RELAXED) >= WORTH_LOOKING_UP_US;
    if (!is_due || !mg_jit_begin_forming())
        return;
    if (!(region = block->region)) {
        uint64_t start = mg_clock_read(CLOCK_THREAD_CPUTIME_ID);
        region = form_region(wave, block);
        int32_t cost = (int32_t)((mg_clock_read(CLOCK_THREAD_CPUTIME_ID) - start) / 1000);
        int32_t spent = __atomic_exchange_n(heat, -cost, __ATOMIC_RELAXED);
        if (region && spent > 0)
            mg_jit_charge_unit(region->unit, 1000 * (uint64_t)spent);
    }
    if (region && region->unit->code)
        install(region);
    mg_jit_end_forming();
}

/* A sample stands for all the instructions since the last. */
static void charge(struct mg_wave *wave, struct mg_block *block, uint64_t nanoseconds)
{
    /* Compiling a spin would only make it spin faster, and code for one wave may not be needed at all. */
    if (wave->spin.repeats || wave->executor->awaits_lockstep)
        return;
    uint64_t each = nanoseconds / mg_max(block->instructions, 1);
    uint64_t spent = SAMPLE_INTERVAL * mg_min(mg_max(each, LEAST_NS), MOST_NS);
    struct mg_region *region = __atomic_load_n(&block->region, __ATOMIC_ACQUIRE);
    if (region)
        mg_jit_charge_unit(region->unit, spent);
    else
        __atomic_add_fetch(heat_of(wave, block), (int32_t)(spent / 1000), __ATOMIC_RELAXED);
}

static void compile_at_once(struct mg_wave *wave, struct mg_block *block)
{
    mg_jit_begin_forming();
    struct mg_region *region = block->region ? block->region : form_region(wave, block);
    if (region)
        mg_jit_compile_unit(region->unit);
    if (region && region->unit->code)
        install(region);
    mg_jit_end_forming();
}

static void forget_after_fork(void)
{
    forming = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    mg_jit_forget_units();
    mg_jit_forget_jobs();
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_after_fork);
}

static const struct mg_engine when_hot = {SAMPLE_INTERVAL, sample, charge},
                              always = {0, compile_at_once, NULL};

const char *mg_jit_select_engine(const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    if (!name)
        name = getenv("MORGANA_ENGINE");
    if (!name || !*name || strcmp(name, "auto") == 0)
        mg_jit_choice = MG_JIT_WHEN_HOT;
    else if (strcmp(name, "jit") == 0)
        mg_jit_choice = MG_JIT_ALWAYS;
    else if (strcmp(name, "interp") == 0)
        mg_jit_choice = MG_JIT_NEVER;
    else
        return "the choices are auto, interp and jit";
    mg_wave_set_engine(mg_jit_choice == MG_JIT_NEVER    ? NULL
                       : mg_jit_choice == MG_JIT_ALWAYS ? &always
                                                        : &when_hot);
    return NULL;
}

void mg_jit_start(void)
{
    if (mg_jit_choice == MG_JIT_WHEN_HOT)
        mg_jit_begin_jobs();
}

void mg_jit_keep_final_registers(void)
{
    keeps_final_registers = true;
}
