/* Copies and atomics on pinned memory. */
#include "nic/dma.h"

#include <endian.h>
#include <string.h>

#include "gpu/guard.h"
#include "nic/races.h"

typedef uint64_t sixteen_bytes __attribute__((vector_size(16)));

struct access {
    enum {
        READ,
        WRITE,
        ATOMIC
    } kind;
    struct mg_area area;
    size_t size;
    char *buffer; /* The other side of a copy, or the old value. */
    const struct mg_nic_atomic *atomic;
};

#define STORE(type, to, from)                        \
    ({                                               \
        type value;                                  \
        memcpy(&value, from, sizeof value);          \
        *(volatile __typeof__(value) *)(to) = value; \
        sizeof value;                                \
    })

/* memcpy may store in any order. No aligned word is stored in parts. */
static void copy_upwards(char *to, const char *from, size_t size)
{
    for (size_t done = 0; done < size;) {
        uintptr_t address = (uintptr_t)to + done;
        if (address % 16 == 0 && size - done >= 16) {
            for (size_t end = size - 15; done < end;)
                done += STORE(sixteen_bytes, to + done, from + done);
        } else if (address % 8 == 0 && size - done >= 8) {
            done += STORE(uint64_t, to + done, from + done);
        } else if (address % 4 == 0 && size - done >= 4) {
            done += STORE(uint32_t, to + done, from + done);
        } else if (address % 2 == 0 && size - done >= 2) {
            done += STORE(uint16_t, to + done, from + done);
        } else {
            done += STORE(uint8_t, to + done, from + done);
        }
    }
}

static uint64_t apply(const struct mg_nic_atomic *atomic, uint64_t old)
{
    uint64_t operand = atomic->operand, mask = atomic->mask;
    if (atomic->is_add)
        return ((old & ~mask) + (operand & ~mask)) ^ ((old ^ operand) & mask);
    return (old ^ atomic->compare) & atomic->compare_mask ? old : (old & ~mask) | (operand & mask);
}

static uint64_t update(void *host, const struct mg_nic_atomic *atomic)
{
    if (atomic->size == sizeof(uint32_t)) {
        uint32_t old = atomic_load((_Atomic uint32_t *)host);
        while (!atomic_compare_exchange_weak((_Atomic uint32_t *)host, &old, (uint32_t)apply(atomic, old))) {
        }
        return old;
    }
    uint64_t old = atomic_load((_Atomic uint64_t *)host);
    while (!atomic_compare_exchange_weak((_Atomic uint64_t *)host, &old, apply(atomic, old))) {
    }
    return old;
}

static void carry_out(void *argument)
{
    const struct access *access = argument;
    for (size_t done = 0, size; done < access->size; done += size) {
        struct mg_area area = mg_area_at(access->area, done);
        const struct mg_pinned_piece *piece = mg_area_piece(area);
        char *host = piece->host + (area.offset - piece->start);
        size = mg_min(access->size - done, piece->end - area.offset);
        if (access->kind == READ) {
            memcpy(access->buffer + done, host, size);
        } else if (access->kind == WRITE) {
            copy_upwards(host, access->buffer + done, size);
        } else {
            *(uint64_t *)access->buffer = update(host, access->atomic);
            return;
        }
    }
}

bool mg_dma_read(enum mg_dma_role role, struct mg_area area, void *to, size_t size)
{
    mg_nic_races_access(role, area, size, false);
    bool is_read = mg_guard_try(carry_out, &(struct access){READ, area, size, to});
    if (role == MG_DMA_RECORD)
        mg_nic_races_hear(area);
    return is_read;
}

bool mg_dma_write(enum mg_dma_role role, struct mg_area area, const void *from, size_t size)
{
    mg_nic_races_access(role, area, size, true);
    return mg_guard_try(carry_out, &(struct access){WRITE, area, size, (char *)from});
}

bool mg_dma_atomic(enum mg_dma_role role, struct mg_area area, const struct mg_nic_atomic *atomic,
                   uint64_t *old)
{
    if (role == MG_DMA_PAYLOAD)
        mg_nic_races_signal(area);
    return mg_guard_try(carry_out, &(struct access){ATOMIC, area, atomic->size, (char *)old, atomic});
}

uint32_t mg_dma_read_record(struct mg_area record, unsigned offset)
{
    uint32_t word;
    return mg_dma_read(MG_DMA_RECORD, mg_area_at(record, offset), &word, sizeof word) ? be32toh(word) : 0;
}

/* What is stored to a doorbell names a queue, and so is never 0. */
bool mg_dma_take_doorbell(const struct mg_doorbell_page *page, unsigned offset)
{
    _Atomic uint64_t *doorbell = (_Atomic uint64_t *)(page->backing->host + offset);
    return atomic_load_explicit(doorbell, memory_order_relaxed) && atomic_exchange(doorbell, 0);
}
