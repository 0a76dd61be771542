/* A job: a command, the ranks that run it, and the emulated nodes that they run on. */
#pragma once

#include <jansson.h>
#include <limits.h>

#include "finding/suppressions.h"
#include "launch/outside.h"
#include "node/directory.h"

#define MG_MAX_RANKS 4096
#define MG_RUN_ID_SIZE 128
#define MG_DESCRIPTION_VERSION 1

enum mg_launcher {
    MG_LAUNCHER_NONE, /* morgana starts the ranks itself. */
    MG_LAUNCHER_MPIRUN,
    MG_LAUNCHER_TORCHRUN,
};

/* One process of the workload, and its place in the job. */
struct mg_rank {
    uint32_t rank;
    uint32_t local_rank;
    uint32_t node; /* Among the nodes on this host. */
};

struct mg_gdb {
    char *const *program;  /* The words that start it. NULL for a job without one. */
    char *const *commands; /* For batch mode, or NULL. */
    uint32_t rank;
    pid_t pid; /* Of the process to attach to, or 0 to start the command. */
};

struct mg_job {
    char *const *command;
    bool shell_command; /* The first word is a line for the shell. */
    enum mg_launcher launcher;

    struct mg_node_config node; /* The first on this host. */
    uint32_t node_count;        /* On this host. */
    uint32_t world_size;
    uint32_t local_world_size;
    struct mg_rank *ranks; /* Those that this morgana is to start. */
    uint32_t rank_count;

    const struct mg_outside_task *task; /* If srun or mpirun started morgana, or else NULL. */
    const char *join;                   /* The live run whose nodes to use, or NULL. */

    char *const *settings; /* NAME=VALUE, NULL-terminated. */
    bool clear_environment;
    const char *working_directory; /* NULL for the present one. */
    const char *sdk_directory;     /* NULL to run on the host. */
    uint32_t timeout_seconds;      /* 0 for no limit. */
    uint32_t hang_seconds;         /* 0 to let a hang go on. */
    int error_status; /* To exit with after a finding. -1 for 1, and only after those of checks. */
    struct mg_suppressions suppressions;
    struct mg_gdb gdb;

    const char *record_directory; /* NULL for no record. */
    const char *trace_path;       /* NULL for no trace. */
    const char *counters_path;    /* NULL for no counters. */
    bool counts_all;              /* No workgroup is left out of them. */
    const char *run_id;           /* NULL to make one up. */
};

enum mg_ending {
    MG_ENDING_NONE, /* Still running. */
    MG_ENDING_PASSED,
    MG_ENDING_FAILED,
    MG_ENDING_TIMED_OUT,
    MG_ENDING_INTERRUPTED,
    MG_ENDING_ERROR, /* morgana's own failure, or a command that could not be started. */
};

struct mg_outcome {
    enum mg_ending ending;
    int status;             /* To exit with. */
    struct mg_error reason; /* Empty when it passed. */
    bool self_evident;      /* Not worth printing: the user has seen the reason, or stopped the run. */
    uint32_t finding_count;
    uint64_t nanoseconds;
    char run_id[MG_RUN_ID_SIZE];
    char record[PATH_MAX];
    char trace[PATH_MAX];    /* Empty until it is written. */
    char counters[PATH_MAX]; /* Empty unless this task wrote those of the whole job. */
    struct mg_rank_outcome {
        bool ended;
        int status;
        int signal;        /* That ended it, or 0. */
    } ranks[MG_MAX_RANKS]; /* In the order of the job's. */
};

/* Runs a job to its end. INT, TERM, HUP, QUIT, USR1 and USR2 go to the workload meanwhile, and stay
 * blocked afterwards. No process outlives it, even if this one is killed. */
void mg_launch_run(const struct mg_job *job, struct mg_outcome *outcome);

/* What a job is, and how it ended if `outcome` is not NULL. Secrets are masked. */
json_t *mg_launch_describe(const struct mg_job *job, const struct mg_outcome *outcome);

/* The value that the job's settings give to a variable, or NULL. */
const char *mg_launch_setting(const struct mg_job *job, const char *name);

/* The same, or else the value that the ranks inherit. */
const char *mg_launch_variable(const struct mg_job *job, const char *name);

bool mg_launch_has_weak_memory(const struct mg_job *job);

/* Whether a run, and so its directories, can have this name. */
bool mg_launch_check_run_id(const char *id, struct mg_error *error);

bool mg_launch_parse_launcher(const char *name, enum mg_launcher *launcher, struct mg_error *error);
const char *mg_launch_launcher_name(enum mg_launcher launcher); /* NULL for none. */
