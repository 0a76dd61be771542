/* Decodes the segments of work requests. */
#include "nic/work_requests.h"

#include <endian.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define QUEUE_IS_UNMAPPED "the program has unmapped the queue's memory"

const char *mg_opcode_name(uint8_t opcode)
{
    static const char *const names[] = {
        [MLX5_NOP] = "no-op",
        [MLX5_WRITE] = "RDMA write",
        [MLX5_WRITE_IMMEDIATE] = "RDMA write with immediate",
        [MLX5_SEND] = "send",
        [MLX5_SEND_IMMEDIATE] = "send with immediate",
        [MLX5_READ] = "RDMA read",
        [MLX5_COMPARE_SWAP] = "compare and swap",
        [MLX5_FETCH_ADD] = "fetch and add",
        [MLX5_MASKED_COMPARE_SWAP] = "masked compare and swap",
        [MLX5_MASKED_FETCH_ADD] = "masked fetch and add",
    };
    return opcode < MG_COUNT(names) ? names[opcode] : NULL;
}

MG_PRINTF(3)
static enum mlx5_syndrome fail(enum mlx5_syndrome syndrome, char *reason, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, MG_REASON_SIZE, format, arguments);
    va_end(arguments);
    return syndrome;
}

/* The Nth of the big-endian words of `size` bytes. */
static uint64_t word_at(const uint8_t *words, unsigned size, unsigned number)
{
    uint64_t word = 0;
    for (unsigned i = 0; i < size; i++)
        word = word << 8 | words[number * size + i];
    return word;
}

/* Returns the bytes that its operands take, or 0 for a size that is not implemented. */
static size_t decode_atomic(const struct mlx5_control_segment *control, const uint8_t *words,
                            struct mg_nic_atomic *atomic)
{
    bool is_masked = control->opcode >= MLX5_MASKED_COMPARE_SWAP;
    if (is_masked && control->modifier != MLX5_ATOMIC_4_BYTES && control->modifier != MLX5_ATOMIC_8_BYTES)
        return 0;
    unsigned size = is_masked && control->modifier == MLX5_ATOMIC_4_BYTES ? 4 : 8;
    *atomic = (struct mg_nic_atomic){.size = size, .operand = word_at(words, size, 0)};
    if (control->opcode == MLX5_FETCH_ADD || control->opcode == MLX5_MASKED_FETCH_ADD) {
        atomic->is_add = true;
        atomic->mask = is_masked ? word_at(words, size, 1) : 0;
        return MLX5_SEGMENT_SIZE;
    }
    atomic->compare = word_at(words, size, 1);
    atomic->mask = is_masked ? word_at(words, size, 2) : UINT64_MAX;
    atomic->compare_mask = is_masked ? word_at(words, size, 3) : UINT64_MAX;
    return is_masked ? 4 * size : MLX5_SEGMENT_SIZE;
}

static struct mg_keyed_range decode_range(const uint8_t *bytes)
{
    const struct mlx5_data_segment *segment = (const struct mlx5_data_segment *)bytes;
    return (struct mg_keyed_range){be64toh(segment->address), be32toh(segment->length),
                                   be32toh(segment->key)};
}

static enum mlx5_syndrome decode_data(struct mg_work_request *request, size_t at, size_t end, char *reason)
{
    uint64_t total = 0;
    while (at < end) {
        struct mg_work_part part = {decode_range(request->bytes + at)};
        size_t taken = MLX5_SEGMENT_SIZE;
        if (part.range.size & MLX5_INLINE) {
            part.range.size &= ~MLX5_INLINE;
            part.inline_data = request->bytes + at + sizeof(uint32_t);
            taken = mg_round_up(sizeof(uint32_t) + part.range.size, MLX5_SEGMENT_SIZE);
            if (taken > end - at)
                return fail(MLX5_LOCAL_OPERATION, reason, "its %u bytes of inline data do not fit in it",
                            part.range.size);
            if (mg_opcode_fetches(request->opcode))
                return fail(MLX5_LOCAL_OPERATION, reason, "a read or an atomic cannot have inline data");
        }
        if (part.range.size)
            request->parts[request->part_count++] = part;
        total += part.range.size;
        at += taken;
    }
    if (total > MG_MAX_MESSAGE_SIZE)
        return fail(MLX5_LOCAL_LENGTH, reason, "a message can have at most %u bytes", MG_MAX_MESSAGE_SIZE);
    request->size = (uint32_t)total;
    return MLX5_SUCCESS;
}

static enum mlx5_syndrome decode_send(struct mg_work_request *request, size_t end, char *reason)
{
    const struct mlx5_control_segment *control = (const struct mlx5_control_segment *)request->bytes;
    size_t at = sizeof *control;
    if (!mg_opcode_is_send(request->opcode)) {
        const struct mlx5_remote_segment *remote = (const struct mlx5_remote_segment *)(request->bytes + at);
        request->remote =
            (struct mg_keyed_range){.address = be64toh(remote->address), .key = be32toh(remote->key)};
        at += sizeof *remote;
    }
    bool is_atomic = mg_opcode_is_atomic(request->opcode);
    size_t operands = is_atomic ? decode_atomic(control, request->bytes + at, &request->atomic) : 0;
    if (is_atomic && !operands)
        return fail(MLX5_LOCAL_OPERATION, reason, "atomics of more than 8 bytes are not implemented");
    if (at + operands > end)
        return fail(MLX5_LOCAL_OPERATION, reason, "it has too few segments for its opcode");
    enum mlx5_syndrome syndrome = decode_data(request, at + operands, end, reason);
    if (!syndrome && is_atomic && request->size < request->atomic.size)
        return fail(MLX5_LOCAL_LENGTH, reason, "it has %u bytes for a result of %u", request->size,
                    request->atomic.size);
    request->remote.size = request->size = is_atomic ? request->atomic.size : request->size;
    return syndrome;
}

static bool read_block(const struct mg_queue_pair *queue_pair, struct mg_work_request *request,
                       unsigned block)
{
    uint64_t place = (request->index + block) % queue_pair->sends.size;
    return mg_dma_read(MG_DMA_REQUEST, mg_area_at(queue_pair->sends.ring, place * MLX5_BLOCK_SIZE),
                       request->bytes + (size_t)block * MLX5_BLOCK_SIZE, MLX5_BLOCK_SIZE);
}

static void begin(struct mg_work_request *request, uint16_t index)
{
    memset(request, 0, offsetof(struct mg_work_request, parts));
    request->index = index;
    request->blocks = 1;
}

enum mlx5_syndrome mg_work_request_fetch_send(const struct mg_queue_pair *queue_pair, uint16_t index,
                                              struct mg_work_request *request, char *reason)
{
    begin(request, index);
    if (!read_block(queue_pair, request, 0))
        return fail(MLX5_LOCAL_OPERATION, reason, QUEUE_IS_UNMAPPED);
    const struct mlx5_control_segment *control = (const struct mlx5_control_segment *)request->bytes;
    uint32_t word = be32toh(control->number_and_segments);
    size_t size = (size_t)(word & MLX5_MAX_SEGMENTS) * MLX5_SEGMENT_SIZE;
    request->opcode = control->opcode;
    request->flags = control->flags;
    request->immediate = control->immediate;
    if (!size || word >> 8 != queue_pair->number)
        return fail(MLX5_LOCAL_OPERATION, reason,
                    "its control segment says %zu bytes for queue pair 0x%x: was the doorbell rung before it "
                    "was written?",
                    size, word >> 8);
    uint16_t blocks = (uint16_t)(mg_round_up(size, MLX5_BLOCK_SIZE) / MLX5_BLOCK_SIZE);
    if (blocks > (uint16_t)(queue_pair->requester.posted - index))
        return fail(MLX5_LOCAL_OPERATION, reason, "it takes %u blocks, and the doorbell record counts fewer",
                    blocks);
    request->blocks = blocks;
    for (unsigned block = 1; block < blocks; block++)
        if (!read_block(queue_pair, request, block))
            return fail(MLX5_LOCAL_OPERATION, reason, QUEUE_IS_UNMAPPED);
    if (!mg_opcode_name(request->opcode))
        return fail(MLX5_LOCAL_OPERATION, reason, "opcode 0x%02x is not implemented", request->opcode);
    return request->opcode == MLX5_NOP ? MLX5_SUCCESS : decode_send(request, size, reason);
}

enum mlx5_syndrome mg_work_request_fetch_receive(const struct mg_queue_pair *queue_pair, uint16_t index,
                                                 struct mg_work_request *request, char *reason)
{
    const struct mg_receive_queue *queue = &queue_pair->receives;
    begin(request, index);
    if (!mg_dma_read(MG_DMA_REQUEST, mg_area_at(queue->ring, (uint64_t)(index % queue->size) * queue->stride),
                     request->bytes, queue->stride))
        return fail(MLX5_LOCAL_OPERATION, reason, QUEUE_IS_UNMAPPED);
    for (size_t at = 0; at < queue->stride; at += MLX5_SEGMENT_SIZE) {
        struct mg_keyed_range range = decode_range(request->bytes + at);
        if (range.key == MLX5_END_OF_LIST_KEY)
            break;
        request->parts[request->part_count++] = (struct mg_work_part){range};
        request->size = (uint32_t)mg_min((uint64_t)request->size + range.size, MG_MAX_MESSAGE_SIZE);
    }
    return MLX5_SUCCESS;
}

enum mlx5_syndrome mg_work_request_check(const struct mg_queue_pair *queue_pair,
                                         const struct mg_work_request *request, char *reason)
{
    uint32_t access = mg_opcode_fetches(request->opcode) ? IB_UVERBS_ACCESS_LOCAL_WRITE : 0;
    for (const struct mg_work_part *part = request->parts; part < request->parts + request->part_count;
         part++)
        if (!part->inline_data &&
            !mg_regions_resolve(queue_pair, part->range, access, &(struct mg_area){0}, reason))
            return MLX5_LOCAL_PROTECTION;
    return MLX5_SUCCESS;
}

static enum mlx5_syndrome move(const struct mg_queue_pair *queue_pair, const struct mg_work_request *request,
                               uint32_t offset, char *buffer, uint32_t size, uint32_t access, char *reason)
{
    for (const struct mg_work_part *part = request->parts; size; part++) {
        if (offset >= part->range.size) {
            offset -= part->range.size;
            continue;
        }
        struct mg_keyed_range range = {part->range.address + offset,
                                       (uint32_t)mg_min(size, part->range.size - offset), part->range.key};
        struct mg_area area;
        if (part->inline_data)
            memcpy(buffer, part->inline_data + offset, range.size);
        else if (!mg_regions_resolve(queue_pair, range, access, &area, reason))
            return MLX5_LOCAL_PROTECTION;
        else if (!(access ? mg_dma_write(MG_DMA_PAYLOAD, area, buffer, range.size)
                          : mg_dma_read(MG_DMA_PAYLOAD, area, buffer, range.size)))
            return fail(MLX5_LOCAL_PROTECTION, reason, MG_REGION_IS_UNMAPPED);
        buffer += range.size;
        size -= range.size;
        offset = 0;
    }
    return MLX5_SUCCESS;
}

enum mlx5_syndrome mg_work_request_gather(const struct mg_queue_pair *queue_pair,
                                          const struct mg_work_request *request, uint32_t offset, void *to,
                                          uint32_t size, char *reason)
{
    return move(queue_pair, request, offset, to, size, 0, reason);
}

enum mlx5_syndrome mg_work_request_scatter(const struct mg_queue_pair *queue_pair,
                                           const struct mg_work_request *request, uint32_t offset,
                                           const void *from, uint32_t size, char *reason)
{
    return move(queue_pair, request, offset, (char *)from, size, IB_UVERBS_ACCESS_LOCAL_WRITE, reason);
}
