/* A profile's JSON form: its fields, their limits, and the errors for a text that breaks them. */
#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "profile/built_in.h"
#include "profile/load.h"
#include "json/source.h"

#define FORMAT_VERSION 1
#define KIB (1ULL << 10)
#define MIB (1ULL << 20)
#define MIN_VRAM (64 * MIB)
#define MAX_VRAM (4 * MIB * MIB)

enum field_kind {
    TEXT,
    COUNT,
    OPTIONAL_COUNT,
    IDENTIFIER, /* Written in hexadecimal, so as a string. */
    SIZE,
    OPTIONAL_SIZE,
    VERSION, /* "9.4.3" */
};

struct field {
    const char *key;
    size_t offset;
    enum field_kind kind;
    uint64_t least, most; /* For text, of its length. */
};

#define AT(member) offsetof(struct mg_profile, member)
#define FIELD(member) #member, AT(member)

static const struct field fields[] = {
    {FIELD(name), TEXT, 1, MG_PROFILE_NAME_SIZE - 1},
    {FIELD(product), TEXT, 1, 63},
    {FIELD(target), TEXT, 1, 15},
    {FIELD(first_rocm), TEXT, 1, 15},
    {"num_nodes", AT(nodes), OPTIONAL_COUNT, 1, MG_MAX_NODES},
    {FIELD(gpus_per_node), OPTIONAL_COUNT, 1, MG_MAX_GPUS},
    {FIELD(nics_per_node), OPTIONAL_COUNT, 0, MG_MAX_NICS},
    {FIELD(device_id), IDENTIFIER, 1, UINT16_MAX},
    {FIELD(revision_id), IDENTIFIER, 0, UINT8_MAX},
    {FIELD(pci_class), IDENTIFIER, 0, 0xffffff},
    {FIELD(family_id), COUNT, 1, UINT8_MAX},
    {FIELD(chip_revision), COUNT, 0, 15},
    {FIELD(gfx_target_version), COUNT, 90000, 999999},
    {FIELD(gc_version), VERSION, 0, 0},
    {FIELD(sdma_version), VERSION, 0, 0},
    {FIELD(nbio_version), VERSION, 0, 0},
    {FIELD(capability), IDENTIFIER, 0, UINT32_MAX},
    {FIELD(compute_units), COUNT, 1, 1024},
    {FIELD(xccs), COUNT, 1, 8},
    {FIELD(shader_engines), COUNT, 1, 64},
    {FIELD(arrays_per_engine), COUNT, 1, 2},
    {FIELD(cus_per_array), COUNT, 1, 16},
    {FIELD(simds_per_cu), COUNT, 1, 4},
    {FIELD(waves_per_simd), COUNT, 4, 20},
    {FIELD(wave_size), COUNT, 32, 64},
    {FIELD(scratch_slots_per_cu), COUNT, 1, 64},
    {FIELD(gws_entries), COUNT, 0, 64},
    {FIELD(engine_mhz), COUNT, 1, 100000},
    {FIELD(compute_queues), COUNT, 1, 128},
    {FIELD(sdma_engines), COUNT, 0, 16},
    {FIELD(sdma_xgmi_engines), COUNT, 0, 16},
    {FIELD(sdma_queues_per_engine), COUNT, 1, 16},
    {FIELD(mec_firmware), COUNT, 0, UINT16_MAX},
    {FIELD(sdma_firmware), COUNT, 0, UINT16_MAX},
    {FIELD(memory_type), COUNT, 0, UINT8_MAX},
    {FIELD(memory_mhz), COUNT, 1, 100000},
    {FIELD(memory_bus_bits), COUNT, 1, 65536},
    {FIELD(cache_line_bytes), COUNT, 32, 256},
    {FIELD(xgmi_megabytes_per_second), COUNT, 0, 10000000},
    {FIELD(power_cap_watts), COUNT, 1, 4000},
    {"vram", AT(vram_bytes), SIZE, MIN_VRAM, MAX_VRAM},
    {"gtt", AT(gtt_bytes), OPTIONAL_SIZE, MIN_VRAM, MAX_VRAM},
    {"vgprs", AT(vgpr_bytes), SIZE, 64 * KIB, MIB},
    {"lds", AT(lds_bytes), SIZE, KIB, 320 * KIB},
    {"l1", AT(l1_bytes), SIZE, KIB, MIB},
    {"l2", AT(l2_bytes), SIZE, KIB, KIB *MIB},
    {"l3", AT(l3_bytes), SIZE, 0, KIB *MIB},
};

static bool is_size(const struct field *field)
{
    return field->kind == SIZE || field->kind == OPTIONAL_SIZE;
}

/* Such a field is 0 when it is not given. */
static bool is_optional(const struct field *field)
{
    return field->kind == OPTIONAL_COUNT || field->kind == OPTIONAL_SIZE;
}

struct source {
    struct mg_json_source json;
    struct mg_error *error;
};

MG_PRINTF(3) static bool reject(const struct source *source, const char *key, const char *format, ...)
{
    char cause[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return mg_error_set(source->error, "%s:%u: \"%s\" %s", source->json.origin,
                        mg_json_line_of(&source->json, source->json.root, key), key, cause);
}

static void format_size(uint64_t bytes, char text[32])
{
    static const char *const units[] = {"", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; bytes && bytes % KIB == 0 && unit + 1 < MG_COUNT(units); unit++)
        bytes /= KIB;
    snprintf(text, 32, "%" PRIu64 "%s", bytes, units[unit]);
}

static bool read_number(const struct field *field, const json_t *value, uint64_t *number)
{
    if (is_size(field) && json_is_string(value))
        return mg_profile_parse_size(json_string_value(value), number);
    return mg_json_read_whole_number(value, number);
}

static bool read_text(const struct source *source, const struct field *field, const json_t *value,
                      char *member)
{
    const char *text = json_string_value(value);
    bool valid = text && strlen(text) >= field->least && strlen(text) <= field->most;
    for (size_t i = 0; valid && text[i]; i++)
        valid = (unsigned char)text[i] >= ' ' && text[i] != 0x7f;
    if (!valid)
        return reject(source, field->key, "must be one line of 1 to %" PRIu64 " characters", field->most);
    memset(member, 0, field->most + 1);
    memcpy(member, text, strlen(text) + 1);
    return true;
}

static bool read_version(const char *text, uint32_t *version)
{
    *version = 0;
    for (int part = 0; part < 3; part++) {
        if (!text || !isdigit((unsigned char)*text))
            return false;
        char *end;
        unsigned long number = strtoul(text, &end, 10);
        if (number > UINT8_MAX || *end != (part < 2 ? '.' : '\0'))
            return false;
        *version = *version << 8 | (uint32_t)number;
        text = end + 1;
    }
    return true;
}

static bool read_field(const struct source *source, const struct field *field, const json_t *value,
                       struct mg_profile *profile)
{
    void *member = (char *)profile + field->offset;
    if (field->kind == TEXT)
        return read_text(source, field, value, member);
    if (field->kind == VERSION)
        return read_version(json_string_value(value), member) ||
               reject(source, field->key, "must be a version such as \"9.4.3\"");

    uint64_t number = 0;
    bool valid = read_number(field, value, &number) && number >= field->least && number <= field->most;
    if (!is_size(field)) {
        *(uint32_t *)member = (uint32_t)number;
        return valid || reject(source, field->key, "must be a whole number from %" PRIu64 " to %" PRIu64,
                               field->least, field->most);
    }
    char least[32], most[32];
    format_size(field->least, least);
    format_size(field->most, most);
    *(uint64_t *)member = number;
    return valid || reject(source, field->key, "must be a size from %s to %s", least, most);
}

static bool is_known_key(const char *key)
{
    for (size_t i = 0; i < MG_COUNT(fields); i++)
        if (strcmp(fields[i].key, key) == 0)
            return true;
    return strcmp(key, "version") == 0 || strcmp(key, "base") == 0;
}

/* ROCr chooses code by the version, 90010 for gfx90a, and morgana decodes it by the target. */
static bool check_target(const struct source *source, struct mg_profile *profile)
{
    if (!mg_profile_for_target(profile->target))
        return reject(source, "target", "must be one that morgana emulates, as `morgana profile list` shows");
    for (char *letter = profile->target; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    uint32_t version = profile->gfx_target_version;
    char named[32];
    snprintf(named, sizeof named, "gfx%u%x%x", version / 10000, version / 100 % 100, version % 100);
    return strcmp(named, profile->target) == 0 ||
           reject(source, "target", "is %s, but \"gfx_target_version\" is that of %s: use \"base\": \"%s\"",
                  profile->target, named, mg_profile_for_target(profile->target));
}

static bool check_geometry(const struct source *source, const struct mg_profile *profile)
{
    unsigned slots = profile->shader_engines * profile->arrays_per_engine * profile->cus_per_array;
    if (profile->wave_size != 32 && profile->wave_size != 64)
        return reject(source, "wave_size", "must be 32 or 64");
    if (profile->shader_engines % profile->xccs)
        return reject(source, "shader_engines", "must be a multiple of \"xccs\" (%u)", profile->xccs);
    if (profile->compute_units % profile->xccs)
        return reject(source, "compute_units", "must be a multiple of \"xccs\" (%u)", profile->xccs);
    if (profile->compute_units > slots)
        return reject(source, "compute_units", "is more than the shader engines hold (%u)", slots);
    return true;
}

// NOLINTBEGIN(misc-no-recursion): a base is built in, and those name no cycle.
static bool read_object(const struct source *source, json_t *object, struct mg_profile *profile)
{
    if (!json_is_object(object))
        return mg_error_set(source->error, "%s:1: a profile is a JSON object", source->json.origin);
    uint64_t version;
    if (!mg_json_read_whole_number(json_object_get(object, "version"), &version) || version != FORMAT_VERSION)
        return reject(source, "version", "must be %d for this morgana", FORMAT_VERSION);
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        if (!is_known_key(json_object_iter_key(at)))
            return reject(source, json_object_iter_key(at), "is not a field of a profile");

    memset(profile, 0, sizeof *profile);
    const json_t *base = json_object_get(object, "base");
    if (base) {
        const char *text = json_is_string(base) ? mg_profile_built_in_text(json_string_value(base)) : NULL;
        if (!text)
            return reject(source, "base", "must name a built-in profile");
        if (!mg_profile_parse(text, strlen(text), json_string_value(base), profile, source->error))
            return false;
    }
    for (const struct field *field = fields; field < fields + MG_COUNT(fields); field++) {
        const json_t *value = json_object_get(object, field->key);
        if (value && !read_field(source, field, value, profile))
            return false;
        if (!value && !base && !is_optional(field))
            return reject(source, field->key, "is missing, and no \"base\" supplies it");
    }
    return check_target(source, profile) && check_geometry(source, profile);
}

bool mg_profile_parse(const char *text, size_t length, const char *origin, struct mg_profile *profile,
                      struct mg_error *error)
{
    struct source source = {{origin, text, length, NULL}, error};
    json_auto_t *object = mg_json_parse_source(&source.json, error);
    return object && read_object(&source, object, profile);
}
// NOLINTEND(misc-no-recursion)

/* Returns NULL for an optional field that was not given. */
static json_t *field_to_json(const struct field *field, const void *member)
{
    if (field->kind == TEXT)
        return json_string(member);
    uint64_t number = is_size(field) ? *(const uint64_t *)member : *(const uint32_t *)member;
    if (is_optional(field) && !number)
        return NULL;
    if (is_size(field)) {
        char size[32];
        format_size(number, size);
        return json_string(size);
    }
    if (field->kind == VERSION)
        return json_sprintf("%u.%u.%u", (uint8_t)(number >> 16), (uint8_t)(number >> 8), (uint8_t)number);
    return field->kind == IDENTIFIER ? json_sprintf("0x%" PRIx64, number) : json_integer((json_int_t)number);
}

json_t *mg_profile_to_json(const struct mg_profile *profile)
{
    json_t *object = json_pack("{s:i}", "version", FORMAT_VERSION);
    for (const struct field *field = fields; field < fields + MG_COUNT(fields); field++) {
        json_t *value = field_to_json(field, (const char *)profile + field->offset);
        if (value)
            json_object_set_new(object, field->key, value);
    }
    return object;
}

static bool set_memory(uint64_t *member, const char *kind, const char *size, struct mg_error *error)
{
    uint64_t bytes;
    if (!mg_profile_parse_size(size, &bytes) || bytes < MIN_VRAM || bytes > MAX_VRAM)
        return mg_error_set(error, "'%s' is not a %s size: give one from 64M to 4T, such as 16G", size, kind);
    *member = bytes / MIB * MIB;
    return true;
}

bool mg_profile_set_vram(struct mg_profile *profile, const char *size, struct mg_error *error)
{
    return set_memory(&profile->vram_bytes, "VRAM", size, error);
}

bool mg_profile_set_gtt(struct mg_profile *profile, const char *size, struct mg_error *error)
{
    if (!profile->gtt_bytes)
        return mg_error_set(error, "only an APU has a GTT limit, and %s is not one", profile->name);
    return set_memory(&profile->gtt_bytes, "GTT", size, error);
}
