/* The way of a load, a store or an atomic through the caches. */
#include <string.h>

#include "wave/tlb.h"
#include "wave/weak/unit.h"

enum {
    SCALAR_LINE_BYTES = 64,
};

/* Keeps the node's memory apart from the program's own, whose keys are its host addresses. */
#define PHYSICAL (UINT64_C(1) << 63)

/* Bytes of one line. */
struct request {
    struct mg_weak_unit *unit;
    uint64_t key, address; /* Of the line. */
    uint8_t *memory;
    enum mg_mtype mtype;
    unsigned first, count;
};

static struct request locate(struct mg_wave *wave, uint64_t address, unsigned bytes)
{
    const struct mg_mapping *mapping = mg_tlb_find(wave->tlb, address);
    unsigned first = address % MG_LINE_BYTES;
    uint64_t into = address - first - mapping->start;
    return (struct request){
        .unit = wave->weak_unit,
        .key = mapping->physical ? (mapping->physical + into) | PHYSICAL : (uintptr_t)(mapping->host + into),
        .address = address - first,
        .memory = mapping->host + into,
        .mtype = mapping->type.mtype,
        .first = first,
        .count = (unsigned)mg_min(bytes, MG_LINE_BYTES - first),
    };
}

static mg_byte_mask bytes_of(const struct request *request)
{
    return mg_line_mask(request->first, request->count);
}

static struct request widened(struct request request, unsigned line_bytes)
{
    unsigned end = (unsigned)mg_round_up(request.first + request.count, line_bytes);
    request.first -= request.first % line_bytes;
    request.count = end - request.first;
    return request;
}

static enum mg_scope load_scope(const struct mg_weak_unit *unit, enum mg_mtype mtype)
{
    return mg_coherence_load_scope(unit->gpu->target, unit->access.policy, mtype);
}

static bool passes_l2(const struct request *request, bool is_atomic)
{
    const struct mg_weak_gpu *gpu = request->unit->gpu;
    return mg_coherence_store_scope(gpu->target, request->unit->access.policy, is_atomic, request->mtype) >
           gpu->l2_scope;
}

/* A reader gives the requested bytes their places in `data`, which is a whole line. */
typedef void reader(const struct request *request, uint8_t *data);

static struct mg_line *fill(struct mg_cache *cache, const struct request *request, unsigned line_bytes,
                            reader *read_below)
{
    struct mg_line *line = mg_cache_allocate(cache, request->key);
    if (bytes_of(request) & ~line->valid) {
        uint8_t data[MG_LINE_BYTES];
        struct request whole = widened(*request, line_bytes);
        read_below(&whole, data);
        mg_line_write(line->data, data, bytes_of(&whole) & ~line->valid);
        line->valid |= bytes_of(&whole);
    }
    return line;
}

static void read_memory(const struct request *request, uint8_t *data)
{
    mg_line_read(data, request->memory, request->first, request->count);
}

static void read_l2(const struct request *request, uint8_t *data)
{
    const struct mg_weak_unit *unit = request->unit;
    if (mg_coherence_l2_goes_stale(request->mtype) &&
        load_scope(unit, request->mtype) <= unit->gpu->l2_scope) {
        const struct mg_line *line = fill(unit->l2, request, MG_LINE_BYTES, read_memory);
        mg_line_read(data, line->data, request->first, request->count);
        return;
    }
    read_memory(request, data);
    struct mg_line *line = mg_cache_find(unit->l2, request->key);
    if (line) {
        line->valid = line->dirty; /* No later load may see an older value than this one did. */
        mg_line_write(data, line->data, line->dirty & bytes_of(request));
    }
}

static void add_stores_in_flight(const struct request *request, uint8_t *data)
{
    const struct mg_store *store = mg_flight_find(request->unit, request->key);
    if (store)
        mg_line_write(data, store->line.data, store->line.dirty & bytes_of(request));
}

static void read_below_l1(const struct request *request, uint8_t *data)
{
    struct mg_weak_unit *unit = request->unit;
    if (unit->array && !unit->access.is_scalar) {
        const struct mg_line *line = fill(&unit->array->cache, request, MG_LINE_BYTES, read_l2);
        mg_line_read(data, line->data, request->first, request->count);
    } else {
        read_l2(request, data);
    }
    add_stores_in_flight(request, data);
}

static struct mg_cache *first_cache(struct mg_weak_unit *unit)
{
    return unit->access.is_scalar ? &unit->scalar_cache : &unit->l1;
}

static void drop_above_l2(const struct request *request)
{
    mg_cache_evict(first_cache(request->unit), request->key);
    if (request->unit->array)
        mg_cache_evict(&request->unit->array->cache, request->key);
}

static void load(const struct request *request, uint8_t *to)
{
    struct mg_weak_unit *unit = request->unit;
    uint8_t bypassing[MG_LINE_BYTES];
    const uint8_t *data = bypassing;
    /* Where L2 is coherent, only L1 narrows a load's scope. */
    if (request->mtype != MG_MTYPE_UC && load_scope(unit, MG_MTYPE_RW) < MG_SCOPE_AGENT) {
        unsigned line_bytes =
            unit->access.is_scalar ? SCALAR_LINE_BYTES : mg_isa_features(unit->gpu->target)->l1_line_bytes;
        data = fill(first_cache(unit), request, line_bytes, read_below_l1)->data;
    } else {
        drop_above_l2(request);
        read_l2(request, bypassing);
        add_stores_in_flight(request, bypassing);
    }
    memcpy(to, data + request->first, request->count);
}

static void add_bytes(struct mg_line *line, const struct request *request, const void *from)
{
    memcpy(line->data + request->first, from, request->count);
    line->dirty |= bytes_of(request);
    line->memory = request->memory;
    line->address = request->address;
}

static void store_at_once(const struct request *request, const void *from, bool is_atomic)
{
    struct mg_store store = {.passes_l2 = passes_l2(request, is_atomic)};
    add_bytes(&store.line, request, from);
    mg_unit_deliver(request->unit, request->key, &store);
}

static void store(const struct request *request, const struct mg_wave *wave, const uint8_t *from)
{
    struct mg_weak_unit *unit = request->unit;
    struct mg_line *cached = mg_cache_find(first_cache(unit), request->key);
    if (cached)
        memcpy(cached->data + request->first, from, request->count);
    if (unit->access.is_scalar) {
        mg_flight_finish_all(unit);
        store_at_once(request, from, false);
    } else {
        add_bytes(&mg_flight_add(unit, wave, request->key, passes_l2(request, false))->line, request, from);
    }
}

void mg_weak_transfer(struct mg_wave *wave, uint64_t address, uint8_t *data, unsigned bytes, unsigned rights)
{
    for (unsigned done = 0; done < bytes;) {
        struct request request = locate(wave, address + done, bytes - done);
        if (rights == MG_WRITE)
            store(&request, wave, data + done);
        else
            load(&request, data + done);
        done += request.count;
    }
}

bool mg_weak_begin_atomic(struct mg_wave *wave, uint64_t address, unsigned bytes, uint64_t *old)
{
    struct request request = locate(wave, address, bytes);
    mg_flight_finish_line(request.unit, request.key);
    drop_above_l2(&request);
    if (passes_l2(&request, true)) {
        mg_cache_evict(request.unit->l2, request.key);
        return false;
    }
    uint8_t data[MG_LINE_BYTES];
    read_l2(&request, data);
    *old = 0;
    memcpy(old, data + request.first, bytes);
    return true;
}

void mg_weak_end_atomic(struct mg_wave *wave, uint64_t address, unsigned bytes, uint64_t old, uint64_t result)
{
    /* A poll that changes nothing must not hide the store of another GPU that it is waiting for. */
    if (memcmp(&old, &result, bytes) == 0)
        return;
    struct request request = locate(wave, address, bytes);
    store_at_once(&request, &result, true);
}

bool mg_weak_holds_store(struct mg_wave *wave, uint64_t address)
{
    struct request request = locate(wave, address & ~UINT64_C(3), sizeof(uint32_t));
    const struct mg_store *store = mg_flight_find(request.unit, request.key);
    const struct mg_line *line = mg_cache_find(request.unit->l2, request.key);
    return ((store ? store->line.dirty : 0) | (line ? line->dirty : 0)) & bytes_of(&request);
}
