/* Lists the hazards on all paths through a function, whether or not a wave would take them. */
#include "cli/hazards.h"

#include <stdio.h>

#include "isa/disassemble.h"
#include "isa/hazard_scan.h"

struct code {
    enum mg_target target;
    unsigned lanes;
    const struct mg_symbol *function;
    json_t *hazards;
    size_t certain;
};

static bool decode(void *context, uint64_t pc, struct mg_instruction *instruction)
{
    const struct code *code = context;
    uint64_t offset = pc - code->function->address;
    return offset < code->function->size &&
           mg_isa_decode_for_wave(code->target, code->lanes, code->function->bytes + offset,
                                  code->function->size - offset, instruction);
}

static void add(struct code *code, const char *kind, struct mg_hazard_text text, bool is_doubtful,
                const uint64_t *places, size_t count)
{
    json_t *instructions = json_array();
    struct mg_instruction instruction;
    for (size_t i = 0; i < count && decode(code, places[i], &instruction); i++)
        json_array_append_new(instructions, json_pack("{s:I, s:s}", "address", (json_int_t)places[i], "text",
                                                      mg_isa_disassemble(&instruction).text));
    if (!code->hazards)
        code->hazards = json_array();
    json_array_append_new(code->hazards, json_pack("{s:s, s:b, s:s, s:s, s:o}", "kind", kind, "certain",
                                                   !is_doubtful, "message", text.problem, "advice",
                                                   text.remedy, "instructions", instructions));
    code->certain += !is_doubtful;
}

json_t *mg_cli_find_hazards(enum mg_target target, unsigned lanes, const struct mg_symbol *function,
                            const mg_allocation *allocation, size_t *certain)
{
    struct code code = {.target = target, .lanes = lanes, .function = function};
    struct mg_hazard_scan scan;
    mg_isa_begin_scan(&scan, decode, &code);
    uint8_t msbs = 0; /* As the instructions before it in memory leave them. */
    for (uint64_t pc = function->address, size; pc - function->address < function->size; pc += size) {
        const struct mg_usage *usage = mg_isa_scan_usage(&scan, pc, msbs);
        size = usage ? usage->size : sizeof(uint32_t);
        if (!usage)
            continue;
        msbs = usage->msbs_after;
        struct mg_excess excess;
        if (allocation && mg_isa_find_excess(target, lanes, *allocation, usage, &excess))
            add(&code, "unallocated-register", mg_isa_explain_excess(&excess, target), excess.is_doubtful,
                &pc, 1);
        struct mg_hazard_source source;
        struct mg_hazard hazard;
        if (mg_isa_begin_hazard(&source, target, usage, pc, true) &&
            mg_isa_scan_from(&scan, &source, &hazard))
            add(&code, "missing-wait-states", mg_isa_explain_hazard(&hazard),
                hazard.grounds != MG_HAZARD_CERTAIN, (uint64_t[]){hazard.first_pc, hazard.second_pc}, 2);
    }
    *certain += code.certain;
    return code.hazards;
}

void mg_cli_print_hazards(const json_t *hazards)
{
    size_t i, n;
    const json_t *hazard, *instruction;
    json_array_foreach (hazards, i, hazard) {
        printf("  %s%s\n", json_is_true(json_object_get(hazard, "certain")) ? "" : "doubtful: ",
               mg_json_get_text(hazard, "message"));
        json_array_foreach (json_object_get(hazard, "instructions"), n, instruction)
            printf("  %8llx: %s\n", json_integer_value(json_object_get(instruction, "address")),
                   mg_json_get_text(instruction, "text"));
        printf("    %s\n", mg_json_get_text(hazard, "advice"));
    }
}
