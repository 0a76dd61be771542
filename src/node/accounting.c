/* Allocates, shares and frees a node's blocks, and counts the memory in use. */
#include "node/accounting.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/table.h"
#include "node/arena.h"
#include "node/token.h"
#include "node/usage.h"

/* Tokens that nobody holds any more are closed when there are this many, or twice as many as last time. */
#define FEW_TOKENS 32

struct record {
    struct mg_arena_block block;
    struct mg_account *owner; /* Who is charged for it, until that process releases it. */
    struct mg_account **holders;
    size_t holder_count, holder_capacity;
    struct mg_kept_file token; /* Its number is -1 if there is none. */
    uint32_t key[4];           /* The id and 96 random bits, or zero. */
    uint32_t key_flags;
    struct mg_buffer_metadata *metadata;
};

struct mg_accounting {
    struct mg_node_config config;
    int directory;
    struct mg_arena arena;
    struct mg_table records;
    struct record **exported; /* Those with a token. */
    size_t exported_count, exported_capacity, exported_limit;
    uint64_t used[MG_MAX_GPUS][2]; /* By is_vram. */
};

struct mg_accounting *mg_accounting_create(const struct mg_node_config *config, int directory,
                                           struct mg_error *error)
{
    struct mg_accounting *accounting = mg_alloc(sizeof *accounting);
    accounting->config = *config;
    accounting->directory = directory;
    if (mg_arena_create(&accounting->arena, error))
        return accounting;
    free(accounting);
    return NULL;
}

static void free_record(struct record *record)
{
    if (!record)
        return;
    free((void *)record->holders);
    free(record->metadata);
    free(record);
}

void mg_accounting_abandon(struct mg_accounting *accounting)
{
    for (size_t i = 0; i < accounting->exported_count; i++)
        mg_kept_file_close(&accounting->exported[i]->token);
    mg_arena_destroy(&accounting->arena);
}

void mg_accounting_destroy(struct mg_accounting *accounting)
{
    mg_accounting_abandon(accounting);
    for (uint32_t id = 0; id < accounting->records.end; id++)
        free_record(mg_table_get(&accounting->records, id));
    mg_table_clear(&accounting->records);
    free((void *)accounting->exported);
    free(accounting);
}

static void charge_gpu(struct mg_accounting *accounting, const struct mg_arena_block *block, int64_t bytes)
{
    uint64_t *used = &accounting->used[block->gpu][block->is_vram];
    *used += (uint64_t)bytes;
    if (accounting->directory >= 0)
        mg_usage_set_gpu(accounting->directory, block->gpu, block->is_vram, *used);
}

static void charge_owner(struct mg_accounting *accounting, const struct record *record, int64_t bytes)
{
    if (record->block.is_vram == mg_profile_prefers_gtt(&accounting->config.profile))
        return;
    unsigned gpu = record->block.gpu;
    struct mg_account *owner = record->owner;
    owner->vram_bytes[gpu] += (uint64_t)bytes;
    if (owner->published)
        mg_usage_set_process(accounting->directory, owner->pid, mg_node_gpu_id(&accounting->config, gpu),
                             owner->vram_bytes[gpu]);
}

static void free_block(struct mg_accounting *accounting, struct record *record)
{
    mg_arena_free(&accounting->arena, record->block.offset, record->block.size);
    charge_gpu(accounting, &record->block, -(int64_t)record->block.size);
    mg_table_remove(&accounting->records, record->block.id);
    free_record(record);
}

/* Returns whether a block is left that only its token holds. */
static bool sweep_tokens(struct mg_accounting *accounting, bool of_held_blocks_too)
{
    bool orphans = false;
    for (size_t i = accounting->exported_count; i-- > 0;) {
        struct record *record = accounting->exported[i];
        if (record->holder_count && !of_held_blocks_too)
            continue;
        if (mg_token_is_held(&record->token)) {
            orphans |= !record->holder_count;
            continue;
        }
        mg_kept_file_close(&record->token);
        record->token.number = -1;
        accounting->exported[i] = accounting->exported[--accounting->exported_count];
        if (!record->holder_count)
            free_block(accounting, record);
    }
    return orphans;
}

bool mg_accounting_collect(struct mg_accounting *accounting)
{
    return sweep_tokens(accounting, false);
}

static struct mg_account **find_holder(const struct record *record, const struct mg_account *account)
{
    for (size_t i = 0; record && i < record->holder_count; i++)
        if (record->holders[i] == account)
            return &record->holders[i];
    return NULL;
}

static int hold(struct record *record, struct mg_account *account, struct mg_message *reply)
{
    if (!find_holder(record, account)) {
        record->holders = (struct mg_account **)mg_alloc_grow(
            (void *)record->holders, &record->holder_capacity, record->holder_count + 1, sizeof(void *));
        record->holders[record->holder_count++] = account;
    }
    reply->block = record->block;
    return 0;
}

static void release(struct mg_accounting *accounting, struct record *record, struct mg_account *account)
{
    struct mg_account **holder = find_holder(record, account);
    if (!holder)
        return;
    *holder = record->holders[--record->holder_count];
    if (record->owner == account) {
        charge_owner(accounting, record, -(int64_t)record->block.size);
        record->owner = NULL;
    }
    if (!record->holder_count && record->token.number < 0)
        free_block(accounting, record);
}

static int allocate(struct mg_accounting *accounting, struct mg_account *account, struct mg_message *message)
{
    struct mg_arena_block block = message->block;
    if (block.gpu >= accounting->config.gpu_count || !block.size || block.is_vram > 1)
        return EINVAL;
    mg_accounting_collect(accounting);
    const struct mg_profile *profile = &accounting->config.profile;
    uint64_t limit = block.is_vram ? profile->vram_bytes : profile->gtt_bytes;
    if (limit && block.size > limit - accounting->used[block.gpu][block.is_vram])
        return ENOMEM;
    block.offset = mg_arena_allocate(&accounting->arena, block.size);
    if (!block.offset)
        return ENOMEM;

    struct record *record = mg_alloc(sizeof *record);
    block.id = mg_table_add(&accounting->records, record);
    *record = (struct record){.block = block, .owner = account, .token.number = -1};
    charge_gpu(accounting, &block, (int64_t)block.size);
    charge_owner(accounting, record, (int64_t)block.size);
    return hold(record, account, message);
}

static int export_token(struct mg_accounting *accounting, struct record *record, int *token)
{
    if (record->token.number < 0) {
        if (accounting->exported_count >= accounting->exported_limit) {
            sweep_tokens(accounting, true);
            accounting->exported_limit = mg_max(FEW_TOKENS, 2 * accounting->exported_count);
        }
        if (!mg_token_create(&record->token, record->block.size))
            return errno;
        accounting->exported =
            (struct record **)mg_alloc_grow((void *)accounting->exported, &accounting->exported_capacity,
                                            accounting->exported_count + 1, sizeof(void *));
        accounting->exported[accounting->exported_count++] = record;
    }
    *token = mg_token_issue(&record->token);
    return *token < 0 ? errno : 0;
}

static int import_token(struct mg_accounting *accounting, struct mg_account *account,
                        struct mg_message *message, int token)
{
    struct stat status;
    if (fstat(token, &status) != 0)
        return EBADF;
    for (size_t i = 0; i < accounting->exported_count; i++) {
        struct record *record = accounting->exported[i];
        if (record->token.inode == status.st_ino && record->token.device == status.st_dev)
            return hold(record, account, message);
    }
    return EINVAL;
}

static int export_key(struct record *record, struct mg_message *message)
{
    if (!record->key[1]) {
        if (getrandom(record->key, sizeof record->key, 0) != sizeof record->key)
            return EIO;
        record->key[0] = record->block.id;
        record->key[1] |= 1;
        record->key_flags = message->key_flags;
    }
    memcpy(message->key, record->key, sizeof record->key);
    return 0;
}

static int import_key(struct mg_accounting *accounting, struct mg_account *account,
                      struct mg_message *message)
{
    struct record *record = mg_table_get(&accounting->records, message->key[0]);
    if (!record || !record->key[1] || memcmp(record->key, message->key, sizeof record->key) != 0)
        return EINVAL;
    message->key_flags = record->key_flags;
    return hold(record, account, message);
}

static int set_metadata(struct record *record, const struct mg_buffer_metadata *metadata)
{
    if (metadata->size > sizeof metadata->words)
        return EINVAL;
    if (!record->metadata)
        record->metadata = mg_alloc(sizeof *metadata);
    *record->metadata = *metadata;
    return 0;
}

/* The requests that name a block, which the process must hold. */
static int answer_for_block(struct mg_accounting *accounting, struct mg_account *account,
                            struct mg_message *message, int *descriptor)
{
    struct record *record = mg_table_get(&accounting->records, message->block.id);
    if (!find_holder(record, account))
        return EINVAL;
    switch (message->kind) {
    case MG_REQUEST_RELEASE:
        release(accounting, record, account);
        mg_accounting_collect(accounting);
        return 0;
    case MG_REQUEST_EXPORT_TOKEN:
        return export_token(accounting, record, descriptor);
    case MG_REQUEST_EXPORT_KEY:
        return export_key(record, message);
    case MG_REQUEST_SET_METADATA:
        return set_metadata(record, &message->metadata);
    case MG_REQUEST_GET_METADATA:
        message->metadata = record->metadata ? *record->metadata : (struct mg_buffer_metadata){0};
        return 0;
    default:
        return EINVAL;
    }
}

static int report_usage(struct mg_accounting *accounting, struct mg_message *message)
{
    if (message->block.gpu >= accounting->config.gpu_count)
        return EINVAL;
    mg_accounting_collect(accounting);
    message->vram_used = accounting->used[message->block.gpu][true];
    message->gtt_used = accounting->used[message->block.gpu][false];
    return 0;
}

int mg_accounting_answer(struct mg_accounting *accounting, struct mg_account *account,
                         struct mg_message *message, int received)
{
    int descriptor = -1;
    switch (message->kind) {
    case MG_REQUEST_ARENA:
        descriptor = fcntl(mg_kept_file_number(&accounting->arena.file), F_DUPFD_CLOEXEC, 0);
        message->error = descriptor < 0 ? errno : 0;
        break;
    case MG_REQUEST_COMPUTE:
        if (!account->published && accounting->directory >= 0)
            mg_usage_add_process(accounting->directory, &accounting->config, account->pid);
        account->published = accounting->directory >= 0;
        message->error = 0;
        break;
    case MG_REQUEST_QUEUES:
        message->error = message->block.gpu < accounting->config.gpu_count ? 0 : EINVAL;
        if (!message->error && account->published)
            mg_usage_add_queue(accounting->directory, &accounting->config, account->pid, message->block.gpu);
        break;
    case MG_REQUEST_ALLOCATE:
        message->error = allocate(accounting, account, message);
        break;
    case MG_REQUEST_IMPORT_TOKEN:
        message->error = import_token(accounting, account, message, received);
        break;
    case MG_REQUEST_IMPORT_KEY:
        message->error = import_key(accounting, account, message);
        break;
    case MG_REQUEST_USAGE:
        message->error = report_usage(accounting, message);
        break;
    default:
        message->error = answer_for_block(accounting, account, message, &descriptor);
    }
    return descriptor;
}

void mg_accounting_close_account(struct mg_accounting *accounting, struct mg_account *account)
{
    if (account->published)
        mg_usage_remove_process(accounting->directory, &accounting->config, account->pid);
    account->published = false;
    for (uint32_t id = 0; id < accounting->records.end; id++)
        release(accounting, mg_table_get(&accounting->records, id), account);
    mg_accounting_collect(accounting);
}

uint64_t mg_accounting_vram_used(const struct mg_accounting *accounting, unsigned gpu)
{
    return accounting->used[gpu][!mg_profile_prefers_gtt(&accounting->config.profile)];
}
