/* The secret by which the hosts of a job know each other. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* The user's secret. Without it, that is a file in the user's configuration, made on first use. */
#define MG_NIC_KEY_VARIABLE "MORGANA_NIC_KEY"

struct mg_key {
    uint64_t words[2];
};

/* Follows from the user's secret and the job's name, so that the user's other jobs have other keys. */
bool mg_key_for_job(const char *job, struct mg_key *key, struct mg_error *error);

/* SipHash-2-4 with an output of 128 bits, which only a holder of the key can compute. */
struct mg_key mg_key_sign(const struct mg_key *key, const void *bytes, size_t size);
