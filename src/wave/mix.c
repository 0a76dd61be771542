/* Sorts the instructions of a block into classes, once for each block. */
#include "wave/mix.h"

#include "wave/notes.h"

const char *mg_mix_class_name(enum mg_mix_class class)
{
    static const char *const names[MG_MIX_CLASSES] = {
        [MG_MIX_MATRIX] = "matrix", [MG_MIX_VECTOR] = "vector",
        [MG_MIX_SCALAR] = "scalar", [MG_MIX_VECTOR_MEMORY] = "vector_memory",
        [MG_MIX_LDS] = "lds",       [MG_MIX_SCALAR_MEMORY] = "scalar_memory",
        [MG_MIX_BRANCH] = "branch", [MG_MIX_CONTROL] = "control",
    };
    return names[class];
}

enum mg_mix_class mg_mix_class_of(const struct mg_instruction *instruction)
{
    enum mg_shape shape = mg_isa_op_info(instruction->op)->shape;
    if (shape >= MG_SHAPE_MATRIX && shape <= MG_SHAPE_SPARSE_WMMA)
        return MG_MIX_MATRIX;
    if (shape == MG_SHAPE_BRANCH || instruction->op == MG_OP_s_setpc_b64 ||
        instruction->op == MG_OP_s_swappc_b64 || instruction->op == MG_OP_s_call_b64)
        return MG_MIX_BRANCH;
    switch (instruction->format) {
    case MG_FORMAT_SOPP:
        return MG_MIX_CONTROL;
    case MG_FORMAT_SOP1:
    case MG_FORMAT_SOP2:
    case MG_FORMAT_SOPK:
    case MG_FORMAT_SOPC:
        return shape == MG_SHAPE_NOTHING ? MG_MIX_CONTROL : MG_MIX_SCALAR;
    case MG_FORMAT_SMEM:
        return MG_MIX_SCALAR_MEMORY;
    case MG_FORMAT_DS:
        return MG_MIX_LDS;
    case MG_FORMAT_FLAT:
    case MG_FORMAT_GLOBAL:
    case MG_FORMAT_SCRATCH:
    case MG_FORMAT_MUBUF:
    case MG_FORMAT_MTBUF:
    case MG_FORMAT_MIMG:
        return MG_MIX_VECTOR_MEMORY;
    default:
        return MG_MIX_VECTOR;
    }
}

/* Code can be executable without being readable, which mg_tlb_read would need. */
static size_t fetch(struct mg_tlb *tlb, uint64_t pc, uint8_t bytes[MG_INSTRUCTION_MAX_BYTES])
{
    size_t size = 0;
    for (const void *dword;
         size < MG_INSTRUCTION_MAX_BYTES && (dword = mg_tlb_translate(tlb, pc + size, MG_EXECUTE, NULL));
         size += sizeof(uint32_t))
        __builtin_memcpy(bytes + size, dword, sizeof(uint32_t));
    return size;
}

static struct mg_mix classify(const struct mg_wave *wave, uint64_t pc, uint32_t instructions)
{
    struct mg_mix mix = {0};
    for (uint32_t i = 0; i < instructions && pc % sizeof(uint32_t) == 0; i++) {
        uint8_t bytes[MG_INSTRUCTION_MAX_BYTES];
        struct mg_instruction instruction;
        if (!mg_isa_decode_for_wave(mg_space_target(wave->tlb->space), wave->lanes, bytes,
                                    fetch(wave->tlb, pc, bytes), &instruction))
            break;
        mix.counts[mg_mix_class_of(&instruction)]++;
        pc += instruction.size;
    }
    return mix;
}

void mg_mix_add_block(struct mg_mix *mix, const struct mg_wave *wave, uint64_t pc, uint32_t instructions)
{
    uint64_t subject = pc | (uint64_t)instructions << 48; /* Addresses have 48 bits. */
    const struct mg_mix *own = mg_notes_find(wave->tlb, subject);
    if (!own) {
        struct mg_mix found = classify(wave, pc, instructions);
        own = mg_notes_add(wave->tlb, subject, &found, sizeof found);
    }
    for (unsigned i = 0; i < MG_MIX_CLASSES; i++)
        mix->counts[i] += own->counts[i];
}
