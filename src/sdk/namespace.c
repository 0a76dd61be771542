/* Enters a root. bwrap builds the namespaces and this process joins them, so that no process stands
 * between morgana and a workload to swallow its signals or change its exit status. */
#include "sdk/namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/path.h"
#include "sdk/packages.h"
#include "sdk/sdk.h"
#include "sdk/tree.h"

const char *const mg_sdk_network_files[] = {
    "/etc/resolv.conf",
    "/etc/hosts",
    "/etc/ssl/certs/ca-certificates.crt",
    NULL,
};

/* The top-level directories that come from the SDK. All others but /opt come from the host. */
static const char *const system_directories[] = {"bin",   "etc",    "lib",  "lib32",
                                                 "lib64", "libx32", "sbin", "usr"};

/* What comes from the host inside those, and from the SDK inside the host's. */
static const char *const host_paths[] = {"/etc/passwd", "/etc/group", "/usr/local", "/usr/src", NULL};
static const char *const sdk_paths[] = {"/var/lib/dpkg", "/var/lib/apt", NULL};

static bool setting_is(const char *path, char value)
{
    MG_AUTO_FREE char *text = mg_path_read(path, NULL);
    return text && text[0] == value;
}

static bool explain_refusal(char *complaint, struct mg_error *error)
{
    complaint[strcspn(complaint, "\n")] = '\0';
    const char *remedy = "in Docker, start the container with `--security-opt seccomp=unconfined "
                         "--security-opt apparmor=unconfined`; elsewhere, ask the administrator";
    if (setting_is("/proc/sys/user/max_user_namespaces", '0'))
        remedy = "allow them with `sudo sysctl user.max_user_namespaces=15000`";
    else if (setting_is("/proc/sys/kernel/unprivileged_userns_clone", '0'))
        remedy = "allow them with `sudo sysctl kernel.unprivileged_userns_clone=1`";
    else if (setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", '1'))
        remedy = "allow them with `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`";
    else if (!strstr(complaint, "namespace") && !strstr(complaint, "not permitted") &&
             !strstr(complaint, "uid map") && !strstr(complaint, "slave"))
        return mg_error_set(error, "cannot enter the SDK: %s", complaint);
    return mg_error_set(error,
                        "the SDK needs user namespaces, which this host forbids (%s): %s. A program that "
                        "brings its own ROCm runs without --sdk",
                        complaint, remedy);
}

static bool same_file(const char *one, const char *other)
{
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static bool join_namespace(const char *pid, const char *kind, struct mg_error *error)
{
    MG_AUTO_FREE char *theirs = mg_text_format("/proc/%s/ns/%s", pid, kind);
    MG_AUTO_FREE char *ours = mg_text_format("/proc/self/ns/%s", kind);
    if (same_file(theirs, ours))
        return true;
    int descriptor = open(theirs, O_RDONLY | O_CLOEXEC);
    bool joined = descriptor >= 0 && setns(descriptor, 0) == 0;
    if (!joined) {
        MG_AUTO_FREE char *complaint = mg_text_format("cannot join its %s namespace: %m", kind);
        explain_refusal(complaint, error);
    }
    if (descriptor >= 0)
        close(descriptor);
    return joined;
}

/* Has bwrap run a shell that tells its pid and waits, so that the namespaces last until they are joined. */
static bool visit(char *const *options, bool join, struct mg_error *error)
{
    MG_AUTO_WORDS struct mg_words command = {0};
    mg_words_add(&command, "bwrap");
    mg_words_add_all(&command, options);
    mg_words_add_all(&command, MG_WORDS("--chdir", "/", "/bin/sh", "-c", "echo $$; read -r _"));

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return mg_error_set(error, "cannot start bwrap: %m");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        posix_spawn_file_actions_adddup2(&actions, ends[1], stream);
    pid_t bwrap;
    errno = posix_spawnp(&bwrap, "bwrap", &actions, NULL, command.items, MG_WORDS("LC_ALL=C"));
    bool started = errno == 0 || mg_error_set(error, "cannot run bwrap (%m): install the package bubblewrap");
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    FILE *replies = fdopen(ends[0], "r");
    char line[512] = "bwrap ended without a word";
    bool succeeded = false;
    if (started) {
        if (fgets(line, sizeof line, replies))
            line[strcspn(line, "\n")] = '\0';
        uint32_t pid;
        if (mg_text_to_number(line, &pid))
            succeeded = !join || (join_namespace(line, "user", error) && join_namespace(line, "mnt", error));
        else
            explain_refusal(line, error);
    }
    fclose(replies);
    if (started)
        waitpid(bwrap, NULL, 0);
    return succeeded;
}

bool mg_sdk_check_namespaces(struct mg_error *error)
{
    return visit(MG_WORDS("--dev-bind", "/", "/"), false, error);
}

static bool is_system_directory(const char *name)
{
    for (size_t i = 0; i < MG_COUNT(system_directories); i++)
        if (strcmp(name, system_directories[i]) == 0)
            return true;
    return false;
}

/* Mounts each path that both sides have: the other side's copy is the mount point. */
static void bind_shared_paths(struct mg_words *options, const char *root, const char *const *paths,
                              bool from_host)
{
    for (; *paths; paths++) {
        MG_AUTO_FREE char *in_root = mg_text_format("%s%s", root, *paths);
        struct stat status;
        if (mg_path_exists(*paths) && lstat(in_root, &status) == 0 && !S_ISLNK(status.st_mode))
            mg_words_add_all(options, from_host ? MG_WORDS("--bind", *paths, *paths)
                                                : MG_WORDS("--ro-bind", in_root, *paths));
    }
}

static void plan_mounts(struct mg_words *options, const char *root)
{
    for (size_t i = 0; i < MG_COUNT(system_directories); i++) {
        MG_AUTO_FREE char *source = mg_text_format("%s/%s", root, system_directories[i]);
        const char *destination = source + strlen(root);
        char target[PATH_MAX] = "";
        bool is_link = readlink(source, target, sizeof target - 1) > 0;
        mg_words_add_all(options, is_link ? MG_WORDS("--symlink", target, destination)
                                          : MG_WORDS("--ro-bind-try", source, destination));
    }
    MG_AUTO_WORDS struct mg_words names = mg_path_list("/");
    for (size_t i = 0; i < names.count; i++) {
        MG_AUTO_FREE char *path = mg_text_format("/%s", names.items[i]);
        if (!is_system_directory(names.items[i]) && strcmp(path, "/opt") != 0 && mg_path_exists(path))
            mg_words_add_all(options, MG_WORDS("--dev-bind", path, path));
    }
    if (!mg_path_exists(MG_SDK_HOST_ROOT))
        mg_words_add_all(options, MG_WORDS("--ro-bind-try", "/usr", MG_SDK_HOST_ROOT "/usr"));
    bind_shared_paths(options, root, mg_sdk_network_files, true);
    bind_shared_paths(options, root, host_paths, true);
    bind_shared_paths(options, root, sdk_paths, false);
}

char *mg_sdk_find_host_path(const char *path)
{
    MG_AUTO_FREE char *moved = mg_text_format(MG_SDK_HOST_ROOT "%s", path);
    return mg_text_format("%s", mg_path_exists(moved) ? moved : path);
}

static void lead_to_tools(void)
{
    MG_AUTO_FREE char *search_path = NULL;
    const char *environment = getenv("VIRTUAL_ENV"), *inherited = getenv("PATH");
    if (environment && *environment)
        mg_text_append(&search_path, "%s/bin:", environment);
    mg_text_append(&search_path, "/usr/bin:/usr/sbin");
    unsigned llvm = mg_sdk_llvm_version("");
    if (llvm)
        mg_text_append(&search_path, ":/usr/lib/llvm-%u/bin", llvm);
    mg_text_append(&search_path, ":" MG_SDK_ROCM_PATH "/bin");
    if (inherited && *inherited)
        mg_text_append(&search_path, ":%s", inherited);
    setenv("PATH", search_path, 1);

    /* The host's values would send the SDK's compiler to the host's ROCm. Left to guess the platform, hipcc
     * takes any nvcc if it misses clang. */
    setenv("ROCM_PATH", MG_SDK_ROCM_PATH, 1);
    setenv("HIP_PLATFORM", "amd", 1);
    for (char *const *name =
             MG_WORDS("ROCM_HOME", "HIP_PATH", "HIP_CLANG_PATH", "HIP_COMPILER", "HIP_RUNTIME");
         *name; name++)
        unsetenv(*name);
}

bool mg_sdk_enter(const struct mg_sdk *sdk, struct mg_error *error)
{
    MG_AUTO_FREE char *usr = mg_text_format("%s/usr", sdk->root);
    if (!same_file(usr, "/usr")) {
        MG_AUTO_FREE char *here = getcwd(NULL, 0);
        MG_AUTO_WORDS struct mg_words options = {0};
        plan_mounts(&options, sdk->root);
        bool needs_tree = mg_sdk_plan_opt(&options, sdk->root);
        if (!visit(options.items, true, error) || (needs_tree && !mg_sdk_make_tree(error)))
            return false;
        if (!here || chdir(here) != 0)
            return mg_error_set(error, "cannot enter the working directory %s inside the SDK: %m",
                                here ? here : ".");
    }
    lead_to_tools();
    return true;
}

/* Joining a user namespace gives all capabilities in it, until the next exec. */
static void keep_right_to_trace(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    if (syscall(SYS_capget, &header, sets) != 0)
        return;
    sets[0].inheritable |= CAP_TO_MASK(CAP_SYS_PTRACE);
    if (syscall(SYS_capset, &header, sets) == 0)
        prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_SYS_PTRACE, 0, 0);
}

bool mg_sdk_enter_beside(pid_t process, struct mg_error *error)
{
    MG_AUTO_FREE char *pid = mg_text_format("%d", process), *here = getcwd(NULL, 0);
    if (!join_namespace(pid, "user", error) || !join_namespace(pid, "mnt", error))
        return false;
    keep_right_to_trace();
    lead_to_tools();
    return (here && chdir(here) == 0) ||
           mg_error_set(error, "cannot enter the working directory %s inside the SDK: %m", here ? here : ".");
}

/* Packages give their files to users that a namespace with one user does not have. Calls that change an
 * owner or an identity therefore succeed without effect, and all of the SDK belongs to whoever installs it.
 */
static bool ignore_owner_changes(struct mg_error *error)
{
    static const unsigned calls[] = {SYS_chown,     SYS_fchown,    SYS_lchown,   SYS_fchownat,
                                     SYS_setuid,    SYS_setgid,    SYS_setreuid, SYS_setregid,
                                     SYS_setresuid, SYS_setresgid, SYS_setgroups};
    enum {
        CALLS = MG_COUNT(calls),
        PROLOGUE = 3
    };
    struct sock_filter filter[PROLOGUE + CALLS + 2] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 0, CALLS + 1),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        [PROLOGUE + CALLS] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 0),
    };
    for (unsigned i = 0; i < CALLS; i++)
        filter[PROLOGUE + i] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i], CALLS - i, 0);
    struct sock_fprog program = {.len = MG_COUNT(filter), .filter = filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        return mg_error_set(error, "cannot install a seccomp filter: %m");
    return true;
}

bool mg_sdk_enter_as_root(const char *root, struct mg_error *error)
{
    MG_AUTO_WORDS struct mg_words options = {0};
    if (geteuid() != 0)
        mg_words_add_all(&options, MG_WORDS("--unshare-user", "--uid", "0", "--gid", "0"));
    mg_words_add_all(&options, MG_WORDS("--bind", root, "/", "--bind", "/proc", "/proc", "--tmpfs", "/dev"));
    for (char *const *device = MG_WORDS("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"); *device;
         device++)
        mg_words_add_all(&options, MG_WORDS("--dev-bind", *device, *device));
    mg_words_add_all(&options,
                     MG_WORDS("--symlink", "/proc/self/fd", "/dev/fd", "--symlink", "fd/0", "/dev/stdin",
                              "--symlink", "fd/1", "/dev/stdout", "--symlink", "fd/2", "/dev/stderr"));
    return visit(options.items, true, error) && ignore_owner_changes(error);
}
