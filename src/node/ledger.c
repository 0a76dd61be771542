/* The books of a node. */
#include "node/ledger.h"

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

struct mg_ledger {
    struct mg_node_config config;
    int directory;
    struct mg_arena arena;
    struct mg_table records;
    struct record **exported; /* Those with a token. */
    size_t exported_count, exported_capacity, exported_limit;
    uint64_t used[MG_MAX_GPUS][2]; /* By is_vram. */
};

struct mg_ledger *mg_ledger_create(const struct mg_node_config *config, int directory, struct mg_error *error)
{
    struct mg_ledger *ledger = mg_alloc(sizeof *ledger);
    ledger->config = *config;
    ledger->directory = directory;
    if (mg_arena_create(&ledger->arena, error))
        return ledger;
    free(ledger);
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

void mg_ledger_abandon(struct mg_ledger *ledger)
{
    for (size_t i = 0; i < ledger->exported_count; i++)
        mg_kept_file_close(&ledger->exported[i]->token);
    mg_arena_destroy(&ledger->arena);
}

void mg_ledger_destroy(struct mg_ledger *ledger)
{
    mg_ledger_abandon(ledger);
    for (uint32_t id = 0; id < ledger->records.end; id++)
        free_record(mg_table_get(&ledger->records, id));
    mg_table_clear(&ledger->records);
    free((void *)ledger->exported);
    free(ledger);
}

static void charge_gpu(struct mg_ledger *ledger, const struct mg_arena_block *block, int64_t bytes)
{
    uint64_t *used = &ledger->used[block->gpu][block->is_vram];
    *used += (uint64_t)bytes;
    if (ledger->directory >= 0)
        mg_usage_set_gpu(ledger->directory, block->gpu, block->is_vram, *used);
}

static void charge_owner(struct mg_ledger *ledger, const struct record *record, int64_t bytes)
{
    if (record->block.is_vram == mg_profile_prefers_gtt(&ledger->config.profile))
        return;
    unsigned gpu = record->block.gpu;
    struct mg_account *owner = record->owner;
    owner->vram_bytes[gpu] += (uint64_t)bytes;
    if (owner->published)
        mg_usage_set_process(ledger->directory, owner->pid, mg_node_gpu_id(&ledger->config, gpu),
                             owner->vram_bytes[gpu]);
}

static void free_block(struct mg_ledger *ledger, struct record *record)
{
    mg_arena_free(&ledger->arena, record->block.offset, record->block.size);
    charge_gpu(ledger, &record->block, -(int64_t)record->block.size);
    mg_table_remove(&ledger->records, record->block.id);
    free_record(record);
}

/* Returns whether a block is left that only its token holds. */
static bool sweep_tokens(struct mg_ledger *ledger, bool of_held_blocks_too)
{
    bool orphans = false;
    for (size_t i = ledger->exported_count; i-- > 0;) {
        struct record *record = ledger->exported[i];
        if (record->holder_count && !of_held_blocks_too)
            continue;
        if (mg_token_is_held(&record->token)) {
            orphans |= !record->holder_count;
            continue;
        }
        mg_kept_file_close(&record->token);
        record->token.number = -1;
        ledger->exported[i] = ledger->exported[--ledger->exported_count];
        if (!record->holder_count)
            free_block(ledger, record);
    }
    return orphans;
}

bool mg_ledger_collect(struct mg_ledger *ledger)
{
    return sweep_tokens(ledger, false);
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

static void release(struct mg_ledger *ledger, struct record *record, struct mg_account *account)
{
    struct mg_account **holder = find_holder(record, account);
    if (!holder)
        return;
    *holder = record->holders[--record->holder_count];
    if (record->owner == account) {
        charge_owner(ledger, record, -(int64_t)record->block.size);
        record->owner = NULL;
    }
    if (!record->holder_count && record->token.number < 0)
        free_block(ledger, record);
}

static int allocate(struct mg_ledger *ledger, struct mg_account *account, struct mg_message *message)
{
    struct mg_arena_block block = message->block;
    if (block.gpu >= ledger->config.gpu_count || !block.size || block.is_vram > 1)
        return EINVAL;
    mg_ledger_collect(ledger);
    const struct mg_profile *profile = &ledger->config.profile;
    uint64_t limit = block.is_vram ? profile->vram_bytes : profile->gtt_bytes;
    if (limit && block.size > limit - ledger->used[block.gpu][block.is_vram])
        return ENOMEM;
    block.offset = mg_arena_allocate(&ledger->arena, block.size);
    if (!block.offset)
        return ENOMEM;

    struct record *record = mg_alloc(sizeof *record);
    block.id = mg_table_add(&ledger->records, record);
    *record = (struct record){.block = block, .owner = account, .token.number = -1};
    charge_gpu(ledger, &block, (int64_t)block.size);
    charge_owner(ledger, record, (int64_t)block.size);
    return hold(record, account, message);
}

static int export_token(struct mg_ledger *ledger, struct record *record, int *token)
{
    if (record->token.number < 0) {
        if (ledger->exported_count >= ledger->exported_limit) {
            sweep_tokens(ledger, true);
            ledger->exported_limit = mg_max(FEW_TOKENS, 2 * ledger->exported_count);
        }
        if (!mg_token_create(&record->token, record->block.size))
            return errno;
        ledger->exported = (struct record **)mg_alloc_grow(
            (void *)ledger->exported, &ledger->exported_capacity, ledger->exported_count + 1, sizeof(void *));
        ledger->exported[ledger->exported_count++] = record;
    }
    *token = mg_token_issue(&record->token);
    return *token < 0 ? errno : 0;
}

static int import_token(struct mg_ledger *ledger, struct mg_account *account, struct mg_message *message,
                        int token)
{
    struct stat status;
    if (fstat(token, &status) != 0)
        return EBADF;
    for (size_t i = 0; i < ledger->exported_count; i++) {
        struct record *record = ledger->exported[i];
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

static int import_key(struct mg_ledger *ledger, struct mg_account *account, struct mg_message *message)
{
    struct record *record = mg_table_get(&ledger->records, message->key[0]);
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
static int answer_for_block(struct mg_ledger *ledger, struct mg_account *account, struct mg_message *message,
                            int *descriptor)
{
    struct record *record = mg_table_get(&ledger->records, message->block.id);
    if (!find_holder(record, account))
        return EINVAL;
    switch (message->kind) {
    case MG_REQUEST_RELEASE:
        release(ledger, record, account);
        mg_ledger_collect(ledger);
        return 0;
    case MG_REQUEST_EXPORT_TOKEN:
        return export_token(ledger, record, descriptor);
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

static int report_usage(struct mg_ledger *ledger, struct mg_message *message)
{
    if (message->block.gpu >= ledger->config.gpu_count)
        return EINVAL;
    mg_ledger_collect(ledger);
    message->vram_used = ledger->used[message->block.gpu][true];
    message->gtt_used = ledger->used[message->block.gpu][false];
    return 0;
}

int mg_ledger_answer(struct mg_ledger *ledger, struct mg_account *account, struct mg_message *message,
                     int received)
{
    int descriptor = -1;
    switch (message->kind) {
    case MG_REQUEST_ARENA:
        descriptor = fcntl(mg_kept_file_number(&ledger->arena.file), F_DUPFD_CLOEXEC, 0);
        message->error = descriptor < 0 ? errno : 0;
        break;
    case MG_REQUEST_COMPUTE:
        if (!account->published && ledger->directory >= 0)
            mg_usage_add_process(ledger->directory, &ledger->config, account->pid);
        account->published = ledger->directory >= 0;
        message->error = 0;
        break;
    case MG_REQUEST_QUEUES:
        message->error = message->block.gpu < ledger->config.gpu_count ? 0 : EINVAL;
        if (!message->error && account->published)
            mg_usage_add_queue(ledger->directory, &ledger->config, account->pid, message->block.gpu);
        break;
    case MG_REQUEST_ALLOCATE:
        message->error = allocate(ledger, account, message);
        break;
    case MG_REQUEST_IMPORT_TOKEN:
        message->error = import_token(ledger, account, message, received);
        break;
    case MG_REQUEST_IMPORT_KEY:
        message->error = import_key(ledger, account, message);
        break;
    case MG_REQUEST_USAGE:
        message->error = report_usage(ledger, message);
        break;
    default:
        message->error = answer_for_block(ledger, account, message, &descriptor);
    }
    return descriptor;
}

void mg_ledger_close_account(struct mg_ledger *ledger, struct mg_account *account)
{
    if (account->published)
        mg_usage_remove_process(ledger->directory, &ledger->config, account->pid);
    account->published = false;
    for (uint32_t id = 0; id < ledger->records.end; id++)
        release(ledger, mg_table_get(&ledger->records, id), account);
    mg_ledger_collect(ledger);
}

uint64_t mg_ledger_vram_used(const struct mg_ledger *ledger, unsigned gpu)
{
    return ledger->used[gpu][!mg_profile_prefers_gtt(&ledger->config.profile)];
}
