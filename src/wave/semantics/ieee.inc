/* What F32 and F64 share. ieee.h includes this once for each, having defined:
 *   TYPED(name)          name_f32 or name_f64
 *   vreal, vbits         the vector, and its bits as signed integers
 *   FRACTION_BITS, BIAS  of the format
 *   DIVISION_SCALE       the power of two by which v_div_scale moves operands out of trouble */

#define EXPONENT_ONES (2 * BIAS + 1)
#define SIGN ((vbits)(-(vreal){0}))
#define HIDDEN_BIT (((vbits){0} + 1) << FRACTION_BITS)
#define QUIET_BIT (HIDDEN_BIT >> 1)
#define INFINITE ((vreal)(HIDDEN_BIT * EXPONENT_ONES))
#define DEFAULT_NAN ((vreal)(SIGN | (vbits)INFINITE | QUIET_BIT))

static inline vreal TYPED(power_of_two)(int exponent)
{
    return (vreal)(HIDDEN_BIT * (exponent + BIAS));
}

static inline vreal TYPED(magnitude)(vreal value)
{
    return (vreal)((vbits)value & ~SIGN);
}

static inline vbits TYPED(exponent_field)(vreal value)
{
    return (vbits)TYPED(magnitude)(value) >> FRACTION_BITS;
}

static inline vbits TYPED(is_nan)(vreal value)
{
    return (vbits)TYPED(magnitude)(value) > (vbits)INFINITE;
}

static inline vbits TYPED(is_signaling)(vreal value)
{
    return TYPED(is_nan)(value) & (((vbits)value & QUIET_BIT) == 0);
}

static inline vreal TYPED(quiet)(vreal value)
{
    return (vreal)((vbits)value | (TYPED(is_nan)(value) & QUIET_BIT));
}

/* Denormals become zeros of the same sign. */
static inline vreal TYPED(flush)(vreal value)
{
    return (vreal)((vbits)value & (SIGN | (TYPED(exponent_field)(value) != 0)));
}

/* A result that is NaN is the first NaN source, quieted, or else the default one. The host's choice
 * would depend on the order in which the compiler put the operands. */
ALWAYS_INLINE vreal TYPED(settle_nan)(vreal result, vreal s0, vreal s1, vreal s2)
{
    if (MG_LIKELY(!TYPED(any_nan)(result)))
        return result;
    vreal chosen = TYPED(choose)(s2 != s2, s2, DEFAULT_NAN);
    chosen = TYPED(choose)(s0 != s0, s0, TYPED(choose)(s1 != s1, s1, chosen));
    return TYPED(choose)(result != result, (vreal)((vbits)chosen | QUIET_BIT), result);
}

ALWAYS_INLINE vreal TYPED(v_add)(vreal s0, vreal s1)
{
#ifdef HAS_ORDERED_NANS
    return TYPED(ordered_add)(s0, s1);
#else
    return TYPED(settle_nan)(s0 + s1, s0, s1, s1);
#endif
}

ALWAYS_INLINE vreal TYPED(v_mul)(vreal s0, vreal s1)
{
#ifdef HAS_ORDERED_NANS
    return TYPED(ordered_mul)(s0, s1);
#else
    return TYPED(settle_nan)(s0 * s1, s0, s1, s1);
#endif
}

ALWAYS_INLINE vreal TYPED(v_fma)(vreal s0, vreal s1, vreal s2)
{
#ifdef HAS_ORDERED_NANS
    return TYPED(ordered_fma)(s0, s1, s2);
#else
    return TYPED(settle_nan)(TYPED(fma)(s0, s1, s2), s0, s1, s2);
#endif
}

/* A quiet NaN loses to the other source, and a signaling one wins, quieted. */
ALWAYS_INLINE vreal TYPED(prefer_numbers)(vreal result, vreal s0, vreal s1)
{
    if (MG_LIKELY(!TYPED(any_nan)(s0) && !TYPED(any_nan)(s1)))
        return result;
    result = TYPED(choose)(s0 != s0, s1, TYPED(choose)(s1 != s1, s0, result));
    return TYPED(quiet)(
        TYPED(choose)(TYPED(is_signaling)(s0), s0, TYPED(choose)(TYPED(is_signaling)(s1), s1, result)));
}

/* Of two numbers, with -0 below +0. */
static inline vreal TYPED(smaller)(vreal a, vreal b)
{
    return (vreal)((vbits)TYPED(choose)(a < b, a, b) | ((a == b) & (vbits)a));
}

static inline vreal TYPED(larger)(vreal a, vreal b)
{
    return (vreal)((vbits)TYPED(choose)(a > b, a, b) & ((a != b) | (vbits)a));
}

static inline vreal TYPED(v_min)(vreal s0, vreal s1)
{
    return TYPED(prefer_numbers)(TYPED(smaller)(s0, s1), s0, s1);
}

static inline vreal TYPED(v_max)(vreal s0, vreal s1)
{
    return TYPED(prefer_numbers)(TYPED(larger)(s0, s1), s0, s1);
}

/* IEEE 754-2019's minimumNumber and maximumNumber, in which any NaN loses to a number. */
ALWAYS_INLINE vreal TYPED(drop_nans)(vreal result, vreal s0, vreal s1)
{
    if (MG_LIKELY(!TYPED(any_nan)(s0) && !TYPED(any_nan)(s1)))
        return result;
    return TYPED(quiet)(TYPED(choose)(s1 != s1, s0, TYPED(choose)(s0 != s0, s1, result)));
}

static inline vreal TYPED(v_min_num)(vreal s0, vreal s1)
{
    return TYPED(drop_nans)(TYPED(smaller)(s0, s1), s0, s1);
}

static inline vreal TYPED(v_max_num)(vreal s0, vreal s1)
{
    return TYPED(drop_nans)(TYPED(larger)(s0, s1), s0, s1);
}

/* Its minimum and maximum, in which a NaN wins, and a signaling one over a quiet one. */
ALWAYS_INLINE vreal TYPED(keep_nans)(vreal result, vreal s0, vreal s1)
{
    if (MG_LIKELY(!TYPED(any_nan)(s0) && !TYPED(any_nan)(s1)))
        return result;
    vbits first_wins = TYPED(is_signaling)(s0) | ((s0 != s0) & ~TYPED(is_signaling)(s1));
    return TYPED(quiet)(TYPED(choose)(first_wins, s0, TYPED(choose)(s1 != s1, s1, result)));
}

static inline vreal TYPED(v_minimum)(vreal s0, vreal s1)
{
    return TYPED(keep_nans)(TYPED(smaller)(s0, s1), s0, s1);
}

static inline vreal TYPED(v_maximum)(vreal s0, vreal s1)
{
    return TYPED(keep_nans)(TYPED(larger)(s0, s1), s0, s1);
}

/* What MODE and the output modifiers do to a value, by MG_ADJUST_ bits. */
ALWAYS_INLINE vreal TYPED(adjusted)(vreal value, uint32_t control)
{
    if (control & MG_ADJUST_QUIET)
        value = TYPED(quiet)(value);
    if (control & MG_ADJUST_FLUSH)
        value = TYPED(flush)(value);
    if (control & MG_ADJUST_OMOD) { /* It leaves no denormal and no -0. */
        value = TYPED(flush)(value) *
                TYPED(power_of_two)((control & MG_ADJUST_OMOD) == 3 ? -1 : (int)(control & MG_ADJUST_OMOD));
        value = (vreal)((vbits)value & (TYPED(exponent_field)(value) != 0));
    }
    if (control & MG_ADJUST_CLAMP) {
        vreal clamped = TYPED(choose)(value > 1, TYPED(splat)(1), (vreal)((vbits)value & (value > 0)));
        value = control & MG_ADJUST_CLAMP_KEEPS_NAN ? TYPED(choose)(value != value, value, clamped) : clamped;
    }
    return value;
}

static inline vreal TYPED(v_trunc)(vreal s0)
{
    return TYPED(trunc)(s0);
}

static inline vreal TYPED(v_floor)(vreal s0)
{
    return TYPED(floor)(s0);
}

static inline vreal TYPED(v_ceil)(vreal s0)
{
    return -TYPED(floor)(-s0);
}

static inline vreal TYPED(v_rndne)(vreal s0)
{
    return TYPED(round_even)(s0);
}

/* Never 1, even for a tiny negative source. */
static inline vreal TYPED(v_fract)(vreal s0)
{
    vreal fraction = TYPED(settle_nan)(s0 - TYPED(floor)(s0), s0, s0, s0);
    return (vreal)((vbits)fraction + (fraction == 1));
}

/* The mantissa in [0.5, 1) and its exponent. Zeros, infinities and NaNs are their own, with 0. */
static inline vreal TYPED(split_exponent)(vreal value, vbits *exponent)
{
    vbits denormal = TYPED(exponent_field)(value) == 0;
    vbits ordinary = (value != 0) & (TYPED(exponent_field)(value) != EXPONENT_ONES);
    vreal normal = value * TYPED(choose)(denormal, TYPED(power_of_two)(64), TYPED(splat)(1));
    *exponent = (TYPED(exponent_field)(normal) - (BIAS - 1) - (denormal & 64)) & ordinary;
    return TYPED(choose)(ordinary, (vreal)(((vbits)normal & ~(vbits)INFINITE) | (vbits)TYPED(splat)(0.5F)),
                         normal);
}

static inline vreal TYPED(v_frexp_mant)(vreal s0)
{
    vbits ignored;
    return TYPED(split_exponent)(s0, &ignored);
}

/* Whether the bit for the value's class is set. From bit 0: signaling NaN, quiet NaN, then from
 * -infinity through normal, denormal and zero, and back up to +infinity. */
static inline vbits TYPED(is_in_classes)(vreal value, vbits denormal, vbits classes)
{
    vbits size = (vbits)TYPED(magnitude)(value);
    vbits rank = -(size != 0) - ((size != 0) & ~denormal) - (size == (vbits)INFINITE);
    vbits negative = (vbits)value < 0, not_number = TYPED(is_nan)(value);
    vbits bit = 6 + (rank ^ negative);
    bit = (bit & ~not_number) | (not_number & ~TYPED(is_signaling)(value) & 1);
    return (classes >> bit & 1) != 0;
}

/* Whether all are so near to 1 that no quotient of two of them comes near either end of the range. */
static inline bool TYPED(are_moderate)(vreal a, vreal b)
{
    const int reach = (BIAS + 1) * 3 / 8 - 1;
    vbits lowest = (vbits)TYPED(power_of_two)(-reach), highest = (vbits)TYPED(power_of_two)(reach);
    vbits first = (vbits)TYPED(magnitude)(a), second = (vbits)TYPED(magnitude)(b);
    return !any((vi32)((first < lowest) | (first > highest) | (second < lowest) | (second > highest)));
}

/* Scales the numerator S2 or the denominator S1, whichever S0 is, so that no step of the division meets a
 * denormal. `rescale` says that only one of them was scaled, which v_div_fmas has to undo. */
static inline vreal TYPED(scale_for_division)(vreal s0, vreal s1, vreal s2, vbits *rescale)
{
    *rescale = (vbits){0};
    if (MG_LIKELY(TYPED(are_moderate)(s1, s2) && !TYPED(any_nan)(s0)))
        return s0;
    vbits zero = (s1 == 0) | (s2 == 0);
    vbits huge = ~zero & (TYPED(exponent_field)(s2) - TYPED(exponent_field)(s1) >= (BIAS + 1) * 3 / 4);
    vbits denormal_divisor = ~huge & (TYPED(exponent_field)(s1) == 0);
    vbits rest = ~zero & ~huge & ~denormal_divisor;
    vbits tiny_reciprocal = rest & (TYPED(magnitude)(s1) > TYPED(power_of_two)(BIAS - 1));
    vbits tiny = rest & (TYPED(magnitude)(s2) * TYPED(power_of_two)(BIAS - 1) < TYPED(magnitude)(s1));
    tiny |= rest & (TYPED(exponent_field)(s1) - TYPED(exponent_field)(s2) >= BIAS - 1);
    vbits small_numerator =
        rest & ~tiny & (TYPED(exponent_field)(s2) <= FRACTION_BITS + (FRACTION_BITS > 23));

    vbits down = tiny_reciprocal & (~tiny | (s0 == s1));
    vbits up =
        (huge & (s0 == s1)) | denormal_divisor | (~tiny_reciprocal & ((tiny & (s0 == s2)) | small_numerator));
    vreal factor = TYPED(choose)(down, TYPED(power_of_two)(-DIVISION_SCALE), TYPED(splat)(1));
    factor = TYPED(choose)(up, TYPED(power_of_two)(DIVISION_SCALE), factor);
    *rescale = zero | huge | tiny;
    return TYPED(choose)(zero, DEFAULT_NAN, s0 * factor);
}

/* Gives the quotient S0 of S2 / S1 its sign, and replaces it in the special cases. */
static inline vreal TYPED(v_div_fixup)(vreal s0, vreal s1, vreal s2)
{
    if (MG_LIKELY(TYPED(are_moderate)(s1, s2) && !TYPED(any_nan)(s0)))
        return (vreal)((vbits)TYPED(magnitude)(s0) | (((vbits)s1 ^ (vbits)s2) & SIGN));
    vreal divisor = TYPED(magnitude)(s1), dividend = TYPED(magnitude)(s2);
    vbits underflow = TYPED(exponent_field)(s2) - TYPED(exponent_field)(s1) < -(BIAS + FRACTION_BITS);
    vbits zero = (divisor == INFINITE) | (dividend == 0) | underflow;
    vbits infinite = (divisor == 0) | (dividend == INFINITE) | (~zero & TYPED(is_nan)(s0));
    vreal size = TYPED(choose)(infinite, INFINITE, (vreal)((vbits)TYPED(magnitude)(s0) & ~zero));
    vreal result = (vreal)((vbits)size | (((vbits)s1 ^ (vbits)s2) & SIGN));

    vbits undefined =
        (s1 != s1) | (s2 != s2) | ((divisor == dividend) & ((divisor == 0) | (divisor == INFINITE)));
    return TYPED(settle_nan)(TYPED(choose)(undefined, DEFAULT_NAN, result), s2, s1, s1);
}

#undef EXPONENT_ONES
#undef SIGN
#undef HIDDEN_BIT
#undef QUIET_BIT
#undef INFINITE
#undef DEFAULT_NAN
#undef TYPED
#undef vreal
#undef vbits
#undef FRACTION_BITS
#undef BIAS
#undef DIVISION_SCALE
