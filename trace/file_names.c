#include "trace/file_names.h"

#include <ctype.h>
#include <strings.h>

// Both lists are searched from end to end.
#define MOST_MAPPINGS 1024
#define MOST_PARTITIONS 256

void file_names_deinit(struct file_names *names)
{
    pool_deinit(&names->paths);
    VECTOR_FREE(&names->path_of_slot);
    map_deinit(&names->slot_of_key);
    map_deinit(&names->path_of_handle);
    VECTOR_FREE(&names->mappings);
    VECTOR_FREE(&names->partitions);
}

uint32_t file_names_use(struct file_names *names, uint64_t key)
{
    if (key == 0)
        return 0;
    uint32_t fresh = (uint32_t)names->path_of_slot.count + 1;
    uint32_t slot = map_get_or_put(&names->slot_of_key, key, fresh);
    if (slot == fresh)
        VECTOR_PUSH(&names->path_of_slot, 0);
    return slot;
}

void file_names_describe(struct file_names *names, enum life_event event, uint64_t key,
                         uint32_t path)
{
    if (key == 0)
        return;
    uint32_t slot = map_get(&names->slot_of_key, key);
    uint32_t known = file_names_path(names, slot);
    // The key changed its meaning, and nothing says when.
    bool is_contradicted = event != LIFE_BEGINS && known != 0 && known != path;
    if (slot != 0 && event != LIFE_BEGINS)
        names->path_of_slot.items[slot - 1] = is_contradicted ? 0 : path;
    if (event != LIFE_GOES_ON || is_contradicted)
        map_remove(&names->slot_of_key, key);
    if (event != LIFE_ENDS) {
        slot = file_names_use(names, key);
        names->path_of_slot.items[slot - 1] = path;
    }
}

void file_names_add_mapping(struct file_names *names, struct volume_mapping mapping)
{
    if (names->mappings.count < MOST_MAPPINGS)
        VECTOR_PUSH(&names->mappings, mapping);
}

void file_names_add_partition(struct file_names *names, struct partition partition)
{
    if (names->partitions.count < MOST_PARTITIONS)
        VECTOR_PUSH(&names->partitions, partition);
}

char file_names_drive_at(const struct file_names *names, uint32_t disk, uint64_t offset)
{
    VECTOR_FOR (partition, &names->partitions) {
        if (partition->disk == disk && offset - partition->offset < partition->size)
            return partition->letter;
    }
    return 0;
}

static bool starts_with(const char *path, struct bytes prefix)
{
    return strncasecmp(path, (const char *)prefix.data, prefix.size) == 0;
}

struct bytes file_names_volume(const struct file_names *names, uint32_t path)
{
    const char *text = pool_text(&names->paths, path);
    struct bytes device = bytes_of("\\Device\\HarddiskVolume");
    if (!starts_with(text, device))
        return bytes_of("");
    size_t end = device.size;
    while (isdigit((unsigned char)text[end]))
        end++;
    return (struct bytes){(const uint8_t *)text, text[end] == '\\' ? end + 1 : 0};
}

void file_names_add_dos_path(const struct file_names *names, uint32_t path, struct buffer *out)
{
    const char *text = pool_text(&names->paths, path);
    size_t longest = 0;
    uint32_t replacement = 0;
    VECTOR_FOR (mapping, &names->mappings) {
        struct bytes prefix = pool_bytes(&names->paths, mapping->nt_prefix);
        if (prefix.size > longest && starts_with(text, prefix)) {
            longest = prefix.size;
            replacement = mapping->dos_prefix;
        }
    }
    buffer_add_text(out, pool_text(&names->paths, replacement));
    buffer_add_text(out, text + longest);
}
