/* A GPU with a stand-in for its driver, for tests that write packets into queues themselves. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "gpu/gpu.h"
#include "profile/profile.h"

/* The GPU sees one range of host memory here. Its upper half is for `record_state`. */
#define RIG_BASE 0x10000000U
#define RIG_SIZE (16U << 20)
#define RIG_RECORDS 0x10800000U

#define RIG_RING_PACKETS 16
#define RIG_THREADS 3

/* The layouts below follow the HSA specification and ROCr's public headers. */
struct rig_signal {
    int64_t kind;
    _Atomic int64_t value;
    uint64_t mailbox;
    uint32_t event_id, reserved;
    uint64_t start_ticks, end_ticks;
};

struct rig_packet {
    uint16_t header, setup;
    uint16_t group_size[3], reserved0;
    uint32_t grid_size[3];
    uint32_t private_size, lds_size;
    uint64_t kernel, kernarg, reserved1, completion;
};

enum {
    RIG_INVALID = 1,
    RIG_DISPATCH = 2,
    RIG_BARRIER_AND = 3,
    RIG_BARRIER_OR = 5,
    RIG_BARRIER_BIT = 1 << 8,
};

struct rig_amd_queue {
    uint8_t hsa_queue[40];
    _Atomic uint32_t caps;
    uint32_t reserved1[3];
    _Atomic uint64_t write_index;
    uint8_t reserved2[64];
    _Atomic uint64_t read_index;
    uint32_t read_index_offset, tmpring_size, scratch_resource[4];
    uint64_t scratch_base, scratch_size;
    uint32_t scratch_lane_size;
    _Atomic uint32_t properties;
    uint64_t scratch_max_use, inactive_signal, alt_max_use;
    uint32_t alt_resource[4];
    uint64_t alt_base;
    uint32_t alt_limits[3], alt_lane_size, alt_tmpring_size, reserved3;
    struct {
        uint64_t main, alt;
    } last_use[128];
};

struct rig_descriptor {
    uint32_t sizes[4];
    int64_t entry_offset;
    uint32_t reserved[5], rsrc3, rsrc1, rsrc2;
    uint16_t properties, preload;
};

struct rig_queue {
    struct mg_queue *queue;
    struct mg_queue_config config;
    struct rig_amd_queue *shared;
    void *ring;
    _Atomic uint64_t doorbell;
};

/* What the driver has been told. */
struct rig {
    struct mg_profile profile;
    struct mg_gpu *gpu;
    uint8_t *memory;
    size_t used;
    struct rig_queue queues[8];
    unsigned queue_count;

    void (*on_interrupt)(void); /* Unless NULL, the worker calls it. */
    atomic_uint interrupts, last_interrupt;
    _Atomic uint64_t exceptions;
    _Atomic uint64_t fault_address;
    atomic_uint fault_rights;
    atomic_bool fault_mapped;
};

extern struct rig rig;

/* Replaces the GPU with a fresh one. The first two are cmocka fixtures, and give an mi350x. */
int rig_set_up(void **state);
int rig_tear_down(void **state);
void rig_use_profile(const char *name);

/* Zeroed memory that the GPU can reach, at rig_address of it. */
void *rig_allocate(size_t size);
uint64_t rig_address(const volatile void *host);

struct rig_signal *rig_signal(int64_t value);
struct rig_queue *rig_queue(enum mg_queue_type type);
void rig_suspend(struct rig_queue *queue, bool suspended);

/* A kernel whose only user SGPRs are the address of its arguments. */
struct rig_descriptor *rig_kernel(const uint32_t *code, size_t size);

/* A one-dimensional dispatch with the barrier bit. */
struct rig_packet rig_dispatch(const struct rig_descriptor *kernel, const volatile void *kernarg,
                               uint32_t groups, uint16_t group_size);

/* Queues a 64-byte packet with a new completion signal, and returns that. */
struct rig_signal *rig_submit(struct rig_queue *queue, const void *packet);
void rig_run(struct rig_queue *queue, const void *packet);

/* For SDMA and PM4 queues. RIG_SUBMIT takes the dwords as its arguments. */
void rig_submit_dwords(struct rig_queue *queue, const uint32_t *dwords, size_t count);

#define RIG_SUBMIT(queue, ...) \
    rig_submit_dwords(queue, (uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t))

#define RIG_PM4(opcode, dwords) (3U << 30 | ((dwords)-2) << 16 | (opcode) << 8)

/* Gives the workers time to do what they should not. */
void rig_linger(void);

/* Fails the test after `polls` calls have taken about a minute. */
void rig_pause(unsigned polls, const char *condition);

#define RIG_AWAIT(condition)                          \
    for (unsigned polls_ = 0; !(condition); polls_++) \
    rig_pause(polls_, #condition)

#define RIG_LOW(address) ((uint32_t)(address))
#define RIG_HIGH(address) ((uint32_t)((uint64_t)(address) >> 32))
#define RIG_AT(host) RIG_LOW(rig_address(host)), RIG_HIGH(rig_address(host))
#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, rig_set_up, rig_tear_down)
