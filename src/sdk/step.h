/* One tool's part in an installation, with its output in the log. Private to this module. */
#pragma once

#include "base/error.h"

/* The descriptor on which a step's apt-get reports its progress. */
#define MG_SDK_PROGRESS_OPTION "-oAPT::Status-Fd=3"

struct mg_sdk_step {
    const char *title; /* Shown when it starts and if it fails. */
    const char *root;  /* Where it runs, as the administrator, or NULL for the host. */
    char *const *command;
};

/* A failure also shows the end of the step's output. */
bool mg_sdk_run_step(const struct mg_sdk_step *step, const char *log_path, struct mg_error *error);
