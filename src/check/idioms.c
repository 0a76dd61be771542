/* Recognises accesses that are encoded as plain ones, and that only the code after them shows to be more. */
#include "check/idioms.h"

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
            mg_isa_op_info(instruction->op)->flags & MG_OP_FLAG_ARRIVES || instruction->op == MG_OP_s_endpgm)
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

static bool is_plain(const struct mg_instruction *load)
{
    return !load->memory.sc0 && !load->memory.sc1 && !load->memory.nt;
}

/* The copy ahead of the loop may be a scalar load, and the one inside it a vector load. */
static bool is_same_load(const struct mg_instruction *a, const struct mg_instruction *b)
{
    return mg_isa_op_info(a->op)->shape == mg_isa_op_info(b->op)->shape && a->dst.dwords == b->dst.dwords &&
           (a->format == MG_FORMAT_DS) == (b->format == MG_FORMAT_DS) &&
           a->memory.offset == b->memory.offset && is_plain(a) == is_plain(b);
}

/* A compiler would have taken any other plain load of an unchanging address out of a loop that stores
 * nothing. It may have taken a poll out too, and left a loop that only sleeps. */
static bool waits_for(const struct decoded *loop, const struct decoded *end,
                      const struct mg_instruction *poll)
{
    const struct mg_instruction *load = NULL;
    bool sleeps = false, loads = false;
    for (const struct decoded *step = loop; step < end; step++) {
        const struct mg_instruction *instruction = &step->instruction;
        if (!load && is_same_load(instruction, poll))
            load = instruction;
        sleeps |= instruction->op == MG_OP_s_sleep;
        loads |= shape_of(step) == MG_SHAPE_LOAD || shape_of(step) == MG_SHAPE_ATOMIC;
    }
    if (sleeps)
        return load || !loads;
    if (load && load->op != poll->op && poll->format != MG_FORMAT_SMEM)
        return false;
    for (const struct decoded *step = loop; step < end && load; step++)
        if (moves_address(&step->instruction, load) ||
            (is_plain(poll) && (shape_of(step) == MG_SHAPE_STORE || shape_of(step) == MG_SHAPE_STORE2)))
            return false;
    return load;
}

/* The registers whose values depend on a load. */
struct dependents {
    bool registers[MG_REGISTERS];
    bool has_branched; /* A later write may then be on another path. */
};

static void mark(struct dependents *dependents, struct mg_registers registers, bool value)
{
    for (unsigned i = 0; i < registers.count; i++)
        dependents->registers[registers.first + i] = value;
}

static bool depends(const struct dependents *dependents, const struct mg_operand *operand)
{
    struct mg_registers registers = mg_plan_registers(operand);
    return registers.count && dependents->registers[registers.first];
}

/* Follows the value through an instruction, and returns whether that compares it. */
static bool compares(struct dependents *dependents, const struct decoded *step)
{
    struct mg_instruction_plan plan = {.instruction = step->instruction};
    mg_plan_list_registers(&plan);
    enum mg_shape shape = shape_of(step);
    bool reads = false;
    for (unsigned i = 0; i < plan.read_count; i++)
        for (unsigned n = 0; n < plan.reads[i].count; n++)
            reads |= dependents->registers[plan.reads[i].first + n];
    for (unsigned i = 0; i < plan.write_count; i++)
        if (reads || !dependents->has_branched || shape == MG_SHAPE_LOAD)
            mark(dependents, plan.writes[i], reads && shape != MG_SHAPE_LOAD);
    dependents->has_branched |= shape == MG_SHAPE_BRANCH;
    return reads && (shape == MG_SHAPE_COMPARE || shape == MG_SHAPE_DOUBLE_COMPARE ||
                     shape == MG_SHAPE_SCALAR_COMPARE);
}

static void examine_loop(struct mg_wave *wave, const struct decoded *branch,
                         const struct mg_instruction *load, struct dependents dependents,
                         struct mg_idioms *idioms)
{
    struct decoded loop[REACH];
    unsigned length = 0;
    unsigned decoded =
        decode_from(wave, branch->pc + 4 + (uint64_t)((int16_t)branch->instruction.simm16 * 4L), loop);
    for (; length < decoded && loop[length].pc != branch->pc; length++)
        idioms->is_tested |= compares(&dependents, &loop[length]);
    if (length == decoded || !waits_for(loop, loop + length, load))
        return;
    idioms->polls = true;
    for (const struct decoded *step = loop; step < loop + length; step++) {
        struct mg_cache_operation operation = mg_coherence_operation(&step->instruction);
        if (load->format == MG_FORMAT_SMEM)
            operation.invalidates = operation.invalidates_scalar ? MG_SCOPE_AGENT : MG_SCOPE_WAVE;
        idioms->loop_invalidates = (uint8_t)mg_max(idioms->loop_invalidates, operation.invalidates);
    }
}

/* A loop of compare-and-swap starts with a plain load, and so does `if (*p < value) atomicMax(p, value)`. */
static bool checks_guess(const struct mg_instruction *atomic, const struct mg_instruction *load,
                         struct mg_idioms idioms)
{
    const struct mg_operand *base = &load->memory.sbase;
    bool is_alike = atomic->memory.offset == load->memory.offset &&
                    (base->kind == MG_OPERAND_NONE ? atomic->memory.sbase.kind == MG_OPERAND_NONE
                                                   : overlap(base, &atomic->memory.sbase));
    return (atomic->format == MG_FORMAT_DS) == (load->format == MG_FORMAT_DS) &&
           (mg_isa_op_info(atomic->op)->flags & MG_OP_FLAG_COMPARE_SWAP || (idioms.is_tested && is_alike));
}

struct mg_idioms mg_idioms_examine(struct mg_wave *wave, uint64_t pc)
{
    struct decoded code[REACH];
    struct mg_idioms idioms = {.is_known = true};
    unsigned count = decode_from(wave, pc, code);
    if (!count)
        return idioms;
    const struct mg_instruction *load = &code[0].instruction;
    struct dependents dependents = {0};
    bool swaps = false;
    mark(&dependents, mg_plan_registers(&load->dst), true);
    for (const struct decoded *step = code + 1; step < code + count; step++) {
        const struct mg_instruction *instruction = &step->instruction;
        idioms.is_pointer |= load->dst.dwords == 2 && shape_of(step) == MG_SHAPE_LOAD &&
                             (depends(&dependents, &instruction->memory.vaddr) ||
                              depends(&dependents, &instruction->memory.sbase));
        idioms.is_tested |= compares(&dependents, step);
        /* Its loop may be out of reach. Only for a plain load of global memory would a wrong guess hide much.
         */
        idioms.polls |= instruction->op == MG_OP_s_sleep && (!is_plain(load) || load->format == MG_FORMAT_DS);
        idioms.precedes_atomic |=
            shape_of(step) == MG_SHAPE_ATOMIC && checks_guess(instruction, load, idioms);
        swaps |= mg_isa_op_info(instruction->op)->flags & MG_OP_FLAG_COMPARE_SWAP &&
                 instruction->format != MG_FORMAT_DS;
        if (shape_of(step) == MG_SHAPE_BRANCH && (int16_t)instruction->simm16 < 0)
            examine_loop(wave, step, load, dependents, &idioms);
    }
    /* A loop around a compare-and-swap rereads its first guess too. */
    idioms.polls &= idioms.is_tested && !(swaps && is_plain(load) && load->format != MG_FORMAT_DS);
    idioms.precedes_atomic &= !idioms.polls;
    return idioms;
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
