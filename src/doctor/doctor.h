/* Examines a ROCm environment, without running the program, for what is known to go wrong in one. */
#pragma once

#include "base/text.h"
#include "node/directory.h"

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

    struct mg_rocm_copy *installations;
    size_t installation_count, installation_capacity;
    struct mg_diagnosis *findings;
    size_t finding_count, finding_capacity;
};

void mg_doctor_examine(struct mg_examination *examination);
void mg_doctor_free(struct mg_examination *examination);
