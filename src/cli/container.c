/* Turns `run --image` into a container, and the command line of the morgana inside it. */
#include "cli/container.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "cli/gdb.h"
#include "launch/container.h"
#include "profile/load.h"

static const char *image, *provider;
static struct mg_words mounts, ports, provider_options;

const struct mg_option mg_cli_container_options[] = {
    {"image", 0, "IMAGE", "run in a container of this image, with its ROCm", .text = &image},
    {"mount", 0, "PATH[:INSIDE[:ro]]", "show the container a path of the host (repeatable)", .list = &mounts},
    {"port", 0, "PORT[:INSIDE][/udp]", "publish a port of the container (repeatable)", .list = &ports},
    {"container-provider", 0, "NAME", "podman, docker or a path (default: the first that is installed)",
     .text = &provider, .choices = "podman docker"},
    {"container-option", 0, "WORD", "one more argument for the provider's `run` (repeatable)",
     .list = &provider_options},
    {0},
};

static bool is_own(const struct mg_option *option)
{
    return option >= mg_cli_container_options &&
           option < mg_cli_container_options + MG_COUNT(mg_cli_container_options);
}

bool mg_cli_wants_container(void)
{
    for (const struct mg_given *given = mg_cli_given(); given->option && !image; given++)
        if (is_own(given->option))
            mg_cli_misuse("--%s needs --image", given->option->name);
    return image != NULL;
}

/* What the run writes has to outlast the container, so its place is made on the host and mounted. */
static char *share_output(struct mg_container *container, const char *path, bool is_directory)
{
    struct mg_error error;
    int file = is_directory ? -1 : open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (is_directory ? !mg_path_make_directories(path, 0777, &error)
                     : file < 0 && !mg_error_set(&error, "cannot write %s: %m", path))
        exit(mg_cli_fail("%s", error.text));
    if (file >= 0)
        close(file);
    char *real = realpath(path, NULL);
    if (!real)
        exit(mg_cli_fail("cannot find %s: %m", path));
    mg_container_mount(container, real, real, false);
    return real;
}

static char *share_profile(struct mg_container *container, const char *name)
{
    MG_AUTO_FREE char *file = mg_profile_find_file(name);
    if (!file)
        return mg_text_format("%s", name);
    MG_AUTO_FREE char *real = realpath(file, NULL);
    if (!real)
        mg_cli_misuse("a container cannot be shown the profile %s: save it in a file", file);
    char *inside = mg_text_format(MG_CONTAINER_PREFIX "/profiles/%s", basename(file));
    mg_container_mount(container, real, inside, true);
    return inside;
}

static char *share_input(struct mg_container *container, const char *path)
{
    MG_AUTO_FREE char *real = realpath(path, NULL);
    if (!real)
        mg_cli_misuse("cannot find %s: %m", path);
    char *inside = mg_text_format(MG_CONTAINER_PREFIX "/inputs%s", real);
    mg_container_mount(container, real, inside, true);
    return inside;
}

static void repeat_option(struct mg_container *container, const struct mg_given *given)
{
    const char *name = given->option->name;
    if (strcmp(name, "sdk") == 0)
        mg_cli_misuse("choose one of --sdk and --image: a container has the ROCm of its image");
    MG_AUTO_FREE char *moved = NULL;
    if (strcmp(name, "profile") == 0)
        moved = share_profile(container, given->value);
    else if (strcmp(name, "suppressions") == 0)
        moved = share_input(container, given->value);
    else if (strcmp(name, "record") == 0 || strcmp(name, "trace") == 0 || strcmp(name, "counters") == 0)
        moved = share_output(container, given->value, strcmp(name, "record") == 0);
    if (given->value)
        mg_words_add(&container->arguments, "--%s=%s", name, moved ? moved : given->value);
    else
        mg_words_add(&container->arguments, "--%s", name);
}

static bool is_superseded(const struct mg_given *given)
{
    for (const struct mg_given *later = given + 1; later->option && !given->option->list; later++)
        if (later->option == given->option)
            return true;
    return false;
}

int mg_cli_run_in_container(const struct mg_job *job)
{
    if (job->task)
        mg_cli_misuse("--image cannot be used under %s: its tasks could not share a node",
                      job->task->launcher);
    if (*image == '-')
        mg_cli_misuse("--image takes the name of an image, not '%s'", image);

    __attribute__((cleanup(mg_container_free))) struct mg_container container = {
        .image = image,
        .provider = provider,
        .run_id = job->run_id,
        .reads_input = job->rank_count == 1 || mg_cli_wants_gdb()};
    struct mg_error error;
    for (size_t i = 0; i < mounts.count; i++)
        if (!mg_container_add_mount(&container, mounts.items[i], &error))
            mg_cli_misuse("--mount %s: %s", mounts.items[i], error.text);
    for (size_t i = 0; i < ports.count; i++)
        if (!mg_container_add_port(&container, ports.items[i], &error))
            mg_cli_misuse("--port %s: %s", ports.items[i], error.text);
    mg_words_add_all(&container.options, provider_options.items);

    mg_words_add(&container.arguments, "run");
    for (const struct mg_given *given = mg_cli_given(); given->option; given++)
        if (!is_own(given->option) && !is_superseded(given))
            repeat_option(&container, given);
    mg_words_add(&container.arguments, "--");
    mg_words_add_all(&container.arguments, job->command);

    int status;
    return mg_container_run(&container, &status, &error) ? status : mg_cli_fail("%s", error.text);
}
