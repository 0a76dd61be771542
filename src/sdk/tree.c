/* The tree exists only in the namespace, so it fits whatever is installed, in an SDK of any age. */
#include "sdk/tree.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/path.h"
#include "sdk/packages.h"

/* ROCm's part of a directory. All of /usr/include would not do: CMake passes the path with -isystem, which
 * would put libc's headers before those of the C++ library that wrap them. */
#define ROCM_NAMES "@(amd|hip|hsa|roc|rccl|miopen|migraphx|rpp|oam|origami|thrust|ck_|composable|half)*"

static const struct {
    const char *from, *names, *to;
} parts[] = {
    {"/usr/bin", ROCM_NAMES, "bin"},
    {"/usr/include", "@(" ROCM_NAMES "|CL|ck)", "include"},
    {"/usr/libexec", ROCM_NAMES, "libexec"},
    {"/usr/share", ROCM_NAMES, "share"},
    {MG_SDK_LIBRARIES, "?(lib)" ROCM_NAMES, "lib"},
    {MG_SDK_LIBRARIES "/cmake", ROCM_NAMES, "lib/cmake"},
    {"/usr/lib/cmake", ROCM_NAMES, "lib/cmake"},
    {"/usr/share/cmake", ROCM_NAMES, "share/cmake"},
    /* Debian's hipcc and CMake configs look for clang and the libraries by these paths under the prefix. */
    {"/usr/lib", "@(llvm-+([0-9])|x86_64-linux-gnu)", "lib"},
};

/* The first link of a name stays. */
static bool add_link(const char *target, const char *directory, const char *name, struct mg_error *error)
{
    MG_AUTO_FREE char *parent = mg_text_format(MG_SDK_ROCM_PATH "/%s", directory);
    MG_AUTO_FREE char *path = mg_text_format("%s/%s", parent, name);
    return (mg_path_exists(parent) || mg_path_make_directories(parent, 0755, error)) &&
           (symlink(target, path) == 0 || errno == EEXIST || mg_error_set(error, "cannot make %s: %m", path));
}

static bool link_matches(const char *from, const char *pattern, const char *to, struct mg_error *error)
{
    MG_AUTO_WORDS struct mg_words names = mg_path_list(from);
    for (size_t i = 0; i < names.count; i++) {
        if (fnmatch(pattern, names.items[i], FNM_EXTMATCH | FNM_CASEFOLD) != 0)
            continue;
        MG_AUTO_FREE char *target = mg_text_format("%s/%s", from, names.items[i]);
        if (!add_link(target, to, names.items[i], error))
            return false;
    }
    return true;
}

static bool link_llvm(unsigned version, struct mg_error *error)
{
    MG_AUTO_FREE char *llvm = mg_text_format("/usr/lib/llvm-%u", version);
    MG_AUTO_FREE char *tools = mg_text_format("%s/bin", llvm);
    for (char *const *name = MG_WORDS("clang", "clang++", "clang-cl", "clang-cpp"); *name; name++) {
        MG_AUTO_FREE char *tool = mg_text_format("%s/%s", tools, *name);
        MG_AUTO_FREE char *alias = mg_text_format("amd%s", *name);
        if (!add_link(tool, "bin", alias, error) || !add_link(tool, "lib/llvm/bin", alias, error))
            return false;
    }
    MG_AUTO_FREE char *libraries = mg_text_format("%s/lib", llvm);
    MG_AUTO_FREE char *configs = mg_text_format("%s/cmake", libraries);
    MG_AUTO_FREE char *libclang = mg_text_format("%s/libclang-%u.so.1", libraries, version);
    MG_AUTO_FREE char *device_libraries = mg_text_format("%s/clang/%u/amdgcn", libraries, version);
    return link_matches(llvm, "!(bin|lib)", "lib/llvm", error) &&
           link_matches(tools, "*", "lib/llvm/bin", error) &&
           link_matches(libraries, "*", "lib/llvm/lib", error) &&
           link_matches(configs, "AMDDeviceLibs", "lib/cmake", error) &&
           add_link(libclang, "lib/llvm/lib", "libclang.so", error) &&
           add_link("lib/llvm", ".", "llvm", error) && add_link(device_libraries, ".", "amdgcn", error);
}

static bool write_version(struct mg_error *error)
{
    MG_AUTO_FREE char *version = mg_sdk_rocm_version("/");
    if (!version)
        return true;
    mg_text_append(&version, "\n");
    return mg_path_make_directories(MG_SDK_ROCM_PATH "/.info", 0755, error) &&
           mg_path_write(MG_SDK_ROCM_PATH "/.info/version", version, error);
}

bool mg_sdk_make_tree(struct mg_error *error)
{
    for (size_t i = 0; i < MG_COUNT(parts); i++)
        if (!link_matches(parts[i].from, parts[i].names, parts[i].to, error))
            return false;
    unsigned llvm = mg_sdk_llvm_version("");
    unsigned long flags = MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NODEV;
    return (!llvm || link_llvm(llvm, error)) && write_version(error) &&
           (mount(NULL, MG_SDK_ROCM_PATH, NULL, flags, NULL) == 0 ||
            mg_error_set(error, "cannot make " MG_SDK_ROCM_PATH " read-only: %m"));
}

/* Brings the entries of a root's /opt that match, and whose paths are not taken yet. */
static void bind_entries(struct mg_words *options, struct mg_words *taken, const char *root,
                         const char *pattern)
{
    MG_AUTO_FREE char *opt = mg_text_format("%s/opt", root);
    MG_AUTO_WORDS struct mg_words names = mg_path_list(opt);
    for (size_t i = 0; i < names.count; i++) {
        MG_AUTO_FREE char *source = mg_text_format("%s/%s", opt, names.items[i]);
        MG_AUTO_FREE char *path = mg_text_format("/opt/%s", names.items[i]);
        if (fnmatch(pattern, names.items[i], FNM_EXTMATCH) != 0 || mg_words_contain(taken->items, path))
            continue;
        mg_words_add(taken, "%s", path);
        char target[PATH_MAX] = "";
        bool is_link = readlink(source, target, sizeof target - 1) > 0;
        mg_words_add_all(options, MG_WORDS(is_link ? "--symlink"
                                           : *root ? "--ro-bind-try"
                                                   : "--dev-bind-try",
                                           is_link ? target : source, path));
    }
}

bool mg_sdk_plan_opt(struct mg_words *options, const char *root)
{
    MG_AUTO_WORDS struct mg_words taken = {0};
    mg_words_add_all(options, MG_WORDS("--tmpfs", "/opt"));
    /* A root of the user's own may have AMD's installation. */
    bind_entries(options, &taken, root, "rocm*");
    bool needs_tree = !mg_words_contain(taken.items, MG_SDK_ROCM_PATH);
    if (needs_tree)
        mg_words_add_all(options, MG_WORDS("--tmpfs", MG_SDK_ROCM_PATH));
    bind_entries(options, &taken, "", "!(rocm)");
    /* What a program put beside the host's entries would be lost when it ended. */
    mg_words_add_all(options, MG_WORDS("--remount-ro", "/opt"));
    return needs_tree;
}
