/* A process's connection to its node's memory accounting. */
#include "node/client.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/kept_file.h"
#include "base/log.h"
#include "base/thread.h"
#include "node/accounting.h"

struct mg_client {
    pthread_mutex_t lock;
    struct mg_kept_file arena, daemon, questions;
    atomic_bool told_of_loss;

    struct mg_accounting *accounting; /* In place of a daemon. */
    struct mg_account account;

    pthread_t answerer;
    void (*describe)(void *context, struct mg_process_status *status);
    void *context;
};

struct mg_client *mg_client_open(const char *directory, const struct mg_node_config *config,
                                 struct mg_error *error)
{
    struct mg_client *client = mg_alloc(sizeof *client);
    pthread_mutex_init(&client->lock, NULL);
    client->arena = client->daemon = client->questions = mg_kept_file_of(-1);
    if (config->in_process) {
        client->accounting = mg_accounting_create(config, -1, error);
    } else {
        client->daemon = mg_kept_file_of(mg_protocol_open(directory, false));
        if (client->daemon.number < 0)
            mg_error_set(error, "cannot reach the daemon of %s: %s (has its run ended?)", directory,
                         strerror(errno));
    }
    if (client->accounting || client->daemon.number >= 0) {
        int arena = -1;
        int cause = mg_client_call(client, &(struct mg_message){.kind = MG_REQUEST_ARENA}, -1, &arena);
        client->arena = mg_kept_file_of(arena);
        if (!cause)
            return client;
        mg_error_set(error, "cannot get the memory of the node at %s: %s", directory, strerror(cause));
    }
    mg_client_close(client);
    return NULL;
}

static void close_descriptors(const struct mg_client *client)
{
    mg_kept_file_close(&client->arena);
    mg_kept_file_close(&client->daemon);
    mg_kept_file_close(&client->questions);
}

void mg_client_close(struct mg_client *client)
{
    if (client->questions.number >= 0) {
        shutdown(mg_kept_file_number(&client->questions), SHUT_RDWR);
        pthread_join(client->answerer, NULL);
    }
    close_descriptors(client);
    if (client->accounting)
        mg_accounting_destroy(client->accounting);
    free(client);
}

void mg_client_abandon(struct mg_client *client)
{
    close_descriptors(client);
    /* Another thread may have been changing the accounting at the fork, and then it cannot be read. */
    if (client->accounting && pthread_mutex_trylock(&client->lock) == 0)
        mg_accounting_abandon(client->accounting);
}

static void tell_of_loss(struct mg_client *client, const char *cause)
{
    if (!atomic_exchange(&client->told_of_loss, true))
        mg_log("%s, so GPU memory can no longer be allocated or shared", cause);
}

static int number_of(struct mg_client *client, const struct mg_kept_file *file)
{
    int number = mg_kept_file_number(file);
    if (number < 0)
        tell_of_loss(client, "the program has closed morgana's descriptors");
    return number;
}

int mg_client_arena(struct mg_client *client)
{
    return number_of(client, &client->arena);
}

static int call_daemon(struct mg_client *client, struct mg_message *message, int sent, int *received)
{
    int socket = number_of(client, &client->daemon);
    if (socket < 0)
        return EIO;
    if (mg_protocol_call(socket, message, sent, received))
        return message->error;
    if (errno != EPIPE && errno != ECONNRESET && errno != EPROTO)
        return errno;
    tell_of_loss(client, "the node's daemon has gone");
    return EIO;
}

int mg_client_call(struct mg_client *client, struct mg_message *message, int sent, int *received)
{
    int descriptor = -1;
    int cause, cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    pthread_mutex_lock(&client->lock);
    if (!client->accounting) {
        cause = call_daemon(client, message, sent, &descriptor);
    } else if (message->kind != MG_REQUEST_ARENA && mg_client_arena(client) < 0) {
        cause = EIO;
    } else {
        descriptor = mg_accounting_answer(client->accounting, &client->account, message, sent);
        cause = message->error;
    }
    pthread_mutex_unlock(&client->lock);
    pthread_setcancelstate(cancellation, NULL);

    if (!received) {
        if (descriptor >= 0)
            close(descriptor);
        return cause;
    }
    *received = descriptor;
    /* The kernel drops the descriptor if the process has too many open. */
    return !cause && descriptor < 0 ? EMFILE : cause;
}

static void *answer_questions(void *argument)
{
    struct mg_client *client = argument;
    pthread_setname_np(pthread_self(), "morgana-status");
    int32_t pid; /* As the daemon sees it, which may be from another namespace. */
    int asker;
    while (mg_protocol_receive(mg_kept_file_number(&client->questions), &pid, sizeof pid, &asker)) {
        if (asker < 0)
            continue;
        struct mg_process_status status = {.pid = pid};
        client->describe(client->context, &status);
        mg_protocol_send(asker, &status, sizeof status, -1, 0);
        close(asker);
    }
    return NULL;
}

int mg_client_announce(struct mg_client *client, void (*describe)(void *context, struct mg_process_status *),
                       void *context)
{
    if (client->accounting || client->questions.number >= 0)
        return 0;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    client->describe = describe;
    client->context = context;
    client->questions = mg_kept_file_of(ends[0]);

    const char *rank = getenv("RANK");
    struct mg_message message = {.kind = MG_REQUEST_COMPUTE,
                                 .rank = rank ? (int32_t)strtol(rank, NULL, 10) : -1};
    int cause = mg_client_call(client, &message, ends[1], NULL);
    close(ends[1]);
    if (!cause)
        cause = mg_thread_start(&client->answerer, answer_questions, client);
    if (cause) {
        mg_kept_file_close(&client->questions);
        client->questions = mg_kept_file_of(-1);
    }
    return cause;
}
