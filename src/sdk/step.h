/* One tool's part in an installation, with its output in the log. Private to this module. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* The descriptor on which a step's apt-get reports its progress. */
#define MG_SDK_PROGRESS_OPTION "-oAPT::Status-Fd=3"

/* The generation that is being built. */
struct mg_sdk_draft {
    char *root;
    char *log_path;
    struct mg_error *error;
};

struct mg_sdk_step {
    const char *title; /* Shown when it starts and if it fails. */
    bool on_host;      /* Otherwise it runs in the draft, as the administrator. */
    char *const *command;
    char *
        *output; /* If set, gets what the tool printed, and a failure shows none of it. Release with free. */
};

/* A failure also shows the end of the step's output. */
bool mg_sdk_run_step(const struct mg_sdk_draft *draft, const struct mg_sdk_step *step);

/* Shows the last lines of the log, of those after `offset`. */
void mg_sdk_show_failure(const struct mg_sdk_draft *draft, off_t offset);

/* The usual step, inside the draft. */
bool mg_sdk_run(const struct mg_sdk_draft *draft, const char *title, char *const *command);

/* These replace a file of the draft, and so leave alone the generations that share it. */
bool mg_sdk_write(const struct mg_sdk_draft *draft, const char *path, const char *text);
bool mg_sdk_link(const struct mg_sdk_draft *draft, const char *path, const char *target);
