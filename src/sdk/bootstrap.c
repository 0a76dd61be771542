/* Fetches Debian's base system with mmdebstrap, with whatever keys that takes. */
#include "sdk/bootstrap.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/path.h"
#include "sdk/namespace.h"
#include "sdk/store.h"

#define BASE_SUITE "sid"
#define APT_SETTINGS "/etc/apt/apt.conf.d/99mmdebstrap"
#define DEBIAN_KEYRING "/usr/share/keyrings/debian-archive-keyring.gpg"

/* Each is signed with keys of its time, and has a keyring with later ones. Ubuntu 22.04 knows bullseye's. */
static const char *const suites_with_newer_keys[] = {"bullseye", "bookworm", "trixie"};

struct bootstrap {
    const struct mg_sdk_draft *draft;
    const char *directory;
    const char *mirror;
    char *keys; /* A directory of keyrings. */
};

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

bool mg_sdk_carry_over_network_settings(const struct mg_sdk_draft *draft)
{
    for (const char *const *path = mg_sdk_network_files; *path; path++) {
        MG_AUTO_FREE char *text = mg_path_read(*path, NULL);
        if (text && !mg_sdk_write(draft, *path, text))
            return false;
    }
    MG_AUTO_FREE char *settings = host_apt_settings();
    return mg_sdk_write(draft, APT_SETTINGS, settings);
}

/* Copies a keyring, of which apt tells the two formats by the name. */
static bool add_keyring(const char *keyring, const char *directory, const char *name, struct mg_error *error)
{
    size_t length;
    MG_AUTO_FREE char *bytes = mg_path_read(keyring, &length);
    if (!bytes)
        return mg_error_set(error, "cannot read the keyring %s: %m", keyring);
    MG_AUTO_FREE char *path =
        mg_text_format("%s/%s.%s", directory, name, strstr(bytes, "-----BEGIN PGP") ? "asc" : "gpg");
    FILE *copy = mg_path_make_directories(directory, 0755, error) ? mg_path_begin_output(path, error) : NULL;
    if (copy)
        fwrite(bytes, 1, length, copy);
    return copy && mg_path_end_output(copy, path, error);
}

/* mmdebstrap only unpacks, which any user may do. Before 1.2 it takes one name for each --skip. */
static bool unpack(const struct bootstrap *job, struct mg_sdk_step step, const char *suite,
                   char *const *packages, const char *root)
{
    MG_AUTO_FREE char *settings = host_apt_settings();
    MG_AUTO_WORDS struct mg_words command = {0};
    mg_words_add_all(&command, MG_WORDS("mmdebstrap", "--mode=chrootless", "--variant=extract",
                                        "--skip=check/chrootless", "--skip=cleanup/apt",
                                        "--skip=essential/unlink", "--aptopt", settings));
    mg_words_add(&command, "--keyring=%s", job->keys);
    for (; *packages; packages++)
        mg_words_add(&command, "--include=%s", *packages);
    mg_words_add_all(&command, MG_WORDS(suite, root, job->mirror));
    step.on_host = true;
    step.command = command.items;
    return mg_path_remove(root, job->draft->error) &&
           mg_path_make_directories(root, 0755, job->draft->error) && mg_sdk_run_step(job->draft, &step);
}

/* Takes a suite's keyring, if the keys that are known so far vouch for it. */
static bool learn_keys(const struct bootstrap *job, const char *suite)
{
    MG_AUTO_FREE char *root = mg_sdk_begin(job->directory, job->draft->error);
    MG_AUTO_FREE char *title = mg_text_format("fetching newer keys of Debian's from %s", suite);
    MG_AUTO_FREE char *output = NULL;
    if (!root || !unpack(job, (struct mg_sdk_step){.title = title, .output = &output}, suite,
                         MG_WORDS("debian-archive-keyring"), root))
        return false;
    MG_AUTO_FREE char *keyring = mg_text_format("%s" DEBIAN_KEYRING, root);
    return add_keyring(keyring, job->keys, suite, job->draft->error);
}

/* These are the words of gpgv and of sqv. */
static bool lacks_key(const char *output)
{
    return output && (strstr(output, "NO_PUBKEY") || strstr(output, "Missing key"));
}

static bool fetch_base_system(const struct bootstrap *job)
{
    for (size_t next = 0;;) {
        MG_AUTO_FREE char *output = NULL;
        struct mg_sdk_step step = {.title = "fetching Debian's base system", .output = &output};
        if (unpack(job, step, BASE_SUITE, MG_WORDS("?essential", "apt"), job->draft->root))
            return true;
        if (!lacks_key(output)) {
            mg_sdk_show_failure(job->draft, 0);
            return false;
        }
        bool learned = false;
        while (!learned && next < MG_COUNT(suites_with_newer_keys))
            learned = learn_keys(job, suites_with_newer_keys[next++]);
        if (!learned)
            return mg_error_set(job->draft->error,
                                "no key in " DEBIAN_KEYRING " has signed the mirror's " BASE_SUITE
                                ". Copy that file from a current Debian, or take the mirror's own key, and "
                                "run `morgana sdk install --keyring FILE`; the log is %s",
                                job->draft->log_path);
    }
}

/* Adds a suite, from the mirror of the base suite. */
static bool add_suite(const struct mg_sdk_draft *draft, const char *name)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/etc/apt/sources.list", draft->root);
    MG_AUTO_FREE char *sources = mg_path_read(path, NULL);
    const char *suite = sources ? strstr(sources, " " BASE_SUITE " ") : NULL;
    if (!suite)
        return mg_error_set(draft->error, "mmdebstrap left no line for " BASE_SUITE " in %s", path);
    MG_AUTO_FREE char *line = mg_text_format("%.*s %s main\n", (int)(suite - sources), sources, name);
    return mg_sdk_write(draft, "/etc/apt/sources.list.d/rocm.list", line);
}

bool mg_sdk_bootstrap(const struct mg_sdk_draft *draft, const char *directory,
                      const struct mg_sdk_request *request, const char *suite)
{
    MG_AUTO_FREE char *tool = mg_path_find_command("mmdebstrap", getenv("PATH"));
    if (!tool)
        return mg_error_set(draft->error, "installing the SDK needs the package mmdebstrap");
    bool has_keyring = mg_path_exists(DEBIAN_KEYRING);
    if (!has_keyring && !request->keyring)
        return mg_error_set(draft->error,
                            "installing the SDK needs the package debian-archive-keyring, or --keyring FILE");
    /* As a generation that is never finished, the keys are collected with the others. */
    MG_AUTO_FREE char *keys = mg_sdk_begin(directory, draft->error);
    MG_AUTO_FREE char *trusted = mg_text_format("%s/etc/apt/trusted.gpg.d", draft->root);
    struct bootstrap job = {.draft = draft, .directory = directory, .mirror = request->mirror, .keys = keys};
    return keys && (!has_keyring || add_keyring(DEBIAN_KEYRING, keys, "host", draft->error)) &&
           (!request->keyring || add_keyring(request->keyring, keys, "user", draft->error)) &&
           fetch_base_system(&job) &&
           (!request->keyring || add_keyring(request->keyring, trusted, "user", draft->error)) &&
           (!suite || add_suite(draft, suite)) &&
           mg_sdk_write(draft, "/usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n") &&
           mg_sdk_write(draft, "/etc/dpkg/dpkg.cfg.d/morgana", "force-unsafe-io\n") &&
           mg_sdk_run(draft, "setting up the base system",
                      MG_WORDS("sh", "-ec",
                               "chmod +x /usr/sbin/policy-rc.d; cd /var/cache/apt/archives; "
                               "dpkg --install --force-depends base-passwd_*.deb *.deb"));
}
