// The events that name files and drives.
#include "trace/etl/decoder.h"

#include "base/text.h"

#define PLAIN_PARTITION 1 // As opposed to a volume that spans several.

uint32_t etl_intern_path(struct etl_decoder *decoder, struct bytes utf16)
{
    decoder->text.size = 0;
    text_add_utf16(&decoder->text, utf16);
    struct bytes path = buffer_bytes(&decoder->text);
    // What the kernel logs when it could not get the name.
    if (bytes_equal(path, bytes_of("\\FI_UNKNOWN")))
        return 0;
    return pool_intern(&decoder->trace->io.names.paths, path);
}

static bool decode_file_name(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t key = cursor_pointer(&c, event->pointer_size);
    struct bytes path = cursor_utf16(&c);
    if (c.overrun)
        return false;
    file_names_describe(&decoder->trace->io.names, etl_kind_of(event)->variant, key,
                        etl_intern_path(decoder, path));
    return true;
}

static bool decode_volume_mapping(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    struct volume_mapping mapping = {.nt_prefix = etl_intern_path(decoder, cursor_utf16(&c))};
    mapping.dos_prefix = etl_intern_path(decoder, cursor_utf16(&c));
    if (c.overrun)
        return false;
    file_names_add_mapping(&decoder->trace->io.names, mapping);
    return true;
}

static bool decode_logical_disk(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    struct partition partition = {.offset = cursor_u64(&c)};
    partition.size = cursor_u64(&c);
    partition.disk = cursor_u32(&c);
    cursor_skip(&c, 4); // The payload's size.
    uint32_t type = cursor_u32(&c);
    uint16_t letter = cursor_u16(&c);
    if (c.overrun)
        return false;

    if (type == PLAIN_PARTITION && letter >= 'A' && letter <= 'Z') {
        partition.letter = (char)letter;
        file_names_add_partition(&decoder->trace->io.names, partition);
    }
    return true;
}

static const struct etl_provider system_config = {
    "SystemConfig", {0x01853a65, 0x418f, 0x4f36, "\xae\xfc\xdc\x0f\x1d\x2f\xd2\x35"}, .group = 11};
static const struct etl_provider merged_config = {
    "SysConfig", {0x9b79ee91, 0xb5fd, 0x41c0, "\xa2\x43\x42\x48\xe2\x66\xe9\xd0"}, .group = 0};

#define NAME_KIND(code, life)                                                                      \
    {&etl_file_provider, code, 2, 3, decode_file_name, DATA_DISK, life, .is_rundown = true}

static const struct etl_kind kinds[] = {
    NAME_KIND(0, LIFE_GOES_ON),
    NAME_KIND(32, LIFE_BEGINS),
    NAME_KIND(35, LIFE_ENDS),
    NAME_KIND(36, LIFE_GOES_ON),
    {&merged_config, 35, 0, 0, decode_volume_mapping, DATA_DISK, .is_rundown = true},
    {&system_config, 12, 2, 2, decode_logical_disk, DATA_DISK, .is_rundown = true},
};

ETL_FAMILY(etl_file_name_events, kinds);
