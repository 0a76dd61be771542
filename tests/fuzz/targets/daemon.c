/* The requests that two processes make of a node's accounting. No GPU gives out more than it has, and all of
 * it comes back. */
#include <string.h>
#include <unistd.h>

#include "fuzz.h"
#include "node/accounting.h"

#define MIB (1U << 20)

const unsigned fuzz_rounds = 4000;

/* A message, without the fields that come from earlier replies. */
struct request {
    uint8_t kind, process, with_descriptor, with_key;
    uint32_t metadata_size;
    struct mg_arena_block block;
};

static const struct mg_node_config config = {.profile.vram_bytes = 64 * MIB, .gpu_count = 2};

bool fuzz_try(const uint8_t *bytes, size_t size)
{
    struct mg_accounting *accounting = mg_accounting_create(&config, -1, &(struct mg_error){""});
    FUZZ_REQUIRE(accounting);
    struct mg_account accounts[2] = {{.pid = 1}, {.pid = 2}};
    uint32_t key[4] = {0};
    int descriptor = -1;
    bool accepted = true;
    for (struct request request; size >= sizeof request; bytes += sizeof request, size -= sizeof request) {
        memcpy(&request, bytes, sizeof request);
        if (request.kind == MG_REQUEST_STATUS)
            continue;
        struct mg_message message = {.version = MG_PROTOCOL_VERSION,
                                     .kind = request.kind,
                                     .block = request.block,
                                     .metadata.size = request.metadata_size};
        if (request.with_key)
            memcpy(message.key, key, sizeof key);
        int sent = mg_accounting_answer(accounting, &accounts[request.process % 2], &message,
                                        request.with_descriptor ? descriptor : -1);
        accepted &= message.error == 0;
        FUZZ_REQUIRE(message.error >= 0 && (sent < 0 || message.error == 0));
        if (sent >= 0) {
            close(descriptor);
            descriptor = sent;
        }
        if (request.kind == MG_REQUEST_EXPORT_KEY)
            memcpy(key, message.key, sizeof key);
        if (request.kind == MG_REQUEST_GET_METADATA && !message.error)
            FUZZ_REQUIRE(message.metadata.size <= sizeof message.metadata.words);
        for (unsigned gpu = 0; gpu < config.gpu_count; gpu++)
            FUZZ_REQUIRE(mg_accounting_vram_used(accounting, gpu) <= config.profile.vram_bytes);
    }

    close(descriptor);
    mg_accounting_close_account(accounting, &accounts[0]);
    mg_accounting_close_account(accounting, &accounts[1]);
    FUZZ_REQUIRE(!mg_accounting_collect(accounting));
    FUZZ_REQUIRE(mg_accounting_vram_used(accounting, 0) == 0 && mg_accounting_vram_used(accounting, 1) == 0);
    mg_accounting_destroy(accounting);
    return accepted;
}

void fuzz_examples(fuzz_example_sink *add)
{
    static const struct request sharing[] = {
        {.kind = MG_REQUEST_ARENA},
        {.kind = MG_REQUEST_ALLOCATE, .block = {.gpu = 1, .is_vram = true, .size = 40 * MIB}},
        {.kind = MG_REQUEST_ALLOCATE, .block = {.size = 4096}},
        {.kind = MG_REQUEST_SET_METADATA, .metadata_size = 16},
        {.kind = MG_REQUEST_EXPORT_TOKEN},
        {.kind = MG_REQUEST_IMPORT_TOKEN, .process = 1, .with_descriptor = true},
        {.kind = MG_REQUEST_EXPORT_KEY, .block.id = 1},
        {.kind = MG_REQUEST_IMPORT_KEY, .process = 1, .with_key = true},
        {.kind = MG_REQUEST_RELEASE},
        {.kind = MG_REQUEST_GET_METADATA, .process = 1},
        {.kind = MG_REQUEST_USAGE, .block.gpu = 1},
    };
    add(sharing, sizeof sharing);
}
