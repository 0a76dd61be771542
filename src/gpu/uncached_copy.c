/* Copying with stores that go past the caches. */
#include "gpu/uncached_copy.h"

#include <emmintrin.h>
#include <stdint.h>
#include <string.h>

#include "base/macros.h"

enum {
    LINE = 64,
    PREFETCH_DISTANCE = 16 * LINE,
};

void mg_uncached_copy(void *to, const void *from, size_t size)
{
    size_t done = mg_min(-(uintptr_t)to % LINE, size);
    if ((uintptr_t)to - (uintptr_t)from < size || (uintptr_t)from - (uintptr_t)to < size) {
        memmove(to, from, size);
        return;
    }
    memcpy(to, from, done);
    for (; done + LINE <= size; done += LINE) {
        const __m128i *source = (const __m128i *)((const char *)from + done);
        __m128i *line = (__m128i *)((char *)to + done);
        __builtin_prefetch((const char *)source + PREFETCH_DISTANCE);
        /* A load would wait for a store to the same offset in another page, as when copying to malloc's
         * memory. */
        __m128i parts[LINE / sizeof *line];
#pragma GCC unroll 4
        for (size_t n = 0; n < MG_COUNT(parts); n++)
            parts[n] = _mm_loadu_si128(source + n);
#pragma GCC unroll 4
        for (size_t n = 0; n < MG_COUNT(parts); n++)
            _mm_stream_si128(line + n, parts[n]);
    }
    memcpy((char *)to + done, (const char *)from + done, size - done);
    _mm_sfence();
}
