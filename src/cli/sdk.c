/* morgana sdk: installs, enters, describes and removes the SDK. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cli/cli.h"
#include "launch/activation.h"
#include "launch/process.h"
#include "sdk/packages.h"
#include "sdk/sdk.h"
#include "json/json.h"

/* Scripts use the descriptors below this one by number. */
#define FIRST_PRIVATE_DESCRIPTOR 100

static json_t *describe(const char *directory, const struct mg_sdk *sdk)
{
    json_t *packages = sdk->root ? mg_sdk_packages(sdk->root) : json_object();
    MG_AUTO_FREE char *rocm = sdk->root ? mg_sdk_rocm_version(sdk->root) : NULL;
    MG_AUTO_FREE char *rccl = sdk->root ? mg_sdk_rccl_version(sdk->root) : NULL;
    return json_pack("{s:i, s:b, s:o, s:o, s:s?, s:s?, s:o}", "version", MG_RESULT_VERSION, "installed",
                     sdk->root != NULL, "directory", mg_json_text(directory), "root", mg_json_text(sdk->root),
                     "rocm_version", rocm, "rccl_version", rccl, "packages", packages);
}

static int print_status(void)
{
    MG_AUTO_FREE char *directory = mg_sdk_directory();
    struct mg_sdk sdk;
    struct mg_error error;
    if (!mg_sdk_open_if_any(directory, &sdk, &error))
        return mg_cli_fail("%s", error.text);
    bool installed = sdk.root != NULL;
    json_t *status = describe(directory, &sdk);
    const char *rocm = mg_json_get_text(status, "rocm_version");
    const char *rccl = mg_json_get_text(status, "rccl_version");
    if (mg_cli_wants_json())
        mg_cli_print_json(json_incref(status));
    else if (installed)
        printf("The SDK in %s has ROCm %s and RCCL %s, in %zu packages.\n", directory, rocm ? rocm : "(none)",
               rccl ? rccl : "(none)", json_object_size(json_object_get(status, "packages")));
    else
        mg_cli_fail(MG_SDK_MISSING, directory);
    json_decref(status);
    mg_sdk_close(&sdk);
    return installed ? 0 : MG_EXIT_FAILURE;
}

static int install(char **arguments)
{
    struct mg_sdk_request request = {0};
    const char *given_venv = NULL;
    const struct mg_option options[] = {
        {"rocm", 0, "RELEASE", "7.2 (default) or 6.4, for a new SDK", .text = &request.rocm,
         .choices = "7.2 6.4"},
        {"mirror", 0, "URL", "the Debian mirror, for a new SDK", .text = &request.mirror},
        {"keyring", 0, "FILE", "keys that may sign the mirror besides the host's, for a new SDK",
         .text = &request.keyring},
        {"venv", 0, "DIR", "add what the wheels in this virtual environment need", .text = &given_venv},
        {"gdb", .help = "build a gdb that debugs kernels, as the first `run --gdb` would",
         .flag = &request.gdb},
        {0},
    };
    const struct mg_syntax syntax = {
        .verb = "sdk install",
        .operands = "[PACKAGE...]",
        .summary = "Installs ROCm and the given Debian packages into the SDK, if they are missing.",
        .example = "morgana sdk install\n"
                   "# Add a library and its headers\n"
                   "morgana sdk install librocblas-dev\n"
                   "# Add what CuPy needs, after pip has installed it\n"
                   "morgana sdk install --venv .venv",
        .options = options,
    };
    request.packages = mg_cli_parse(&syntax, arguments);
    struct mg_error error;
    MG_AUTO_FREE char *venv = NULL;
    if (!mg_sdk_check_request(&request, &error) ||
        (given_venv && !mg_activation_find_venv(given_venv, &venv, &error)))
        mg_cli_misuse("%s", error.text);
    request.venv = venv;
    MG_AUTO_FREE char *directory = mg_sdk_directory();
    return mg_sdk_install(directory, &request, &error) ? print_status() : mg_cli_fail("%s", error.text);
}

static int execute(char **arguments)
{
    const struct mg_syntax syntax = {
        .verb = "sdk exec",
        .operands = "-- COMMAND [ARGUMENT...]",
        .summary = "Runs a command inside the SDK, with no GPU.",
        .example = "morgana sdk exec -- hipcc --offload-arch=gfx950 saxpy.hip -o saxpy",
        .takes_command = true,
    };
    char **command = mg_cli_parse(&syntax, arguments);
    MG_AUTO_FREE char *directory = mg_sdk_directory();
    struct mg_sdk sdk;
    struct mg_error error;
    if (!mg_sdk_open(directory, &sdk, &error) || !mg_sdk_enter(&sdk, &error))
        return mg_cli_fail("%s", error.text);
    fcntl(sdk.lease, F_DUPFD, FIRST_PRIVATE_DESCRIPTOR); /* The command inherits the lease. */
    execvp(command[0], command);
    int status = mg_launch_explain_exec_failure(command[0], errno, &error);
    mg_cli_fail("%s", error.text);
    return status;
}

static int status(char **arguments)
{
    const struct mg_syntax syntax = {
        .verb = "sdk status",
        .summary = "Says where the SDK is and what it holds. Exits with 1 if there is none.",
        .example = "morgana sdk status || morgana sdk install",
    };
    mg_cli_parse(&syntax, arguments);
    return print_status();
}

static int remove_sdk(char **arguments)
{
    const struct mg_syntax syntax = {
        .verb = "sdk remove",
        .summary = "Deletes the SDK.",
        .example = "morgana sdk remove",
    };
    mg_cli_parse(&syntax, arguments);
    MG_AUTO_FREE char *directory = mg_sdk_directory();
    struct mg_error error;
    if (!mg_sdk_remove(directory, &error))
        return mg_cli_fail("%s", error.text);
    if (mg_cli_wants_json())
        mg_cli_print_json(describe(directory, &(struct mg_sdk){0}));
    return 0;
}

int mg_cli_sdk(char **arguments)
{
    static const struct mg_verb verbs[] = {
        {"install", "install ROCm, or add Debian packages", install},
        {"exec", "run a command inside the SDK", execute},
        {"status", "say where the SDK is and what it holds", status},
        {"remove", "delete the SDK", remove_sdk},
        {0},
    };
    return mg_cli_dispatch("morgana sdk", verbs, arguments);
}
