/* The layouts of AQL packets. */
#pragma once

#include <assert.h>
#include <stdint.h>

#define MG_AQL_PACKET_SIZE 64
#define MG_AQL_BARRIER_SIGNALS 5

/* The low byte of the header. */
enum mg_aql_type {
    MG_AQL_VENDOR = 0,
    MG_AQL_INVALID = 1,
    MG_AQL_KERNEL_DISPATCH = 2,
    MG_AQL_BARRIER_AND = 3,
    MG_AQL_BARRIER_OR = 5,
};

#define MG_AQL_BARRIER_BIT (1U << 8)

/* The low byte of `setup`, in a vendor packet. */
enum mg_aql_vendor_format {
    MG_AQL_VENDOR_PM4 = 1,
    MG_AQL_VENDOR_BARRIER_VALUE = 2,
    MG_AQL_VENDOR_DISPATCH = 3,
};

enum mg_aql_condition {
    MG_AQL_EQUAL,
    MG_AQL_NOT_EQUAL,
    MG_AQL_LESS,
    MG_AQL_GREATER_EQUAL,
};

struct mg_aql_dispatch {
    uint16_t header, dimensions;
    uint16_t workgroup_size[3], reserved;
    uint32_t grid_size[3]; /* In work-items. */
    uint32_t private_segment_size, group_segment_size;
    uint64_t kernel_object, kernarg_address;
};

/* Where it has no names, it is as struct mg_aql_dispatch. */
struct mg_aql_vendor_dispatch {
    uint16_t header;
    uint8_t format, dimensions;
    uint16_t workgroup_size[3], reserved;
    uint32_t clusters_in_x;
    uint16_t clusters_in_y, clusters_in_z;
    uint8_t cluster_size[3], hint;
    uint64_t same[3];
    uint64_t awaited_signal;
};

union mg_aql_packet {
    struct {
        uint16_t header, setup;
        uint32_t body[13];
        uint64_t completion_signal;
    };
    struct mg_aql_dispatch dispatch;
    struct mg_aql_vendor_dispatch vendor_dispatch;
    struct {
        uint64_t start;
        uint64_t signals[MG_AQL_BARRIER_SIGNALS];
    } barrier;
    struct {
        uint64_t start;
        uint64_t signal;
        int64_t value, mask;
        uint32_t condition;
    } barrier_value;
};

static_assert(sizeof(union mg_aql_packet) == MG_AQL_PACKET_SIZE, "an AQL packet is 64 bytes");
