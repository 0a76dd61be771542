/* One translation of a kernel, as it lives in a code cache. */
#pragma once

#include "jit/lockstep/translate.h"
#include "jit/units.h"

struct mg_lockstep_code {
    struct mg_unit *unit;
    struct mg_translation translation; /* Without its source. */
    _Atomic uint64_t executed;
};
