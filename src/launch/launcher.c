/* Command lines for the workload and for its launcher. */
#include "launch/launcher.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "launch/environment.h"
#include "launch/gdb.h"
#include "launch/secrets.h"
#include "json/json.h"

#define SCRIPT_NAME "rank.sh"

static char *find_launcher(const struct mg_job *job)
{
    return mg_path_find_command(mg_launch_launcher_name(job->launcher), getenv("PATH"));
}

/* The Python beside torchrun is the one that has torch. */
static char *find_python(const struct mg_job *job)
{
    MG_AUTO_FREE char *torchrun = job->launcher == MG_LAUNCHER_TORCHRUN ? find_launcher(job) : NULL;
    MG_AUTO_FREE char *directory = torchrun ? mg_path_parent(torchrun) : NULL;
    char *python = directory ? mg_path_find_command("python3", directory) : NULL;
    return python ? python : mg_text_format("python3");
}

struct mg_words mg_launcher_rank_command(const struct mg_job *job)
{
    struct mg_words words = {0};
    const char *first = job->command[0];
    if (job->shell_command) {
        mg_words_add_all(&words, MG_WORDS("/bin/sh", "-c"));
        mg_words_add(&words, "%s%s", first, job->command[1] ? " \"$@\"" : "");
        mg_words_add(&words, "sh");
        mg_words_add_all(&words, job->command + 1);
        return words;
    }
    MG_AUTO_FREE char *executable = job->launcher ? NULL : mg_path_find_command(first, getenv("PATH"));
    if (mg_text_ends_with(first, ".py") && !executable && mg_path_exists(first)) {
        MG_AUTO_FREE char *python = find_python(job);
        mg_words_add(&words, "%s", python);
    }
    mg_words_add_all(&words, job->command);
    return words;
}

char *mg_launcher_stream_path(const struct mg_session *session, uint32_t rank, int stream)
{
    return mg_text_format("%s/rank-%u.%s", session->directory, rank, stream == STDERR_FILENO ? "err" : "out");
}

static void write_rank_case(char **script, const struct mg_job *job, const struct mg_session *session,
                            const struct mg_rank *rank, const char *record, bool relayed)
{
    MG_AUTO_WORDS struct mg_words variables = mg_environment_of_rank(job, session, rank, record);
    /* torchrun has a port of its own, so that any kind of program finds MASTER_PORT free. */
    if (job->launcher == MG_LAUNCHER_TORCHRUN)
        mg_words_add(&variables, "TORCHELASTIC_USE_AGENT_STORE=False");
    MG_AUTO_FREE char *assignments = mg_text_quote_all(variables.items);
    mg_text_append(script, "%u)\n    export %s\n", rank->rank, assignments);
    for (int stream = STDOUT_FILENO; relayed && stream <= STDERR_FILENO; stream++) {
        MG_AUTO_FREE char *path = mg_launcher_stream_path(session, rank->rank, stream);
        MG_AUTO_FREE char *quoted = mg_text_quote(path);
        mg_text_append(script, "    exec %d>%s\n", stream, quoted);
    }
    if (mg_gdb_debugs(job, rank)) {
        MG_AUTO_WORDS struct mg_words command = mg_launcher_rank_command(job);
        MG_AUTO_WORDS struct mg_words gdb = mg_gdb_command(job, command.items[0]);
        MG_AUTO_FREE char *quoted = mg_text_quote_all(gdb.items);
        mg_text_append(script, "    set -- %s\n", quoted);
    }
    mg_text_append(script, "    ;;\n");
}

/* The shell would repeat a command that it cannot find, even if that is HF_TOKEN=VALUE. */
static void hide_missing_command(const struct mg_job *job, struct mg_words *words)
{
    MG_AUTO_WORDS struct mg_words shown = mg_secrets_mask_command(job);
    MG_AUTO_FREE char *found = mg_path_find_command(words->items[0], getenv("PATH"));
    if (found || strcmp(words->items[0], job->command[0]) != 0 ||
        strcmp(shown.items[0], job->command[0]) == 0)
        return;
    mg_words_free(words);
    mg_words_add(words, "%s", shown.items[0]);
}

static bool write_script(const struct mg_job *job, const struct mg_session *session, const char *record,
                         bool relayed, struct mg_error *error)
{
    MG_AUTO_FREE char *script = mg_text_format(
        "case %s in\n", job->launcher == MG_LAUNCHER_MPIRUN ? "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" : "$RANK");
    for (uint32_t i = 0; i < job->rank_count; i++)
        write_rank_case(&script, job, session, &job->ranks[i], record, relayed);

    MG_AUTO_WORDS struct mg_words words = mg_launcher_rank_command(job);
    hide_missing_command(job, &words);
    MG_AUTO_FREE char *command = mg_text_quote_all(words.items);
    MG_AUTO_FREE char *reports_path = mg_text_format("%s/" MG_LAUNCHER_REPORTS, session->directory);
    MG_AUTO_FREE char *reports = mg_text_quote(reports_path);
    mg_text_append(&script,
                   "esac\n"
                   "/bin/sh -c 'echo \"$RANK started $$\" >\"$1\"; shift; exec \"$@\"' morgana %s \"$@\" %s\n"
                   "status=$?\n"
                   "echo \"$RANK ended $status\" >%s\n"
                   "exit $status\n",
                   reports, command, reports);
    MG_AUTO_FREE char *path = mg_text_format("%s/" SCRIPT_NAME, session->directory);
    return mg_path_write(path, script, error);
}

/* As variables they yield to the user's, and mean nothing to a version or an MPI that lacks them.
 * PRTE_ is for Open MPI 5 and later. */
static void set_open_mpi_defaults(const struct mg_session *session)
{
    const char *const defaults[][2] = {
        {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
        {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
        /* There are more ranks than cores, and each has threads that run its kernels. */
        {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"},
        {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
        {"PRTE_MCA_hwloc_default_binding_policy", "none"},
        {"OMPI_MCA_hwloc_base_binding_policy", "none"},
        /* The nodes are on this host, even inside an allocation of several. */
        {"PRTE_MCA_ras", "^slurm"},
        {"OMPI_MCA_ras", "^slurm"},
        {"PRTE_MCA_plm", "^slurm"},
        {"OMPI_MCA_plm", "^slurm"},
        /* Files that a killed job would leave go with the run. */
        {"PRTE_MCA_prte_tmpdir_base", session->directory},
        {"OMPI_MCA_orte_tmpdir_base", session->directory},
        {"OMPI_MCA_btl_sm_backing_directory", session->directory},
        {"OMPI_MCA_btl_vader_backing_directory", session->directory},
    };
    for (size_t i = 0; i < MG_COUNT(defaults); i++)
        setenv(defaults[i][0], defaults[i][1], 0);
    /* Open MPI 6 has renamed two, and warns of the old names unless the new ones are set. */
    const char *const renamed[][2] = {
        {"PRTE_MCA_mapby", "PRTE_MCA_rmaps_default_mapping_policy"},
        {"PRTE_MCA_bindto", "PRTE_MCA_hwloc_default_binding_policy"},
    };
    for (size_t i = 0; i < MG_COUNT(renamed); i++) {
        const char *value = getenv(renamed[i][1]);
        if (value)
            setenv(renamed[i][0], value, 0);
    }
}

static const char *how_to_install(const struct mg_job *job)
{
    if (job->launcher == MG_LAUNCHER_TORCHRUN)
        return "it comes with PyTorch (`pip install torch`)";
    return job->sdk_directory ? "install it with `morgana sdk install openmpi-bin`"
                              : "it comes with Open MPI (`sudo apt install openmpi-bin`)";
}

bool mg_launcher_prepare(const struct mg_job *job, const struct mg_session *session, const char *record,
                         bool relayed, struct mg_error *error)
{
    MG_AUTO_FREE char *launcher = find_launcher(job);
    if (!launcher)
        return mg_error_set(error, "the launcher %s is not on the PATH: %s",
                            mg_launch_launcher_name(job->launcher), how_to_install(job));
    if (job->launcher == MG_LAUNCHER_MPIRUN)
        set_open_mpi_defaults(session);
    return write_script(job, session, record, relayed, error);
}

uint32_t mg_launcher_process_count(const struct mg_job *job)
{
    return job->launcher == MG_LAUNCHER_MPIRUN ? 1 : job->node_count;
}

struct mg_words mg_launcher_command(const struct mg_job *job, const struct mg_session *session)
{
    struct mg_words words = {0};
    mg_words_add(&words, "%s", mg_launch_launcher_name(job->launcher));
    if (job->launcher == MG_LAUNCHER_MPIRUN) {
        mg_words_add(&words, "-n");
        mg_words_add(&words, "%u", job->world_size);
    } else {
        mg_words_add(&words, "--nnodes=%u", job->node_count);
        mg_words_add(&words, "--nproc_per_node=%u", job->local_world_size);
        mg_words_add(&words, "--master_port=%u", mg_json_get_number(session->description, "launcher_port"));
        mg_words_add(&words, "--log_dir=%s/torchrun", session->directory);
        mg_words_add(&words, "--no_python");
    }
    mg_words_add(&words, "/bin/sh");
    mg_words_add(&words, "%s/" SCRIPT_NAME, session->directory);
    return words;
}
