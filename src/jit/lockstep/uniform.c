/* Arithmetic on uniform values: done on their samples, and written as C unless it is constant. */
#include "jit/lockstep/uniform.h"

#include <inttypes.h>
#include <stdarg.h>

struct mg_spelling mg_uniform_spell(struct mg_uniform value)
{
    struct mg_spelling spelling;
    if (value.kind == MG_UNIFORM_CONSTANT)
        snprintf(spelling.text, sizeof spelling.text, "%#" PRIx64 "UL", value.sample);
    else
        snprintf(spelling.text, sizeof spelling.text, value.kind == MG_UNIFORM_NAMED ? "u%u" : "WORD(%u)",
                 value.number);
    return spelling;
}

struct mg_uniform mg_uniform_name(struct mg_uniforms *uniforms, uint64_t sample, bool is_guess,
                                  const char *format, ...)
{
    fprintf(uniforms->out, "const uint64_t u%u = ", uniforms->names);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(uniforms->out, format, arguments);
    va_end(arguments);
    fputs(";\n", uniforms->out);
    return (struct mg_uniform){sample, uniforms->names++, MG_UNIFORM_NAMED, is_guess};
}

static uint64_t compute(uint64_t a, enum mg_uniform_op op, uint64_t b)
{
    switch (op) {
    case MG_ADD:
        return a + b;
    case MG_SUBTRACT:
        return a - b;
    case MG_MULTIPLY:
        return a * b;
    case MG_AND:
        return a & b;
    case MG_OR:
        return a | b;
    case MG_XOR:
        return a ^ b;
    case MG_SHIFT_LEFT:
        return a << b;
    case MG_SHIFT_RIGHT:
        return a >> b;
    case MG_EQUAL:
        return a == b;
    case MG_AT_MOST:
        return a <= b;
    case MG_SMALLER:
        return mg_min(a, b);
    default:
        return mg_max(a, b);
    }
}

static bool is_neutral(struct mg_uniform value, enum mg_uniform_op op)
{
    return op <= MG_SHIFT_RIGHT && mg_is_constant(value, op == MG_MULTIPLY ? 1
                                                         : op == MG_AND    ? UINT64_MAX
                                                                           : 0);
}

struct mg_uniform mg_uniform_apply(struct mg_uniforms *uniforms, struct mg_uniform a, enum mg_uniform_op op,
                                   struct mg_uniform b)
{
    static const char *const operators[] = {"+", "-", "*", "&", "|", "^", "<<", ">>", "==", "<="};
    uint64_t sample = compute(a.sample, op, b.sample);
    bool is_zero = (op == MG_MULTIPLY || op == MG_AND) && (mg_is_constant(a, 0) || mg_is_constant(b, 0));
    if (is_zero || (a.kind == MG_UNIFORM_CONSTANT && b.kind == MG_UNIFORM_CONSTANT))
        return mg_constant(sample);
    if (is_neutral(b, op))
        return a;
    if (op != MG_SUBTRACT && op < MG_SHIFT_LEFT && is_neutral(a, op))
        return b;
    struct mg_spelling left = mg_uniform_spell(a), right = mg_uniform_spell(b);
    bool is_guess = a.is_guess || b.is_guess;
    if (op < MG_COUNT(operators))
        return mg_uniform_name(uniforms, sample, is_guess, "%s %s %s", left.text, operators[op], right.text);
    return mg_uniform_name(uniforms, sample, is_guess, "mg_%s(%s, %s)", op == MG_SMALLER ? "min" : "max",
                           left.text, right.text);
}

void mg_uniform_assume(struct mg_uniforms *uniforms, struct mg_uniform condition)
{
    if (!condition.sample || uniforms->assumption_count == MG_MOST_ASSUMPTIONS)
        uniforms->has_failed = true;
    else if (condition.kind != MG_UNIFORM_CONSTANT)
        uniforms->assumptions[uniforms->assumption_count++] = condition;
}

struct mg_uniform mg_uniform_fix(struct mg_uniforms *uniforms, struct mg_uniform value)
{
    mg_uniform_assume(uniforms, mg_uniform_with(uniforms, value, MG_EQUAL, value.sample));
    return mg_constant(value.sample);
}
