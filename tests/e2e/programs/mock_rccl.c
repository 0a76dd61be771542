/* Has the names and the manners of RCCL 2.30, and moves no data. */
#include <stdlib.h>

enum {
    IN_PROGRESS = 7
};

struct communicator {
    int rank, size;
    int polls_left;
    struct communicator *child, **slot;
};

struct id {
    char bytes[128];
};

static int group_depth, calls;
static struct communicator *splitting;

static struct communicator *make(int rank, int size)
{
    struct communicator *made = calloc(1, sizeof *made);
    made->rank = rank;
    made->size = size;
    return made;
}

static int run_batch(void)
{
    struct communicator *parent = splitting;
    if (group_depth || !parent)
        return 0;
    splitting = NULL;
    parent->polls_left = getenv("NCCL_COMM_BLOCKING") ? 3 : 0;
    if (parent->polls_left)
        return IN_PROGRESS;
    *parent->slot = parent->child;
    return 0;
}

int mock_count_calls(void)
{
    return calls;
}

int ncclGetUniqueId(struct id *id)
{
    *id = (struct id){"first"};
    return 0;
}

int ncclCommGetUniqueId(struct communicator *parent, struct id *id)
{
    *id = (struct id){"grown"};
    return 0;
}

int ncclCommInitRank(struct communicator **slot, int size, struct id id, int rank)
{
    *slot = make(rank, size);
    return 0;
}

int ncclCommGrow(struct communicator *parent, int size, struct id *id, int rank, struct communicator **slot,
                 void *config)
{
    *slot = make(parent ? parent->rank : rank, size);
    return 0;
}

int ncclCommSplit(struct communicator *parent, int color, int key, struct communicator **slot, void *config)
{
    *slot = NULL;
    parent->slot = slot;
    parent->child = make(parent->rank, parent->size);
    splitting = parent;
    return run_batch();
}

int ncclCommGetAsyncError(struct communicator *communicator, int *state)
{
    if (communicator->polls_left && !--communicator->polls_left)
        *communicator->slot = communicator->child;
    *state = communicator->polls_left ? IN_PROGRESS : 0;
    return 0;
}

int ncclCommUserRank(struct communicator *communicator, int *rank)
{
    *rank = communicator->rank;
    return 0;
}

int ncclCommCount(struct communicator *communicator, int *size)
{
    *size = communicator->size;
    return 0;
}

int ncclCommDestroy(struct communicator *communicator)
{
    return 0;
}

int ncclGroupStart(void)
{
    group_depth++;
    return 0;
}

int ncclGroupEnd(void)
{
    group_depth--;
    return run_batch();
}

int ncclAllReduce(void *from, void *to, size_t count, int type, int reduction, void *communicator,
                  void *stream)
{
    calls++;
    return 0;
}

int ncclAlltoAll(void *from, void *to, size_t count, int type, void *communicator, void *stream)
{
    calls++;
    return 0;
}

int ncclAllToAll(void *from, void *to, size_t count, int type, void *communicator, void *stream)
{
    return ncclAlltoAll(from, to, count, type, communicator, stream);
}

int ncclAlltoAllv(void *from, size_t *send_counts, size_t *send_offsets, void *to, size_t *receive_counts,
                  size_t *receive_offsets, int type, void *communicator, void *stream)
{
    calls++;
    return 0;
}
