/* Lets a program built with AddressSanitizer run with this library preloaded. */
#include "preload/next.h"

/* ASan stops unless it is the first library, lest another replace malloc, which this one does not.
 * A program's own defaults, and ASAN_OPTIONS, take precedence. */
MG_EXPORT const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
