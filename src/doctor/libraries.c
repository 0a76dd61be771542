/* Finds each ROCm, and checks what the dynamic linker would load for the program and for each wheel. */
#include <elf.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/path.h"
#include "bundle/targets.h"
#include "doctor/binary.h"
#include "doctor/checks.h"
#include "sdk/packages.h"

/* Wheels may add a hash to a library's name. */
#define ROCR_PATTERN "libhsa-runtime64[.-]*"
#define HIP_PATTERN "libamdhip64[.-]*"
#define OLDEST_TARGET "gfx900" /* ROCr lists its targets by name, and every release has this one. */
#define SHOWN_SYMBOLS 3

/* What one program or library loads, in the linker's order, with itself first. */
struct process {
    struct mg_words paths;
    struct mg_words names; /* By which each was asked for. A preloaded one has its path. */
    struct mg_words missing_libraries;
    struct mg_words undefined_symbols; /* "symbol in path" */
};

/* The libraries in a virtual environment. */
struct wheels {
    struct mg_words users;    /* The paths of those that use ROCm. */
    struct mg_words provided; /* The names of ROCm's own, as files and as the linker knows them. */
};

static bool is_named(const char *path, const char *pattern)
{
    return fnmatch(pattern, basename(path), 0) == 0;
}

static bool is_too_old(const struct mg_examination *examination, const char *rocr)
{
    return !mg_doctor_mentions(rocr, examination->node.profile.target) &&
           mg_doctor_mentions(rocr, OLDEST_TARGET);
}

static void add_installation(struct mg_examination *examination, const char *origin, const char *rocr)
{
    char *path = realpath(rocr, NULL);
    bool is_new = path != NULL;
    for (size_t i = 0; is_new && i < examination->installation_count; i++)
        is_new = strcmp(examination->installations[i].path, path) != 0;
    if (!is_new) {
        free(path);
        return;
    }
    examination->installations =
        mg_alloc_grow(examination->installations, &examination->installation_capacity,
                      examination->installation_count + 1, sizeof *examination->installations);
    examination->installations[examination->installation_count++] =
        (struct mg_rocm_copy){origin, path, !is_too_old(examination, path)};
}

static void find_installations(struct mg_examination *examination)
{
    if (getenv("ROCM_PATH") && !examination->in_sdk) {
        MG_AUTO_FREE char *path = mg_text_format("%s/lib/libhsa-runtime64.so.1", getenv("ROCM_PATH"));
        add_installation(examination, "ROCM_PATH", path);
    }
    glob_t found;
    if (glob("{/usr/lib/x86_64-linux-gnu,/usr/lib64,/usr/lib,/opt/rocm*/lib}/libhsa-runtime64.so.1",
             GLOB_BRACE, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            add_installation(examination, "system", found.gl_pathv[i]);
    globfree(&found);
}

static bool uses_rocm(const char *path)
{
    MG_AUTO_WORDS struct mg_words needed = {0};
    mg_doctor_add_dynamic_names(path, DT_NEEDED, &needed);
    for (size_t i = 0; i < needed.count; i++)
        if (mg_sdk_is_rocm_library(needed.items[i]))
            return true;
    return false;
}

/* Notes the copies of ROCr below a path, and collects the libraries that use ROCm. It follows no link. */
static void search_wheels(struct mg_examination *examination, const char *path, struct wheels *wheels)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return;
    if (!S_ISDIR(status.st_mode) && is_named(path, "*.so*") && mg_sdk_is_rocm_library(path)) {
        mg_words_add(&wheels->provided, "%s", basename(path));
        mg_doctor_add_dynamic_names(path, DT_SONAME, &wheels->provided);
    }
    if (S_ISDIR(status.st_mode)) {
        MG_AUTO_WORDS struct mg_words names = mg_path_list(path);
        for (size_t i = 0; i < names.count; i++) {
            MG_AUTO_FREE char *child = mg_text_format("%s/%s", path, names.items[i]);
            search_wheels(examination, child, wheels);
        }
    } else if (S_ISREG(status.st_mode) && is_named(path, "*.so*")) {
        if (is_named(path, ROCR_PATTERN))
            add_installation(examination, "wheel", path);
        else if (uses_rocm(path))
            mg_words_add(&wheels->users, "%s", path);
    }
}

/* ldd prints "\tNAME => PATH (ADDRESS)", "\tPATH (ADDRESS)", "\tNAME => not found" and
 * "undefined symbol: NAME\t(PATH)". */
static void read_ldd_line(char *line, struct process *process)
{
    char *arrow = strstr(line, " => "), *address = strstr(line, " (0x"), *owner = strstr(line, "\t(");
    if (mg_text_starts_with(line, "undefined symbol: ") && owner) {
        const char *symbol = line + strlen("undefined symbol: ");
        mg_words_add(&process->undefined_symbols, "%.*s in %.*s", (int)strcspn(symbol, ",\t"), symbol,
                     (int)strlen(owner) - 3, owner + 2);
    } else if (arrow && mg_text_ends_with(line, "not found")) {
        *arrow = '\0';
        if (!mg_words_contain(process->missing_libraries.items, line + 1))
            mg_words_add(&process->missing_libraries, "%s", line + 1);
    } else if (line[0] == '\t' && address) {
        *address = '\0';
        MG_AUTO_FREE char *path = realpath(arrow ? arrow + strlen(" => ") : line + 1, NULL);
        if (!path)
            return;
        mg_words_add(&process->paths, "%s", path);
        mg_words_add(&process->names, "%.*s", (int)((arrow ? arrow : address) - line - 1), line + 1);
    }
}

static void trace(const char *root, struct process *process)
{
    mg_words_add(&process->paths, "%s", root);
    mg_words_add(&process->names, "%s", root);
    MG_AUTO_FREE char *output = mg_doctor_capture(MG_WORDS("env", "LC_ALL=C", "ldd", "-r", root));
    for (char *rest = output, *line; (line = strsep(&rest, "\n"));)
        read_ldd_line(line, process);
}

/* The first file that names the library, or NULL if it is preloaded. */
static const char *find_importer(const struct process *process, size_t library)
{
    for (size_t i = 0; i < library; i++) {
        MG_AUTO_WORDS struct mg_words needed = {0};
        mg_doctor_add_dynamic_names(process->paths.items[i], DT_NEEDED, &needed);
        if (mg_words_contain(needed.items, process->names.items[library]))
            return process->paths.items[i];
    }
    return NULL;
}

/* Returns the copy whose symbols win, or NULL. */
static const char *check_single_copy(struct mg_examination *examination, const struct process *process,
                                     const char *pattern, const char *what)
{
    const char *first = NULL;
    MG_AUTO_FREE char *copies = NULL;
    size_t count = 0;
    for (size_t i = 1; i < process->paths.count; i++) {
        const char *path = process->paths.items[i];
        if (!is_named(process->names.items[i], pattern))
            continue;
        const char *importer = find_importer(process, i);
        /* ROCr pulls in no other part of ROCm, so one that is preloaded replaces the others safely. */
        if (!importer && !first && is_named(path, ROCR_PATTERN))
            return path;
        mg_text_append(&copies, "%s%s (pulled in by %s)", count++ ? " and " : "", path,
                       importer ? importer : "LD_PRELOAD");
        first = first ? first : path;
    }
    if (count > 1)
        mg_doctor_report(examination, "two-runtimes",
                         mg_text_format("one process would load %zu %s: %s", count, what, copies),
                         mg_text_format("take all of ROCm from one place: remove the other's libraries from "
                                        "LD_PRELOAD and LD_LIBRARY_PATH, or rebuild against one release"));
    return first;
}

static void check_rocr(struct mg_examination *examination, const char *rocr)
{
    const struct mg_profile *profile = &examination->node.profile;
    add_installation(examination, "program", rocr);
    if (!is_too_old(examination, rocr))
        return;
    const char *newer = NULL;
    for (size_t i = 0; i < examination->installation_count && !newer; i++)
        if (examination->installations[i].knows_target)
            newer = examination->installations[i].path;
    MG_AUTO_FREE char *quoted = mg_text_quote(newer ? newer : "");
    mg_doctor_report(
        examination, "old-rocr", mg_text_format("%s is too old to know %s", rocr, profile->target),
        newer ? mg_text_format("preload a newer one, and no other library of its ROCm: export LD_PRELOAD=%s",
                               quoted)
              : mg_text_format("install ROCm %s or later", profile->first_rocm));
}

/* With no ROCm of their own or on the host, wheels can only run in the SDK. */
static bool is_for_sdk(const struct mg_examination *examination)
{
    return examination->in_sdk || !examination->installation_count;
}

/* Whether a finding about the SDK accounts for a library that a wheel misses. Makes that finding if need be.
 */
static bool comes_with_sdk(struct mg_examination *examination, const char *library)
{
    if (!is_for_sdk(examination))
        return false;
    if (!examination->sdk_root || mg_words_contain(examination->needs.libraries.items, library))
        return true;
    MG_AUTO_FREE char *path = mg_text_format("%s" MG_SDK_LIBRARIES "/%s", examination->sdk_root, library);
    if (examination->in_sdk || !mg_path_exists(path))
        return false;
    mg_doctor_report(
        examination, "missing-library",
        mg_text_format("the wheels in %s link to a ROCm that only the SDK has", examination->venv),
        mg_text_format("give --sdk to `morgana run` and `morgana doctor`"));
    return true;
}

static void check_sdk_needs(struct mg_examination *examination)
{
    MG_AUTO_FREE char *lacking = mg_sdk_describe_needs(&examination->needs);
    MG_AUTO_FREE char *install = mg_doctor_install_command(examination);
    if (lacking && is_for_sdk(examination))
        mg_doctor_report(examination, "sdk-packages",
                         mg_text_format("the SDK lacks what %s needs: %s", examination->venv, lacking),
                         mg_text_format("run `%s`", install));
}

/* A package may load a library of the environment first, and a wheel may have plugins for software that is
 * not installed. So in a wheel only ROCm's libraries count, and only if no wheel has them. */
static void check_missing_libraries(struct mg_examination *examination, const struct process *process,
                                    const struct wheels *wheels)
{
    MG_AUTO_WORDS struct mg_words missing = {0};
    for (char **name = process->missing_libraries.items; *name; name++)
        if (!wheels || (mg_sdk_is_rocm_library(*name) && !mg_words_contain(wheels->provided.items, *name) &&
                        !comes_with_sdk(examination, *name)))
            mg_words_add(&missing, "%s", *name);
    if (!missing.count)
        return;
    MG_AUTO_FREE char *names = mg_text_quote_all(missing.items);
    mg_doctor_report(
        examination, "missing-library", mg_text_format("%s cannot find %s", process->paths.items[0], names),
        mg_text_format("%s", wheels ? "install the release of ROCm that the wheel was built for, and add its "
                                      "lib/ to LD_LIBRARY_PATH; or install a wheel for your ROCm"
                                    : "install them, add their directory to LD_LIBRARY_PATH, or use --sdk"));
}

/* A wheel's libraries get Python's symbols from the interpreter, so only ROCm's count there. */
static void check_symbols(struct mg_examination *examination, const struct process *process, bool in_wheel)
{
    MG_AUTO_FREE char *shown = NULL;
    size_t count = 0;
    for (size_t i = 0; i < process->undefined_symbols.count; i++) {
        const char *symbol = process->undefined_symbols.items[i];
        MG_AUTO_FREE char *name = mg_text_format("%.*s", (int)strcspn(symbol, " "), symbol);
        if (in_wheel && is_for_sdk(examination) && mg_sdk_needs_function(&examination->needs, name))
            continue;
        bool is_of_rocm = false;
        for (char *const *prefix = MG_WORDS("hip", "hsa_", "nccl", "roc", "miopen", "amd"); *prefix; prefix++)
            is_of_rocm |= mg_text_starts_with(symbol, *prefix);
        if ((is_of_rocm || !in_wheel) && count++ < SHOWN_SYMBOLS)
            mg_text_append(&shown, "%s%s", shown ? "; " : "", symbol);
    }
    if (count)
        mg_doctor_report(
            examination, "undefined-symbol", mg_text_format("%zu undefined symbol(s): %s", count, shown),
            mg_text_format("load the release of each library that it was built against; `ldd -r` lists all"));
}

static void check_code(struct mg_examination *examination, const char *path)
{
    const char *target = examination->node.profile.target;
    MG_AUTO_FREE char *others = NULL;
    MG_AUTO_FREE char *archive = NULL;
    if (!mg_doctor_lacks_code(path, target, &others, &archive))
        return;
    char *remedy = archive ? mg_text_format("install its code for %s, which belongs in %s", target, archive)
                           : mg_text_format("use a build with --offload-arch=%s", target);
    const char *profile = others ? mg_bundle_nearest_profile(others, target) : NULL;
    if (profile)
        mg_text_append(&remedy, ", or use --profile %s", profile);
    mg_doctor_report(
        examination, "no-code",
        others ? mg_text_format("%s has GPU code for %s, but none for %s", path, others, target)
               : mg_text_format("%s keeps its GPU code in .kpack archives, and none is installed", path),
        remedy);
}

/* `wheels` is NULL for the program. `seen` holds the files that an earlier process has covered. */
static void check_process(struct mg_examination *examination, const char *root, const struct wheels *wheels,
                          struct mg_words *seen)
{
    struct process process = {0};
    trace(root, &process);
    check_single_copy(examination, &process, HIP_PATTERN, "HIP runtimes");
    const char *rocr = check_single_copy(examination, &process, ROCR_PATTERN, "copies of ROCr");
    if (rocr)
        check_rocr(examination, rocr);
    if (process.missing_libraries.count)
        check_missing_libraries(examination, &process, wheels);
    else
        check_symbols(examination, &process, wheels != NULL);

    for (char **path = process.paths.items; *path; path++) {
        if (mg_words_contain(seen->items, *path))
            continue;
        mg_words_add(seen, "%s", *path);
        check_code(examination, *path);
    }
    mg_words_free(&process.paths);
    mg_words_free(&process.names);
    mg_words_free(&process.missing_libraries);
    mg_words_free(&process.undefined_symbols);
}

void mg_doctor_check_libraries(struct mg_examination *examination)
{
    struct wheels wheels = {0};
    MG_AUTO_WORDS struct mg_words seen = {0};
    find_installations(examination);
    if (examination->venv)
        search_wheels(examination, examination->venv, &wheels);
    check_sdk_needs(examination);
    if (examination->program)
        check_process(examination, examination->program, NULL, &seen);
    for (size_t i = 0; i < wheels.users.count; i++)
        if (!mg_words_contain(seen.items, wheels.users.items[i]))
            check_process(examination, wheels.users.items[i], &wheels, &seen);
    if (!examination->program && !wheels.users.count && examination->installation_count)
        check_rocr(examination, examination->installations[0].path);
    mg_words_free(&wheels.users);
    mg_words_free(&wheels.provided);
}
