/* Deciding what to compile and when, and putting compiled code in place of blocks. */
#include "jit/jit.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "jit/emit.h"
#include "jit/units.h"
#include "wave/code_cache.h"
#include "wave/engine.h"
#include "wave/lower/lower.h"

/* In interpreted instructions, of which a core runs about 50 million a second. */
enum {
    SAMPLE_INTERVAL = 4099,     /* A prime, so as not to fall in step with a loop. */
    WORTH_LOOKING_UP = 1 << 20, /* Writing a region's C and looking it up takes a few milliseconds. */
    WORTH_COMPILING = 16 << 20,
};

/* It lives as long as the blocks do. */
struct mg_region {
    struct mg_unit *unit;
    const char *source;
    unsigned count;
    struct member {
        struct mg_block *block;
        struct mg_step entry;
    } members[];
};

static pthread_mutex_t forming = PTHREAD_MUTEX_INITIALIZER;
static bool keeps_final_registers;

static void *keep(const struct mg_wave *wave, const void *bytes, size_t size)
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

static void form_region(const struct mg_wave *wave, struct mg_block *hot, bool eager)
{
    struct mg_graph graph;
    mg_jit_build_graph(&graph, wave, hot, eager);
    mg_jit_find_liveness(&graph, keeps_final_registers);
    struct mg_emitted emitted = mg_jit_emit(&graph);

    struct mg_region *region =
        mg_code_cache_alloc(wave->tlb->code, sizeof *region + (graph.node_count + 1) * sizeof(struct member));
    region->unit = mg_jit_acquire_unit(emitted.source);
    mg_code_cache_on_destroy(wave->tlb->code, release_unit, region->unit);
    region->source = region->unit->code ? NULL : keep(wave, emitted.source, emitted.source_length + 1);
    const struct mg_step *table = keep(wave, emitted.table, emitted.table_count * sizeof *table);
    for (size_t i = 0; i < graph.node_count; i++) {
        if (!graph.nodes[i].compiled)
            continue;
        /* Two threads may each have decoded the hot block, and this one's copy is the one in use. */
        struct mg_block *block =
            graph.nodes[i].pc == hot->pc ? hot : block_at(wave, graph.nodes[i].pc, hot->state);
        if (block)
            region->members[region->count++] =
                (struct member){block, {.control = (uint32_t)i, .data = table}};
    }
    for (unsigned n = 0; n < region->count; n++)
        __atomic_store_n(&region->members[n].block->region, region, __ATOMIC_RELEASE);
    free(emitted.source);
    free(emitted.table);
    mg_jit_free_graph(&graph);
}

static void install(struct mg_region *region)
{
    for (struct member *member = region->members; member < region->members + region->count; member++) {
        if (member->entry.run)
            return;
        member->entry.run = region->unit->code->region;
        __atomic_store_n(&member->block->compiled, &member->entry, __ATOMIC_RELEASE);
    }
}

/* Until a block has a region, its heat goes to the block that its kernel or function starts with. */
static bool has_become_hot(const struct mg_wave *wave, struct mg_block *block)
{
    struct mg_block *root = mg_code_cache_find(wave->tlb->code, wave->root, block->state);
    return __atomic_add_fetch(&(root ? root : block)->heat, 1, __ATOMIC_RELAXED) %
               (WORTH_LOOKING_UP / SAMPLE_INTERVAL) ==
           0;
}

static void sample(struct mg_wave *wave, struct mg_block *block)
{
    /* Compiling a spin would only make it spin faster. */
    if (wave->spin.repeats)
        return;
    struct mg_region *region = __atomic_load_n(&block->region, __ATOMIC_ACQUIRE);
    if (region && !region->unit->code) {
        if (atomic_fetch_add(&region->unit->heat, SAMPLE_INTERVAL) >= WORTH_COMPILING)
            mg_jit_request_unit(region->unit, region->source, false);
        return;
    }
    if ((!region && !has_become_hot(wave, block)) || pthread_mutex_trylock(&forming) != 0)
        return;
    if (!block->region)
        form_region(wave, block, false);
    if (block->region && block->region->unit->code)
        install(block->region);
    pthread_mutex_unlock(&forming);
}

static void compile_at_once(struct mg_wave *wave, struct mg_block *block)
{
    pthread_mutex_lock(&forming);
    if (!block->region)
        form_region(wave, block, true);
    struct mg_region *region = block->region;
    if (region && !region->unit->code)
        mg_jit_request_unit(region->unit, region->source, true);
    if (region && region->unit->code)
        install(region);
    pthread_mutex_unlock(&forming);
}

static void forget_after_fork(void)
{
    forming = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    mg_jit_forget_units();
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_after_fork);
}

const char *mg_jit_select_engine(const char *name)
{
    static const struct mg_engine when_hot = {SAMPLE_INTERVAL, sample}, always = {0, compile_at_once};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    if (!name)
        name = getenv("MORGANA_ENGINE");
    if (!name || !*name || strcmp(name, "auto") == 0)
        mg_wave_set_engine(&when_hot);
    else if (strcmp(name, "jit") == 0)
        mg_wave_set_engine(&always);
    else if (strcmp(name, "interp") == 0)
        mg_wave_set_engine(NULL);
    else
        return "the choices are auto, interp and jit";
    return NULL;
}

void mg_jit_keep_final_registers(void)
{
    keeps_final_registers = true;
}
