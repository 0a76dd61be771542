/* A process's link to its node's books. */
#include "node/client.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "node/ledger.h"

/* A descriptor that lives among the program's own, which may close it and open something else. */
struct kept_file {
    int number;
    dev_t device;
    ino_t inode;
};

struct mg_client {
    pthread_mutex_t lock;
    struct kept_file arena, daemon, questions;
    bool lost;

    struct mg_ledger *ledger; /* In place of a daemon. */
    struct mg_account account;

    pthread_t answerer;
    void (*describe)(void *context, struct mg_process_status *status);
    void *context;
};

static struct kept_file keep(int number)
{
    struct stat status;
    if (number < 0 || fstat(number, &status) != 0)
        return (struct kept_file){.number = -1};
    return (struct kept_file){number, status.st_dev, status.st_ino};
}

static int number_if_intact(const struct kept_file *file)
{
    struct kept_file now = keep(file->number);
    return now.device == file->device && now.inode == file->inode ? now.number : -1;
}

static void close_kept(const struct kept_file *file)
{
    if (number_if_intact(file) >= 0)
        close(file->number);
}

struct mg_client *mg_client_open(const char *directory, const struct mg_node_config *config,
                                 struct mg_error *error)
{
    struct mg_client *client = mg_alloc(sizeof *client);
    pthread_mutex_init(&client->lock, NULL);
    client->arena = client->daemon = client->questions = keep(-1);
    if (config->in_process) {
        client->ledger = mg_ledger_create(config, -1, error);
    } else {
        client->daemon = keep(mg_protocol_open(directory, false));
        if (client->daemon.number < 0)
            mg_error_set(error, "cannot reach the daemon of %s: %s (has its run ended?)", directory,
                         strerror(errno));
    }
    if (client->ledger || client->daemon.number >= 0) {
        int arena = -1;
        int cause = mg_client_call(client, &(struct mg_message){.kind = MG_REQUEST_ARENA}, -1, &arena);
        client->arena = keep(arena);
        if (!cause)
            return client;
        mg_error_set(error, "cannot get the memory of the node at %s: %s", directory, strerror(cause));
    }
    mg_client_close(client);
    return NULL;
}

static void close_descriptors(const struct mg_client *client)
{
    close_kept(&client->arena);
    close_kept(&client->daemon);
    close_kept(&client->questions);
}

void mg_client_close(struct mg_client *client)
{
    if (client->questions.number >= 0) {
        shutdown(number_if_intact(&client->questions), SHUT_RDWR);
        pthread_join(client->answerer, NULL);
    }
    close_descriptors(client);
    if (client->ledger)
        mg_ledger_destroy(client->ledger);
    free(client);
}

void mg_client_abandon(struct mg_client *client)
{
    close_descriptors(client);
    /* Books that another thread was changing at the fork cannot be read. */
    if (client->ledger && pthread_mutex_trylock(&client->lock) == 0)
        mg_ledger_abandon(client->ledger);
}

int mg_client_arena(struct mg_client *client)
{
    return number_if_intact(&client->arena);
}

static int call_daemon(struct mg_client *client, struct mg_message *message, int sent, int *received)
{
    int socket = number_if_intact(&client->daemon);
    if (socket >= 0 && mg_protocol_call(socket, message, sent, received))
        return message->error;
    if (socket >= 0 && errno != EPIPE && errno != ECONNRESET && errno != EPROTO)
        return errno;
    if (!client->lost)
        mg_log("%s, so GPU memory can no longer be allocated or shared",
               socket < 0 ? "the program has closed morgana's descriptors" : "the node's daemon has gone");
    client->lost = true;
    return EIO;
}

int mg_client_call(struct mg_client *client, struct mg_message *message, int sent, int *received)
{
    int descriptor = -1;
    int cause, cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    pthread_mutex_lock(&client->lock);
    if (client->ledger) {
        descriptor = mg_ledger_answer(client->ledger, &client->account, message, sent);
        cause = message->error;
    } else {
        cause = call_daemon(client, message, sent, &descriptor);
    }
    pthread_mutex_unlock(&client->lock);
    pthread_setcancelstate(cancellation, NULL);

    if (!received) {
        if (descriptor >= 0)
            close(descriptor);
        return cause;
    }
    *received = descriptor;
    /* The kernel drops a descriptor for which the process has no room. */
    return !cause && descriptor < 0 ? EMFILE : cause;
}

static void *answer_questions(void *argument)
{
    struct mg_client *client = argument;
    pthread_setname_np(pthread_self(), "morgana-status");
    int32_t pid; /* As the daemon sees it, which may be from another namespace. */
    int asker;
    while (mg_protocol_receive(number_if_intact(&client->questions), &pid, sizeof pid, &asker)) {
        if (asker < 0)
            continue;
        struct mg_process_status status = {.pid = pid};
        client->describe(client->context, &status);
        mg_protocol_send(asker, &status, sizeof status, -1, 0);
        close(asker);
    }
    return NULL;
}

static int start_answerer(struct mg_client *client)
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int cause = pthread_create(&client->answerer, NULL, answer_questions, client);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return cause;
}

int mg_client_announce(struct mg_client *client, void (*describe)(void *context, struct mg_process_status *),
                       void *context)
{
    if (client->ledger || client->questions.number >= 0)
        return 0;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    client->describe = describe;
    client->context = context;
    client->questions = keep(ends[0]);

    const char *rank = getenv("RANK");
    struct mg_message message = {.kind = MG_REQUEST_COMPUTE,
                                 .rank = rank ? (int32_t)strtol(rank, NULL, 10) : -1};
    int cause = mg_client_call(client, &message, ends[1], NULL);
    close(ends[1]);
    if (!cause)
        cause = start_answerer(client);
    if (cause) {
        close(ends[0]);
        client->questions = keep(-1);
    }
    return cause;
}
