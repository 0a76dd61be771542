/* A region: the blocks around hot code, as steps, and which registers matter after each. */
#pragma once

#include "base/macros.h"
#include "jit/catalog.h"

/* Among the scalar registers, SCC is one past the file. */
#define MG_JIT_SCC MG_SGPR_FILE

struct mg_register_set {
    uint64_t words[(MG_VGPR_FILE + 63) / 64];
};

/* A write leaves inactive lanes as they were, so the two kinds of lane are tracked apart. */
struct mg_liveness {
    struct mg_register_set active;   /* VGPRs that may yet be read in lanes that are active now. */
    struct mg_register_set inactive; /* The same for the other lanes. */
    struct mg_register_set scalar;
};

struct mg_registers_written {
    struct mg_register_set vectors, scalars;
};

/* What an action does to the set of active lanes. */
enum mg_exec_change {
    MG_EXEC_KEPT,
    MG_EXEC_NARROWED,
    MG_EXEC_WIDENED,
    MG_EXEC_REPLACED,
};

/* One step to be written in line, or the steps of one instruction to be called. */
struct mg_action {
    const struct mg_kind *kind; /* NULL to call them. */
    unsigned first_step, step_count;
    unsigned source; /* What it was lowered from. */
    enum mg_exec_change exec_change;
    bool is_whole;           /* All lanes are known to be active before it. */
    bool is_idle;            /* Nothing reads its results in the waves that are known to end early. */
    bool is_joined;          /* A later action does its work. */
    bool is_dead;            /* Nothing reads its results. */
    bool may_read_poison;    /* It is observed, and reads memory. */
    const void *access_plan; /* The observer's, if the action is one access, or begins with its only one. */
    struct mg_liveness reads;
    struct mg_liveness live; /* Before it. */
};

/* An instruction of a node. The jump that ends a node early has one too, whose op is MG_OP_INVALID. */
struct mg_source {
    struct mg_instruction instruction;
    uint64_t pc;
    unsigned number; /* In its node. */
    bool ends_node;
    bool may_end_lockstep;
};

enum {
    MG_NODE_UNKNOWN = -1, /* Code that was not looked at, and so may read anything. */
};

struct mg_node {
    uint64_t pc;
    unsigned instructions;
    struct mg_block_pace pace;
    unsigned first_action, action_count;
    unsigned target_count;
    uint64_t targets[2];
    int successors[2];
    bool leaves;   /* It goes where only running it can tell. */
    bool compiled; /* Else it is here only for what it reads. */
    struct mg_liveness live_after;
};

struct mg_graph {
    unsigned lanes, permuted_bits;
    struct mg_node *nodes; /* Sorted by pc. */
    struct mg_action *actions;
    struct mg_step *steps;
    struct mg_source *sources;
    size_t node_count, action_count, step_count, source_count;
    size_t node_capacity, action_capacity, step_capacity, source_capacity;
};

/* The region that has the block at `pc`, for a wave that is about to run it. */
void mg_jit_build_graph(struct mg_graph *graph, const struct mg_wave *wave, uint64_t pc);

/* The whole kernel that a wave is about to start. It has no nodes if that is more than `most_bytes`. */
void mg_jit_build_kernel_graph(struct mg_graph *graph, const struct mg_wave *wave, uint64_t most_bytes);

void mg_jit_free_graph(struct mg_graph *graph);

/* The index of the node that starts at `pc`, or MG_NODE_UNKNOWN. */
int mg_jit_find_node(const struct mg_graph *graph, uint64_t pc);

/* Fill in an action's reads and change to EXEC: of a step in line, or of an instruction that is called. */
void mg_jit_describe_step(struct mg_action *action, const struct mg_step *step, unsigned lanes);
void mg_jit_describe_call(struct mg_action *action, const struct mg_instruction *instruction,
                          const struct mg_step *steps);

void mg_jit_add_writes(const struct mg_graph *graph, const struct mg_action *action,
                       struct mg_registers_written *written);

void mg_jit_find_liveness(struct mg_graph *graph, bool keeps_final_registers);

/* These read and write nothing but their operands, in all lanes. */
static inline bool mg_jit_is_matrix_product(const struct mg_instruction *instruction)
{
    enum mg_shape shape = mg_isa_op_info(instruction->op)->shape;
    return shape >= MG_SHAPE_MATRIX && shape <= MG_SHAPE_WAVE_MATRIX;
}

static inline bool mg_register_set_has(const struct mg_register_set *set, unsigned index)
{
    return set->words[index / 64] >> index % 64 & 1;
}

static inline void mg_register_set_add(struct mg_register_set *set, unsigned first, unsigned count)
{
    for (unsigned index = first; index < first + count && index < MG_VGPR_FILE; index++)
        set->words[index / 64] |= UINT64_C(1) << index % 64;
}

static inline void mg_jit_unite(struct mg_register_set *set, const struct mg_register_set *other)
{
    for (size_t i = 0; i < MG_COUNT(set->words); i++)
        set->words[i] |= other->words[i];
}

static inline bool mg_jit_meet(const struct mg_register_set *a, const struct mg_register_set *b)
{
    for (size_t i = 0; i < MG_COUNT(a->words); i++)
        if (a->words[i] & b->words[i])
            return true;
    return false;
}

static inline unsigned mg_jit_vgpr_at(uint32_t offset)
{
    return (offset - mg_step_vgpr(0)) / MG_VGPR_BYTES;
}

static inline unsigned mg_jit_sgpr_at(uint32_t offset)
{
    return (offset - mg_step_sgpr(0)) / 4;
}
