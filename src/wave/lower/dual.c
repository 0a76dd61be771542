/* The steps of a VOPD: its two instructions, in an order in which neither sees the other's result. */
#include "wave/lower/lower.h"

static bool reads_result(const struct mg_instruction *reader, const struct mg_instruction *writer)
{
    for (unsigned n = 0; n < 3; n++)
        if (mg_lower_overlap(&reader->src[n], &writer->dst))
            return true;
    return false;
}

static bool lower_half(struct mg_lowering *lowering, const struct mg_instruction *half)
{
    lowering->instruction = *half;
    lowering->info = mg_isa_op_info(half->op);
    return mg_lower_vector_instruction(lowering);
}

bool mg_lower_dual(struct mg_lowering *lowering)
{
    struct mg_instruction first = lowering->instruction, second = mg_isa_second_of_dual(&first);
    if (!reads_result(&second, &first))
        return lower_half(lowering, &first) && lower_half(lowering, &second);
    if (!reads_result(&first, &second))
        return lower_half(lowering, &second) && lower_half(lowering, &first);

    unsigned dwords = first.dst.dwords;
    uint32_t result = mg_lower_register(&first.dst), held = mg_lower_temporary(lowering, dwords);
    first.dst = mg_lower_held_in(held);
    bool lowered = lower_half(lowering, &first) && lower_half(lowering, &second);
    mg_lower_move(lowering, result, held, dwords);
    return lowered;
}
