/* A node's arena, and its daemon as several processes see it. */
#include "unit.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/path.h"
#include "node/arena.h"
#include "node/client.h"
#include "node/daemon.h"

#define MIB (1U << 20)

static struct mg_error error;
static const struct mg_node_config config = {.profile.vram_bytes = 64 * MIB, .gpu_count = 2};
static char top[32];
static char *directory;
static int lifeline[2];
static pid_t daemon_pid;

static int start_daemon(void **state)
{
    (void)state;
    /* Longer than a socket's address. */
    directory = mg_text_format("%s/a node %0150d", mkdtemp(strcpy(top, "/tmp/morgana-node-XXXXXX")), 0);
    assert_true(mg_node_create(directory, &config, &error));
    int listener = mg_node_listen(directory, &error);
    assert_true(listener >= 0 && pipe(lifeline) == 0);
    daemon_pid = fork();
    if (daemon_pid == 0) {
        close(lifeline[1]);
        _exit(!mg_node_serve(directory, listener, lifeline[0], &error));
    }
    close(listener);
    close(lifeline[0]);
    return 0;
}

static int stop_daemon(void **state)
{
    (void)state;
    int status = -1;
    close(lifeline[1]);
    waitpid(daemon_pid, &status, 0);
    mg_path_remove(top, &error);
    free(directory);
    return status;
}

static struct mg_client *join(void)
{
    struct mg_client *client = mg_client_open(directory, &config, &error);
    assert_non_null(client);
    return client;
}

static int ask(struct mg_client *client, enum mg_request_kind kind, struct mg_message *message)
{
    message->kind = kind;
    return mg_client_call(client, message, -1, NULL);
}

static struct mg_message allocate(struct mg_client *client, uint64_t size)
{
    struct mg_message message = {.block = {.gpu = 1, .is_vram = true, .size = size}};
    assert_int_equal(ask(client, MG_REQUEST_ALLOCATE, &message), 0);
    return message;
}

static uint64_t vram_used(struct mg_client *client)
{
    struct mg_message message = {.block.gpu = 1};
    assert_int_equal(ask(client, MG_REQUEST_USAGE, &message), 0);
    return message.vram_used;
}

static void ranges_never_overlap_and_join_again(void **state)
{
    (void)state;
    struct mg_arena arena;
    struct mg_arena_range live[64] = {0};
    unsigned seed = 1;
    assert_true(mg_arena_create(&arena, &error));
    for (int round = 0; round < 5000; round++) {
        struct mg_arena_range *range = &live[rand_r(&seed) % MG_COUNT(live)];
        if (range->start)
            mg_arena_free(&arena, range->start, range->end - range->start);
        uint64_t size = 1 + (uint64_t)rand_r(&seed) % MIB;
        range->start = mg_arena_allocate(&arena, size);
        range->end = range->start + size;
        for (const struct mg_arena_range *other = live; other < live + MG_COUNT(live); other++)
            assert_true(other == range || other->end <= range->start || range->end <= other->start);
    }
    for (size_t i = 0; i < MG_COUNT(live); i++)
        mg_arena_free(&arena, live[i].start, live[i].end - live[i].start);
    assert_int_equal(arena.free_count, 1);
    assert_int_equal(mg_arena_allocate(&arena, UINT64_MAX), 0);
    mg_arena_destroy(&arena);
}

static void the_directory_is_private_and_not_reused(void **state)
{
    (void)state;
    struct stat status;
    assert_int_equal(stat(directory, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);
    assert_false(mg_node_create(directory, &config, &error));
    struct mg_node_config stored;
    assert_true(mg_node_read_config(directory, &stored, &error));
    assert_int_equal(stored.profile.vram_bytes, 64 * MIB);
    assert_false(mg_node_read_config(top, &stored, &error));
}

static void a_block_lasts_until_its_last_holder_goes(void **state)
{
    (void)state;
    struct mg_client *owner = join(), *importer = join();
    struct mg_message shared = allocate(owner, 8 * MIB);
    allocate(owner, 56 * MIB);
    assert_int_equal(ask(importer, MG_REQUEST_ALLOCATE, &(struct mg_message){.block = shared.block}), ENOMEM);
    assert_int_equal(pwrite(mg_client_arena(owner), "data", 5, (off_t)shared.block.offset), 5);
    assert_int_equal(ask(owner, MG_REQUEST_EXPORT_KEY, &shared), 0);
    assert_int_equal(ask(importer, MG_REQUEST_IMPORT_KEY, &shared), 0);
    mg_client_close(owner);

    char text[5];
    assert_int_equal(vram_used(importer), 8 * MIB);
    assert_int_equal(pread(mg_client_arena(importer), text, 5, (off_t)shared.block.offset), 5);
    assert_string_equal(text, "data");

    struct stat arena;
    assert_int_equal(ask(importer, MG_REQUEST_RELEASE, &shared), 0);
    assert_int_equal(vram_used(importer), 0);
    assert_int_equal(fstat(mg_client_arena(importer), &arena), 0);
    assert_int_equal(arena.st_blocks, 0);
    assert_int_equal(ask(importer, MG_REQUEST_IMPORT_KEY, &shared), EINVAL);
    mg_client_close(importer);
}

static void mistaken_requests_change_nothing(void **state)
{
    (void)state;
    struct mg_client *owner = join(), *other = join();
    struct mg_message block = allocate(owner, MIB);
    assert_int_equal(ask(other, MG_REQUEST_RELEASE, &block), EINVAL);
    assert_int_equal(ask(other, MG_REQUEST_IMPORT_KEY, &block), EINVAL);
    assert_int_equal(ask(other, MG_REQUEST_IMPORT_TOKEN, &block), EBADF);
    assert_int_equal(ask(owner, 1000, &block), EINVAL);
    assert_int_equal(ask(owner, MG_REQUEST_USAGE, &(struct mg_message){.block.gpu = 2}), EINVAL);

    int socket = mg_protocol_open(directory, false);
    assert_int_equal(send(socket, "short", 5, 0), 5);
    assert_int_equal(recv(socket, &block, sizeof block, 0), 0);
    close(socket);
    assert_int_equal(vram_used(owner), MIB);
    mg_client_close(owner);
    mg_client_close(other);
}

static void describe(void *name, struct mg_process_status *status)
{
    status->queue_count = 3;
    status->kernel_count = 1;
    strcpy(status->kernels[0].name, name);
}

static void status_joins_memory_in_use_with_what_each_process_says(void **state)
{
    (void)state;
    struct mg_client *computing = join(), *watching = join();
    setenv("RANK", "5", 1);
    assert_int_equal(mg_client_announce(computing, describe, "scale"), 0);
    allocate(computing, 2 * MIB);

    struct mg_node_status status = {0};
    /* A query gives up on a process after a second, which a busy machine can exceed. */
    for (unsigned tries = 0; tries < 30 && !(status.processes && status.processes->answered); tries++) {
        free(status.processes);
        assert_true(mg_node_query(directory, &status, &error));
        assert_int_equal(status.process_count, 1);
    }
    assert_int_equal(status.vram_bytes[1], 2 * MIB);
    assert_int_equal(status.processes->pid, getpid());
    assert_int_equal(status.processes->rank, 5);
    assert_int_equal(status.processes->vram_bytes[1], 2 * MIB);
    assert_true(status.processes->answered);
    assert_int_equal(status.processes->queue_count, 3);
    assert_string_equal(status.processes->kernels[0].name, "scale");
    free(status.processes);
    assert_false(mg_node_query(top, &status, &error));
    mg_client_close(computing);
    mg_client_close(watching);
}

#define WITH_DAEMON(test) cmocka_unit_test_setup_teardown(test, start_daemon, stop_daemon)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranges_never_overlap_and_join_again),
        WITH_DAEMON(the_directory_is_private_and_not_reused),
        WITH_DAEMON(a_block_lasts_until_its_last_holder_goes),
        WITH_DAEMON(mistaken_requests_change_nothing),
        WITH_DAEMON(status_joins_memory_in_use_with_what_each_process_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
