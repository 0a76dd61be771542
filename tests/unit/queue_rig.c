/* The rig for tests of queues. */
#include "queue_rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"
#include "isa/instruction.h"
#include "profile/load.h"
#include "unit.h"

enum {
    RING_SIZE = RIG_RING_PACKETS * 64,
    NORMAL_PRIORITY = 7,
};

struct rig rig;

static void interrupt(void *driver, uint32_t event_id, unsigned valid_bits)
{
    (void)driver, (void)valid_bits;
    if (rig.on_interrupt)
        rig.on_interrupt();
    rig.last_interrupt = event_id;
    rig.interrupts++;
}

static void memory_fault(void *driver, uint64_t address, unsigned rights, bool mapped)
{
    (void)driver;
    rig.fault_rights = rights;
    rig.fault_mapped = mapped;
    rig.fault_address = address;
}

static void queue_exception(void *driver, uint32_t queue_id, uint64_t exceptions)
{
    (void)driver, (void)queue_id;
    rig.exceptions |= exceptions;
}

static bool name_kernel(void *driver, uint64_t kernel_object, char *name, size_t size)
{
    (void)driver;
    return snprintf(name, size, "kernel_%llx", (unsigned long long)kernel_object) > 0;
}

static bool discard_pages(void *driver, void *host, uint64_t size)
{
    (void)driver;
    return madvise(host, size, MADV_REMOVE) == 0;
}

static const struct mg_gpu_callbacks callbacks = {
    .interrupt = interrupt,
    .memory_fault = memory_fault,
    .queue_exception = queue_exception,
    .name_kernel = name_kernel,
    .discard_pages = discard_pages,
};

int rig_tear_down(void **state)
{
    (void)state;
    if (rig.gpu) {
        mg_gpu_destroy(rig.gpu);
        munmap(rig.memory, RIG_SIZE);
    }
    memset(&rig, 0, sizeof rig);
    return 0;
}

void rig_use_profile(const char *name)
{
    rig_tear_down(NULL);
    char threads[] = {'0' + RIG_THREADS, 0};
    setenv("MORGANA_THREADS", threads, 1);
    struct mg_error error;
    assert_true(mg_profile_load(name, &rig.profile, &error));
    rig.memory = mmap(NULL, RIG_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(rig.memory, MAP_FAILED);
    madvise(rig.memory, RIG_SIZE, MADV_NOHUGEPAGE); /* Tests look at which pages were touched. */
    rig.gpu = mg_gpu_create(&rig.profile, 0, &callbacks, NULL);
    mg_space_map(mg_gpu_space(rig.gpu), RIG_BASE, RIG_SIZE, rig.memory, MG_READ | MG_WRITE | MG_EXECUTE);
}

int rig_set_up(void **state)
{
    (void)state;
    rig_use_profile("mi350x");
    return 0;
}

void *rig_allocate(size_t size)
{
    size_t start = mg_round_up(rig.used, size >= MG_PAGE_SIZE ? MG_PAGE_SIZE : 256);
    rig.used = start + size;
    assert_true(rig.used <= RIG_RECORDS - RIG_BASE);
    return rig.memory + start;
}

uint64_t rig_address(const volatile void *host)
{
    return host ? RIG_BASE + (uint64_t)((const volatile uint8_t *)host - rig.memory) : 0;
}

struct rig_signal *rig_signal(int64_t value)
{
    struct rig_signal *signal = rig_allocate(sizeof *signal);
    signal->kind = 1;
    signal->value = value;
    return signal;
}

struct rig_queue *rig_queue(enum mg_queue_type type)
{
    assert_true(rig.queue_count < MG_COUNT(rig.queues));
    struct rig_queue *queue = &rig.queues[rig.queue_count];
    queue->shared = rig_allocate(sizeof *queue->shared);
    queue->ring = rig_allocate(RING_SIZE);
    for (unsigned i = 0; type == MG_QUEUE_AQL && i < RIG_RING_PACKETS; i++)
        ((struct rig_packet *)queue->ring)[i].header = RIG_INVALID;
    queue->config = (struct mg_queue_config){
        .type = type,
        .id = rig.queue_count++,
        .settings = {rig_address(queue->ring), RING_SIZE, 100, NORMAL_PRIORITY},
        .read_pointer = rig_address(&queue->shared->read_index),
        .write_pointer = rig_address(&queue->shared->write_index),
        .doorbell = (uint64_t *)&queue->doorbell,
    };
    assert_int_equal(mg_gpu_create_queue(rig.gpu, &queue->config, &queue->queue), 0);
    return queue;
}

void rig_suspend(struct rig_queue *queue, bool suspended)
{
    queue->config.settings.percentage = suspended ? 0 : 100;
    assert_int_equal(mg_gpu_update_queue(queue->queue, &queue->config.settings), 0);
}

struct rig_descriptor *rig_kernel(const uint32_t *code, size_t size)
{
    enum {
        CODE_OFFSET = 256,
        KERNARG_POINTER = 1 << 3,
        VGPRS_16 = 1,
        SGPRS_32 = 3 << 6,
    };
    /* Fetching reads past the last instruction, where no other thread may be writing. */
    struct rig_descriptor *kernel = rig_allocate(CODE_OFFSET + size + MG_INSTRUCTION_MAX_BYTES);
    *kernel = (struct rig_descriptor){.entry_offset = CODE_OFFSET,
                                      .rsrc1 = VGPRS_16 | SGPRS_32,
                                      .rsrc2 = 2 << 1,
                                      .properties = KERNARG_POINTER};
    memcpy((uint8_t *)kernel + CODE_OFFSET, code, size);
    return kernel;
}

struct rig_packet rig_dispatch(const struct rig_descriptor *kernel, const volatile void *kernarg,
                               uint32_t groups, uint16_t group_size)
{
    return (struct rig_packet){
        .header = RIG_DISPATCH | RIG_BARRIER_BIT,
        .setup = 1,
        .group_size = {group_size, 1, 1},
        .grid_size = {groups * group_size, 1, 1},
        .kernel = rig_address(kernel),
        .kernarg = rig_address(kernarg),
    };
}

struct rig_signal *rig_submit(struct rig_queue *queue, const void *packet)
{
    struct rig_signal *done = rig_signal(1);
    struct rig_packet whole;
    memcpy(&whole, packet, sizeof whole);
    whole.completion = rig_address(done);

    uint64_t index = queue->shared->write_index++;
    RIG_AWAIT(index - queue->shared->read_index < RIG_RING_PACKETS);
    struct rig_packet *slot = (struct rig_packet *)queue->ring + index % RIG_RING_PACKETS;
    assert_int_equal(slot->header, RIG_INVALID);
    memcpy((uint32_t *)slot + 1, (uint32_t *)&whole + 1, sizeof whole - sizeof(uint32_t));
    __atomic_store_n((uint32_t *)slot, whole.header | (uint32_t)whole.setup << 16, __ATOMIC_RELEASE);
    queue->doorbell = index;
    return done;
}

void rig_run(struct rig_queue *queue, const void *packet)
{
    const struct rig_signal *done = rig_submit(queue, packet);
    RIG_AWAIT(done->value == 0 || rig.exceptions || rig.fault_address);
    assert_int_equal(done->value, 0);
}

void rig_submit_dwords(struct rig_queue *queue, const uint32_t *dwords, size_t count)
{
    uint64_t start = queue->shared->write_index;
    uint64_t end = start + count * 4;
    bool pm4 = queue->config.type == MG_QUEUE_PM4;
    RIG_AWAIT(pm4 ? (start - queue->shared->read_index * 4) % RING_SIZE + count * 4 < RING_SIZE
                  : end - queue->shared->read_index < RING_SIZE);
    for (size_t i = 0; i < count; i++)
        ((uint32_t *)queue->ring)[(start / 4 + i) % (RING_SIZE / 4)] = dwords[i];
    queue->shared->write_index = end;
    queue->doorbell = pm4 ? end / 4 : end;
}

void rig_linger(void)
{
    usleep(15000);
}

void rig_pause(unsigned polls, const char *condition)
{
    if (polls > 300000)
        fail_msg("gave up waiting for %s", condition);
    usleep(200);
}
