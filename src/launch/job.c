/* The names in a job, and its description as JSON. */
#include "launch/job.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/variables.h"
#include "launch/process.h"
#include "launch/secrets.h"
#include "wave/weak_memory.h"
#include "json/json.h"

#define LONGEST_RUN_ID 80

static const char *const launcher_names[] = {
    [MG_LAUNCHER_MPIRUN] = "mpirun",
    [MG_LAUNCHER_TORCHRUN] = "torchrun",
};

static const char *const ending_names[] = {
    [MG_ENDING_NONE] = "unfinished",         [MG_ENDING_PASSED] = "passed",
    [MG_ENDING_FAILED] = "failed",           [MG_ENDING_TIMED_OUT] = "timed-out",
    [MG_ENDING_INTERRUPTED] = "interrupted", [MG_ENDING_ERROR] = "error",
};

const char *mg_launch_launcher_name(enum mg_launcher launcher)
{
    return launcher_names[launcher];
}

bool mg_launch_parse_launcher(const char *name, enum mg_launcher *launcher, struct mg_error *error)
{
    for (*launcher = MG_LAUNCHER_MPIRUN; *launcher < MG_COUNT(launcher_names); (*launcher)++)
        if (strcmp(name, launcher_names[*launcher]) == 0)
            return true;
    return mg_error_set(error, "unknown launcher '%s' (choose from mpirun, torchrun)", name);
}

bool mg_launch_check_run_id(const char *id, struct mg_error *error)
{
    size_t length = strspn(id, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.:");
    if (!id[length] && length > 0 && length <= LONGEST_RUN_ID && !strchr(".-", id[0]))
        return true;
    return mg_error_set(
        error, "the run ID '%s' must be up to %d letters, digits and _-+.: and not start with . or -", id,
        LONGEST_RUN_ID);
}

const char *mg_launch_setting(const struct mg_job *job, const char *name)
{
    const char *value = NULL;
    size_t length = strlen(name);
    for (char *const *setting = job->settings; setting && *setting; setting++)
        if (strncmp(*setting, name, length) == 0 && (*setting)[length] == '=')
            value = *setting + length + 1;
    return value;
}

const char *mg_launch_variable(const struct mg_job *job, const char *name)
{
    const char *value = mg_launch_setting(job, name);
    return value ? value : getenv(name);
}

bool mg_launch_has_weak_memory(const struct mg_job *job)
{
    return mg_variables_value_is_on(mg_launch_variable(job, MG_WEAK_MEMORY_VARIABLE));
}

static json_t *describe_ranks(const struct mg_job *job, const struct mg_outcome *outcome)
{
    json_t *ranks = json_array();
    for (uint32_t i = 0; i < job->rank_count; i++) {
        const struct mg_rank_outcome *end = &outcome->ranks[i];
        MG_AUTO_FREE char *signal = end->signal ? mg_launch_signal_name(end->signal) : NULL;
        json_array_append_new(ranks, json_pack("{s:i, s:i, s:o, s:s?}", "rank", job->ranks[i].rank, "node",
                                               job->node.node_rank + job->ranks[i].node, "exit_status",
                                               end->ended ? json_integer(end->status) : json_null(), "signal",
                                               signal));
    }
    return ranks;
}

json_t *mg_launch_describe(const struct mg_job *job, const struct mg_outcome *outcome)
{
    const char *launcher = job->task ? job->task->launcher : mg_launch_launcher_name(job->launcher);
    const struct mg_profile *profile = &job->node.profile;
    json_t *gtt = profile->gtt_bytes ? json_integer((json_int_t)profile->gtt_bytes) : json_null();
    MG_AUTO_WORDS struct mg_words command = mg_secrets_mask_command(job);
    json_t *description = json_pack(
        "{s:i, s:o, s:s?, s:o, s:I, s:o, s:i, s:i, s:i, s:i}", "version", MG_DESCRIPTION_VERSION, "command",
        mg_json_words(command.items), "launcher", launcher, "profile", mg_json_text(profile->name),
        "vram_bytes", (json_int_t)profile->vram_bytes, "gtt_bytes", gtt, "num_nodes",
        job->task ? job->task->host_count : job->node_count, "gpus_per_node", job->node.gpu_count,
        "nics_per_node", profile->nics_per_node, "world_size", job->world_size);
    if (!outcome)
        return description;
    bool ended = outcome->ending != MG_ENDING_NONE;
    const char *id = *outcome->record ? basename(outcome->record) : outcome->run_id;
    json_object_update_new(description,
                           json_pack("{s:s, s:s, s:o, s:o, s:o, s:o, s:i, s:o}", "run_id", id, "outcome",
                                     ending_names[outcome->ending], "exit_status",
                                     ended ? json_integer(outcome->status) : json_null(), "reason",
                                     mg_json_text(*outcome->reason.text ? outcome->reason.text : NULL),
                                     "seconds", mg_json_seconds(outcome->nanoseconds), "record",
                                     mg_json_text(*outcome->record ? outcome->record : NULL), "findings",
                                     outcome->finding_count, "ranks", describe_ranks(job, outcome)));
    return description;
}
