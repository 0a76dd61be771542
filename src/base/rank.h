/* The process's place in its job. */
#pragma once

#include <stdint.h>

/* As its launcher gave it, or -1. */
int32_t mg_rank(void);
