/* The decoder and the disassembler. The first byte chooses the target and the wave size. */
#include <string.h>

#include "fuzz.h"
#include "isa/disassemble.h"

const unsigned fuzz_rounds = 300000;

bool fuzz_try(const uint8_t *bytes, size_t size)
{
    struct fuzz_input input = {bytes, size};
    unsigned choice = fuzz_take(&input, 1);
    enum mg_target target = choice % MG_TARGET_COUNT;
    unsigned lanes = choice & 0x80 ? 64 : mg_isa_usual_lanes(target);
    struct mg_instruction whole, again;
    if (!mg_isa_decode_for_wave(target, lanes, input.bytes, input.size, &whole)) {
        FUZZ_REQUIRE(whole.op == MG_OP_INVALID);
        return false;
    }
    FUZZ_REQUIRE(whole.size >= 4 && whole.size % 4 == 0 && whole.size <= input.size);

    /* It needs all of its own bytes, and none of the next instruction's. */
    FUZZ_REQUIRE(!mg_isa_decode_for_wave(target, lanes, input.bytes, whole.size - 1U, &again));
    FUZZ_REQUIRE(mg_isa_decode_for_wave(target, lanes, input.bytes, whole.size, &again));
    struct mg_instruction_text first = mg_isa_disassemble(&whole), second = mg_isa_disassemble(&again);
    FUZZ_REQUIRE(first.text[0] && strcmp(first.text, second.text) == 0);
    return true;
}

void fuzz_examples(fuzz_example_sink *add)
{
    static const struct __attribute__((packed)) {
        uint8_t target;
        uint32_t words[4];
    } examples[] = {
        {MG_GFX90A, {0xbea800ff, 0x10800000}},  /* s_mov_b32 */
        {MG_GFX942, {0xc04a0014, 0x00000200}},  /* s_store_dwordx4 */
        {MG_GFX942, {0xd28d0001, 0x000202c1}},  /* v_mbcnt_hi_u32_b32 */
        {MG_GFX950, {0x24020282}},              /* v_lshlrev_b32 */
        {MG_GFX950, {0xdc708300, 0x00280001}},  /* global_store_dword */
        {MG_GFX950, {0xd86c0000, 0x01000000}},  /* ds_read_b32 */
        {MG_GFX950, {0xd3c40000, 0x02020300}},  /* v_mfma_f32_32x32x2_f32 */
        {MG_GFX1100, {0xe0500000, 0x80000100}}, /* buffer_load_b32 */
        {MG_GFX1100, {0xca100102, 0x00010103}}, /* v_dual_mov_b32 */
        {MG_GFX1151, {0x7e0002fa, 0xff00e401}}, /* v_mov_b32 with DPP */
    };
    for (size_t i = 0; i < MG_COUNT(examples); i++)
        add(&examples[i], sizeof examples[i]);
}
