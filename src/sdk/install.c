/* Builds a generation of the SDK: a fresh Debian or a copy of the current one, and then packages. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/path.h"
#include "sdk/bootstrap.h"
#include "sdk/gdb.h"
#include "sdk/headers.h"
#include "sdk/interpreter.h"
#include "sdk/namespace.h"
#include "sdk/packages.h"
#include "sdk/release.h"
#include "sdk/stand_ins.h"
#include "sdk/store.h"
#include "sdk/wheels.h"

struct release {
    const char *rocm;
    const char *suite; /* The one that adds it to the base suite, or NULL. */
    const char *const *packages;
};

/* rocm-smi names processes with ps. */
#define COMMON_PACKAGES "hipcc", "rocminfo", "rocm-smi", "procps", "g++", "make"

static const struct release releases[] = {
    {"7.2", "experimental", (const char *const[]){COMMON_PACKAGES, "librccl-dev", "amd-smi", NULL}},
    {"6.4", NULL, (const char *const[]){COMMON_PACKAGES, NULL}},
};

struct installation {
    const struct release *release;
    const struct mg_sdk_request *request;
    struct mg_words missing;
    bool builds_gdb, has_work;
    struct mg_sdk_draft draft;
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
    if (request->keyring && access(request->keyring, R_OK) != 0)
        return mg_error_set(error, "cannot read the keyring '%s': %m", request->keyring);
    return find_release(request->rocm, error) != NULL;
}

/* dpkg replaces files instead of changing them, so generations can share all but /etc. Packages leave some
 * files with no rights at all, which only root could copy. */
static bool copy_generation(struct installation *job, const struct mg_sdk *current)
{
    static const char script[] = "chmod -R u+rX \"$1\"; cp -al \"$1/.\" \"$2\"; "
                                 "rm -r \"$2/etc\" \"$2\"/*.json; cp -a \"$1/etc\" \"$2\"";
    struct mg_sdk_step step = {.title = "copying the SDK",
                               .on_host = true,
                               .command =
                                   MG_WORDS("sh", "-ec", script, "sh", current->root, job->draft.root)};
    return mg_sdk_run_step(&job->draft, &step);
}

static bool add_packages(const struct mg_sdk_draft *draft, const struct mg_words *packages)
{
    if (!packages->count)
        return true;
    MG_AUTO_WORDS struct mg_words install = {0};
    mg_words_add_all(&install,
                     MG_WORDS("apt-get", "install", "--yes", "--no-remove", "--no-install-recommends",
                              "-oDpkg::Use-Pty=0", "-oAPT::Cmd::Pattern-Only=true", MG_SDK_PROGRESS_OPTION));
    mg_words_add_all(&install, packages->items);
    MG_AUTO_FREE char *names = mg_text_quote_all(packages->items);
    MG_AUTO_FREE char *title = mg_text_format("installing %s", names);
    return mg_sdk_run(draft, title, install.items) &&
           mg_sdk_run(draft, "removing the downloads", MG_WORDS("apt-get", "clean"));
}

/* This comes after the other packages, which may be all that the wheels need. */
static bool serve_wheels(const struct mg_sdk_draft *draft, const char *venv)
{
    struct mg_sdk_needs needs = mg_sdk_find_needs(venv, draft->root);
    bool served = add_packages(draft, &needs.packages) && mg_sdk_add_stand_ins(draft, needs.stand_ins) &&
                  mg_sdk_add_headers(draft, &needs.headers) &&
                  (!needs.python || mg_sdk_add_interpreter(draft, venv, needs.python));
    mg_sdk_needs_free(&needs);
    return served;
}

static bool lacks_more_than_packages(const struct mg_sdk_request *request, const char *root)
{
    struct mg_sdk_needs needs = mg_sdk_find_needs(request->venv, root);
    MG_AUTO_FREE char *lacking = mg_sdk_describe_needs(&needs);
    mg_sdk_needs_free(&needs);
    return lacking || (mg_words_contain(request->packages, MG_SDK_ROCWMMA_PACKAGE) &&
                       mg_sdk_lacks_header(root, MG_SDK_ROCWMMA_HEADER));
}

/* Works out the release and the missing packages. `current` has no root if there is no SDK yet. */
static bool plan(struct installation *job, const struct mg_sdk *current)
{
    const struct mg_sdk_request *request = job->request;
    MG_AUTO_FREE char *rocm = current->root ? mg_sdk_requested_rocm(current) : NULL;
    if (rocm && request->rocm && strcmp(rocm, request->rocm) != 0)
        return mg_error_set(job->draft.error,
                            "this SDK has ROCm %s: for %s, remove it or set " MG_SDK_VARIABLE
                            " to another directory",
                            rocm, request->rocm);
    if (!(job->release = find_release(rocm ? rocm : request->rocm, job->draft.error)))
        return false;

    MG_AUTO_WORDS struct mg_words wanted = {0};
    if (!current->root || current->lease >= 0)
        mg_words_add_all(&wanted, (char *const *)job->release->packages);
    mg_words_add_all(&wanted, request->packages);
    MG_AUTO_FREE char *gdb = current->root ? mg_sdk_find_gdb(current->root) : NULL;
    if ((job->builds_gdb = request->gdb && !gdb))
        mg_words_add_all(&wanted, (char *const *)mg_sdk_gdb_packages);
    json_t *installed = current->root ? mg_sdk_packages(current->root) : json_object();
    mg_words_free(&job->missing);
    for (size_t i = 0; i < wanted.count; i++)
        if (!json_object_get(installed, wanted.items[i]))
            mg_words_add(&job->missing, "%s", wanted.items[i]);
    json_decref(installed);
    job->has_work = job->missing.count || job->builds_gdb || lacks_more_than_packages(request, current->root);
    return true;
}

static bool build(struct installation *job, const char *directory, const struct mg_sdk *current)
{
    struct mg_sdk_draft *draft = &job->draft;
    const struct release *release = job->release;
    mg_sdk_collect(directory);
    unlink(draft->log_path);
    if (!current->root)
        mg_log("installing ROCm in %s, which takes a few minutes and 3 GB", directory);
    return (draft->root = mg_sdk_begin(directory, draft->error)) &&
           (current->root ? copy_generation(job, current)
                          : mg_sdk_bootstrap(draft, directory, job->request, release->suite)) &&
           mg_sdk_carry_over_network_settings(draft) &&
           mg_sdk_run(draft, "updating the package lists", MG_WORDS("apt-get", "update", "--error-on=any")) &&
           mg_sdk_choose_release(draft, release->rocm, release->suite, &job->missing) &&
           add_packages(draft, &job->missing) && serve_wheels(draft, job->request->venv) &&
           (!job->builds_gdb || mg_sdk_build_gdb(draft)) &&
           mg_sdk_commit(directory, draft->root, release->rocm, draft->error);
}

bool mg_sdk_install(const char *directory, const struct mg_sdk_request *request, struct mg_error *error)
{
    struct installation job = {.request = request,
                               .draft = {.log_path = mg_sdk_log_path(directory), .error = error}};
    struct mg_sdk current;
    bool succeeded = mg_sdk_open_if_any(directory, &current, error) && plan(&job, &current);
    mg_sdk_close(&current);

    if (succeeded && job.has_work) {
        int lock = mg_sdk_check_namespaces(error) ? mg_sdk_lock(directory, error) : -1;
        succeeded = lock >= 0;
        if (succeeded) {
            /* Whoever held the lock before may have done the work. */
            succeeded = mg_sdk_open_if_any(directory, &current, error) && plan(&job, &current) &&
                        (!job.has_work || build(&job, directory, &current));
            mg_sdk_close(&current);
            mg_sdk_collect(directory);
            close(lock);
        }
    }
    mg_words_free(&job.missing);
    free(job.draft.root);
    free(job.draft.log_path);
    return succeeded;
}
