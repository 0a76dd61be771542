/* morgana demo: compiles the installed example that trains an MLP, and runs it. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/path.h"
#include "base/user_cache.h"
#include "cli/cli.h"
#include "doctor/binary.h"
#include "launch/installation.h"
#include "launch/process.h"
#include "profile/load.h"
#include "sdk/packages.h"
#include "sdk/sdk.h"

#define EXAMPLE "ddp_mlp"
#define USUAL_GPUS 2

/* Changes with the sources, the release of ROCm and the target. */
static uint32_t fingerprint(const char *examples, const struct mg_sdk *sdk, const char *target)
{
    MG_AUTO_FREE char *rocm = mg_sdk_rocm_version(sdk->root);
    MG_AUTO_FREE char *inputs = mg_text_format("%s %s", rocm ? rocm : sdk->root, target);
    for (char *const *folder = MG_WORDS(EXAMPLE, "include"); *folder; folder++) {
        MG_AUTO_FREE char *directory = mg_text_format("%s/%s", examples, *folder);
        MG_AUTO_WORDS struct mg_words names = mg_path_list(directory);
        for (size_t i = 0; i < names.count; i++) {
            MG_AUTO_FREE char *path = mg_text_format("%s/%s", directory, names.items[i]);
            MG_AUTO_FREE char *text = mg_path_read(path, NULL);
            mg_text_append(&inputs, "%s", text ? text : "");
        }
    }
    return mg_hash(inputs, strlen(inputs));
}

/* hipcc hands its arguments to a shell, so it is shown only plain names, through a link. */
static _Noreturn void become_compiler(const char *examples, const struct mg_sdk *sdk, const char *target,
                                      const char *directory)
{
    struct mg_error error;
    if (chdir(directory) != 0)
        mg_log_fatal("cannot enter %s: %m", directory);
    if (!mg_sdk_enter(sdk, &error))
        mg_log_fatal("%s", error.text);
    unlink("examples");
    if (symlink(mg_sdk_find_host_path(examples), "examples") != 0)
        mg_log_fatal("cannot make a link in %s: %m", directory);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    execlp("hipcc", "hipcc", "-std=c++17", "-O3", mg_text_format("--offload-arch=%s", target),
           "-Iexamples/include", "examples/" EXAMPLE "/main.hip", "-lrccl", "-o", "unfinished", NULL);
    mg_launch_explain_exec_failure("hipcc", errno, &error);
    mg_log_fatal("%s", error.text);
}

static bool compile(const char *examples, const struct mg_sdk *sdk, const char *target, const char *program,
                    struct mg_error *error)
{
    mg_log("compiling %s/" EXAMPLE "/main.hip for %s", examples, target);
    MG_AUTO_FREE char *directory = mg_path_parent(program);
    MG_AUTO_FREE char *unfinished = mg_text_format("%s/unfinished", directory);
    pid_t compiler = fork();
    if (compiler == 0)
        become_compiler(examples, sdk, target, directory);
    int status;
    if (compiler < 0 || waitpid(compiler, &status, 0) < 0)
        return mg_error_set(error, "cannot start the compiler: %m");
    if (status != 0)
        return mg_error_set(error, "the example could not be compiled");
    return rename(unfinished, program) == 0 || mg_error_set(error, "cannot make %s: %m", program);
}

/* The path of the compiled example, or NULL. Release with free. */
static char *find_or_compile(const char *examples, const struct mg_sdk *sdk, const char *target,
                             struct mg_error *error)
{
    MG_AUTO_FREE char *name = mg_text_format("demo/%08x", fingerprint(examples, sdk, target));
    MG_AUTO_FREE char *directory = mg_user_cache_make(name, error);
    if (!directory)
        return NULL;
    MG_AUTO_FREE char *program = mg_text_format("%s/" EXAMPLE, directory);
    MG_AUTO_FREE char *lock_path = mg_text_format("%s/lock", directory);
    int lock = mg_path_lock(lock_path, LOCK_EX);
    if (lock < 0) {
        mg_error_set(error, "cannot lock %s: %m", lock_path);
        return NULL;
    }
    bool ready = mg_path_exists(program) || compile(examples, sdk, target, program, error);
    close(lock);
    return ready ? mg_text_format("%s", program) : NULL;
}

static bool open_or_install(struct mg_sdk *sdk, struct mg_error *error)
{
    MG_AUTO_FREE char *directory = mg_sdk_directory();
    if (!mg_sdk_open_if_any(directory, sdk, error))
        return false;
    if (sdk->root)
        return true;
    mg_log("the demo needs ROCm, so the SDK is installed first; `morgana sdk remove` deletes it");
    return mg_sdk_install(directory, &(struct mg_sdk_request){.packages = (char *[]){NULL}}, error) &&
           mg_sdk_open(directory, sdk, error);
}

/* `wanted` is 0 if neither an option nor the profile says. A lone rank does not call RCCL. */
static uint32_t count_gpus(const struct mg_sdk *sdk, const struct mg_profile *profile, uint32_t wanted)
{
    MG_AUTO_FREE char *rccl = mg_text_format("%s/usr/lib/x86_64-linux-gnu/librccl.so", sdk->root);
    MG_AUTO_FREE char *others = NULL;
    MG_AUTO_FREE char *archive = NULL;
    mg_doctor_lacks_code(rccl, profile->target, &others, &archive);
    if (!others)
        return wanted ? wanted : USUAL_GPUS;
    if (wanted > 1 || profile->nodes > 1)
        mg_cli_misuse("the SDK's RCCL has no code for %s, so the demo can use only one GPU of %s",
                      profile->target, profile->name);
    if (!wanted)
        mg_log("the SDK's RCCL has no code for %s, so the demo uses one GPU", profile->target);
    return 1;
}

static bool check_rccl(const struct mg_sdk *sdk, struct mg_error *error)
{
    MG_AUTO_FREE char *version = mg_sdk_rccl_version(sdk->root);
    return version || mg_error_set(error,
                                   "the demo needs RCCL, and the SDK in %s has none: set " MG_SDK_VARIABLE
                                   " to another directory, and the demo installs one there",
                                   sdk->root);
}

int mg_cli_demo(char **arguments)
{
    const char *profile_name = MG_DEFAULT_PROFILE;
    uint32_t gpus = 0, steps = 50;
    const struct mg_option options[] = {
        {"profile", 0, "PROFILE", "the GPU to emulate (default: " MG_DEFAULT_PROFILE ")",
         .text = &profile_name},
        {"gpus-per-node", 0, "N", "GPUs in each node, with a rank on each (default: the profile's, or 2)",
         .count = &gpus, 1, MG_MAX_GPUS},
        {"steps", 0, "N", "steps of the optimizer (default: 50)", .count = &steps, 1, INT32_MAX},
        {0},
    };
    const struct mg_syntax syntax = {
        .verb = "demo",
        .summary =
            "Trains a small MLP with data parallelism over RCCL. Installs the SDK first, if there is none.",
        .example = "morgana demo\nmorgana demo --profile mi300x --gpus-per-node 4",
        .options = options,
    };
    mg_cli_parse(&syntax, arguments);
    struct mg_profile profile;
    struct mg_error error;
    if (!mg_profile_load(profile_name, &profile, &error))
        mg_cli_misuse("%s", error.text);

    struct mg_sdk sdk;
    MG_AUTO_FREE char *examples = mg_installation_find_examples(&error);
    if (!examples || !open_or_install(&sdk, &error) || !check_rccl(&sdk, &error))
        return mg_cli_fail("%s", error.text);
    gpus = count_gpus(&sdk, &profile, gpus ? gpus : profile.gpus_per_node);
    MG_AUTO_FREE char *program = find_or_compile(examples, &sdk, profile.target, &error);
    mg_sdk_close(&sdk);
    if (!program)
        return mg_cli_fail("%s", error.text);

    MG_AUTO_WORDS struct mg_words run = {0};
    mg_words_add_all(&run, MG_WORDS("--sdk", "--profile", profile_name, "--gpus-per-node"));
    mg_words_add(&run, "%u", gpus);
    mg_words_add(&run, "--nproc-per-node");
    mg_words_add(&run, "%u", gpus);
    mg_words_add(&run, "--env");
    mg_words_add(&run, "DDP_STEPS=%u", steps);
    mg_words_add_all(&run, MG_WORDS("--", program));
    MG_AUTO_FREE char *line = mg_text_quote_all(run.items);
    mg_log("running: morgana run %s", line);
    /* The parser reorders the array that it is given. */
    char *words[run.count + 1];
    memcpy(words, run.items, sizeof words);
    return mg_cli_run(words);
}
