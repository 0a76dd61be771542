/* The environment of a job's ranks: the user's, then --env, then what places each rank in the job. */
#include "launch/environment.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/path.h"
#include "base/rank.h"
#include "launch/comgr_cache.h"
#include "launch/installation.h"
#include "quirks/node_interface.h"
#include "sdk/sdk.h"
#include "json/json.h"

/* They cost a rank 20 MB, and memory is what limits a large run. */
#define MOST_RANKS_WITH_HUGE_PAGES 8

#define PRELOAD_SEPARATORS ": "
#define PRELOAD_SYNTAX PRELOAD_SEPARATORS "$" /* The loader expands $LIB and its kin. */

/* What --clear-env-vars keeps, and what it also keeps for a task of srun or mpirun. */
static char *const essential_names[] = {"PATH", "HOME",   "USER",  "LANG",      "LC_ALL",
                                        "TERM", "TMPDIR", "SHELL", "MORGANA_*", NULL};
static char *const launcher_names[] = {"SLURM_*", "OMPI_*", "PMIX_*", "PMI_*", "PRTE_*", NULL};

static char *name_of(const char *assignment)
{
    return mg_text_format("%.*s", (int)strcspn(assignment, "="), assignment);
}

void mg_environment_apply(char *const *assignments)
{
    for (; assignments && *assignments; assignments++) {
        MG_AUTO_FREE char *name = name_of(*assignments);
        setenv(name, *assignments + strlen(name) + 1, 1);
    }
}

static bool matches(const char *name, char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, name, 0) != 0)
        patterns++;
    return *patterns != NULL;
}

static void clear(const struct mg_job *job)
{
    MG_AUTO_WORDS struct mg_words kept = {0};
    for (char **variable = environ; variable && *variable; variable++) {
        MG_AUTO_FREE char *name = name_of(*variable);
        if (strchr(*variable, '=') &&
            (matches(name, essential_names) || (job->task && matches(name, launcher_names))))
            mg_words_add(&kept, "%s", *variable);
    }
    clearenv();
    mg_environment_apply(kept.items);
}

char *mg_environment_preload_name(const char *library, const char *directory, struct mg_error *error)
{
    if (!strpbrk(library, PRELOAD_SYNTAX))
        return mg_text_format("%s", library);
    char *link = mg_text_format("%s/" MG_LIBRARY_NAME, directory);
    if (!strpbrk(link, PRELOAD_SYNTAX) && (symlink(library, link) == 0 || errno == EEXIST))
        return link;
    free(link);
    mg_error_set(error,
                 "cannot preload %s, whose path has a space, a colon or a $, nor a link to it in %s: set "
                 "XDG_RUNTIME_DIR to a plainer path",
                 library, directory);
    return NULL;
}

/* The user's libraries stay in front, as a sanitizer's must. An enclosing run's copy of ours is dropped. */
static bool add_preload(const struct mg_session *session, const char *library, struct mg_error *error)
{
    if (!mg_path_exists(library))
        return mg_error_set(error, "%s cannot be seen from inside the SDK: install morgana elsewhere",
                            library);
    MG_AUTO_FREE char *name = mg_environment_preload_name(library, session->directory, error);
    if (!name)
        return false;
    MG_AUTO_FREE char *inherited = mg_text_format("%s", getenv("LD_PRELOAD") ? getenv("LD_PRELOAD") : "");
    MG_AUTO_FREE char *preload = NULL;
    for (char *rest = inherited, *entry; (entry = strsep(&rest, PRELOAD_SEPARATORS));)
        if (*entry && !mg_text_ends_with(entry, "/" MG_LIBRARY_NAME))
            mg_text_append(&preload, "%s:", entry);
    mg_text_append(&preload, "%s", name);
    setenv("LD_PRELOAD", preload, 1);
    return true;
}

static struct mg_words place_in_job(const struct mg_job *job, const struct mg_session *session,
                                    const struct mg_rank *rank)
{
    const char *id = mg_json_get_text(session->description, "run_id");
    const char *address = mg_json_get_text(session->description, "master_addr");
    uint32_t port = mg_json_get_number(session->description, "master_port");
    uint32_t node_rank = job->node.node_rank + rank->node;
    MG_AUTO_FREE char *node_directory = mg_registry_node_directory(session->directory, rank->node);

    struct mg_words words = {0};
    mg_words_add(&words, "RANK=%u", rank->rank);
    mg_words_add(&words, "LOCAL_RANK=%u", rank->local_rank);
    mg_words_add(&words, "WORLD_SIZE=%u", job->world_size);
    mg_words_add(&words, "LOCAL_WORLD_SIZE=%u", job->local_world_size);
    mg_words_add(&words, MG_ONLY_RANK_VARIABLE "=%d", job->world_size == 1);
    mg_words_add(&words, "NODE_RANK=%u", node_rank);
    mg_words_add(&words, "MASTER_ADDR=%s", address);
    mg_words_add(&words, "MASTER_PORT=%u", port);
    mg_words_add(&words, "MIRAGE_RANK=%u", node_rank);
    mg_words_add(&words, "MIRAGE_HEAD_ADDR=%s", address);
    mg_words_add(&words, "MIRAGE_HEAD_PORT=%u", port);
    /* torchrun takes the defaults of its options from these. */
    mg_words_add(&words, "PET_NODE_RANK=%u", node_rank);
    mg_words_add(&words, "PET_MASTER_ADDR=%s", address);
    mg_words_add(&words, "PET_MASTER_PORT=%u", port);
    /* These libraries would otherwise go by the host's name or boot ID, which all nodes share. */
    const char *const node_names[] = {"NCCL_HOSTID", "MORI_NODE_ID"};
    for (size_t i = 0; i < MG_COUNT(node_names); i++)
        mg_words_add(&words, "%s=morgana-%s-node%u", node_names[i], id, node_rank);
    mg_words_add(&words, "MORGANA_RUN_ID=%s", id);
    mg_words_add(&words, MG_NODE_DIR_VARIABLE "=%s", node_directory);
    return words;
}

/* RCCL expands %h and %p in the name of its log. */
static char *doubling_percent_signs(const char *text)
{
    char *doubled = mg_alloc(2 * strlen(text) + 1);
    for (char *end = doubled; *text; text++) {
        if (*text == '%')
            *end++ = '%';
        *end++ = *text;
    }
    return doubled;
}

struct mg_words mg_environment_of_rank(const struct mg_job *job, const struct mg_session *session,
                                       const struct mg_rank *rank, const char *record)
{
    struct mg_words words = place_in_job(job, session, rank);
    if (record && !getenv("NCCL_DEBUG_FILE")) {
        MG_AUTO_FREE char *directory = doubling_percent_signs(record);
        mg_words_add(&words, "NCCL_DEBUG_FILE=%s/raw/rank-%u.rccl-%%p.log", directory, rank->rank);
    }
    return words;
}

static void warn_of_overridden_settings(const struct mg_job *job, const struct mg_session *session)
{
    MG_AUTO_WORDS struct mg_words ours = place_in_job(job, session, &job->ranks[0]);
    for (size_t i = 0; i < ours.count; i++) {
        MG_AUTO_FREE char *name = name_of(ours.items[i]);
        bool honoured = !job->join && mg_text_starts_with(name, "MASTER_");
        if (mg_launch_setting(job, name) && !honoured)
            mg_log("--env %s has no effect: morgana sets it for each rank", name);
    }
}

bool mg_environment_prepare(const struct mg_job *job, const struct mg_session *session, const char *library,
                            const char *record, struct mg_error *error)
{
    if (job->clear_environment)
        clear(job);
    mg_environment_apply(job->settings);
    warn_of_overridden_settings(job, session);

    setenv(MG_ABORT_ON_FAULT_VARIABLE, "0", 0);
    if (job->node_count * job->local_world_size <= MOST_RANKS_WITH_HUGE_PAGES)
        setenv("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1", 0);
    setenv("NCCL_SET_THREAD_NAME", "1", 0); /* So that its spinning proxies do not pass for a busy host. */
    if (strcmp(mg_json_get_text(session->description, "master_addr"), "127.0.0.1") == 0) {
        setenv("NCCL_SOCKET_IFNAME", "lo", 0);
        setenv("GLOO_SOCKET_IFNAME", "lo", 0);
        setenv(MG_NODE_INTERFACE_VARIABLE, job->node_count > 1 ? MG_NODE_INTERFACE : "lo", 0);
        setenv("MORI_SOCKET_IFNAME", "lo", 0);
    }
    mg_comgr_cache_avoid_full_disk();
    if (record) {
        MG_AUTO_FREE char *artifacts = mg_text_format("%s/artifacts", record);
        setenv("MORGANA_RECORD_DIR", record, 1);
        setenv("MORGANA_ARTIFACTS_DIR", artifacts, 1);
        setenv("NCCL_DEBUG", "INFO", 0);
    }
    MG_AUTO_FREE char *visible = job->sdk_directory ? mg_sdk_find_host_path(library) : NULL;
    return add_preload(session, visible ? visible : library, error);
}
