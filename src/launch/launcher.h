/* Command lines: the workload's, and those that have mpirun or torchrun start it. */
#pragma once

#include "base/text.h"
#include "launch/session.h"

/* What a rank executes: the job's command, through the shell or Python if it needs one. */
struct mg_words mg_launcher_rank_command(const struct mg_job *job);

/* A launcher runs a script for each rank, which gives the rank its environment and its streams, and keeps
 * the launcher from interpreting its arguments. It writes "<rank> started <pid>" and then
 * "<rank> ended <status>" to the FIFO with this name in the run's directory. */
#define MG_LAUNCHER_REPORTS "reports"

/* The FIFO to which that script sends a rank's stream. Release with free. */
char *mg_launcher_stream_path(const struct mg_session *session, uint32_t rank, int stream);

/* Checks that the launcher is installed, writes the script, and sets the launcher's defaults in this
 * process's environment. With `relayed`, the script redirects the ranks' output. */
bool mg_launcher_prepare(const struct mg_job *job, const struct mg_session *session, const char *record,
                         bool relayed, struct mg_error *error);

/* mpirun starts all nodes, whereas each node has a torchrun of its own. */
uint32_t mg_launcher_process_count(const struct mg_job *job);
struct mg_words mg_launcher_command(const struct mg_job *job, const struct mg_session *session);
