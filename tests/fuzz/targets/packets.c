/* AQL, SDMA and PM4 packets, and the machine code that they start. They may stop their queue or keep it busy,
 * but touch no host memory beyond what the GPU has mapped. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "fuzz.h"
#include "queue_rig.h"

enum {
    WINDOW = 1 << 20, /* The GPU sees this much of the rig's memory, from the second MiB on. */
    DATA = RIG_BASE + WINDOW,
    CODE = DATA + 256,
    SIGNAL = DATA + 512,
    OUTPUT = DATA + 1024,
    PATIENCE_NS = 5000000,
};

const unsigned fuzz_rounds = 400;

struct input {
    uint8_t type, profile, unused[2];
    struct rig_descriptor kernel; /* At DATA */
    uint32_t code[8];             /* At CODE */
    uint32_t packets[48];
};

/* The pages outside the window have never been used, so the first access makes them resident. */
static bool is_untouched(const uint8_t *start, size_t size)
{
    static unsigned char resident[RIG_SIZE / MG_PAGE_SIZE];
    FUZZ_REQUIRE(mincore((void *)start, size, resident) == 0);
    for (size_t page = 0; page < size / MG_PAGE_SIZE; page++)
        if (resident[page] & 1)
            return false;
    return true;
}

static void set_up(const struct input *input)
{
    static const char *const profiles[] = {"mi350x", "mi210", "strix-halo"};
    rig_use_profile(profiles[input->profile % MG_COUNT(profiles)]);
    madvise(rig.memory, RIG_SIZE, MADV_NOHUGEPAGE);
    mg_space_unmap(mg_gpu_space(rig.gpu), RIG_BASE, RIG_SIZE);
    mg_space_map(mg_gpu_space(rig.gpu), DATA, WINDOW, rig.memory + WINDOW, MG_READ | MG_WRITE | MG_EXECUTE);
    memcpy(rig.memory + WINDOW, &input->kernel, sizeof input->kernel);
    memcpy(rig.memory + (CODE - RIG_BASE), input->code, sizeof input->code);
    *(struct rig_signal *)(rig.memory + (SIGNAL - RIG_BASE)) = (struct rig_signal){.kind = 1, .value = 1};
    rig.used = WINDOW + WINDOW / 2;
}

/* Returns the read index at which the queue has taken it all. */
static uint64_t submit(struct rig_queue *queue, const uint32_t *dwords, size_t count)
{
    if (queue->config.type != MG_QUEUE_AQL) {
        rig_submit_dwords(queue, dwords, count);
        return queue->config.type == MG_QUEUE_PM4 ? count : count * 4;
    }
    uint64_t packets = mg_round_up(count, 16) / 16;
    rig_suspend(queue, true);
    memcpy(queue->ring, dwords, packets * 64);
    queue->shared->write_index = packets;
    queue->doorbell = packets - 1;
    rig_suspend(queue, false);
    return packets;
}

static bool run(const uint8_t *bytes, size_t size, uint64_t patience_ns)
{
    struct input input = {0};
    if (size < offsetof(struct input, packets[1]))
        return false;
    size = mg_min(size, sizeof input);
    set_up(memcpy(&input, bytes, size));
    struct rig_queue *queue = rig_queue(input.type % 3);
    uint64_t end = submit(queue, input.packets, (size - offsetof(struct input, packets)) / 4);

    const struct rig_signal *signal = (struct rig_signal *)(rig.memory + (SIGNAL - RIG_BASE));
    bool done = false;
    for (uint64_t start = mg_clock_ns();
         !done && !rig.exceptions && !rig.fault_address && mg_clock_ns() - start < patience_ns; usleep(50))
        done = queue->shared->read_index == end && signal->value == 0;
    mg_gpu_destroy_queue(queue->queue);
    FUZZ_REQUIRE(is_untouched(rig.memory, WINDOW));
    FUZZ_REQUIRE(is_untouched(rig.memory + 2 * WINDOW, RIG_SIZE - 2 * WINDOW));
    rig_tear_down(NULL);
    return done;
}

#define SIZE_WITH(dwords) offsetof(struct input, packets[dwords])
#define PACKETS(...) \
    {                \
        __VA_ARGS__  \
    }                \
    }                \
    , SIZE_WITH(sizeof((uint32_t[]){__VA_ARGS__}) / 4)
/* v_lshlrev_b32 v1, 2, v0; ds_write_b32 v1, v0; global_store_dword v1, v0, s[0:1]; s_endpgm */
#define KERNEL                                                                                  \
    .kernel = {.entry_offset = CODE - DATA, .rsrc1 = 1, .rsrc2 = 2 << 1, .properties = 1 << 3}, \
    .code = {0x24020082, 0xd81a0000, 0x00000001, 0xdc708000, 0x00000001, 0xbf810000}

/* Each ends by setting the signal to 0. */
/* clang-format off */
static const struct {
    struct input input;
    size_t size;
} examples[] = {
    {{.type = MG_QUEUE_AQL, KERNEL, .packets = PACKETS(
        RIG_DISPATCH | 1 << 16, 64 | 1 << 16, 1, 128, 1, 1, 0, 256, DATA, 0, OUTPUT, 0, 0, 0, 0, 0,
        RIG_BARRIER_AND | RIG_BARRIER_BIT, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, SIGNAL, 0)},
    {{.type = MG_QUEUE_SDMA, .packets = PACKETS(
        1, 99, 0, DATA, 0, OUTPUT, 0,                                            /* copy */
        1 | 4 << 8, DATA, 0, 3, 11 << 13, 83, OUTPUT, 0, 1, 9 << 13, 59, 3 | 2 << 16, 1, /* of a window */
        11, OUTPUT, 0, 0x11223344, 4,                                            /* fill */
        2, OUTPUT, 0, 1, 5, 6,                                                   /* write */
        13 | 2 << 8, OUTPUT, 0,                                                  /* timestamp */
        5, SIGNAL + 8, 0, 0)},                                                   /* fence */
    {{.type = MG_QUEUE_SDMA, .packets = PACKETS(
        1 | 36 << 8, DATA, 0, 3, 1, 0, 15, 63, 0, OUTPUT, 0, 1, 0, 1, 7, 31, 0, 3, 2, 1, /* large window */
        1 | 9 << 8, 99, 0, OUTPUT, 0, OUTPUT + 128, 0,                           /* swap */
        5, SIGNAL + 8, 0, 0)},                                                   /* fence */
    {{.type = MG_QUEUE_PM4, KERNEL, .packets = PACKETS(
        RIG_PM4(0x76, 4), 0x20c, CODE >> 8, 0,                /* SET_SH_REG: the code, */
        RIG_PM4(0x76, 4), 0x212, 1, 2 << 1 | 1 << 15,         /* its resources, */
        RIG_PM4(0x76, 4), 0x240, OUTPUT, 0,                   /* its argument, */
        RIG_PM4(0x76, 8), 0x204, 0, 0, 0, 64, 1, 1,           /* and its workgroups */
        RIG_PM4(0x15, 5), 2, 1, 1, 1,                         /* DISPATCH_DIRECT */
        RIG_PM4(0x40, 6), 2 | 2 << 8, DATA, 0, OUTPUT + 512, 0, /* COPY_DATA */
        RIG_PM4(0x49, 8), 0x514, 1 << 29, SIGNAL + 8, 0, 0, 0, 0)}, /* RELEASE_MEM */
};
/* clang-format on */

/* An example must finish, however busy the machine is. Any other input may wait for ever. */
bool fuzz_try(const uint8_t *bytes, size_t size)
{
    bool is_example = false;
    for (size_t i = 0; i < MG_COUNT(examples); i++)
        is_example |= size == examples[i].size && memcmp(bytes, &examples[i].input, size) == 0;
    return run(bytes, size, is_example ? 60000000000 : PATIENCE_NS);
}

void fuzz_examples(fuzz_example_sink *add)
{
    for (size_t i = 0; i < MG_COUNT(examples); i++)
        add(&examples[i].input, examples[i].size);
}
