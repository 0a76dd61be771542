/* The flags under the short names that rows use, for files that evaluate the flags column. */
#pragma once

#include "isa/opcodes.h"

enum {
#define FLAG(name, bit) name = MG_OP_FLAG_##name,
#include "isa/table/flags.def"
#undef FLAG
};
