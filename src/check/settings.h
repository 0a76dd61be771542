/* What the user has asked to be checked. The command passes it to every process in the environment. */
#pragma once

#include "base/error.h"

#define MG_CHECK_VARIABLE "MORGANA_CHECK"
#define MG_CHECK_KERNELS_VARIABLE "MORGANA_CHECK_KERNELS" /* Names of kernels, joined by `;`. */

enum mg_check {
    MG_CHECK_COLLECTIVES = 1,
    MG_CHECK_MEMORY = 2,
    MG_CHECK_RACE = 4,
    MG_CHECK_WAIT = 8,

    MG_CHECKS_OF_WAVES = MG_CHECK_MEMORY | MG_CHECK_RACE | MG_CHECK_WAIT,
    MG_CHECKS_OF_ORDER = MG_CHECK_MEMORY | MG_CHECK_RACE, /* They keep the history of check/race/. */
};

/* Reads names joined by commas, or "all". NULL and "" are none. */
bool mg_check_parse(const char *list, unsigned *checks, struct mg_error *error);

/* This process's checks. A bad setting is fatal. */
unsigned mg_check_enabled(void);
