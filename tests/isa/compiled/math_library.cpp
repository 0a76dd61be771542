// Each function of the math library over a buffer of arguments: on the GPU in its own precision, and on the
// host in long double. test_math_library.py includes this after defining FUNCTIONS.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#else
#include <math.h>
#endif

struct Case {
    double x, y;
#ifdef __HIP__
    double result, unused;
#else
    long double result;
#endif
};

#ifdef __HIP__
#define EVALUATE(name, type, expression)                         \
    extern "C" __global__ void name##_##type(Case *cases)        \
    {                                                            \
        Case &it = cases[blockIdx.x * blockDim.x + threadIdx.x]; \
        type x = it.x, y = it.y;                                 \
        it.result = expression;                                  \
    }
#else
#define EVALUATE(name, type, expression)                   \
    extern "C" void name##_##type(Case *cases)             \
    {                                                      \
        for (Case *it = cases; it < cases + CASES; it++) { \
            long double x = type(it->x), y = type(it->y);  \
            it->result = expression;                       \
        }                                                  \
    }
#endif

#define BOTH_TYPES(name, expression) EVALUATE(name, float, expression) EVALUATE(name, double, expression)

FUNCTIONS
