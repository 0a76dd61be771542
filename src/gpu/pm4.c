/* The PM4 commands that act on memory and caches. */
#include "gpu/pm4.h"

#include "base/clock.h"
#include "gpu/access.h"
#include "gpu/device.h"
#include "gpu/queue.h"

enum opcode {
    NOP = 0x10,
    ATOMIC_MEM = 0x1e,
    PRED_EXEC = 0x23,
    WRITE_DATA = 0x37,
    WAIT_REG_MEM = 0x3c,
    INDIRECT_BUFFER = 0x3f,
    EVENT_WRITE = 0x46,
    RELEASE_MEM = 0x49,
    ACQUIRE_MEM = 0x58,
};

enum {
    TYPE_FILLER = 2,
    TYPE_COMMAND = 3,
    COUNT_OF_BARE_NOP = 0x3fff,
    FIXED_DWORDS = 9, /* The most that any command here has before its variable part. */
};

struct command {
    uint64_t address;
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
    enum {
        INVALIDATE_INSTRUCTIONS = 1 << 29
    };
    if (command->dword[1] & INVALIDATE_INSTRUCTIONS) {
        struct mg_space *space = worker->queue->gpu->space;
        mg_tlb_leave(worker->tlb);
        mg_space_invalidate_code(space);
        mg_tlb_enter(worker->tlb, space);
    }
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
        mg_access_store(worker, to, 4, mg_access_load(worker, command->address + i * 4, 4));
        to += command->dword[1] & SAME_ADDRESS ? 0 : 4;
    }
}

static bool wait_reg_mem(struct mg_worker *worker, const struct command *command)
{
    enum {
        IN_MEMORY = 1 << 4
    };
    const uint32_t *dword = command->dword;
    if (!(dword[1] & IN_MEMORY))
        refuse(worker, command, " on a register");
    return mg_access_poll(worker, mg_dword_pair(&dword[2]), dword[5], mg_bits(dword[1], 2, 0), dword[4]);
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
    if (data != NO_DATA)
        mg_access_store(worker, mg_dword_pair(&dword[3]), data == DATA_32 ? 4 : 8,
                        data == DATA_CLOCK ? mg_clock_gpu_ticks() : mg_dword_pair(&dword[5]));
    if (interrupt == INTERRUPT || interrupt == INTERRUPT_AFTER_WRITE)
        mg_access_interrupt(worker, dword[7], 32);
}

static bool must_drain_first(const struct command *command)
{
    unsigned opcode = mg_bits(command->dword[0], 15, 8);
    return opcode == EVENT_WRITE || opcode == RELEASE_MEM;
}

/* Returns false if the command has to wait. */
static bool execute(struct mg_worker *worker, const struct command *command)
{
    if (must_drain_first(command) && worker->queue->aql.retired != worker->queue->aql.launched)
        return false;
    switch (mg_bits(command->dword[0], 15, 8)) {
    case NOP:
    case PRED_EXEC: /* It picks the XCCs that run what follows, and one processor stands for them all. */
    case EVENT_WRITE:
        return true;
    case ACQUIRE_MEM:
        acquire_mem(worker, command);
        return true;
    case WRITE_DATA:
        write_data(worker, command);
        return true;
    case RELEASE_MEM:
        release_mem(worker, command);
        return true;
    case WAIT_REG_MEM:
        return wait_reg_mem(worker, command);
    case ATOMIC_MEM:
        return atomic_mem(worker, command);
    default:
        refuse(worker, command, "");
    }
}

/* Returns false for padding, which has a length and nothing else. */
static bool fetch(struct mg_worker *worker, const struct mg_pm4_stream *stream, struct command *command)
{
    uint32_t header = mg_access_load(worker, stream->address, 4);
    unsigned type = mg_bits(header, 31, 30);
    unsigned count = mg_bits(header, 29, 16);
    *command = (struct command){.address = stream->address, .length = 1};
    if (type == TYPE_FILLER || (type == TYPE_COMMAND && count == COUNT_OF_BARE_NOP))
        return false;
    command->length = count + 2;
    if (type != TYPE_COMMAND || command->length > (stream->end - stream->address) / 4)
        mg_worker_raise(worker, MG_EXCEPTION_VENDOR_PACKET_UNSUPPORTED,
                        "0x%08x is not the header of a PM4 command that fits in its buffer", header);
    mg_access_read(worker, stream->address, command->dword, mg_min(command->length, FIXED_DWORDS) * 4);
    return true;
}

bool mg_pm4_run_indirect(struct mg_worker *worker, struct mg_pm4_stream *stream, const uint32_t command[4])
{
    if (stream->address == stream->end) {
        if (mg_bits(command[0], 15, 8) != INDIRECT_BUFFER)
            mg_worker_raise(worker, MG_EXCEPTION_VENDOR_PACKET_UNSUPPORTED,
                            "a PM4 packet starts with 0x%08x, not with an INDIRECT_BUFFER command",
                            command[0]);
        stream->address = mg_bits(mg_dword_pair(&command[1]), 47, 2) << 2;
        stream->end = stream->address + mg_bits(command[3], 19, 0) * 4;
    }
    while (stream->address < stream->end) {
        struct command next;
        worker->queue->packet_address = stream->address;
        if (fetch(worker, stream, &next) && !execute(worker, &next))
            return false;
        stream->address += (uint64_t)next.length * 4;
    }
    return true;
}
