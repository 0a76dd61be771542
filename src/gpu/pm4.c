/* The PM4 commands that a compute queue takes. */
#include "gpu/pm4.h"

#include "base/clock.h"
#include "gpu/access.h"
#include "gpu/caches.h"
#include "gpu/device.h"
#include "gpu/queue.h"

enum opcode {
    NOP = 0x10,
    DISPATCH_DIRECT = 0x15,
    DISPATCH_INDIRECT = 0x16,
    ATOMIC_MEM = 0x1e,
    PRED_EXEC = 0x23,
    WRITE_DATA = 0x37,
    WAIT_REG_MEM = 0x3c,
    INDIRECT_BUFFER = 0x3f,
    COPY_DATA = 0x40,
    EVENT_WRITE = 0x46,
    RELEASE_MEM = 0x49,
    ACQUIRE_MEM = 0x58,
    SET_SH_REG = 0x76,
};

enum {
    TYPE_FILLER = 2,
    TYPE_COMMAND = 3,
    COUNT_OF_BARE_NOP = 0x3fff,
    COMMAND_COST = 10, /* Of the worker's budget. */
    FIXED_DWORDS = 9,  /* The most that any command here has before its variable part. */
};

struct command {
    uint32_t length; /* In dwords. */
    uint32_t dword[FIXED_DWORDS];
};

_Noreturn static void refuse(struct mg_worker *worker, const struct command *command, const char *form)
{
    mg_worker_raise(worker, MG_EXCEPTION_VENDOR_PACKET_UNSUPPORTED,
                    "the PM4 command 0x%02x%s is not implemented (header 0x%08x)",
                    (unsigned)mg_bits(command->dword[0], 15, 8), form, command->dword[0]);
}

static void acquire_mem(struct mg_worker *worker, const struct command *command)
{
    mg_caches_fence(worker->queue->gpu);
    /* The instruction cache has a bit in COHER_CNTL, and on RDNA two in GCR_CNTL. */
    if (worker->queue->gpu->features->encoding != MG_ENCODING_GFX9 ? mg_bits(command->dword[7], 1, 0)
                                                                   : mg_bits(command->dword[1], 29, 29))
        mg_tlb_refresh_code(worker->tlb);
}

static void write_data(struct mg_worker *worker, const struct command *command)
{
    enum {
        TO_L2 = 2,
        TO_MEMORY = 5,
        SAME_ADDRESS = 1 << 16,
        FIRST_DATA = 4
    };
    unsigned destination = mg_bits(command->dword[1], 11, 8);
    if (destination != TO_L2 && destination != TO_MEMORY)
        refuse(worker, command, " on a register");
    uint64_t to = mg_dword_pair(&command->dword[2]);
    for (uint64_t i = FIRST_DATA; i < command->length; i++) {
        mg_access_store(worker, to, 4, mg_stream_peek(worker, i));
        to += command->dword[1] & SAME_ADDRESS ? 0 : 4;
    }
}

static bool wait_reg_mem(struct mg_worker *worker, const struct command *command)
{
    enum {
        WRITE_THEN_WAIT = 1
    };
    const uint32_t *dword = command->dword;
    bool in_memory = mg_bits(dword[1], 4, 4);
    if (in_memory)
        return mg_access_poll(worker, mg_dword_pair(&dword[2]), 4, dword[5], mg_bits(dword[1], 2, 0),
                              dword[4]);
    /* That form flushes the host data path, which has nothing to flush here. */
    if (mg_bits(dword[1], 7, 6) != WRITE_THEN_WAIT)
        refuse(worker, command, " on a register");
    return true;
}

static void copy_data(struct mg_worker *worker, const struct command *command)
{
    enum {
        IN_MEMORY = 1,
        IN_L2 = 2,
        FROM_COMMAND = 5,
        TO_MEMORY = 5,
        FROM_CLOCK = 9
    };
    const uint32_t *dword = command->dword;
    unsigned source = mg_bits(dword[1], 3, 0);
    unsigned destination = mg_bits(dword[1], 11, 8);
    unsigned size = mg_bits(dword[1], 16, 16) ? 8 : 4;
    uint64_t value = mg_dword_pair(&dword[2]);
    if (source == IN_MEMORY || source == IN_L2)
        value = mg_access_load(worker, value, size);
    else if (source == FROM_CLOCK)
        value = mg_clock_gpu_ticks();
    else if (source != FROM_COMMAND)
        refuse(worker, command, " from a register");
    if (destination != IN_L2 && destination != TO_MEMORY)
        refuse(worker, command, " to a register");
    mg_access_store(worker, mg_dword_pair(&dword[4]), size, value);
}

static void set_sh_reg(struct mg_worker *worker, const struct command *command)
{
    enum {
        FIRST_VALUE = 2
    };
    uint32_t first = mg_bits(command->dword[1], 15, 0) - MG_PM4_FIRST_COMPUTE_REGISTER;
    if (first >= MG_PM4_COMPUTE_REGISTERS || first + command->length - FIRST_VALUE > MG_PM4_COMPUTE_REGISTERS)
        refuse(worker, command, " outside the COMPUTE_ registers");
    for (uint32_t i = FIRST_VALUE; i < command->length; i++)
        worker->queue->compute_registers[first + i - FIRST_VALUE] = mg_stream_peek(worker, i);
}

static bool dispatch(struct mg_worker *worker, const struct command *command, bool indirect)
{
    if (worker->queue->schedule.launching)
        return false;
    uint32_t dimensions[3] = {command->dword[1], command->dword[2], command->dword[3]};
    if (indirect)
        mg_access_read(worker, mg_dword_pair(&command->dword[1]), dimensions, sizeof dimensions);
    mg_caches_fence(worker->queue->gpu);
    mg_pm4_dispatch(worker, dimensions, command->dword[indirect ? 3 : 4]);
    return true;
}

static bool atomic_mem(struct mg_worker *worker, const struct command *command)
{
    enum {
        LOOP_UNTIL_EQUAL = 1
    };
    const uint32_t *dword = command->dword;
    return mg_access_atomic(worker, mg_bits(dword[1], 6, 0), mg_dword_pair(&dword[2]),
                            mg_dword_pair(&dword[4]), mg_dword_pair(&dword[6])) ||
           mg_bits(dword[1], 11, 8) != LOOP_UNTIL_EQUAL;
}

static void release_mem(struct mg_worker *worker, const struct command *command)
{
    enum {
        NO_DATA,
        DATA_32,
        DATA_64,
        DATA_CLOCK
    };
    enum {
        INTERRUPT = 1,
        INTERRUPT_AFTER_WRITE = 2
    };
    const uint32_t *dword = command->dword;
    unsigned data = mg_bits(dword[2], 31, 29);
    unsigned interrupt = mg_bits(dword[2], 26, 24);
    if (data > DATA_CLOCK)
        refuse(worker, command, " with this data source");
    mg_caches_fence(worker->queue->gpu);
    if (data != NO_DATA)
        mg_access_store(worker, mg_dword_pair(&dword[3]), data == DATA_32 ? 4 : 8,
                        data == DATA_CLOCK ? mg_clock_gpu_ticks() : mg_dword_pair(&dword[5]));
    if (interrupt == INTERRUPT || interrupt == INTERRUPT_AFTER_WRITE)
        mg_access_interrupt(worker, dword[7], dword[7] ? 32 : 0); /* The id is optional. */
}

static unsigned opcode_of(const struct command *command)
{
    return mg_bits(command->dword[0], 15, 8);
}

/* Returns false if the command has to wait. */
static bool execute(struct mg_worker *worker, const struct command *command)
{
    bool kernels_have_ended = worker->queue->schedule.unfinished == 0;
    switch (opcode_of(command)) {
    case NOP:
    case PRED_EXEC:
    case INDIRECT_BUFFER:
        return true;
    case EVENT_WRITE:
        if (kernels_have_ended)
            mg_caches_fence(worker->queue->gpu);
        return kernels_have_ended;
    case RELEASE_MEM:
        if (kernels_have_ended)
            release_mem(worker, command);
        return kernels_have_ended;
    case ACQUIRE_MEM:
        acquire_mem(worker, command);
        return true;
    case WRITE_DATA:
        write_data(worker, command);
        return true;
    case COPY_DATA:
        copy_data(worker, command);
        return true;
    case SET_SH_REG:
        set_sh_reg(worker, command);
        return true;
    case WAIT_REG_MEM:
        return wait_reg_mem(worker, command);
    case ATOMIC_MEM:
        return atomic_mem(worker, command);
    case DISPATCH_DIRECT:
    case DISPATCH_INDIRECT:
        return dispatch(worker, command, opcode_of(command) == DISPATCH_INDIRECT);
    default:
        refuse(worker, command, "");
    }
}

/* PRED_EXEC names the XCCs that run what follows. An AQL queue stands for all, and a PM4 queue for the first.
 */
static uint32_t dwords_skipped(const struct mg_queue *queue, const struct command *command)
{
    uint32_t xccs = mg_bits(command->dword[1], queue->type == MG_QUEUE_AQL ? 31 : 24, 24);
    return opcode_of(command) == PRED_EXEC && !xccs ? mg_bits(command->dword[1], 13, 0) : 0;
}

static void move_past(struct mg_worker *worker, const struct command *command)
{
    uint64_t buffer = mg_bits(mg_dword_pair(&command->dword[1]), 47, 2) << 2;
    mg_stream_advance(worker, command->length, buffer,
                      opcode_of(command) == INDIRECT_BUFFER ? mg_bits(command->dword[3], 19, 0) : 0);
    worker->budget -= COMMAND_COST;
}

/* Returns whether it finished a command. */
static bool run_next(struct mg_worker *worker)
{
    uint32_t header = mg_stream_peek(worker, 0);
    unsigned type = mg_bits(header, 31, 30);
    unsigned count = mg_bits(header, 29, 16);
    if (type == TYPE_FILLER || (type == TYPE_COMMAND && count == COUNT_OF_BARE_NOP)) {
        move_past(worker, &(struct command){.length = 1});
        return true;
    }
    if (type != TYPE_COMMAND)
        mg_worker_raise(worker, MG_EXCEPTION_VENDOR_PACKET_UNSUPPORTED, "0x%08x is not a PM4 header", header);

    struct command command = {.length = count + 2};
    if (!mg_stream_holds(worker, command.length))
        return false;
    for (uint64_t i = 0; i < mg_min(command.length, FIXED_DWORDS); i++)
        command.dword[i] = mg_stream_peek(worker, i);
    command.length += dwords_skipped(worker->queue, &command);
    if (!mg_stream_holds(worker, command.length) || !execute(worker, &command))
        return false;
    move_past(worker, &command);
    return true;
}

/* Returns whether the stream has no more commands. */
static bool run_stream(struct mg_worker *worker)
{
    const struct mg_stream *stream = &worker->queue->stream;
    while (worker->budget > 0 && !mg_stream_is_empty(stream) && run_next(worker))
        continue;
    return mg_stream_is_empty(stream);
}

bool mg_pm4_run_indirect(struct mg_worker *worker, const uint32_t command[4])
{
    if (mg_stream_is_empty(&worker->queue->stream)) {
        struct command call = {.dword = {command[0], command[1], command[2], command[3]}};
        if (opcode_of(&call) != INDIRECT_BUFFER)
            refuse(worker, &call, " at the start of an AQL packet");
        move_past(worker, &call);
    }
    return run_stream(worker);
}

/* The doorbell counts dwords, and the read pointer is a place in the ring. */
bool mg_pm4_process(struct mg_worker *worker)
{
    struct mg_queue *queue = worker->queue;
    queue->last_doorbell = mg_queue_read_doorbell(queue);
    queue->stream.write = mg_max(queue->stream.write, queue->last_doorbell);

    int64_t budget = worker->budget;
    queue->unfinished = !run_stream(worker);
    if (worker->budget < budget && queue->stream.depth == 0)
        mg_access_store(worker, queue->read_pointer, 4, queue->stream.read % (queue->settings.ring_size / 4));
    return worker->budget < budget;
}
