/* morgana doctor: says what is wrong with a ROCm environment, and how to fix it. */
#include <stdlib.h>

#include "base/path.h"
#include "cli/device.h"
#include "doctor/doctor.h"
#include "launch/activation.h"
#include "sdk/sdk.h"
#include "wave/wave.h"
#include "json/json.h"

static json_t *describe(const struct mg_examination *examination)
{
    json_t *installations = json_array(), *findings = json_array();
    for (size_t i = 0; i < examination->installation_count; i++) {
        const struct mg_rocm_copy *rocm = &examination->installations[i];
        json_array_append_new(installations,
                              json_pack("{s:s, s:o, s:b}", "origin", rocm->origin, "rocr",
                                        mg_json_text(rocm->path), "knows_target", rocm->knows_target));
    }
    for (size_t i = 0; i < examination->finding_count; i++) {
        const struct mg_diagnosis *finding = &examination->findings[i];
        json_array_append_new(findings, json_pack("{s:s, s:o, s:o}", "check", finding->check, "problem",
                                                  mg_json_text(finding->problem), "remedy",
                                                  mg_json_text(finding->remedy)));
    }
    return json_pack("{s:i, s:s, s:s, s:o, s:o, s:o}", "version", MG_RESULT_VERSION, "target",
                     examination->node.profile.target, "simd", mg_wave_backend_name(), "venv",
                     mg_json_text(examination->venv), "rocm", installations, "findings", findings);
}

static void print(const struct mg_examination *examination)
{
    printf("Target: %s\nSIMD back end: %s\n", examination->node.profile.target, mg_wave_backend_name());
    if (examination->venv)
        printf("Virtual environment: %s\n", examination->venv);
    for (size_t i = 0; i < examination->installation_count; i++)
        printf("ROCm (%s): %s\n", examination->installations[i].origin, examination->installations[i].path);
    if (!examination->installation_count)
        puts("ROCm: none outside the SDK, which --sdk examines");
    for (size_t i = 0; i < examination->finding_count; i++)
        printf("\n[%s] %s\n  remedy: %s\n", examination->findings[i].check, examination->findings[i].problem,
               examination->findings[i].remedy);
    if (!examination->finding_count)
        puts("\nNothing is wrong.");
}

int mg_cli_doctor(char **arguments)
{
    const char *given_venv = NULL;
    struct mg_examination examination = {0};
    const struct mg_option options[] = {
        {"venv", 0, "DIR", "examine this virtual environment (default: the active one, or .venv*)",
         .text = &given_venv},
        {"sdk", .help = "look from inside the SDK", .flag = &examination.in_sdk},
        {0},
    };
    const struct mg_syntax syntax = {
        .verb = "doctor",
        .operands = "[-- COMMAND]",
        .summary = "Finds the ROCm that a program or an environment would load, and what is wrong with it.",
        .example = "morgana doctor --profile strix-halo --venv .venv-rocm\n"
                   "# What a program would load inside the SDK\n"
                   "morgana doctor --sdk -- ./train",
        .options = options,
        .shared_options = {mg_cli_device_options},
    };
    const char *command = mg_cli_parse(&syntax, arguments)[0];
    mg_cli_choose_device(&examination.node, 1);
    struct mg_error error;
    MG_AUTO_FREE char *venv = NULL;
    if (!mg_activation_find_venv(given_venv, &venv, &error))
        mg_cli_misuse("%s", error.text);
    MG_AUTO_FREE char *directory = mg_sdk_directory();
    struct mg_sdk sdk = {0};
    bool is_readable = mg_sdk_open_if_any(directory, &sdk, &error);
    examination.sdk_root = sdk.root;
    examination.venv = venv;
    if (sdk.root && sdk.lease >= 0)
        examination.needs = mg_sdk_find_needs(venv, sdk.root);
    if (examination.in_sdk && is_readable && !sdk.root) {
        MG_AUTO_FREE char *install = mg_doctor_install_command(&examination);
        return mg_cli_fail("no SDK is installed in %s: run `%s`", directory, install);
    }
    if (examination.in_sdk && (!is_readable || !mg_sdk_enter(&sdk, &error)))
        return mg_cli_fail("%s", error.text);
    MG_AUTO_FREE char *found = command ? mg_path_find_command(command, getenv("PATH")) : NULL;
    MG_AUTO_FREE char *program = command ? realpath(found ? found : command, NULL) : NULL;
    if (command && !program)
        mg_cli_misuse("%s: command not found", command);

    examination.program = program;
    mg_doctor_examine(&examination);
    if (mg_cli_wants_json())
        mg_cli_print_json(describe(&examination));
    else
        print(&examination);
    int status = examination.finding_count ? MG_EXIT_FAILURE : 0;
    mg_doctor_free(&examination);
    mg_sdk_close(&sdk);
    return status;
}
