/* What an mlx5 device and its user share in memory. All of it is big-endian. */
#pragma once

#include <stdint.h>

enum {
    MLX5_BLOCK_SIZE = 64,   /* A send queue is counted in these, and a work request takes one or more. */
    MLX5_SEGMENT_SIZE = 16, /* A work request is counted in these. */
    MLX5_MAX_SEGMENTS = 63,

    /* Places in a UAR, which is a page of doorbells. */
    MLX5_CQ_DOORBELL = 0x20,
    MLX5_FIRST_SEND_DOORBELL = 0x800,
    MLX5_SEND_DOORBELL_SIZE = 0x100,
    MLX5_SEND_DOORBELLS = 4,

    /* Places in a doorbell record, which is ordinary memory. */
    MLX5_RECORD_RECEIVES = 0,
    MLX5_RECORD_SENDS = 4,
    MLX5_RECORD_CONSUMED = 0,
    MLX5_RECORD_ARM = 4,
    MLX5_RECORD_SIZE = 8,
    MLX5_ARM_SOLICITED = 1 << 24,

    MLX5_END_OF_LIST_KEY = 0x100,
    MLX5_NUMBER_MASK = 0xffffff, /* Of a queue pair, a packet or a completion. */
};

enum mlx5_opcode {
    MLX5_NOP = 0x00,
    MLX5_WRITE = 0x08,
    MLX5_WRITE_IMMEDIATE = 0x09,
    MLX5_SEND = 0x0a,
    MLX5_SEND_IMMEDIATE = 0x0b,
    MLX5_READ = 0x10,
    MLX5_COMPARE_SWAP = 0x11,
    MLX5_FETCH_ADD = 0x12,
    MLX5_MASKED_COMPARE_SWAP = 0x14,
    MLX5_MASKED_FETCH_ADD = 0x15,
};

/* The modifier of a masked atomic. */
enum {
    MLX5_ATOMIC_4_BYTES = 0x08,
    MLX5_ATOMIC_8_BYTES = 0x09,
};

struct mlx5_control_segment {
    uint8_t modifier;
    uint8_t index[2];
    uint8_t opcode;
    uint32_t number_and_segments; /* The queue pair [31:8], and the size of the work request [5:0]. */
    uint8_t signature, reserved[2];
    uint8_t flags;
    uint32_t immediate;
};

enum {
    MLX5_SOLICITED = 1 << 1,
    MLX5_SIGNALED = 1 << 3,
    MLX5_FENCES = 7 << 5,
};

struct mlx5_remote_segment {
    uint64_t address;
    uint32_t key, reserved;
};

/* With MLX5_INLINE in its length, the data itself follows that word. */
struct mlx5_data_segment {
    uint32_t length, key;
    uint64_t address;
};

#define MLX5_INLINE 0x80000000U

enum mlx5_completion_kind {
    MLX5_REQUEST_DONE = 0,
    MLX5_RECEIVED_WRITE_IMMEDIATE = 1,
    MLX5_RECEIVED_SEND = 2,
    MLX5_RECEIVED_SEND_IMMEDIATE = 3,
    MLX5_REQUEST_FAILED = 13,
    MLX5_RECEIVE_FAILED = 14,
};

enum mlx5_syndrome {
    MLX5_SUCCESS = 0,
    MLX5_LOCAL_LENGTH = 0x01,
    MLX5_LOCAL_OPERATION = 0x02,
    MLX5_LOCAL_PROTECTION = 0x04,
    MLX5_FLUSHED = 0x05,
    MLX5_REMOTE_INVALID_REQUEST = 0x12,
    MLX5_REMOTE_ACCESS = 0x13,
    MLX5_REMOTE_OPERATION = 0x14,
    MLX5_RETRIES_EXCEEDED = 0x15,
    MLX5_RNR_RETRIES_EXCEEDED = 0x16,
};

struct mlx5_completion {
    uint8_t reserved0[22];
    uint16_t source_lid;
    uint32_t source_number;
    uint32_t reserved1;
    uint32_t user_index;
    uint32_t immediate;
    uint32_t reserved2;
    uint32_t length;
    uint8_t reserved3[7]; /* With the syndrome, a time stamp in a completion without an error. */
    uint8_t syndrome;
    uint32_t opcode_and_number;
    uint16_t index;
    uint8_t signature;
    uint8_t kind_and_owner; /* The kind [7:4], solicited [1], and the parity of the lap [0]. */
};

_Static_assert(sizeof(struct mlx5_completion) == 64, "the hardware's size");
