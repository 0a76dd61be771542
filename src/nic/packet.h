/* What NICs say to each other. A request travels in pieces, and each piece of a read has its own response. Of
 * other requests only the last piece has one, unless an earlier one is refused. */
#pragma once

#include <stdint.h>

#define MG_PACKET_MAX_PAYLOAD (128U << 10)

enum mg_packet_kind {
    MG_PACKET_REQUEST,
    MG_PACKET_DONE, /* With the data of a read, or an atomic's old value. */

    /* The payload of these is the reason, as text. */
    MG_PACKET_FAILED,
    MG_PACKET_NO_RECEIVE, /* InfiniBand's "receiver not ready". */
    /* Hardware drops such a request in silence, and its sender times out. */
    MG_PACKET_DROPPED,
    MG_PACKET_DROPPED_FOR_GOOD,
};

struct mg_packet {
    uint8_t kind, opcode;
    uint8_t is_solicited;
    uint8_t detail; /* The syndrome of FAILED, or the RNR timer of NO_RECEIVE. */
    uint32_t payload_size;
    uint16_t to_lid, from_lid;
    uint32_t to_number, from_number;
    int32_t from_rank;
    uint32_t sequence, attempt;
    uint32_t size, offset, piece_size; /* Of the message, and of this piece of it. */
    uint32_t key;
    uint64_t address;
    uint32_t immediate, unused;
    char payload[];
};

_Static_assert(sizeof(struct mg_packet) == 64, "payloads start on a cache line");

static inline void mg_packet_begin_response(struct mg_packet *response, const struct mg_packet *request,
                                            enum mg_packet_kind kind, int32_t rank)
{
    *response = *request;
    response->kind = kind;
    response->payload_size = 0;
    response->to_lid = request->from_lid;
    response->to_number = request->from_number;
    response->from_rank = rank;
}
