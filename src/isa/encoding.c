/* The encoding column of the rows, and the index that inverts it. */
#include "isa/encoding.h"

#include <assert.h>
#include <pthread.h>

#include "base/log.h"

#define MAX_OPCODES 1024

enum {
    GFX90A = 1 << MG_GFX90A,
    GFX942 = 1 << MG_GFX942,
    GFX950 = 1 << MG_GFX950,
    GFX1100 = 1 << MG_GFX1100,
    GFX1151 = 1 << MG_GFX1151,
    RDNA3 = GFX1100 | GFX1151,
    RDNA4 = 1 << MG_GFX1200 | 1 << MG_GFX1201,
    GFX1250 = 1 << MG_GFX1250,
    GFX12 = RDNA4 | GFX1250,
    RDNA = RDNA3 | GFX12, /* gfx1250 is no Radeon, but has their instructions. */
    CDNA3_UP = GFX942 | GFX950,
    CDNA = GFX90A | CDNA3_UP,
};

#define AS(targets, format, opcode, mnemonic)         \
    {                                                 \
        targets, MG_FORMAT_##format, opcode, mnemonic \
    }
#define ON(targets, format, opcode) AS(targets, format, opcode, NULL)

/* Each list ends with an entry for no target. */
static const struct mg_encoding *const encodings[MG_OP_COUNT] = {
    [MG_OP_INVALID] = (const struct mg_encoding[]){{0}},
#define OP(name, shape, operation, dst, src0, src1, src2, flags, ...) \
    [MG_OP_##name] = (const struct mg_encoding[]){__VA_ARGS__, {0}},
#include "isa/table/all.def"
#undef OP
};

static uint16_t by_opcode[MG_TARGET_COUNT][MG_FORMAT_COUNT][MAX_OPCODES];
static pthread_once_t indexed = PTHREAD_ONCE_INIT;

const struct mg_encoding *mg_isa_encoding(enum mg_op op, enum mg_target target)
{
    assert(op < MG_OP_COUNT && target < MG_TARGET_COUNT);
    for (const struct mg_encoding *encoding = encodings[op]; encoding->targets; encoding++) {
        if (encoding->targets & (1U << target))
            return encoding;
    }
    return NULL;
}

const char *mg_isa_mnemonic(enum mg_op op, enum mg_target target)
{
    const struct mg_encoding *encoding = mg_isa_encoding(op, target);
    return encoding && encoding->mnemonic ? encoding->mnemonic : mg_isa_op_info(op)->name;
}

bool mg_isa_is_short_only(enum mg_op op, enum mg_target target)
{
    bool is_gfx9 = mg_isa_features(target)->encoding == MG_ENCODING_GFX9;
    return mg_isa_op_info(op)->flags & (MG_OP_FLAG_SHORT_ONLY | (is_gfx9 ? 0 : MG_OP_FLAG_SHORT_ON_RDNA));
}

/* Two rows with one encoding end the first decode, and so every test. */
static void claim(enum mg_target target, enum mg_format format, unsigned opcode, enum mg_op op)
{
    assert(opcode < MAX_OPCODES);
    uint16_t *slot = &by_opcode[target][format][opcode];
    if (*slot != MG_OP_INVALID)
        mg_log_fatal("%s and %s have the same encoding on %s", mg_isa_op_info(*slot)->name,
                     mg_isa_op_info(op)->name, mg_isa_target_name(target));
    *slot = op;
}

/* The long forms of the short vector encodings lie among the VOP3 opcodes. */
static void index_encoding(enum mg_target target, enum mg_op op, const struct mg_encoding *encoding)
{
    unsigned first_vop1 = mg_isa_features(target)->encoding == MG_ENCODING_GFX9 ? 0x140 : 0x180;
    claim(target, encoding->format, encoding->opcode, op);
    if (mg_isa_is_short_only(op, target))
        return;
    if (encoding->format == MG_FORMAT_VOPC)
        claim(target, MG_FORMAT_VOP3, encoding->opcode, op);
    else if (encoding->format == MG_FORMAT_VOP2)
        claim(target, MG_FORMAT_VOP3, 0x100 + encoding->opcode, op);
    else if (encoding->format == MG_FORMAT_VOP1)
        claim(target, MG_FORMAT_VOP3, first_vop1 + encoding->opcode, op);
}

static void build_index(void)
{
    for (enum mg_op op = 0; op < MG_OP_COUNT; op++) {
        for (const struct mg_encoding *encoding = encodings[op]; encoding->targets; encoding++) {
            for (unsigned targets = encoding->targets; targets; targets &= targets - 1)
                index_encoding(__builtin_ctz(targets), op, encoding);
        }
    }
}

enum mg_op mg_isa_find_op(enum mg_target target, enum mg_format format, unsigned opcode)
{
    assert(target < MG_TARGET_COUNT && format < MG_FORMAT_COUNT && opcode < MAX_OPCODES);
    pthread_once(&indexed, build_index);
    return by_opcode[target][format][opcode];
}
