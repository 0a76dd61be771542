/* Remembers which fat binary each kernel and variable is in, and checks that binary at its first use. */
#include "preload/target_check.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "bundle/kpack.h"
#include "driver/kernel_names.h"
#include "driver/paths.h"
#include "finding/kernel_name.h"
#include "preload/unpacking.h"

struct binary {
    struct binary *earlier;
    const void *handle;
    struct mg_fat_binary registered;
    char *path; /* Of its library. */
    bool is_checked;
};

struct symbol {
    const void *address;
    const char *name;
    struct binary *binary;
};

struct symbols {
    struct symbol *items;
    size_t count, capacity;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct binary *latest;
static struct symbols symbols, unchecked_managed_variables;
static void *used_addresses; /* A search tree, which spares later launches the search through `symbols`. */
static struct mg_words reported_libraries;
static char *last_advice;

/* Returns false if the library has been unloaded. */
static bool locate(const struct binary *binary, struct mg_library_place *place)
{
    return mg_library_find(binary->registered.image, place) && strcmp(place->path, binary->path) == 0;
}

static struct mg_kpack_reference kpack_of(const struct binary *binary, const struct mg_library_place *place)
{
    return (struct mg_kpack_reference){place->path, binary->registered.image, place->available,
                                       (uint32_t)binary->registered.kpack_index};
}

static struct mg_target_id target_id(void)
{
    return mg_bundle_target_id(mg_paths_node_config()->profile.target, mg_bundle_wants_xnack());
}

/* Returns false if they cannot be known. */
static bool list_targets(const struct binary *binary, const struct mg_library_place *place,
                         const char *target, struct mg_bundle_targets *targets)
{
    const void *image = binary->registered.image;
    if (binary->registered.magic == MG_FAT_BINARY_KPACK) {
        struct mg_kpack_reference reference = kpack_of(binary, place);
        *targets = mg_kpack_list_targets(&reference, target);
        return true;
    }
    if (mg_isa_is_packed_bundle(image, place->available))
        return mg_unpacking_list_targets(place, targets);
    struct mg_bundle bundle;
    if (!mg_isa_open_bundle(&bundle, image, place->available, &(struct mg_error){0}))
        return false;
    *targets = mg_bundle_list_targets(&bundle, target);
    return true;
}

static char *advise(const struct binary *binary, const struct mg_library_place *place, const char *names,
                    const char *target)
{
    char *advice = NULL;
    bool has_xnack = mg_bundle_wants_xnack();
    if (mg_bundle_any_suits(names, mg_bundle_target_id(target, !has_xnack).text))
        mg_text_append(&advice, "set HSA_XNACK=%d, or ", !has_xnack);
    const char *profile = mg_bundle_nearest_profile(names, target);
    if (profile)
        mg_text_append(&advice, "use --profile %s, or ", profile);
    struct mg_kpack_reference reference = kpack_of(binary, place);
    MG_AUTO_FREE char *archive =
        binary->registered.magic == MG_FAT_BINARY_KPACK ? mg_kpack_expected_path(&reference, target) : NULL;
    if (archive)
        mg_text_append(&advice, "install its code for %s, which belongs in %s", target, archive);
    else
        mg_text_append(&advice, "build it with --offload-arch=%s", target);
    return advice;
}

static void report(const struct symbol *symbol, const struct mg_library_place *place, const char *names)
{
    const struct mg_profile *profile = &mg_paths_node_config()->profile;
    MG_AUTO_FREE char *text =
        mg_text_format("%s has ", place->is_program ? program_invocation_name : place->path);
    if (names[0])
        mg_text_append(&text, "GPU code for %s, but none", names);
    else
        mg_text_append(&text, "no GPU code");
    struct mg_target_id id = target_id();
    mg_kernel_names_prepare();
    MG_AUTO_FREE char *whole_name = mg_kernel_names_demangle(symbol->name);
    MG_AUTO_FREE char *name = mg_kernel_name_shorten(whole_name);
    mg_text_append(&text, " for %s (%s%s)\n  the program needs its %s", profile->name, id.text,
                   strstr(names, ":xnack+") && !strchr(id.text, ':') ? ":xnack-" : "", name);

    char *advice = advise(symbol->binary, place, names, profile->target);
    if (!last_advice || strcmp(advice, last_advice) != 0)
        mg_text_append(&text, "\n  %s", advice);
    free(last_advice);
    last_advice = advice;
    mg_log("%s", text);
}

/* Returns false if the symbol's library has been unloaded. */
static bool check(const struct symbol *symbol)
{
    struct binary *binary = symbol->binary;
    struct mg_library_place place;
    if (!locate(binary, &place))
        return false;
    struct mg_bundle_targets targets;
    if (!binary->is_checked &&
        !(reported_libraries.count && mg_words_contain(reported_libraries.items, place.path)) &&
        list_targets(binary, &place, target_id().text, &targets) && !targets.runnable) {
        mg_words_add(&reported_libraries, "%s", place.path);
        report(symbol, &place, targets.names);
    }
    binary->is_checked = true;
    return true;
}

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void release_lock(void)
{
    pthread_mutex_unlock(&lock);
}

/* A child may load more libraries, though another thread was launching a kernel when it was forked. */
static void prepare_for_forks(void)
{
    pthread_atfork(take_lock, release_lock, release_lock);
}

static void keep_address(void *address MG_UNUSED)
{
}

void mg_target_check_add_binary(const void *handle, const struct mg_fat_binary *registered)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_forks);
    struct mg_library_place place;
    const char *path = mg_library_find(registered->image, &place) ? place.path : "";
    struct binary *binary = mg_alloc(sizeof *binary);
    pthread_mutex_lock(&lock);
    *binary = (struct binary){latest, handle, *registered, .path = mg_text_format("%s", path)};
    latest = binary;
    /* Its library may lie where another was. */
    tdestroy(used_addresses, keep_address);
    used_addresses = NULL;
    pthread_mutex_unlock(&lock);
}

/* Without deferred loading, HIP loads a fat binary as soon as it is told of a kernel there. */
static bool loads_at_once(void)
{
    static int answer = -1;
    if (answer < 0) {
        const char *deferred = getenv("HIP_ENABLE_DEFERRED_LOADING");
        answer = deferred && strtol(deferred, NULL, 10) == 0;
    }
    return answer;
}

static void add_to(struct symbols *list, const void *handle, const void *address, const char *name)
{
    pthread_mutex_lock(&lock);
    struct symbol symbol = {address, name, latest};
    while (symbol.binary && symbol.binary->handle != handle)
        symbol.binary = symbol.binary->earlier;
    if (symbol.binary && loads_at_once()) {
        check(&symbol);
    } else if (symbol.binary) {
        list->items = mg_alloc_grow(list->items, &list->capacity, list->count + 1, sizeof symbol);
        list->items[list->count++] = symbol;
    }
    pthread_mutex_unlock(&lock);
}

void mg_target_check_add_symbol(const void *handle, const void *address, const char *name)
{
    add_to(&symbols, handle, address, name);
}

void mg_target_check_add_managed_variable(const void *handle, const void *address, const char *name)
{
    add_to(&unchecked_managed_variables, handle, address, name);
}

static int compare_addresses(const void *left, const void *right)
{
    return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

/* Several fat binaries may have the same instance of a template, and HIP takes the first. */
void mg_target_check_use(const void *address)
{
    pthread_mutex_lock(&lock);
    if (!tfind(address, &used_addresses, compare_addresses)) {
        tsearch(address, &used_addresses, compare_addresses);
        for (size_t i = 0; i < symbols.count; i++)
            if (symbols.items[i].address == address && check(&symbols.items[i]))
                break;
    }
    pthread_mutex_unlock(&lock);
}

void mg_target_check_launch(const void *address)
{
    mg_target_check_use(address);
    pthread_mutex_lock(&lock);
    for (struct symbols *managed = &unchecked_managed_variables; managed->count;)
        check(&managed->items[--managed->count]);
    pthread_mutex_unlock(&lock);
}
