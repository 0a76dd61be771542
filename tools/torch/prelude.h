// What most units include, to be precompiled once for each way of compiling.
#include <ATen/Dispatch.h>
#include <ATen/TensorIterator.h>
#include <ATen/core/Tensor.h>
#include <ATen/hip/HIPContext.h>
#include <ATen/hip/impl/HIPGuardImplMasqueradingAsCUDA.h>

#ifdef __HIPCC__
#include <ATen/AccumulateType.h>
#include <ATen/NumericUtils.h>
#include <ATen/TensorUtils.h>
#include <ATen/native/hip/JitLoops.cuh>
#include <ATen/native/hip/Loops.cuh>

// Leaves out the kernels for each data type T that has -DT_OMITTED=~,OMIT. Such a type is then "not
// implemented". The other types' kernels do not change.
#define CASE_KEEP(type, name, ...)                                           \
    case type: {                                                             \
        using name [[maybe_unused]] = c10::impl::ScalarTypeToCPPTypeT<type>; \
        return __VA_ARGS__();                                                \
    }
#define CASE_OMIT(...)
#define CASE_NAMED(ignored, verb, ...) CASE_##verb
#define CASE_FOR(...) CASE_NAMED(__VA_ARGS__)
#undef AT_PRIVATE_CASE_TYPE_USING_HINT
#define AT_PRIVATE_CASE_TYPE_USING_HINT(type, name, ...) \
    CASE_FOR(type##_OMITTED, KEEP, ~)(type, name, __VA_ARGS__)
#else
#include <ATen/ATen.h>
#include <torch/library.h>
#endif
