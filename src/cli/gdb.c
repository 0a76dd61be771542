/* Chooses the gdb for a job, and the rank that it debugs. */
#include "cli/gdb.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "sdk/packages.h"
#include "sdk/sdk.h"

#define GDB_VARIABLE "MORGANA_GDB"
#define NOT_GIVEN UINT32_MAX

static bool is_wanted;
static struct mg_words commands, program;
static uint32_t rank = NOT_GIVEN;

const struct mg_option mg_cli_gdb_options[] = {
    {"gdb", .help = "debug a rank and its kernels in gdb", .flag = &is_wanted},
    {"gdb-ex", 0, "COMMAND", "have gdb run this and then exit (repeatable; implies --gdb)",
     .list = &commands},
    {"gdb-rank", 0, "N", "the rank to debug (default: 0; implies --gdb)", .count = &rank,
     .most = NOT_GIVEN - 1},
    {0},
};

bool mg_cli_wants_gdb(void)
{
    return is_wanted || commands.count || rank != NOT_GIVEN;
}

uint32_t mg_cli_gdb_rank(void)
{
    return rank == NOT_GIVEN ? 0 : rank;
}

/* gdb attaches from inside the namespaces of a run, whose SDK may be from before it was built. */
static void choose_from_sdk(const char *directory, bool attaches)
{
    struct mg_sdk sdk;
    struct mg_error error;
    if (!mg_sdk_open(directory, &sdk, &error))
        exit(mg_cli_fail("%s", error.text));
    MG_AUTO_FREE char *gdb = mg_sdk_find_gdb(sdk.root);
    if (!gdb) {
        mg_sdk_close(&sdk);
        struct mg_sdk_request request = {.packages = (char *[]){NULL}, .gdb = true};
        if (!mg_sdk_install(directory, &request, &error) || !mg_sdk_open(directory, &sdk, &error))
            exit(mg_cli_fail("%s", error.text));
        gdb = mg_text_format(MG_SDK_GDB);
    }
    if (attaches && strcmp(gdb, MG_SDK_GDB) == 0) {
        mg_words_add(&program, "%s" MG_SDK_LIBRARIES "/ld-linux-x86-64.so.2", sdk.root);
        mg_words_add(&program, "--library-path");
        mg_words_add(&program, "%s" MG_SDK_LIBRARIES, sdk.root);
        mg_words_add(&program, "%s%s", sdk.root, gdb);
    } else {
        mg_words_add(&program, "%s", gdb);
    }
    mg_sdk_close(&sdk);
}

static void choose_from_host(void)
{
    const char *rocm = getenv("ROCM_PATH"), *path = getenv("PATH");
    MG_AUTO_FREE char *places =
        mg_text_format("%s:%s/bin", path ?: "/usr/bin", rocm && *rocm ? rocm : "/opt/rocm");
    MG_AUTO_FREE char *found = mg_path_find_command("rocgdb", places);
    if (!found && !mg_path_exists(MG_SDK_GDB)) /* That is there inside `morgana sdk exec`. */
        exit(mg_cli_fail(
            "rocgdb is not on the PATH: install it, name a gdb with AMD GPU support in " GDB_VARIABLE
            ", or use --sdk, which builds one"));
    mg_words_add(&program, "%s", found ?: MG_SDK_GDB);
}

static bool starts_rank(const struct mg_job *job, uint32_t wanted)
{
    for (uint32_t i = 0; i < job->rank_count; i++)
        if (job->ranks[i].rank == wanted)
            return true;
    return false;
}

void mg_cli_apply_gdb(struct mg_job *job)
{
    if (!mg_cli_wants_gdb())
        return;
    if (mg_cli_gdb_rank() >= job->world_size)
        mg_cli_misuse("--gdb-rank %u: the job's ranks are 0 to %u", rank, job->world_size - 1);
    if (job->launcher && !commands.count)
        mg_cli_misuse(
            "%s gives its ranks no terminal for gdb: use --gdb-ex, or attach with `morgana exec --gdb`",
            mg_launch_launcher_name(job->launcher));
    if (job->join && rank == NOT_GIVEN)
        rank = job->ranks[0].rank;
    if (!starts_rank(job, mg_cli_gdb_rank())) {
        if (job->task)
            return; /* Another task has it. */
        mg_cli_misuse("--gdb-rank %u: the command runs as each node's first rank, and not as that one", rank);
    }
    const char *named = getenv(GDB_VARIABLE);
    if (named && *named)
        mg_words_add(&program, "%s", named);
    else if (job->sdk_directory)
        choose_from_sdk(job->sdk_directory, job->gdb.pid);
    else
        choose_from_host();
    job->gdb.program = program.items;
    job->gdb.commands = commands.items;
    job->gdb.rank = mg_cli_gdb_rank();
}
