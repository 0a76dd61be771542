/* Reading a launch out of the COMPUTE_ registers. */
#include "gpu/pm4_dispatch.h"

#include <string.h>

#include "gpu/access.h"
#include "gpu/device.h"
#include "gpu/queue.h"

/* From MG_PM4_FIRST_COMPUTE_REGISTER. */
enum {
    START_X = 0x04,
    NUM_THREAD_X = 0x07,
    PGM_LO = 0x0c,
    SCRATCH_BASE_LO = 0x10,
    PGM_RSRC1 = 0x12,
    PGM_RSRC2 = 0x13,
    TMPRING_SIZE = 0x18,
    CDNA_PGM_RSRC3 = 0x2d,
    USER_DATA_0 = 0x40,
    USER_DATA_COUNT = 16,
};

/* Bits of the initiator. */
enum {
    SHADER_ENABLE = 1 << 0,
    PARTIAL_GROUPS = 1 << 1,
    START_AT_ORIGIN = 1 << 2,
    COUNTS_WORK_ITEMS = 1 << 5,
    WAVE32 = 1 << 15,
};

/* Code and scratch are aligned to 256 bytes, and their registers leave those bits out. */
static uint64_t address_in(const uint32_t *pair)
{
    return mg_bits(mg_dword_pair(pair), 39, 0) << 8;
}

/* A dimension is where the grid ends, whatever its start. */
static void read_axis(const uint32_t *registers, unsigned axis, uint64_t dimension, uint32_t initiator,
                      struct mg_launch *launch)
{
    uint32_t full = mg_bits(registers[NUM_THREAD_X + axis], 15, 0);
    uint32_t partial = mg_bits(registers[NUM_THREAD_X + axis], 31, 16);
    uint64_t first = initiator & START_AT_ORIGIN ? 0 : registers[START_X + axis];
    uint64_t end = initiator & COUNTS_WORK_ITEMS ? dimension : dimension * full;
    if ((initiator & (PARTIAL_GROUPS | COUNTS_WORK_ITEMS)) == PARTIAL_GROUPS && end && partial &&
        partial < full)
        end -= full - partial;
    launch->group_size[axis] = full;
    launch->first_group[axis] = first;
    launch->grid_size[axis] = end - mg_min(first * full, end);
}

void mg_pm4_dispatch(struct mg_worker *worker, const uint32_t dimensions[3], uint32_t initiator)
{
    struct mg_queue *queue = worker->queue;
    const uint32_t *registers = queue->compute_registers;
    if (!(initiator & SHADER_ENABLE))
        return;
    struct mg_launch launch = {
        .kernel_object = address_in(&registers[PGM_LO]),
        .code = address_in(&registers[PGM_LO]),
        .lanes = queue->gpu->features->has_wave32 && (initiator & WAVE32) ? 32 : 64,
        .rsrc1 = registers[PGM_RSRC1],
        .rsrc2 = registers[PGM_RSRC2],
        .rsrc3 = registers[CDNA_PGM_RSRC3],
        .lds_size = mg_bits(registers[PGM_RSRC2], 23, 15) * queue->gpu->features->lds_granule,
        .private_size = UINT32_MAX,
    };
    for (unsigned axis = 0; axis < 3; axis++)
        read_axis(registers, axis, dimensions[axis], initiator, &launch);
    memcpy(launch.user_sgprs, &registers[USER_DATA_0], USER_DATA_COUNT * sizeof *registers);
    if (launch.rsrc2 & MG_RSRC2_SCRATCH) /* Such a queue runs on one XCC. */
        launch.scratch = mg_scratch_describe(queue->gpu, address_in(&registers[SCRATCH_BASE_LO]),
                                             registers[TMPRING_SIZE], 1);
    mg_schedule_add(worker, mg_dispatch_create(worker, &launch));
}
