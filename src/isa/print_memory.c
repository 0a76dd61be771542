/* The operands and modifiers of memory instructions. */
#include <stdlib.h>

#include "isa/printer.h"

#define DEFAULT_DATA_FORMAT 1

static bool is_gfx9(const struct mg_printer *printer)
{
    return printer->features->encoding == MG_ENCODING_GFX9;
}

static void print_register(struct mg_printer *printer, const struct mg_operand *operand)
{
    mg_isa_print_operand(printer, operand, MG_TYPE_U32);
}

static void print_register_or_off(struct mg_printer *printer, const struct mg_operand *operand)
{
    mg_isa_print_separator(printer);
    mg_isa_print_value(printer, operand, MG_TYPE_U32);
}

/* The two values of a compare-and-swap are written as one run. */
static void print_data(struct mg_printer *printer)
{
    struct mg_operand data = printer->instruction->src[0];
    data.dwords += printer->instruction->src[1].dwords;
    print_register(printer, &data);
}

/* For formats in which data and result share a field. */
static void print_data_or_result(struct mg_printer *printer)
{
    if (printer->instruction->src[0].kind != MG_OPERAND_NONE)
        print_data(printer);
    else
        print_register(printer, &printer->instruction->dst);
}

static void print_atomic_hint(struct mg_printer *printer, unsigned hint, bool is_wide_scope)
{
    static const char *const names[8] = {NULL,         "RETURN",     "NT",         "NT_RETURN",
                                         "CASCADE_RT", "CASCADE_RT", "CASCADE_NT", "CASCADE_NT"};
    if (hint & 4 && !is_wide_scope)
        mg_isa_print(printer, " th:TH_ATOMIC_0x%x", hint);
    else
        mg_isa_print(printer, " th:TH_ATOMIC_%s", names[hint]);
}

static void print_hint(struct mg_printer *printer, unsigned hint, unsigned scope)
{
    static const char *const names[8] = {NULL, "NT", "HT", "BYPASS", "NT_RT", "RT_NT", "NT_HT", "NT_WB"};
    const struct mg_op_info *info = printer->info;
    bool writes = info->shape == MG_SHAPE_TENSOR
                      ? info->flags & MG_OP_FLAG_READS_LDS
                      : info->src[0] != MG_TYPE_NONE && info->shape != MG_SHAPE_ASYNC_LOAD;
    writes |= printer->instruction->op == MG_OP_tensor_save || printer->instruction->op == MG_OP_tensor_stop;
    if (writes && info->dst != MG_TYPE_NONE)
        print_atomic_hint(printer, hint, scope >= 2);
    else if (hint == 7 && !writes)
        mg_isa_print(printer, " th:0x7");
    else if (hint == 3 && scope != 3)
        mg_isa_print(printer, " th:TH_%s", writes ? "STORE_WB" : "LOAD_LU");
    else
        mg_isa_print(printer, " th:TH_%s_%s", writes ? "STORE" : "LOAD", names[hint]);
}

static void print_scope_and_hint(struct mg_printer *printer)
{
    static const char *const scopes[] = {NULL, "SE", "DEV", "SYS"};
    const typeof(printer->instruction->memory) *memory = &printer->instruction->memory;
    mg_isa_print_flag(printer, memory->scales_offset, "scale_offset");
    if (memory->hint)
        print_hint(printer, memory->hint, memory->scope);
    if (memory->scope)
        mg_isa_print(printer, " scope:SCOPE_%s", scopes[memory->scope]);
    mg_isa_print_flag(printer, memory->nv, "nv");
}

static void print_cache_policy(struct mg_printer *printer)
{
    const struct mg_instruction *instruction = printer->instruction;
    if (printer->features->cache_bits == MG_CACHE_BITS_SCOPE) {
        print_scope_and_hint(printer);
        return;
    }
    bool old_names = printer->features->cache_bits == MG_CACHE_BITS_GLC;
    if (old_names && printer->info->shape == MG_SHAPE_FENCE)
        return;
    mg_isa_print_flag(printer, instruction->memory.sc0, old_names ? "glc" : "sc0");
    mg_isa_print_flag(printer, instruction->memory.nt, old_names ? "slc" : "nt");
    mg_isa_print_flag(printer, instruction->memory.sc1,
                      !old_names         ? "sc1"
                      : is_gfx9(printer) ? "scc"
                                         : "dlc");
}

static void print_scalar_offset(struct mg_printer *printer)
{
    int32_t offset = printer->instruction->memory.offset;
    mg_isa_print(printer, "%s0x%x", offset < 0 ? "-" : "", abs(offset));
}

static void print_prefetch(struct mg_printer *printer)
{
    const struct mg_instruction *instruction = printer->instruction;
    print_register(printer, &instruction->memory.sbase);
    mg_isa_print_separator(printer);
    print_scalar_offset(printer);
    print_register(printer, &instruction->memory.soffset);
    mg_isa_print_separator(printer);
    mg_isa_print_constant(printer, instruction->simm16);
}

void mg_isa_print_smem(struct mg_printer *printer)
{
    const struct mg_instruction *instruction = printer->instruction;
    if (printer->info->flags & MG_OP_FLAG_PREFETCH) {
        print_prefetch(printer);
        return;
    }
    if (instruction->op == MG_OP_s_atc_probe || instruction->op == MG_OP_s_atc_probe_buffer) {
        mg_isa_print_separator(printer);
        mg_isa_print_constant(printer, instruction->simm16);
    }
    print_data_or_result(printer);
    print_register(printer, &instruction->memory.sbase);
    print_register(printer, &instruction->memory.soffset);
    if (instruction->memory.has_offset) {
        mg_isa_print(printer, instruction->memory.soffset.kind == MG_OPERAND_NONE ? ", " : " offset:");
        print_scalar_offset(printer);
    }
    if (printer->features->cache_bits == MG_CACHE_BITS_SCOPE) {
        print_scope_and_hint(printer);
    } else if (printer->info->shape != MG_SHAPE_NOTHING && printer->info->shape != MG_SHAPE_CONTROL) {
        mg_isa_print_flag(printer, instruction->memory.sc0, "glc");
        mg_isa_print_flag(printer, instruction->memory.sc1, "dlc");
    }
}

static void print_bit_swizzle(struct mg_printer *printer, unsigned keep, unsigned set, unsigned flip)
{
    const unsigned all = 31;
    unsigned group = all - keep + 1;
    if (keep == all && set == 0 && __builtin_popcount(flip) == 1) {
        mg_isa_print(printer, "SWAP,%u", flip);
    } else if (keep == all && set == 0 && flip != 0 && __builtin_popcount(flip + 1) == 1) {
        mg_isa_print(printer, "REVERSE,%u", flip + 1);
    } else if (group > 1 && __builtin_popcount(group) == 1 && set < group && flip == 0) {
        mg_isa_print(printer, "BROADCAST,%u,%u", group, set);
    } else {
        /* Each bit of the lane's number is cleared, inverted, preserved or set. */
        unsigned from_zero = set ^ flip;
        unsigned from_one = (keep | set) ^ flip;
        mg_isa_print(printer, "BITMASK_PERM,\"");
        for (int bit = 4; bit >= 0; bit--)
            mg_isa_print(printer, "%c", "0ip1"[(from_zero >> bit & 1) | (from_one >> bit & 1) << 1]);
        mg_isa_print(printer, "\"");
    }
}

static void print_swizzle(struct mg_printer *printer, unsigned pattern)
{
    if (pattern == 0 || (pattern >= 0x8100 && pattern < 0xc000)) {
        mg_isa_print_number(printer, "offset", (int)pattern);
        return;
    }
    mg_isa_print(printer, " offset:swizzle(");
    if (pattern >= 0xe000)
        mg_isa_print(printer, "FFT,%u", pattern & 31);
    else if (pattern >= 0xc000)
        mg_isa_print(printer, "ROTATE,%u,%u", pattern >> 10 & 1, pattern >> 5 & 31);
    else if (pattern >= 0x8000)
        mg_isa_print(printer, "QUAD_PERM,%u,%u,%u,%u", pattern & 3, pattern >> 2 & 3, pattern >> 4 & 3,
                     pattern >> 6 & 3);
    else
        print_bit_swizzle(printer, pattern & 31, pattern >> 5 & 31, pattern >> 10);
    mg_isa_print(printer, ")");
}

void mg_isa_print_ds(struct mg_printer *printer)
{
    const struct mg_instruction *instruction = printer->instruction;
    enum mg_shape shape = printer->info->shape;
    int32_t offset = instruction->memory.offset;
    unsigned first = (printer->info->flags & MG_OP_FLAG_COMPARE_FIRST) && is_gfx9(printer);
    print_register(printer, &instruction->dst);
    print_register(printer, &instruction->memory.vaddr);
    print_register(printer, &instruction->src[first]);
    print_register(printer, &instruction->src[1 - first]);
    if (shape == MG_SHAPE_LOAD2 || shape == MG_SHAPE_STORE2 || shape == MG_SHAPE_ATOMIC2) {
        mg_isa_print_number(printer, "offset0", offset & 0xff);
        mg_isa_print_number(printer, "offset1", offset >> 8);
    } else if (instruction->op == MG_OP_ds_swizzle_b32) {
        print_swizzle(printer, offset);
    } else {
        mg_isa_print_number(printer, "offset", offset);
    }
    mg_isa_print_flag(printer, instruction->memory.gds && (shape == MG_SHAPE_WAVE_SYNC || !is_gfx9(printer)),
                      "gds");
}

void mg_isa_print_flat(struct mg_printer *printer)
{
    const struct mg_instruction *instruction = printer->instruction;
    enum mg_shape shape = printer->info->shape;
    print_register(printer, shape == MG_SHAPE_ASYNC_LOAD ? &instruction->src[0] : &instruction->dst);
    if (!(printer->info->flags & MG_OP_FLAG_NO_ADDRESS))
        print_register_or_off(printer, &instruction->memory.vaddr);
    if (shape != MG_SHAPE_ASYNC_LOAD)
        print_data(printer);
    if (instruction->op == MG_OP_tensor_save && instruction->memory.sbase.kind == MG_OPERAND_NONE)
        mg_isa_print(printer, " null");
    else if (instruction->format == MG_FORMAT_FLAT)
        print_register(printer, &instruction->memory.sbase);
    else if (shape != MG_SHAPE_FENCE && instruction->op != MG_OP_tensor_stop)
        print_register_or_off(printer, &instruction->memory.sbase);
    mg_isa_print_number(printer, "offset", instruction->memory.offset);
    print_cache_policy(printer);
    mg_isa_print_flag(printer, instruction->memory.to_lds && shape == MG_SHAPE_LOAD, "lds");
}

static void print_buffer_format(struct mg_printer *printer, unsigned data, unsigned number)
{
    static const char *const data_formats[16] = {
        "INVALID",     "8",        "16",          "8_8",         "32",      "16_16",
        "10_11_11",    "11_11_10", "10_10_10_2",  "2_10_10_10",  "8_8_8_8", "32_32",
        "16_16_16_16", "32_32_32", "32_32_32_32", "RESERVED_15",
    };
    static const char *const number_formats[8] = {
        "UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "RESERVED_6", "FLOAT",
    };
    if (data == DEFAULT_DATA_FORMAT && number == 0)
        return;
    if (!is_gfx9(printer)) {
        mg_isa_print(printer, " format:[BUF_FMT_%s%s%s]", data_formats[data], data ? "_" : "",
                     data ? number_formats[number] : "");
        return;
    }
    mg_isa_print(printer, " format:[");
    if (data != DEFAULT_DATA_FORMAT)
        mg_isa_print(printer, "BUF_DATA_FORMAT_%s%s", data_formats[data], number != 0 ? "," : "");
    if (number != 0)
        mg_isa_print(printer, "BUF_NUM_FORMAT_%s", number_formats[number]);
    mg_isa_print(printer, "]");
}

void mg_isa_print_buffer(struct mg_printer *printer)
{
    const struct mg_instruction *instruction = printer->instruction;
    bool from_lds = instruction->op == MG_OP_buffer_store_lds_dword;
    print_data_or_result(printer);
    if (!from_lds && !(printer->info->flags & MG_OP_FLAG_NO_ADDRESS))
        print_register_or_off(printer, &instruction->memory.vaddr);
    print_register(printer, &instruction->memory.sbase);
    print_register(printer, &instruction->memory.soffset);
    if (instruction->format == MG_FORMAT_MTBUF)
        print_buffer_format(printer, instruction->memory.data_format, instruction->memory.number_format);
    mg_isa_print_flag(printer, instruction->memory.idxen, "idxen");
    mg_isa_print_flag(printer, instruction->memory.offen, "offen");
    mg_isa_print_number(printer, "offset", instruction->memory.offset);
    mg_isa_print_flag(printer, from_lds, "lds");
    print_cache_policy(printer);
    mg_isa_print_flag(printer, instruction->memory.to_lds && !from_lds, "lds");
    mg_isa_print_flag(printer, instruction->memory.tfe, "tfe");
}

/* A ray is a node, an extent and vectors of three. For the wider nodes, the extent comes with a mask, and
 * offsets of nodes take the place of the last vector. */
static unsigned ray_part_dwords(const struct mg_printer *printer, unsigned n, unsigned left)
{
    if (n == 0)
        return printer->info->flags & MG_OP_FLAG_WIDE_NODE ? 2 : 1;
    return n == 1 ? (printer->instruction->dst.dwords > 5 ? 2 : 1) : mg_min(left, 3);
}

/* Several registers, of which the last starts a run of all that remain. */
static void print_scattered_address(struct mg_printer *printer)
{
    const struct mg_instruction *instruction = printer->instruction;
    unsigned left = instruction->memory.vaddr.dwords;
    for (unsigned n = 0; left > 0; n++) {
        struct mg_operand part = {
            MG_OPERAND_VGPR, n + 1 == instruction->image.address_fields ? left : 1,
            n == 0 ? instruction->memory.vaddr.index : instruction->image.more_addresses[n - 1], 0};
        if (printer->info->flags & MG_OP_FLAG_RAY)
            part.dwords = ray_part_dwords(printer, n, left);
        mg_isa_print(printer, n == 0 ? ", [" : ", ");
        mg_isa_print_value(printer, &part, MG_TYPE_U32);
        left -= part.dwords;
    }
    mg_isa_print(printer, "]");
}

static void print_tensor(struct mg_printer *printer)
{
    const struct mg_instruction *instruction = printer->instruction;
    print_register(printer, &instruction->src[0]);
    print_register(printer, &instruction->src[1]);
    if (instruction->src[2].index != MG_SGPR_NULL || instruction->memory.sbase.index != MG_SGPR_NULL) {
        print_register(printer, &instruction->src[2]);
        print_register(printer, &instruction->memory.sbase);
    }
    print_cache_policy(printer);
}

void mg_isa_print_image(struct mg_printer *printer)
{
    static const char *const dimensions[8] = {"1D",       "2D",       "3D",      "CUBE",
                                              "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"};
    const struct mg_instruction *instruction = printer->instruction;
    if (printer->info->shape == MG_SHAPE_TENSOR) {
        print_tensor(printer);
        return;
    }
    print_data_or_result(printer);
    if (instruction->image.scattered)
        print_scattered_address(printer);
    else
        print_register(printer, &instruction->memory.vaddr);
    print_register(printer, &instruction->memory.sbase);
    print_register(printer, &instruction->image.sampler);
    if (printer->info->flags & MG_OP_FLAG_RAY) {
        mg_isa_print_flag(printer, instruction->image.a16, "a16");
        return;
    }
    if (instruction->image.dmask != 0)
        mg_isa_print(printer, " dmask:0x%x", instruction->image.dmask);
    if (!is_gfx9(printer))
        mg_isa_print(printer, " dim:SQ_RSRC_IMG_%s", dimensions[instruction->image.dimension]);
    mg_isa_print_flag(printer, instruction->image.unorm, "unorm");
    print_cache_policy(printer);
    mg_isa_print_flag(printer, instruction->image.r128, "r128");
    mg_isa_print_flag(printer, instruction->image.a16, "a16");
    mg_isa_print_flag(printer, instruction->memory.tfe, "tfe");
    mg_isa_print_flag(printer, instruction->image.lwe, "lwe");
    mg_isa_print_flag(printer, instruction->image.da, "da");
    mg_isa_print_flag(printer, instruction->image.d16, "d16");
}
