/* Brings up a run's nodes and their daemons, or joins those that are up. */
#include "launch/session.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/path.h"
#include "driver/sysfs.h"
#include "gateway/gateway.h"
#include "launch/ports.h"
#include "nic/fabric.h"
#include "node/daemon.h"
#include "node/shared_files.h"
#include "profile/load.h"
#include "json/json.h"

#define LIFELINE_NAME "lifeline"
#define DAEMON_STDERR_NAME "daemon-stderr"
#define RANK_LIST_PREFIX "ranks-"
#define DAEMON_EXIT_MS 2000
#define GATEWAY_PORT_DISTANCE 1000 /* Programs often take the ports just after MASTER_PORT too. */
#define MONITOR_PORT_DISTANCE 1001

static int open_fifo(const char *directory, const char *name, int access, struct mg_error *error)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/%s", directory, name);
    mkfifo(path, S_IRUSR | S_IWUSR);
    int fifo = open(path, access | O_NONBLOCK | O_CLOEXEC);
    if (fifo < 0)
        mg_error_set(error, "cannot open %s: %m", path);
    return fifo;
}

static void close_all_but(const int *kept, size_t kept_count)
{
    MG_AUTO_WORDS struct mg_words names = mg_path_list("/proc/self/fd");
    for (size_t i = 0; i < names.count; i++) {
        uint32_t descriptor;
        bool keep = !mg_text_to_number(names.items[i], &descriptor) || descriptor <= STDERR_FILENO;
        for (size_t k = 0; !keep && k < kept_count; k++)
            keep = kept[k] == (int)descriptor;
        if (!keep)
            close((int)descriptor);
    }
}

static _Noreturn void become_daemon(const char *directory, int listener, int lifeline, int messages,
                                    const struct mg_gateway *gateway)
{
    setsid();
    prctl(PR_SET_NAME, "morgana-node");
    int null = open("/dev/null", O_RDWR);
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    /* It may outlive this morgana, whose caller would wait for as long as its streams stay open. */
    dup2(messages, STDERR_FILENO);
    close_all_but((int[]){listener, lifeline, gateway->local_listener, gateway->network_listener}, 4);
    if (gateway->local_listener >= 0)
        mg_gateway_start(gateway);
    struct mg_error error;
    if (!mg_node_serve(directory, listener, lifeline, &error))
        mg_log_fatal("%s", error.text);
    mg_gateway_drain();
    _exit(0);
}

static bool needs_gateway(const struct mg_job *job)
{
    return job->node.profile.nics_per_node && job->task && job->task->host_count > 1;
}

/* All hosts agree on MASTER_PORT, and a user who must move one port can move these with it. */
static uint16_t port_beside_master(const struct mg_session *session, uint32_t distance)
{
    uint32_t port = mg_json_get_number(session->description, "master_port");
    return (uint16_t)(port < UINT16_MAX - distance ? port + distance : port - distance);
}

struct mg_task_place mg_session_place_task(const struct mg_session *session, const struct mg_job *job)
{
    if (!job->task)
        return (struct mg_task_place){0};
    return (struct mg_task_place){
        .job = job->task->job,
        .number = job->task->rank,
        .count = job->task->count,
        .spans_hosts = job->task->local_count < job->task->count,
        .head = mg_json_get_text(session->description, "master_addr"),
        .port = port_beside_master(session, MONITOR_PORT_DISTANCE),
    };
}

static bool open_gateway(const struct mg_session *session, const struct mg_job *job, const char *directory,
                         struct mg_gateway *gateway, struct mg_error *error)
{
    return mg_gateway_open(gateway, directory, job->node.node_rank, job->task->job,
                           mg_json_get_text(session->description, "master_addr"),
                           port_beside_master(session, GATEWAY_PORT_DISTANCE), error);
}

static bool start_daemon(struct mg_session *session, const struct mg_job *job, uint32_t node,
                         struct mg_error *error)
{
    MG_AUTO_FREE char *directory = mg_registry_node_directory(session->directory, node);
    struct mg_gateway gateway = {.local_listener = -1, .network_listener = -1};
    bool is_ready = !needs_gateway(job) || open_gateway(session, job, directory, &gateway, error);
    int listener = is_ready ? mg_node_listen(directory, error) : -1;
    int lifeline = listener < 0 ? -1 : open_fifo(session->directory, LIFELINE_NAME, O_RDONLY, error);
    int messages = lifeline < 0 ? -1 : open_fifo(directory, DAEMON_STDERR_NAME, O_RDWR, error);
    pid_t daemon = messages < 0 ? -1 : fork();
    if (daemon == 0)
        become_daemon(directory, listener, lifeline, messages, &gateway);
    if (daemon > 0)
        session->daemons[node] = daemon;
    else if (messages >= 0)
        mg_error_set(error, "cannot start the daemon of node %u: %m", node);
    close(listener);
    close(lifeline);
    close(messages);
    mg_gateway_close(&gateway);
    return daemon > 0;
}

/* Batch scripts export the rendezvous for srun's tasks. Elsewhere an inherited one is another job's. */
static const char *chosen_by_user(const struct mg_job *job, const char *name)
{
    const char *value = mg_launch_setting(job, name);
    return value || !job->task ? value : getenv(name);
}

static bool describe_run(struct mg_session *session, const struct mg_job *job, const char *id,
                         struct mg_error *error)
{
    const char *address = chosen_by_user(job, "MASTER_ADDR"), *port_text = chosen_by_user(job, "MASTER_PORT");
    if (!address)
        address = job->task ? job->task->head : "127.0.0.1";
    if (!*address)
        return mg_error_set(error,
                            "cannot tell which host has rank 0: set MASTER_ADDR to its name for all ranks");
    uint32_t port;
    if (!port_text)
        port =
            job->task ? job->task->port : mg_ports_find_free(&session->registry, 0, &session->master_claim);
    else if (!mg_ports_read(port_text, &port, error))
        return false;
    if (!port)
        return mg_error_set(error, "no port is free for MASTER_PORT");

    uint32_t launcher_port =
        job->launcher ? mg_ports_find_free(&session->registry, port, &session->launcher_claim) : 0;
    session->description = mg_launch_describe(job, NULL);
    const struct {
        const char *key;
        json_t *value;
    } members[] = {
        {"run_id", json_string(id)},
        {"pid", json_integer(getppid())},
        {"started", json_integer(time(NULL))},
        {"master_addr", mg_json_text(address)},
        {"master_port", json_integer(port)},
        {"launcher_port", json_integer(launcher_port)},
        {"local_nodes", json_integer(job->node_count)},
        {"local_world_size", json_integer(job->local_world_size)},
        {"first_rank", json_integer(job->ranks[0].rank - job->ranks[0].local_rank)},
        {"sdk", mg_json_text(job->sdk_directory)},
    };
    for (size_t i = 0; i < MG_COUNT(members); i++)
        json_object_set_new(session->description, members[i].key, members[i].value);
    return true;
}

static bool create(struct mg_session *session, const struct mg_job *job, const char *id,
                   struct mg_error *error)
{
    if (needs_gateway(job) && job->node.in_process)
        return mg_error_set(error,
                            "NICs reach other hosts through the daemon, so --in-process cannot be used");
    if (!describe_run(session, job, id, error) ||
        !mg_path_make_directories(session->directory, S_IRWXU, error))
        return false;
    if ((session->lifeline = open_fifo(session->directory, LIFELINE_NAME, O_RDWR, error)) < 0)
        return false;
    for (uint32_t node = 0; node < job->node_count; node++) {
        struct mg_node_config config = job->node;
        config.node_rank += node;
        MG_AUTO_FREE char *directory = mg_registry_node_directory(session->directory, node);
        if (!mg_node_create(directory, &config, error) || !mg_driver_write_sysfs(directory, &config, error) ||
            !mg_shared_files_begin(directory, error) ||
            !mg_budget_add_node(session->directory, directory, error) ||
            (config.profile.nics_per_node && !mg_fabric_add_node(session->directory, directory, error)) ||
            (!config.in_process && !start_daemon(session, job, node, error)))
            return false;
    }
    MG_AUTO_FREE char *path = mg_text_format("%s/" MG_REGISTRY_DESCRIPTION, session->directory);
    return mg_json_write(path, session->description, error);
}

static bool attach(struct mg_session *session, const struct mg_job *job, const char *id,
                   struct mg_error *error)
{
    if (!job->task && !job->join)
        return mg_error_set(error, "a run named %s is already running", id);
    MG_AUTO_FREE char *directory = mg_registry_node_directory(session->directory, 0);
    struct mg_node_config theirs;
    if (!(session->description = mg_registry_read(session->directory, error)) ||
        !mg_node_read_config(directory, &theirs, error))
        return false;
    json_auto_t *their_gpu = mg_profile_to_json(&theirs.profile);
    json_auto_t *our_gpu = mg_profile_to_json(&job->node.profile);
    if (theirs.profile.nics_per_node != job->node.profile.nics_per_node)
        return mg_error_set(error, "the tasks on a host share a node, but another asked for %u NICs",
                            theirs.profile.nics_per_node);
    if (!json_equal(their_gpu, our_gpu) || theirs.gpu_count != job->node.gpu_count ||
        theirs.in_process != job->node.in_process)
        return mg_error_set(error,
                            "the tasks on a host share a node, but another asked for other GPUs (%u of %s)",
                            theirs.gpu_count, theirs.profile.name);
    return (session->lifeline = open_fifo(session->directory, LIFELINE_NAME, O_RDWR, error)) >= 0;
}

static bool add_member(struct mg_session *session, const struct mg_job *job, struct mg_error *error)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/" MG_REGISTRY_DESCRIPTION, session->directory);
    if ((session->membership = mg_path_lock(path, LOCK_SH)) < 0)
        return mg_error_set(error, "cannot lock %s: %m", path);
    while (!job->node.in_process && session->daemon_count < job->node_count) {
        MG_AUTO_FREE char *directory = mg_registry_node_directory(session->directory, session->daemon_count);
        int messages = open_fifo(directory, DAEMON_STDERR_NAME, O_RDONLY, error);
        if (messages < 0)
            return false;
        session->daemon_stderr[session->daemon_count++] = messages;
    }
    return true;
}

bool mg_session_join(struct mg_session *session, const struct mg_job *job, const char *id,
                     struct mg_error *error)
{
    *session =
        (struct mg_session){.membership = -1, .lifeline = -1, .master_claim = -1, .launcher_claim = -1};
    if (!mg_registry_open(&session->registry, error))
        return false;
    session->directory = mg_registry_run_directory(&session->registry, id);
    mg_registry_lock(&session->registry);
    bool joined;
    if (mg_path_exists(session->directory))
        joined = attach(session, job, id, error);
    else
        joined =
            job->join ? mg_error_set(error, "the run %s has ended", id) : create(session, job, id, error);
    joined = joined && add_member(session, job, error);
    mg_registry_unlock(&session->registry);
    return joined;
}

bool mg_session_check_daemon(const struct mg_session *session, uint32_t node)
{
    char messages[PIPE_BUF];
    ssize_t length;
    while ((length = read(session->daemon_stderr[node], messages, sizeof messages)) > 0)
        fwrite(messages, 1, (size_t)length, stderr);
    return length != 0;
}

/* The registry is locked meanwhile, so all share one deadline. */
static void await_daemons(const struct mg_session *session)
{
    uint64_t deadline = mg_clock_ms() + DAEMON_EXIT_MS;
    for (uint32_t node = 0; node < MG_MAX_NODES; node++) {
        uint64_t now = mg_clock_ms();
        if (node < session->daemon_count && now < deadline)
            poll(&(struct pollfd){.fd = session->daemon_stderr[node]}, 1, (int)(deadline - now));
        if (session->daemons[node]) {
            kill(session->daemons[node], SIGKILL);
            waitpid(session->daemons[node], NULL, 0);
        }
    }
}

void mg_session_leave(struct mg_session *session)
{
    if (session->directory) {
        if (session->rank_list)
            unlink(session->rank_list);
        mg_registry_lock(&session->registry);
        flock(session->membership, LOCK_UN); /* A daemon just forked may still share the descriptor. */
        close(session->membership);
        close(session->lifeline);
        if (mg_registry_is_abandoned(session->directory))
            await_daemons(session); /* Until they end, they may write to it. */
        mg_registry_sweep(&session->registry);
        mg_registry_unlock(&session->registry);
    }
    for (uint32_t node = 0; node < session->daemon_count; node++)
        close(session->daemon_stderr[node]);
    close(session->master_claim);
    close(session->launcher_claim);
    mg_registry_close(&session->registry);
    json_decref(session->description);
    free(session->directory);
    free(session->rank_list);
}

void mg_session_publish_ranks(struct mg_session *session, const struct mg_job *job, const pid_t *pids)
{
    json_t *ranks = json_array();
    for (uint32_t i = 0; i < job->rank_count; i++) {
        const struct mg_rank *rank = &job->ranks[i];
        if (pids[i])
            json_array_append_new(ranks, json_pack("{s:i, s:i, s:i, s:i}", "rank", rank->rank, "local_rank",
                                                   rank->local_rank, "node", rank->node, "pid", pids[i]));
    }
    if (!session->rank_list)
        session->rank_list =
            mg_text_format("%s/" RANK_LIST_PREFIX "%u.json", session->directory, job->ranks[0].rank);
    struct mg_error error;
    if (!mg_json_write(session->rank_list, ranks, &error))
        mg_log_verbose("%s", error.text);
    json_decref(ranks);
}

json_t *mg_session_read_ranks(const char *run_directory)
{
    json_t *ranks = json_array();
    MG_AUTO_WORDS struct mg_words names = mg_path_list(run_directory);
    for (size_t i = 0; i < names.count; i++) {
        if (!mg_text_starts_with(names.items[i], RANK_LIST_PREFIX) ||
            !mg_text_ends_with(names.items[i], ".json"))
            continue;
        MG_AUTO_FREE char *path = mg_text_format("%s/%s", run_directory, names.items[i]);
        json_t *list = json_load_file(path, 0, NULL);
        json_array_extend(ranks, list);
        json_decref(list);
    }
    return ranks;
}
