/* Recognises accesses that are encoded as plain ones, and that only the code after them shows to be more. */
#include "check/checkers.h"
#include "wave/tlb.h"

enum {
    /* From a load to the end of its loop, in instructions. The first poll is often a copy ahead of the loop.
     */
    REACH = 96,
};

struct decoded {
    uint64_t pc;
    struct mg_instruction instruction;
};

static enum mg_shape shape_of(const struct decoded *decoded)
{
    return mg_isa_op_info(decoded->instruction.op)->shape;
}

/* Decodes up to the next barrier, and returns how many instructions that is. */
static unsigned decode_from(struct mg_wave *wave, uint64_t pc, struct decoded code[REACH])
{
    unsigned count = 0;
    for (; count < REACH; pc += code[count++].instruction.size) {
        uint8_t bytes[MG_INSTRUCTION_MAX_BYTES];
        struct mg_instruction *instruction = &code[count].instruction;
        code[count].pc = pc;
        if (!mg_isa_decode_for_wave(mg_space_target(wave->tlb->space), wave->lanes, bytes,
                                    mg_tlb_read(wave->tlb, pc, bytes, sizeof bytes), instruction) ||
            instruction->op == MG_OP_s_barrier || instruction->op == MG_OP_s_endpgm)
            break;
    }
    return count;
}

static bool overlap(const struct mg_operand *a, const struct mg_operand *b)
{
    return a->kind == b->kind && a->index < b->index + b->dwords && b->index < a->index + a->dwords;
}

static bool moves_address(const struct mg_instruction *instruction, const struct mg_instruction *load)
{
    bool sets_constant = instruction->op == MG_OP_v_mov_b32 && !mg_plan_registers(&instruction->src[0]).count;
    return !sets_constant && (overlap(&instruction->dst, &load->memory.vaddr) ||
                              overlap(&instruction->dst, &load->memory.sbase) ||
                              overlap(&instruction->dst, &load->memory.soffset) ||
                              overlap(&instruction->dual.dst, &load->memory.vaddr));
}

/* A compiler would have taken any other load of an unchanging address out of a loop that stores nothing. */
static bool rereads(const struct decoded *loop, const struct decoded *end, const struct mg_instruction *poll)
{
    const struct mg_instruction *load = NULL;
    for (const struct decoded *step = loop; step < end && !load; step++)
        if (step->instruction.op == poll->op && step->instruction.memory.offset == poll->memory.offset)
            load = &step->instruction;
    for (const struct decoded *step = loop; step < end && load; step++)
        if (moves_address(&step->instruction, load) || shape_of(step) == MG_SHAPE_STORE ||
            shape_of(step) == MG_SHAPE_STORE2)
            return false;
    return load;
}

static bool examine(struct mg_wave *wave, uint64_t pc)
{
    struct decoded code[REACH], loop[REACH];
    unsigned count = decode_from(wave, pc, code);
    for (const struct decoded *step = code; step < code + count; step++) {
        if (step->instruction.op == MG_OP_s_sleep)
            return true;
        int16_t distance = (int16_t)step->instruction.simm16;
        if (shape_of(step) != MG_SHAPE_BRANCH || distance >= 0)
            continue;
        unsigned decoded = decode_from(wave, step->pc + 4 + (uint64_t)(distance * 4L), loop), length = 0;
        while (length < decoded && loop[length].pc != step->pc)
            length++;
        if (length < decoded && rereads(loop, loop + length, &code[0].instruction))
            return true;
    }
    return false;
}

bool mg_idiom_is_poll(struct mg_wave *wave, uint64_t pc)
{
    struct mg_polling_answer *answer = &mg_checked(wave)->group->polls[pc / 4 % MG_POLLING_ANSWERS];
    if (answer->pc != pc || answer->stamp != wave->tlb->stamp)
        *answer = (struct mg_polling_answer){pc, wave->tlb->stamp, examine(wave, pc)};
    return answer->polls;
}

bool mg_idiom_begins_compare_swap(struct mg_wave *wave, uint64_t pc)
{
    struct decoded code[REACH];
    unsigned count = decode_from(wave, pc, code);
    for (const struct decoded *step = code; step < code + count; step++)
        if (mg_isa_op_info(step->instruction.op)->flags & MG_OP_FLAG_COMPARE_SWAP &&
            step->instruction.format != MG_FORMAT_DS)
            return true;
    return false;
}

bool mg_idiom_fills_mailbox(struct mg_wave *wave, uint64_t pc)
{
    enum {
        MESSAGE_INTERRUPT = 1
    };
    struct decoded code[REACH];
    unsigned count = decode_from(wave, pc, code);
    for (const struct decoded *step = code + 1; step < code + count && shape_of(step) != MG_SHAPE_STORE;
         step++)
        if (step->instruction.op == MG_OP_s_sendmsg)
            return step->instruction.simm16 == MESSAGE_INTERRUPT;
    return false;
}
