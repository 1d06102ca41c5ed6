#include "cache/key.h"

#include "base/hash.h"
#include "base/text.h"

#include <stdio.h>

#define CRC_DIGITS 8

bool module_key_set_name(struct module_key *module, const char *debug_file)
{
    struct bytes name = text_trim(text_base_name(bytes_of(debug_file)));
    if (name.size == 0 || name.size > NAME_MAX || bytes_start_with(bytes_of(".."), name))
        return false;
    memcpy(module->name, name.data, name.size);
    module->name[name.size] = '\0';
    return true;
}

struct cache_name cache_name_of(const struct module_key *module)
{
    // The CRC that stands in for a missing build id is too short to do without the name.
    bool has_build_id = module->id.kind == DEBUG_ID_ELF && strlen(module->id.text) > CRC_DIGITS;
    SCOPED(buffer_deinit) struct buffer lower = {0};
    text_add_lower(&lower, bytes_of(has_build_id ? CACHE_ELF_NAME : module->name));
    struct cache_name name;
    snprintf(name.text, sizeof(name.text), "%s/%s", buffer_text(&lower), module->id.text);
    return name;
}

void cache_key_add(struct cache_key *key, const void *data, size_t size)
{
    XXH128_hash_t part = XXH3_128bits(data, size);
    uint64_t both[] = {key->low, key->high, part.low64, part.high64};
    XXH128_hash_t whole = XXH3_128bits(both, sizeof(both));
    *key = (struct cache_key){whole.low64, whole.high64};
}

void cache_key_add_text(struct cache_key *key, const char *text)
{
    cache_key_add(key, text, strlen(text));
}

void cache_key_add_number(struct cache_key *key, uint64_t number)
{
    cache_key_add(key, &number, sizeof(number));
}

void cache_key_add_module(struct cache_key *key, const struct module_key *module)
{
    SCOPED(buffer_deinit) struct buffer name = {0};
    text_add_lower(&name, bytes_of(module->name));
    cache_key_add_text(key, buffer_text(&name));
    cache_key_add_text(key, module->id.text);
}

void cache_key_add_stamp(struct cache_key *key, const struct stat *facts)
{
    // Unlike the modification time, the change time cannot be set back by a copy.
    int64_t stamp[] = {(int64_t)facts->st_ino, facts->st_size,        facts->st_mtim.tv_sec,
                       facts->st_mtim.tv_nsec, facts->st_ctim.tv_sec, facts->st_ctim.tv_nsec};
    cache_key_add(key, stamp, sizeof(stamp));
}

int cache_key_compare(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct cache_key));
}
