/* The few parts of immintrin.h that the back ends use. All of it takes a compiler half a second to read. */
#pragma once

#if defined(MG_BACKEND_AVX2) || defined(MG_BACKEND_AVX512)
#define __IMMINTRIN_H         /* NOLINT: clang's guard */
#define _IMMINTRIN_H_INCLUDED /* NOLINT: GCC's */

// clang-format off
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#include <f16cintrin.h>
#include <fmaintrin.h>
#ifdef MG_BACKEND_AVX512
#include <avx512fintrin.h>
#include <avx512dqintrin.h>
#endif
// clang-format on
#endif
