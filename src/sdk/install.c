/* Builds a generation of the SDK: a fresh Debian or a copy of the current one, and then packages. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/path.h"
#include "sdk/namespace.h"
#include "sdk/packages.h"
#include "sdk/step.h"
#include "sdk/store.h"

#define BASE_SUITE "sid"
#define APT_SETTINGS "/etc/apt/apt.conf.d/99mmdebstrap"

/* Debian's source packages of ROCm. */
#define ROCM_SOURCES                                                                              \
    "src:*roc* src:*hip* src:*rccl* src:miopen* src:amdsmi src:aqlprofile src:composable-kernel " \
    "src:migraphx src:rpp"

struct release {
    const char *rocm;
    const char *suite; /* The one that adds it to BASE_SUITE, or NULL. */
    const char *const *packages;
};

/* rocm-smi names processes with ps. */
#define COMMON_PACKAGES "hipcc", "rocminfo", "rocm-smi", "procps", "g++", "make"

static const struct release releases[] = {
    {"7.2", "experimental",
     (const char *const[]){COMMON_PACKAGES, "librccl-dev", "amd-smi", "llvm-22", NULL}},
    {"6.4", NULL, (const char *const[]){COMMON_PACKAGES, NULL}},
};

struct installation {
    const struct release *release;
    const char *mirror;
    struct mg_words missing;
    char *root;
    char *log_path;
    struct mg_error *error;
};

static const struct release *find_release(const char *rocm, struct mg_error *error)
{
    MG_AUTO_FREE char *choices = NULL;
    for (size_t i = 0; i < MG_COUNT(releases); i++) {
        if (!rocm || strcmp(rocm, releases[i].rocm) == 0)
            return &releases[i];
        mg_text_append(&choices, "%s%s", i ? ", " : "", releases[i].rocm);
    }
    mg_error_set(error, "unknown ROCm release '%s' (choose from %s)", rocm, choices);
    return NULL;
}

bool mg_sdk_check_request(const struct mg_sdk_request *request, struct mg_error *error)
{
    for (char *const *package = request->packages; *package; package++) {
        const char *name = *package;
        /* To apt-get, a leading '-' is an option and a trailing one a removal. */
        if (!*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789+-.")] || strchr("+-.", *name) ||
            mg_text_ends_with(name, "-"))
            return mg_error_set(error, "'%s' is not the name of a Debian package", name);
    }
    if (request->mirror && (!strstr(request->mirror, "://") || strpbrk(request->mirror, " \t\n")))
        return mg_error_set(error, "the mirror '%s' is not a URL", request->mirror);
    return find_release(request->rocm, error) != NULL;
}

static bool run_step(struct installation *job, const char *title, const char *root, char *const *command)
{
    struct mg_sdk_step step = {.title = title, .root = root, .command = command};
    return mg_sdk_run_step(&step, job->log_path, job->error);
}

static bool write_in_root(struct installation *job, const char *path, const char *text)
{
    MG_AUTO_FREE char *file = mg_text_format("%s%s", job->root, path);
    MG_AUTO_FREE char *directory = mg_path_parent(file);
    return mg_path_make_directories(directory, 0755, job->error) && mg_path_write(file, text, job->error);
}

/* How the host's apt reaches its mirrors, as configuration. Release with free. */
static char *host_apt_settings(void)
{
    FILE *dump = popen("apt-config dump --no-empty --format '%F \"%v\";%n' Acquire::Check-Valid-Until "
                       "Acquire::Check-Date Acquire::ForceIPv4 Acquire::Retries Acquire::http::Proxy "
                       "Acquire::https::Proxy 2>/dev/null",
                       "re");
    char *settings = dump ? mg_path_read_descriptor(fileno(dump), NULL) : NULL;
    if (dump)
        pclose(dump);
    /* The user to whom apt would hand its downloads does not exist in the namespace. */
    mg_text_append(&settings, "APT::Sandbox::User \"root\";\nAcquire::Languages \"none\";\n");
    return settings;
}

static bool carry_over_network_settings(struct installation *job)
{
    for (const char *const *path = mg_sdk_network_files; *path; path++) {
        MG_AUTO_FREE char *text = mg_path_read(*path, NULL);
        if (text && !write_in_root(job, *path, text))
            return false;
    }
    MG_AUTO_FREE char *settings = host_apt_settings();
    return write_in_root(job, APT_SETTINGS, settings);
}

/* Takes only ROCm from the release's suite. A source package brings all its binaries, whatever their names,
 * and they depend on each other's exact versions. Each installation writes this anew. */
static bool write_pins(struct installation *job)
{
    MG_AUTO_FREE char *pins =
        mg_text_format("Package: " ROCM_SOURCES "\nPin: version %s.*\nPin-Priority: 900\n\n"
                       "Package: *\nPin: release a=%s\nPin-Priority: 1\n",
                       job->release->rocm, job->release->suite);
    return write_in_root(job, "/etc/apt/preferences.d/rocm", pins);
}

/* Adds the release's suite, from the mirror of the base suite. */
static bool add_rocm_suite(struct installation *job)
{
    const struct release *release = job->release;
    MG_AUTO_FREE char *path = mg_text_format("%s/etc/apt/sources.list", job->root);
    MG_AUTO_FREE char *sources = mg_path_read(path, NULL);
    const char *suite = sources ? strstr(sources, " " BASE_SUITE " ") : NULL;
    if (!suite)
        return mg_error_set(job->error, "mmdebstrap left no line for " BASE_SUITE " in %s", path);
    MG_AUTO_FREE char *line =
        mg_text_format("%.*s %s main\n", (int)(suite - sources), sources, release->suite);
    return write_in_root(job, "/etc/apt/sources.list.d/rocm.list", line);
}

/* mmdebstrap only unpacks, which any user may do. The packages' own scripts then run inside the root. */
static bool bootstrap(struct installation *job)
{
    MG_AUTO_FREE char *tool = mg_path_find_command("mmdebstrap", getenv("PATH"));
    if (!tool)
        return mg_error_set(job->error, "installing the SDK needs the package mmdebstrap");
    MG_AUTO_FREE char *settings = host_apt_settings();
    return run_step(job, "fetching Debian's base system", NULL,
                    MG_WORDS(tool, "--mode=chrootless", "--variant=extract", "--include=?essential",
                             "--include=apt", "--skip=check/chrootless,cleanup/apt,essential/unlink",
                             "--aptopt", settings, BASE_SUITE, job->root, job->mirror)) &&
           (!job->release->suite || add_rocm_suite(job)) &&
           write_in_root(job, "/usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n") &&
           write_in_root(job, "/etc/dpkg/dpkg.cfg.d/morgana", "force-unsafe-io\n") &&
           run_step(job, "setting up the base system", job->root,
                    MG_WORDS("sh", "-ec",
                             "chmod +x /usr/sbin/policy-rc.d; cd /var/cache/apt/archives; "
                             "dpkg --install --force-depends base-passwd_*.deb *.deb"));
}

/* dpkg replaces files instead of changing them, so generations can share all but /etc. Packages leave some
 * files with no rights at all, which only root could copy. */
static bool copy_generation(struct installation *job, const struct mg_sdk *current)
{
    static const char script[] = "chmod -R u+rX \"$1\"; cp -al \"$1/.\" \"$2\"; "
                                 "rm -r \"$2/etc\" \"$2\"/*.json; cp -a \"$1/etc\" \"$2\"";
    return run_step(job, "copying the SDK", NULL,
                    MG_WORDS("sh", "-ec", script, "sh", current->root, job->root));
}

static bool add_packages(struct installation *job)
{
    MG_AUTO_WORDS struct mg_words install = {0};
    mg_words_add_all(&install,
                     MG_WORDS("apt-get", "install", "--yes", "--no-remove", "--no-install-recommends",
                              "-oDpkg::Use-Pty=0", "-oAPT::Cmd::Pattern-Only=true", MG_SDK_PROGRESS_OPTION));
    mg_words_add_all(&install, job->missing.items);
    MG_AUTO_FREE char *names = mg_text_quote_all(job->missing.items);
    MG_AUTO_FREE char *title = mg_text_format("installing %s", names);
    return carry_over_network_settings(job) && (!job->release->suite || write_pins(job)) &&
           run_step(job, "updating the package lists", job->root,
                    MG_WORDS("apt-get", "update", "--error-on=any")) &&
           run_step(job, title, job->root, install.items) &&
           run_step(job, "removing the downloads", job->root, MG_WORDS("apt-get", "clean"));
}

/* Works out the release and the missing packages. `current` has no root if there is no SDK yet. */
static bool plan(struct installation *job, const struct mg_sdk_request *request, const struct mg_sdk *current)
{
    MG_AUTO_FREE char *rocm = current->root ? mg_sdk_requested_rocm(current) : NULL;
    if (rocm && request->rocm && strcmp(rocm, request->rocm) != 0)
        return mg_error_set(job->error,
                            "this SDK has ROCm %s: for %s, remove it or set " MG_SDK_VARIABLE
                            " to another directory",
                            rocm, request->rocm);
    if (!(job->release = find_release(rocm ? rocm : request->rocm, job->error)))
        return false;

    MG_AUTO_WORDS struct mg_words wanted = {0};
    if (!current->root || current->lease >= 0)
        mg_words_add_all(&wanted, (char *const *)job->release->packages);
    mg_words_add_all(&wanted, request->packages);
    json_t *installed = current->root ? mg_sdk_packages(current->root) : json_object();
    mg_words_free(&job->missing);
    for (size_t i = 0; i < wanted.count; i++)
        if (!json_object_get(installed, wanted.items[i]))
            mg_words_add(&job->missing, "%s", wanted.items[i]);
    json_decref(installed);
    return true;
}

/* Debian's suites move on, and may no longer have the release. */
static void warn_of_other_rocm(const struct installation *job)
{
    MG_AUTO_FREE char *version = mg_sdk_rocm_version(job->root);
    if (version && !mg_text_starts_with(version, job->release->rocm))
        mg_log("Debian no longer has ROCm %s, so the SDK has %s", job->release->rocm, version);
}

static bool build(struct installation *job, const char *directory, const struct mg_sdk *current)
{
    mg_sdk_collect(directory);
    unlink(job->log_path);
    if (!current->root)
        mg_log("installing ROCm %s in %s, which takes a few minutes and 3 GB", job->release->rocm, directory);
    if (!(job->root = mg_sdk_begin(directory, job->error)) ||
        !(current->root ? copy_generation(job, current) : bootstrap(job)) || !add_packages(job))
        return false;
    warn_of_other_rocm(job);
    return mg_sdk_commit(directory, job->root, job->release->rocm, job->error);
}

bool mg_sdk_install(const char *directory, const struct mg_sdk_request *request, struct mg_error *error)
{
    struct installation job = {
        .mirror = request->mirror, .log_path = mg_sdk_log_path(directory), .error = error};
    struct mg_sdk current;
    bool succeeded = mg_sdk_open_if_any(directory, &current, error) && plan(&job, request, &current);
    mg_sdk_close(&current);

    if (succeeded && job.missing.count) {
        int lock = mg_sdk_check_namespaces(error) ? mg_sdk_lock(directory, error) : -1;
        succeeded = lock >= 0;
        if (succeeded) {
            /* Whoever held the lock before may have done the work. */
            succeeded = mg_sdk_open_if_any(directory, &current, error) && plan(&job, request, &current) &&
                        (!job.missing.count || build(&job, directory, &current));
            mg_sdk_close(&current);
            mg_sdk_collect(directory);
            close(lock);
        }
    }
    mg_words_free(&job.missing);
    free(job.root);
    free(job.log_path);
    return succeeded;
}
