/* Applies the rules of hazards to the instructions that follow one. */
#include "isa/hazard.h"

#include <pthread.h>
#include <stdio.h>

#include "base/macros.h"
#include "isa/hazard_rules.h"

enum {
    LONGEST_NOP = 16,
    CLASS_BITS = 32,
};

/* What an instruction may take beyond its own wait state of four cycles. These only decide whether a hazard
 * is certain, and are large enough that none is in aiter's and Tensile's assembly, which is right on GPUs. */
enum {
    MARGIN = 1, /* Once, if anything at all stands between the two. */
    ISSUE_STALL = 1,
    QUARTER_RATE_STALL = 3,
    TAKEN_BRANCH_STALL = 4,
    ENDLESS_STALL = 2 * MG_HAZARD_REACH,

    /* An MFMA reads this many registers of a factor at once, and the rest of a wider one later. */
    MFMA_FIRST_REGISTERS = 4,
    LATE_READ_STALL = 2,
};

/* Sets of rules, so that an instruction is compared with only the few that can concern it. */
static struct {
    uint64_t by_target[MG_TARGET_COUNT], by_first[CLASS_BITS], by_second[CLASS_BITS], by_first_use[MG_USES];
    uint64_t doubtful, ending_with_wait;
} sets;

static void add_to_sets(uint64_t *by_bit, uint32_t bits, uint64_t rule)
{
    for (; bits; bits &= bits - 1)
        by_bit[__builtin_ctz(bits)] |= rule;
}

static uint64_t unite_sets(const uint64_t *by_bit, uint32_t bits)
{
    uint64_t rules = 0;
    for (; bits; bits &= bits - 1)
        rules |= by_bit[__builtin_ctz(bits)];
    return rules;
}

static void make_sets(void)
{
    for (unsigned n = 0; n < mg_hazard_rule_count; n++) {
        const struct mg_hazard_rule *rule = &mg_hazard_rules[n];
        uint64_t bit = UINT64_C(1) << n;
        for (enum mg_target target = 0; target < MG_TARGET_COUNT; target++)
            sets.by_target[target] |= rule->biased_wait_states[target] ? bit : 0;
        add_to_sets(sets.by_first, rule->first.classes, bit);
        add_to_sets(sets.by_second, rule->second.classes, bit);
        add_to_sets(sets.by_first_use, rule->first.uses, bit);
        sets.doubtful |= rule->flags & (MG_RULE_ONLY_BY_LLVM | MG_RULE_IGNORED) ? bit : 0;
        sets.ending_with_wait |= rule->flags & MG_RULE_ENDS_WITH_WAIT ? bit : 0;
    }
}

bool mg_isa_begin_hazard(struct mg_hazard_source *source, enum mg_target target, const struct mg_usage *usage,
                         uint64_t pc, bool with_doubtful)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_sets);
    uint64_t rules = sets.by_target[target] & unite_sets(sets.by_first, usage->classes) &
                     unite_sets(sets.by_first_use, usage->uses) & ~(with_doubtful ? 0 : sets.doubtful);
    for (uint64_t rest = rules; rest; rest &= rest - 1)
        if (mg_hazard_rules[__builtin_ctzll(rest)].first.except & usage->classes)
            rules ^= rest & -rest;
    if (rules)
        *source = (struct mg_hazard_source){.usage = *usage,
                                            .pc = pc,
                                            .next_pc = pc + usage->size,
                                            .rules = rules,
                                            .target = target,
                                            .with_doubtful = with_doubtful};
    return rules;
}

static unsigned needed_by(const struct mg_hazard_rule *rule, const struct mg_hazard_source *source)
{
    return (unsigned)(rule->biased_wait_states[source->target] - MG_RULE_BIAS +
                      (rule->flags & MG_RULE_PLUS_PASSES ? source->usage.passes : 0));
}

static unsigned present_for(const struct mg_hazard_rule *rule, const struct mg_hazard_source *source)
{
    return rule->flags & MG_RULE_COUNTS_VALU ? source->valu : source->wait_states;
}

static bool is_met(const struct mg_hazard_rule *rule, const struct mg_hazard_source *source)
{
    return present_for(rule, source) + source->matrix_stall >= needed_by(rule, source);
}

static bool may_be_met(const struct mg_hazard_rule *rule, const struct mg_hazard_source *source,
                       unsigned more)
{
    unsigned stall = rule->flags & MG_RULE_COUNTS_VALU ? 0 : source->possible_stall + more;
    return present_for(rule, source) + source->matrix_stall + stall >= needed_by(rule, source);
}

/* A bit for each of `own` that is also in `other`. */
static uint32_t overlap(struct mg_used_registers own, struct mg_used_registers other)
{
    uint64_t start = mg_max(own.first, other.first);
    uint64_t end = mg_min(own.first + own.count, other.first + other.count);
    return start < end ? (uint32_t)(((UINT64_C(1) << (end - start)) - 1) << (start - own.first)) : 0;
}

static bool suits_rule(const struct mg_hazard_rule *rule, struct mg_used_registers own,
                       struct mg_used_registers other)
{
    bool are_same = own.first == other.first && own.count == other.count;
    return !(rule->flags & (are_same ? MG_RULE_NOT_SAME_REGISTERS : MG_RULE_SAME_REGISTERS));
}

/* Fills in what the hazard says of its register. */
static bool find_dependency(const struct mg_hazard_rule *rule, const struct mg_hazard_source *source,
                            const struct mg_usage *next, struct mg_hazard *hazard)
{
    for (uint32_t firsts = rule->first.uses & source->usage.uses; firsts; firsts &= firsts - 1) {
        enum mg_use first = (enum mg_use)__builtin_ctz(firsts);
        struct mg_used_registers own = source->usage.registers[first];
        uint32_t current = first < MG_WRITING_USES ? ~source->overwritten[first] : UINT32_MAX;
        /* Reads come last, and are the better explanation. */
        for (uint32_t seconds = rule->second.uses & next->uses; seconds;) {
            enum mg_use second = (enum mg_use)(31 - __builtin_clz(seconds));
            seconds ^= 1U << second;
            uint32_t shared = overlap(own, next->registers[second]) & current;
            if (shared && suits_rule(rule, own, next->registers[second])) {
                hazard->register_number = (uint16_t)(own.first + __builtin_ctz(shared));
                hazard->first_writes = first < MG_WRITING_USES;
                hazard->second_writes = second < MG_WRITING_USES;
                return true;
            }
        }
    }
    return false;
}

static bool is_read_late(const struct mg_usage *reader, unsigned number)
{
    for (enum mg_use use = MG_USE_SOURCE0; use < MG_USE_CARRY; use++)
        if (number - reader->registers[use].first <
            mg_min(reader->registers[use].count, MFMA_FIRST_REGISTERS))
            return false;
    return reader->classes & MG_CLASS_MFMA;
}

static enum mg_hazard_grounds grounds_of(const struct mg_hazard_rule *rule,
                                         const struct mg_hazard_source *source, const struct mg_usage *next,
                                         unsigned number)
{
    if (rule->flags & MG_RULE_ONLY_BY_LLVM)
        return MG_HAZARD_BY_LLVM;
    bool is_late = number >= MG_USED_FIRST_VGPR && is_read_late(next, number);
    return rule->flags & MG_RULE_IGNORED || may_be_met(rule, source, is_late ? LATE_READ_STALL : 0)
               ? MG_HAZARD_BY_MANUAL
               : MG_HAZARD_CERTAIN;
}

static bool breaks_rule(const struct mg_hazard_rule *rule, const struct mg_hazard_source *source,
                        const struct mg_usage *next, struct mg_hazard *hazard)
{
    if (is_met(rule, source) || rule->second.except & next->classes ||
        (rule->flags & MG_RULE_OTHER_OPCODE && next->op == source->usage.op))
        return false;
    hazard->shares_no_register = rule->flags & MG_RULE_ANY_REGISTERS;
    if (!hazard->shares_no_register && !find_dependency(rule, source, next, hazard))
        return false;
    hazard->needed = (uint8_t)needed_by(rule, source);
    hazard->present = (uint8_t)present_for(rule, source);
    hazard->counts_only_valu = rule->flags & MG_RULE_COUNTS_VALU;
    hazard->ends_with_wait = rule->flags & MG_RULE_ENDS_WITH_WAIT;
    hazard->grounds = grounds_of(rule, source, next, hazard->register_number);
    return source->with_doubtful || hazard->grounds == MG_HAZARD_CERTAIN;
}

static bool is_worse(const struct mg_hazard *hazard, const struct mg_hazard *other)
{
    if (hazard->grounds != other->grounds)
        return hazard->grounds < other->grounds;
    return hazard->needed - hazard->present > other->needed - other->present;
}

/* On RDNA, a memory instruction waits for all earlier VALU results, and so does a va_vdst of 0. */
static bool awaits_valu(const struct mg_usage *usage)
{
    return usage->classes & MG_CLASS_MEMORY ||
           (usage->op == MG_OP_s_waitcnt_depctr && mg_bits(usage->simm16, 15, 12) == 0);
}

static bool awaits_stores(const struct mg_usage *usage)
{
    return usage->op == MG_OP_s_waitcnt && !mg_bits(usage->simm16, 15, 14) && !mg_bits(usage->simm16, 3, 0);
}

/* A SIMD runs one MFMA at a time. The wait for the source itself is not counted, since the manuals' numbers
 * for two MFMAs in a row are in addition to it. */
static void reach_instruction(struct mg_hazard_source *source, const struct mg_usage *next, uint64_t pc)
{
    unsigned now = source->wait_states + source->matrix_stall;
    if (next->passes && source->matrix_free > now)
        source->matrix_stall += source->matrix_free - now;
    if (pc != source->next_pc)
        source->possible_stall += TAKEN_BRANCH_STALL;
    source->next_pc = pc + next->size;
}

static unsigned possible_stall_of(const struct mg_usage *passed, const struct mg_usage *source)
{
    /* The scalar unit waits for the vector unit's scalar results, and packed arithmetic for an MFMA. */
    bool reads_sgpr = passed->classes & MG_CLASS_SALU && passed->uses >> MG_USE_SOURCE0;
    if (passed->classes & MG_CLASS_WAIT || (reads_sgpr && source->uses & 1U << MG_USE_SCALAR_RESULT) ||
        (source->passes && passed->classes & (MG_CLASS_PACKED | MG_CLASS_DOT)))
        return ENDLESS_STALL;
    if (passed->classes & (MG_CLASS_TRANSCENDENTAL | MG_CLASS_WIDE_MULTIPLY))
        return QUARTER_RATE_STALL;
    return passed->op == MG_OP_s_nop ? 0 : mg_max(passed->passes, ISSUE_STALL);
}

static void drop_met_rules(struct mg_hazard_source *source)
{
    for (uint64_t rest = source->rules; rest; rest &= rest - 1) {
        const struct mg_hazard_rule *rule = &mg_hazard_rules[__builtin_ctzll(rest)];
        if (source->with_doubtful ? is_met(rule, source) : may_be_met(rule, source, 0))
            source->rules ^= rest & -rest;
    }
}

static void pass_instruction(struct mg_hazard_source *source, const struct mg_usage *passed)
{
    if (passed->passes) {
        unsigned now = source->wait_states + source->matrix_stall;
        if (now + 1 < source->usage.passes)
            source->matrix_stall += source->usage.passes - 1 - now;
        source->matrix_free = source->wait_states + source->matrix_stall + passed->passes;
    }
    source->possible_stall += possible_stall_of(passed, &source->usage) + (source->instructions ? 0 : MARGIN);
    source->wait_states += 1 + (passed->op == MG_OP_s_nop ? passed->simm16 % LONGEST_NOP : 0);
    source->valu += (passed->classes & MG_CLASS_VALU) != 0;
    source->transcendentals += (passed->classes & MG_CLASS_TRANSCENDENTAL) != 0;
    if (awaits_valu(passed) || source->transcendentals > 1)
        source->rules &= ~sets.ending_with_wait;
    if (++source->instructions == MG_HAZARD_REACH ||
        (source->usage.classes & MG_CLASS_WIDE_STORE && awaits_stores(passed)))
        source->rules = 0;
    drop_met_rules(source);
    const uint32_t writes = source->rules ? (1U << MG_WRITING_USES) - 1 : 0;
    for (uint32_t own = source->usage.uses & writes; own; own &= own - 1)
        for (uint32_t later = passed->uses & writes; later; later &= later - 1)
            source->overwritten[__builtin_ctz(own)] |=
                overlap(source->usage.registers[__builtin_ctz(own)], passed->registers[__builtin_ctz(later)]);
}

bool mg_isa_follow_hazard(struct mg_hazard_source *source, const struct mg_usage *next, uint64_t pc,
                          struct mg_hazard *hazard)
{
    bool found = false;
    reach_instruction(source, next, pc);
    for (uint64_t rest = source->rules & unite_sets(sets.by_second, next->classes); rest; rest &= rest - 1) {
        struct mg_hazard broken = {.first_pc = source->pc, .second_pc = pc};
        if (breaks_rule(&mg_hazard_rules[__builtin_ctzll(rest)], source, next, &broken) &&
            (!found || is_worse(&broken, hazard))) {
            *hazard = broken;
            found = true;
        }
    }
    /* Later uses are the same mistake, unless they make it certain. */
    if (found) {
        source->with_doubtful = false;
        source->rules &= hazard->grounds == MG_HAZARD_CERTAIN ? 0 : ~sets.doubtful;
    }
    enum mg_op op = next->op;
    if (op == MG_OP_s_endpgm || op == MG_OP_s_setpc_b64 || op == MG_OP_s_swappc_b64)
        source->rules = 0;
    pass_instruction(source, next);
    return found;
}

static void write_remedy(const struct mg_hazard *hazard, char *text, size_t size)
{
    unsigned missing = hazard->needed - hazard->present;
    if (hazard->ends_with_wait)
        snprintf(text, size, "put `s_waitcnt_depctr 0xfff` between them");
    else if (hazard->counts_only_valu && missing > 1)
        snprintf(text, size, "put `v_nop` %u times between them", missing);
    else if (hazard->counts_only_valu)
        snprintf(text, size, "put `%s` between them",
                 hazard->grounds == MG_HAZARD_BY_LLVM ? "v_mov_b32 v0, v0" : "v_nop");
    else if (missing > LONGEST_NOP)
        snprintf(text, size, "put `s_nop %u` and `s_nop %u` between them", LONGEST_NOP - 1,
                 missing - LONGEST_NOP - 1);
    else
        snprintf(text, size, "put `s_nop %u` between them", missing - 1);
}

struct mg_hazard_text mg_isa_explain_hazard(const struct mg_hazard *hazard)
{
    static const char *const demands[] = {[MG_HAZARD_CERTAIN] = "the GPU needs",
                                          [MG_HAZARD_BY_MANUAL] = "the manual asks for",
                                          [MG_HAZARD_BY_LLVM] = "LLVM leaves"};
    struct mg_hazard_text text;
    char event[48] = "an FMA of F64 comes";
    if (!hazard->shares_no_register)
        snprintf(event, sizeof event, "%s is %s", mg_isa_name_register(hazard->register_number, true).text,
                 hazard->second_writes ? "overwritten" : "read");
    snprintf(text.problem, sizeof text.problem, "%s %u %s%s after %s, and %s %u", event, hazard->present,
             hazard->counts_only_valu ? "VALU instruction" : "wait state", hazard->present == 1 ? "" : "s",
             hazard->shares_no_register ? "an MFMA of F64"
             : hazard->first_writes     ? "it is written"
                                        : "it is read",
             demands[hazard->grounds], hazard->needed);
    write_remedy(hazard, text.remedy, sizeof text.remedy);
    return text;
}
