/* The scalar shapes of isa/table/shapes.def, each as a statement.
 * The interpreter and the JIT each define SCC, and SOURCE, RESULT, EXEC and SET_EXEC for U32 and U64: on a
 * wave's registers, and on a compiler's variables. The EXEC of 32 bits is its low half in any wave. */
#pragma once

#include "wave/semantics/scalar.h"

#define SOURCE_I32(n) ((int32_t)SOURCE_U32(n))
#define SOURCE_I64(n) ((int64_t)SOURCE_U64(n))
#define RESULT_I32(value) RESULT_U32(value)
#define RESULT_I64(value) RESULT_U64(value)

#define UPDATE_EXEC(operation, D, keeps_old)                     \
    __auto_type exec = operation(SOURCE_##D(0), EXEC_##D, &SCC); \
    RESULT_##D((keeps_old) ? EXEC_##D : exec);                   \
    SET_EXEC_##D(exec)

#define SCALAR1(operation, D, S0, S1) RESULT_##D(operation(SOURCE_##S0(0), &SCC))
#define SCALAR2(operation, D, S0, S1) RESULT_##D(operation(SOURCE_##S0(0), SOURCE_##S1(1), &SCC))
#define SCALAR_COMPARE(operation, D, S0, S1) SCC = operation(SOURCE_##S0(0), SOURCE_##S1(1))
#define SAVE_EXEC(operation, D, S0, S1) UPDATE_EXEC(operation, D, true)
#define WRITE_EXEC(operation, D, S0, S1) UPDATE_EXEC(operation, D, false)
