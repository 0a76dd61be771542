/* A GPU's CUs, and what fences do to their caches. */
#include "wave/weak/unit.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/variables.h"

/* Profiles do not give these. */
enum {
    SCALAR_CACHE_BYTES = 16 << 10,
    SHADER_ARRAY_CACHE_BYTES = 128 << 10,
};

bool mg_weak_is_on(void)
{
    static _Atomic int known = -1;
    if (known < 0)
        known = mg_variables_is_on(MG_WEAK_MEMORY_VARIABLE);
    return known;
}

struct mg_weak_gpu *mg_weak_create(enum mg_target target, unsigned xcds, uint64_t l1_bytes, uint64_t l2_bytes)
{
    struct mg_weak_gpu *gpu = mg_alloc(sizeof *gpu + xcds * sizeof *gpu->l2);
    gpu->target = target;
    gpu->l2_scope = xcds > 1 ? MG_SCOPE_WORKGROUP : MG_SCOPE_AGENT;
    gpu->l1_bytes = l1_bytes;
    gpu->xcds = xcds;
    for (unsigned xcd = 0; xcd < xcds; xcd++)
        mg_cache_init(&gpu->l2[xcd], l2_bytes);
    return gpu;
}

void mg_weak_destroy(struct mg_weak_gpu *gpu)
{
    for (uint32_t i = 0; i < gpu->units.end; i++) {
        struct mg_weak_unit *unit = mg_table_get(&gpu->units, i);
        if (unit) {
            mg_cache_free(&unit->l1);
            mg_cache_free(&unit->scalar_cache);
        }
        free(unit);
    }
    for (uint32_t i = 0; i < gpu->shader_arrays.end; i++) {
        struct mg_shader_array *array = mg_table_get(&gpu->shader_arrays, i);
        if (array)
            mg_cache_free(&array->cache);
        free(array);
    }
    for (unsigned xcd = 0; xcd < gpu->xcds; xcd++)
        mg_cache_free(&gpu->l2[xcd]);
    mg_table_clear(&gpu->units);
    mg_table_clear(&gpu->shader_arrays);
    free(gpu);
}

static struct mg_shader_array *find_array(struct mg_weak_gpu *gpu, struct mg_weak_location location)
{
    uint32_t number = location.shader_array * gpu->xcds + location.xcd;
    struct mg_shader_array *array = mg_table_get(&gpu->shader_arrays, number);
    if (!array) {
        array = mg_alloc(sizeof *array);
        mg_cache_init(&array->cache, SHADER_ARRAY_CACHE_BYTES);
        mg_table_put(&gpu->shader_arrays, number, array);
    }
    return array;
}

static struct mg_weak_unit *find_unit(struct mg_weak_gpu *gpu, struct mg_weak_location location)
{
    uint32_t number = location.compute_unit * gpu->xcds + location.xcd;
    struct mg_weak_unit *unit = mg_table_get(&gpu->units, number);
    if (!unit) {
        unit = mg_alloc(sizeof *unit);
        unit->gpu = gpu;
        mg_cache_init(&unit->l1, gpu->l1_bytes);
        mg_cache_init(&unit->scalar_cache, SCALAR_CACHE_BYTES);
        unit->array = mg_isa_features(gpu->target)->has_array_cache ? find_array(gpu, location) : NULL;
        unit->l2 = &gpu->l2[location.xcd];
        mg_table_put(&gpu->units, number, unit);
    }
    return unit;
}

struct mg_weak_unit *mg_weak_begin_group(struct mg_weak_gpu *gpu, struct mg_weak_location location,
                                         uint64_t seed)
{
    struct mg_weak_unit *unit = find_unit(gpu, location);
    unit->random = seed;
    if (unit->acquires != gpu->acquires) {
        unit->acquires = gpu->acquires;
        mg_cache_invalidate(&unit->l1);
        mg_cache_invalidate(&unit->scalar_cache);
    }
    if (unit->array && unit->array->acquires != gpu->acquires) {
        unit->array->acquires = gpu->acquires;
        mg_cache_invalidate(&unit->array->cache);
    }
    return unit;
}

void mg_weak_release(struct mg_weak_gpu *gpu, enum mg_scope scope)
{
    for (unsigned xcd = 0; scope > gpu->l2_scope && xcd < gpu->xcds; xcd++)
        mg_cache_write_back(&gpu->l2[xcd]);
}

void mg_weak_acquire(struct mg_weak_gpu *gpu, enum mg_scope scope)
{
    gpu->acquires++;
    for (unsigned xcd = 0; scope > gpu->l2_scope && xcd < gpu->xcds; xcd++)
        mg_cache_invalidate(&gpu->l2[xcd]);
}

void mg_weak_flush(struct mg_weak_gpu *gpu)
{
    for (uint32_t i = 0; i < gpu->units.end; i++) {
        struct mg_weak_unit *unit = mg_table_get(&gpu->units, i);
        if (unit)
            mg_flight_finish_all(unit);
    }
    mg_weak_release(gpu, MG_SCOPE_SYSTEM);
    mg_weak_acquire(gpu, MG_SCOPE_SYSTEM);
}

void mg_weak_share(struct mg_weak_gpu *gpu)
{
    if (gpu->l2_scope == MG_SCOPE_AGENT) {
        mg_weak_flush(gpu);
        gpu->l2_scope = MG_SCOPE_WORKGROUP;
    }
}

void mg_unit_control_caches(struct mg_weak_unit *unit, struct mg_cache_operation operation)
{
    if (operation.writes_back >= MG_SCOPE_AGENT)
        mg_flight_finish_all(unit);
    if (operation.writes_back > unit->gpu->l2_scope) {
        mg_cache_write_back(unit->l2);
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
    }
    if (operation.invalidates >= MG_SCOPE_WORKGROUP)
        mg_cache_invalidate(&unit->l1);
    if (operation.invalidates >= MG_SCOPE_AGENT && unit->array)
        mg_cache_invalidate(&unit->array->cache);
    if (operation.invalidates > unit->gpu->l2_scope)
        mg_cache_invalidate(unit->l2);
    if (operation.invalidates_scalar)
        mg_cache_invalidate(&unit->scalar_cache);
}

void mg_unit_deliver(struct mg_weak_unit *unit, uint64_t key, const struct mg_store *store)
{
    if (unit->array)
        mg_cache_evict(&unit->array->cache, key);
    if (store->passes_l2) {
        mg_cache_evict(unit->l2, key);
        mg_line_write(store->line.memory, store->line.data, store->line.dirty);
    } else {
        mg_cache_keep(unit->l2, key, &store->line);
    }
}
