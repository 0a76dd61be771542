/* The vector shapes of isa/table/shapes.def, each as the handler that it makes from a row.
 *
 * A family's file includes its table twice: with OP as DEFINE_HANDLER, then, inside its bind function,
 * as BIND_HANDLER. The handlers of WHOLE_WAVE and CROSS_LANE rows are written by hand, as run_<name>.
 * The JIT makes its functions from the same macros. */
#pragma once

#define DEFINE_HANDLER(name, shape, operation, D, S0, S1, S2, ...) shape(name, operation, D, S0, S1, S2)
#define BIND_HANDLER(name, ...) backend->ops[MG_OP_##name] = run_##name;

#define SOURCES1(S0, S1, S2) source_##S0(slice, 0)
#define SOURCES2(S0, S1, S2) source_##S0(slice, 0), source_##S1(slice, 1)
#define SOURCES3(S0, S1, S2) source_##S0(slice, 0), source_##S1(slice, 1), source_##S2(slice, 2)
#define PARTS1(part, S0, S1, S2) part_##S0(slice, 0, part)
#define PARTS2(part, S0, S1, S2) part_##S0(slice, 0, part), part_##S1(slice, 1, part)
#define PARTS3(part, S0, S1, S2) \
    part_##S0(slice, 0, part), part_##S1(slice, 1, part), part_##S2(slice, 2, part)

#define LANEWISE(name, statement)                           \
    ALWAYS_INLINE uint32_t slice_##name(struct slice slice) \
    {                                                       \
        statement;                                          \
        return 0;                                           \
    }                                                       \
    HANDLER(run_##name, for_active_slices, slice_##name)

#define WHOLE(name, operation, D, SOURCES, ...) \
    LANEWISE(name, result_##D(slice, operation(SOURCES(__VA_ARGS__))))
#define VECTOR1(name, operation, D, ...) WHOLE(name, operation, D, SOURCES1, __VA_ARGS__)
#define VECTOR2(name, operation, D, ...) WHOLE(name, operation, D, SOURCES2, __VA_ARGS__)
#define VECTOR3(name, operation, D, ...) WHOLE(name, operation, D, SOURCES3, __VA_ARGS__)
#define PAIRED2 VECTOR2
#define PAIRED3 VECTOR3
#define MIXED VECTOR3

#define IN_PARTS(name, operation, D, PARTS, ...) \
    LANEWISE(name, parts_to_##D(slice, operation(PARTS(0, __VA_ARGS__)), operation(PARTS(1, __VA_ARGS__))))
#define DOUBLE1(name, operation, D, ...) IN_PARTS(name, operation, D, PARTS1, __VA_ARGS__)
#define DOUBLE2(name, operation, D, ...) IN_PARTS(name, operation, D, PARTS2, __VA_ARGS__)
#define DOUBLE3(name, operation, D, ...) IN_PARTS(name, operation, D, PARTS3, __VA_ARGS__)
#define PACKED2 DOUBLE2
#define PACKED3 DOUBLE3

#define BY_TABLE(name, operation, D, ...) \
    LANEWISE(name, result_##D(slice, operation(SOURCES3(U32, U32, U32), slice.step->control)))
#define RESCALED(name, operation, D, ...) \
    LANEWISE(name, result_##D(slice, operation(SOURCES3(__VA_ARGS__), slice_vcc(slice))))
#define DOUBLE_RESCALED(name, operation, D, ...)                                            \
    LANEWISE(name, parts_to_##D(slice, operation(PARTS3(0, __VA_ARGS__), slice_vcc(slice)), \
                                operation(PARTS3(1, __VA_ARGS__), slice_vcc(slice) >> 1)))

#define COMPARE(name, operation, D, ...)                    \
    ALWAYS_INLINE uint32_t slice_##name(struct slice slice) \
    {                                                       \
        return mask_bits(operation(SOURCES2(__VA_ARGS__))); \
    }                                                       \
    MASK_HANDLER(run_##name, for_all_slices, slice_##name)

#define DOUBLE_COMPARE(name, operation, D, ...)                                                     \
    ALWAYS_INLINE uint32_t slice_##name(struct slice slice)                                         \
    {                                                                                               \
        return mask_of_parts(operation(PARTS2(0, __VA_ARGS__)), operation(PARTS2(1, __VA_ARGS__))); \
    }                                                                                               \
    MASK_HANDLER(run_##name, for_all_slices, slice_##name)

#define WITH_CARRY(name, operation, D, SOURCES, ...)                \
    ALWAYS_INLINE uint32_t slice_##name(struct slice slice)         \
    {                                                               \
        vi32 carry;                                                 \
        result_##D(slice, operation(SOURCES(__VA_ARGS__), &carry)); \
        return mask_bits(carry);                                    \
    }                                                               \
    MASK_HANDLER(run_##name, for_active_slices, slice_##name)
#define CARRY2(name, operation, D, ...) WITH_CARRY(name, operation, D, SOURCES2, __VA_ARGS__)
#define CARRY3(name, operation, D, ...) WITH_CARRY(name, operation, D, SOURCES3, __VA_ARGS__)

#define DOUBLE_CARRY3(name, operation, D, ...)                        \
    ALWAYS_INLINE uint32_t slice_##name(struct slice slice)           \
    {                                                                 \
        vi64 even, odd;                                               \
        parts_to_##D(slice, operation(PARTS3(0, __VA_ARGS__), &even), \
                     operation(PARTS3(1, __VA_ARGS__), &odd));        \
        return mask_of_parts(even, odd);                              \
    }                                                                 \
    MASK_HANDLER(run_##name, for_active_slices, slice_##name)

/* Rows with no handler of their own. */
#define NO_HANDLER(name, ...) static mg_handler *const run_##name = NULL;
#define NOTHING NO_HANDLER
#define MISSING NO_HANDLER
#define PAIR_MOVE NO_HANDLER
#define INDEXED_MOVE NO_HANDLER
#define INTERPOLATE_FIRST NO_HANDLER
#define INTERPOLATE_SECOND NO_HANDLER
#define WHOLE_WAVE(...)
#define CROSS_LANE(...)
