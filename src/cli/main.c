/* The morgana command. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/mirage.h"

const struct mg_verb mg_cli_verbs[] = {
    {"run", "run a command on emulated GPUs", mg_cli_run},
    {"demo", "train a small model on two emulated GPUs", mg_cli_demo},
    {"suite", "run the build steps and the tests of a CI job", mg_cli_suite},
    {"report", "make an HTML page from the record of a run", mg_cli_report},
    {"ps", "list the live runs", mg_cli_ps},
    {"exec", "run a command on the GPUs of a live run", mg_cli_exec},
    {"profile", "list, show and make profiles of GPUs", mg_cli_profile},
    {"env", "give the current shell an emulated GPU", mg_cli_env},
    {"doctor", "find what is wrong with a ROCm environment", mg_cli_doctor},
    {"sdk", "install and use a private copy of ROCm", mg_cli_sdk},
    {"disasm", "disassemble the GPU code in a file", mg_cli_disasm},
    {"completion", "print the script with which a shell completes morgana's commands", mg_cli_completion},
    {"complete", NULL, mg_cli_complete},
    {"manual", NULL, mg_cli_manual},
    {0},
};

/* Undoes two things that a parent can leave behind: a closed standard stream, whose number the next file
 * would take, and an ignored SIGCHLD, under which children have no exit status. */
static void repair_inheritance(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    signal(SIGCHLD, SIG_DFL);
}

int main(int argc, char **argv)
{
    repair_inheritance();
    int status = 0;
    if (argc == 2 && (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0))
        puts("morgana " MG_VERSION);
    else if (argc > 0 && strcmp(basename(argv[0]), "mirage") == 0)
        status = mg_cli_as_mirage(argv + 1);
    else
        status = mg_cli_dispatch("morgana", mg_cli_verbs, argv + (argc > 0));
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == 0)
        return mg_cli_fail("cannot write the output: %m");
    return status;
}
