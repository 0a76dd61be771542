/* Puts calls of RCCL into words, and into JSON. */
#include <inttypes.h>

#include "base/text.h"
#include "monitor/communicators.h"
#include "json/json.h"

static const char *const operations[MG_CALL_OPERATIONS] = {
    [MG_CALL_ALL_GATHER] = "ncclAllGather",
    [MG_CALL_ALL_REDUCE] = "ncclAllReduce",
    [MG_CALL_ALL_TO_ALL] = "ncclAllToAll",
    [MG_CALL_ALL_TO_ALL_V] = "ncclAllToAllv",
    [MG_CALL_BROADCAST] = "ncclBroadcast",
    [MG_CALL_GATHER] = "ncclGather",
    [MG_CALL_REDUCE] = "ncclReduce",
    [MG_CALL_REDUCE_SCATTER] = "ncclReduceScatter",
    [MG_CALL_SCATTER] = "ncclScatter",
    [MG_CALL_SPLIT] = "ncclCommSplit",
    [MG_CALL_SEND] = "ncclSend",
    [MG_CALL_RECEIVE] = "ncclRecv",
    [MG_CALL_JOIN] = "ncclCommInitRank",
    [MG_CALL_CREATE_DEVICE_COMMUNICATOR] = "ncclDevCommCreate",
    [MG_CALL_PUT_SIGNAL] = "ncclPutSignal",
    [MG_CALL_REGISTER_WINDOW] = "ncclCommWindowRegister",
    [MG_CALL_RESUME] = "ncclCommResume",
    [MG_CALL_SHRINK] = "ncclCommShrink",
    [MG_CALL_SIGNAL] = "ncclSignal",
    [MG_CALL_SUSPEND] = "ncclCommSuspend",
    [MG_CALL_WAIT_SIGNAL] = "ncclWaitSignal",
};

const char *mg_call_function(enum mg_operation operation)
{
    return operations[operation];
}

static const char *type_name(int32_t type)
{
    static const char *const names[] = {"int8",    "uint8",    "int32",      "uint32",
                                        "int64",   "uint64",   "float16",    "float32",
                                        "float64", "bfloat16", "float8e4m3", "float8e5m2"};
    return type == MG_CALL_NO_VALUE           ? NULL
           : (uint32_t)type < MG_COUNT(names) ? names[type]
                                              : "an unknown type";
}

static const char *reduction_name(int32_t reduction)
{
    static const char *const names[] = {"sum", "prod", "max", "min", "avg", "premulsum"};
    return reduction == MG_CALL_NO_VALUE ? NULL : names[mg_min((uint32_t)reduction, MG_CALL_OWN_REDUCTION)];
}

static const char *role_of_root(const struct mg_call *call)
{
    bool has_peer = mg_call_is_transfer(call) || call->operation == MG_CALL_PUT_SIGNAL ||
                    call->operation == MG_CALL_SIGNAL;
    return has_peer ? "peer" : "root";
}

char *mg_call_text(const struct mg_call *call)
{
    MG_AUTO_WORDS struct mg_words parts = {0};
    if (call->operation == MG_CALL_JOIN)
        mg_words_add(&parts, "rank %u of %u", call->rank, call->size);
    if (call->count != MG_CALL_NO_VALUE)
        mg_words_add(&parts, "count %" PRId64, call->count);
    if (type_name(call->type))
        mg_words_add(&parts, "%s", type_name(call->type));
    if (reduction_name(call->reduction))
        mg_words_add(&parts, "%s", reduction_name(call->reduction));
    if (call->root != MG_CALL_NO_VALUE)
        mg_words_add(&parts, "%s %d", role_of_root(call), call->root);
    char *text = mg_text_format("%s(", operations[call->operation]);
    for (size_t i = 0; i < parts.count; i++)
        mg_text_append(&text, "%s%s", i ? ", " : "", parts.items[i]);
    mg_text_append(&text, ")");
    return text;
}

char *mg_call_caller_text(struct mg_symbols *symbols, const struct mg_code_place *caller)
{
    return mg_site_place_text(caller, mg_symbols_find(symbols, 0, caller).text);
}

json_t *mg_call_describe(struct mg_symbols *symbols, const struct mg_link_call *sent, uint32_t communicator,
                         int32_t world_rank)
{
    const struct mg_call *call = &sent->call;
    return json_pack(
        "{s:o, s:o, s:i, s:o, s:s, s:o, s:s?, s:s?, s:o, s:o, s:i}", "rank", mg_json_index(world_rank),
        "communicator", communicator ? json_integer(communicator) : json_null(), "communicator_rank",
        call->rank, "number", mg_json_index(call->number ? (int64_t)call->number : -1), "function",
        operations[call->operation], "count", mg_json_index(call->count), "type", type_name(call->type),
        "operator", reduction_name(call->reduction), role_of_root(call), mg_json_index(call->root), "source",
        mg_json_text(mg_symbols_find(symbols, 0, &sent->caller).text), "pid", sent->pid);
}
