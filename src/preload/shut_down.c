/* The hook that leaves a debugging build of ROCr open at exit. quirks/teardown.h says why. */
#include "preload/library.h"
#include "preload/next.h"
#include "quirks/teardown.h"

MG_EXPORT int hsa_shut_down(void)
{
    __typeof__(hsa_shut_down) *shut_down = MG_LIBRARY_NEXT(hsa_shut_down, MG_LIBRARY_ROCR);
    struct mg_library_place rocr;
    bool would_warn = mg_teardown_has_begun() && mg_library_is_in_hip(__builtin_return_address(0)) &&
                      mg_library_find(shut_down, &rocr) &&
                      mg_library_mentions(&rocr, "Resource leak detected by SharedSignalPool");
    return would_warn ? 0 : shut_down();
}
