/* Keeps the secrets of a command out of what morgana prints and stores about it. */
#pragma once

#include "base/text.h"
#include "launch/job.h"

/* The job's command, with `***` for each secret. */
struct mg_words mg_secrets_mask_command(const struct mg_job *job);

/* Masks the values of the job's secrets in a text, which cannot grow by that. */
void mg_secrets_mask_text(const struct mg_job *job, char *text);
