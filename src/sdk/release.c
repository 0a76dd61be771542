/* Debian's suites move on, so the release comes from apt's lists, and is held by pins. */
#include "sdk/release.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "sdk/packages.h"

/* Debian's source packages of ROCm. */
#define ROCM_SOURCES                                                                              \
    "src:*roc* src:*hip* src:*rccl* src:miopen* src:amdsmi src:aqlprofile src:composable-kernel " \
    "src:migraphx src:rpp"

#define CLANG_DEPENDENCY "Depends: clang-"

/* "7.2" for "7.2.4+dfsg-1", or NULL. Release with free. */
static char *release_of(const char *version)
{
    const char *epoch_end = strchr(version, ':');
    char *end;
    unsigned long major = strtoul(epoch_end ? epoch_end + 1 : version, &end, 10);
    return *end == '.' ? mg_text_format("%lu.%lu", major, strtoul(end + 1, NULL, 10)) : NULL;
}

/* Takes only ROCm from the suite. A source package brings all its binaries, whatever their names, and they
 * depend on each other's exact versions. */
static bool write_pins(const struct mg_sdk_draft *draft, const char *release, const char *suite)
{
    MG_AUTO_FREE char *pins =
        mg_text_format("Package: " ROCM_SOURCES "\nPin: version /^([0-9]+:)?%s[^0-9]/\nPin-Priority: 900\n\n"
                       "Package: *\nPin: release a=%s\nPin-Priority: 1\n",
                       release, suite);
    return mg_sdk_write(draft, "/etc/apt/preferences.d/rocm", pins);
}

/* `wanted` if the lists have it, else their newest, or NULL if they have none. Release with free. */
static char *find_offer(const char *root, const char *wanted)
{
    MG_AUTO_WORDS struct mg_words versions = mg_sdk_offered_versions(root, MG_SDK_ROCR_PACKAGE);
    char *best = NULL;
    for (size_t i = 0; i < versions.count && !(best && strcmp(best, wanted) == 0); i++) {
        MG_AUTO_FREE char *release = release_of(versions.items[i]);
        if (release && (!best || strcmp(release, wanted) == 0 || strverscmp(release, best) > 0)) {
            free(best);
            best = mg_text_format("%s", release);
        }
    }
    return best;
}

static bool add_llvm(const struct mg_sdk_draft *draft, const char *release, struct mg_words *packages)
{
    MG_AUTO_FREE char *output = NULL;
    struct mg_sdk_step step = {.title = "asking which LLVM hipcc uses",
                               .command = MG_WORDS("apt-cache", "depends", "hipcc"),
                               .output = &output};
    if (!mg_sdk_run_step(draft, &step))
        return false;
    for (const char *next = output; next && (next = strstr(next, CLANG_DEPENDENCY));) {
        unsigned long llvm = strtoul(next += strlen(CLANG_DEPENDENCY), NULL, 10);
        if (llvm) {
            mg_log("chose ROCm %s, with LLVM %lu", release, llvm);
            mg_words_add(packages, "llvm-%lu", llvm);
            return true;
        }
    }
    mg_log("chose ROCm %s", release);
    return true;
}

bool mg_sdk_choose_release(const struct mg_sdk_draft *draft, const char *wanted, const char *suite,
                           struct mg_words *packages)
{
    MG_AUTO_FREE char *version = mg_sdk_rocm_version(draft->root);
    MG_AUTO_FREE char *installed = version ? release_of(version) : NULL;
    MG_AUTO_FREE char *offer = find_offer(draft->root, installed ? installed : wanted);
    if (installed) {
        if (offer && strcmp(offer, installed) != 0)
            mg_log(
                "Debian no longer has this SDK's ROCm %s, so what is added of ROCm may not fit it. For ROCm "
                "%s, run `morgana sdk remove` and install it again",
                installed, offer);
        return !suite || write_pins(draft, installed, suite);
    }
    if (!offer)
        return mg_error_set(draft->error,
                            "the mirror has no ROCm: none of its suites has " MG_SDK_ROCR_PACKAGE);
    if (strcmp(offer, wanted) != 0)
        mg_log("Debian no longer has ROCm %s, and its newest is %s", wanted, offer);
    return (!suite || write_pins(draft, offer, suite)) && add_llvm(draft, offer, packages);
}
