/* Small expressions that C lacks. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MG_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MG_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define MG_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define MG_UNUSED __attribute__((unused))
#define MG_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

static inline uint64_t mg_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t mg_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t mg_round_up(uint64_t value, uint64_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

/* value[high:low], as the hardware manuals write it. */
static inline uint64_t mg_bits(uint64_t value, unsigned high, unsigned low)
{
    return (value >> low) & (UINT64_MAX >> (63 - (high - low)));
}

/* The low `width` bits of value as a two's complement number. */
static inline int64_t mg_sign_extend(uint64_t value, unsigned width)
{
    return (int64_t)(value << (64 - width)) >> (64 - width);
}

/* -1, 0 or 1, as qsort wants it. */
#define MG_ORDER(left, right) (((left) > (right)) - ((left) < (right)))
