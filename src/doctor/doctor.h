/* Examines a ROCm environment, without running the program, for what is known to go wrong in one. */
#pragma once

#include "base/text.h"
#include "node/directory.h"
#include "sdk/wheels.h"

/* What the command calls a finding. */
struct mg_diagnosis {
    const char *check;
    char *problem;
    char *remedy;
};

/* A copy of ROCr, which stands for the ROCm around it. */
struct mg_rocm_copy {
    const char *origin; /* "system", "ROCM_PATH", "wheel" or "program" */
    char *path;
    bool knows_target;
};

struct mg_examination {
    struct mg_node_config node;
    const char *venv;    /* Or NULL. */
    const char *program; /* Its path, or NULL. */
    bool in_sdk;
    const char *sdk_root;      /* NULL if no SDK is installed. */
    struct mg_sdk_needs needs; /* What the environment's wheels need, and the SDK lacks. */

    struct mg_rocm_copy *installations;
    size_t installation_count, installation_capacity;
    struct mg_diagnosis *findings;
    size_t finding_count, finding_capacity;
};

/* The command that gives the SDK what the examined environment needs. Release with free. */
char *mg_doctor_install_command(const struct mg_examination *examination);

void mg_doctor_examine(struct mg_examination *examination);
void mg_doctor_free(struct mg_examination *examination);
