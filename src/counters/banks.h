/* The cycles that an access keeps LDS busy. */
#pragma once

#include "check/footprint.h"

struct mg_bank_cycles {
    uint32_t least, conflicts;
};

struct mg_bank_cycles mg_banks_count(enum mg_target target, const struct mg_access_plan *plan,
                                     const struct mg_footprint *footprint, unsigned wave_lanes);
