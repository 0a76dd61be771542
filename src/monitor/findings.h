/* The findings of a whole run: folded across ranks, shown once, and kept for the record. */
#pragma once

#include "finding/suppressions.h"
#include "link/messages.h"
#include "monitor/symbols.h"

struct mg_findings;

/* `say` gets each report, without "morgana: ". `path` is the file to keep them in, or NULL. */
struct mg_findings *mg_findings_create(void (*say)(void *context, const char *text), void *context,
                                       const char *path, const struct mg_suppressions *suppressions,
                                       struct mg_symbols *symbols);

/* Returns false if it is suppressed. */
bool mg_findings_add_from_process(struct mg_findings *findings, pid_t pid,
                                  const struct mg_link_header *header, const struct mg_finding *finding);
void mg_findings_add_repeats(struct mg_findings *findings, pid_t pid, const struct mg_link_repeats *repeats);

/* A finding of the monitor's own. Those of one kind with the same `key` are repeats. `body` is further lines,
 * each after a newline. It takes over `details`, an object of further members that has at least "ranks". */
void mg_findings_add(struct mg_findings *findings, enum mg_finding_kind kind, const char *key,
                     const char *message, const char *body, json_t *details);

/* Counts the latest hang as that process's, for mg_findings_take. */
void mg_findings_charge_with_hang(struct mg_findings *findings, pid_t pid);

/* The descriptions of what the chosen processes have had since they were last chosen. Each also says whether
 * it was "taken_before". */
json_t *mg_findings_take(struct mg_findings *findings, bool (*chooses)(const void *context, pid_t pid),
                         const void *context);

struct mg_findings_count {
    uint32_t all; /* Without injections, and those that are suppressed. */
    uint32_t injections;
    uint32_t by_checks;         /* Those that --check asked for. */
    uint32_t untaken_by_checks; /* Those of them that no test runner has answered for. */
};

/* Sums up what was folded or left out, and writes the file for the last time. */
struct mg_findings_count mg_findings_conclude(struct mg_findings *findings);
