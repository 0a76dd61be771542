/* Every access that a NIC makes to its process's memory. Those that return bool give false if the program has
 * unmapped the memory. A process's NIC never touches another process's memory. */
#pragma once

#include "nic/objects.h"

/* What the memory is to the NIC. */
enum mg_dma_role {
    MG_DMA_RECORD,     /* A doorbell record. */
    MG_DMA_REQUEST,    /* A work request, in the send or the receive queue. */
    MG_DMA_PAYLOAD,    /* What a message carries. */
    MG_DMA_COMPLETION, /* An entry of a completion queue. */
};

/* Masks make all of the atomics two. */
struct mg_nic_atomic {
    uint32_t is_add, size;
    uint64_t operand;
    uint64_t mask; /* The bits that a swap changes, or those out of which an addition does not carry. */
    uint64_t compare, compare_mask;
};

bool mg_dma_read(enum mg_dma_role role, struct mg_area area, void *to, size_t size);

/* Bytes appear in the order of their addresses, since programs poll the end of a message, or of each line. */
bool mg_dma_write(enum mg_dma_role role, struct mg_area area, const void *from, size_t size);

bool mg_dma_atomic(enum mg_dma_role role, struct mg_area area, const struct mg_nic_atomic *atomic,
                   uint64_t *old);

/* A word of a doorbell record, in the host's byte order, or 0 if it is unmapped. */
uint32_t mg_dma_read_record(struct mg_area record, unsigned offset);

/* Whether the doorbell at this place in the page has been rung since the last call. */
bool mg_dma_take_doorbell(const struct mg_doorbell_page *page, unsigned offset);
