// The kernel logs images. Merging adds their identities, as events with the same time, base and
// pid, which come before or after the image's, and sometimes in another file.
#include "trace/etl/decoder.h"

#include "base/text.h"
#include "index/identity.h"

#define DEBUG_KEY_SIZE (DEBUG_ID_GUID_SIZE + 4)

static struct image_sighting *sighting_at(struct etl_decoder *decoder, uint32_t pid, uint64_t base)
{
    uint32_t fresh = (uint32_t)decoder->sightings.count + 1;
    uint32_t place = map_get_or_put(&decoder->sighting_places, map_mix(base) + pid, fresh);
    if (place == fresh)
        VECTOR_PUSH(&decoder->sightings,
                    (struct image_sighting){.image_time = INT64_MIN, .identity_time = INT64_MIN});
    return &decoder->sightings.items[place - 1];
}

// Hands over the parts of the waiting identity that the image lacks or agrees with. Any other part
// is left for an image that replaces this one within the same tick.
static void join_identity(struct images *images, struct image_sighting *sighting)
{
    if (sighting->image_time != sighting->identity_time)
        return;
    uint32_t known_key = images->all.items[sighting->image].debug_key;
    if (sighting->is_rundown && sighting->debug_key != 0 && known_key != 0 &&
        known_key != sighting->debug_key)
        sighting->image = images_split(images, sighting->space, sighting->image);
    sighting->is_rundown &= sighting->debug_key == 0; // An image can list several PDBs.

    struct image *image = &images->all.items[sighting->image];
    if (image->link_time == 0 || image->link_time == sighting->link_time) {
        image->link_time = sighting->link_time;
        sighting->link_time = 0;
    }
    if (sighting->debug_key != 0 &&
        (image->debug_key == 0 || image->debug_key == sighting->debug_key)) {
        image->debug_key = sighting->debug_key;
        image->debug_file = sighting->debug_file;
        sighting->debug_key = 0;
        images->has_identities = true;
    }
}

static struct bytes utf16_base_name(struct bytes path)
{
    size_t start = path.size;
    while (start > 0 && load_u16(path.data + start - 2) != '\\' &&
           load_u16(path.data + start - 2) != '/')
        start -= 2;
    return (struct bytes){path.data + start, path.size - start};
}

static bool decode_image(struct etl_decoder *decoder, const struct etl_event *event)
{
    enum life_event life = etl_kind_of(event)->variant;
    struct cursor c = etl_payload(event);
    struct image seen = {.base = cursor_pointer(&c, event->pointer_size)};
    seen.size = cursor_pointer(&c, event->pointer_size);
    uint32_t pid = cursor_u32(&c);
    seen.checksum = cursor_u32(&c);
    seen.link_time = cursor_u32(&c);
    cursor_skip(&c, 4 + event->pointer_size + 16); // Signature, preferred base, reserved.
    struct bytes path = cursor_utf16(&c);
    if (c.overrun)
        return false;

    struct trace *trace = decoder->trace;
    decoder->text.size = 0;
    text_add_utf16(&decoder->text, utf16_base_name(path));
    seen.name = pool_intern(&trace->text, buffer_bytes(&decoder->text));
    // A driver that a process caused to be loaded bears that process's pid.
    uint32_t space = pid == 0 || etl_is_kernel_address(seen.base, event->pointer_size)
                         ? KERNEL_SPACE
                         : tasks_owner(&trace->tasks, life, event->time, pid);
    uint32_t image = images_describe(&trace->images, life, event->time, space, seen);
    if (image == 0)
        return false;
    if (space != KERNEL_SPACE && text_ends_with_any_case(buffer_bytes(&decoder->text), ".exe")) {
        struct process *process = &trace->tasks.processes.items[space];
        process->program = process->program ?: seen.name;
    }

    struct image_sighting *sighting = sighting_at(decoder, pid, seen.base);
    sighting->image = image;
    sighting->space = space;
    sighting->is_rundown = life == LIFE_GOES_ON;
    sighting->image_time = event->time;
    join_identity(&trace->images, sighting);
    return true;
}

static struct image_sighting *identity_at(struct etl_decoder *decoder, int64_t time, uint32_t pid,
                                          uint64_t base)
{
    struct image_sighting *sighting = sighting_at(decoder, pid, base);
    if (sighting->identity_time != time)
        sighting->link_time = sighting->debug_key = 0;
    sighting->identity_time = time;
    return sighting;
}

static bool decode_image_file_id(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t base = cursor_pointer(&c, event->pointer_size);
    cursor_skip(&c, event->pointer_size); // Size.
    uint32_t pid = cursor_u32(&c);
    uint32_t link_time = cursor_u32(&c);
    if (c.overrun)
        return false;

    struct image_sighting *sighting = identity_at(decoder, event->time, pid, base);
    sighting->link_time = link_time;
    join_identity(&decoder->trace->images, sighting);
    return true;
}

static bool decode_image_debug_id(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t base = cursor_pointer(&c, event->pointer_size);
    uint32_t pid = cursor_u32(&c);
    struct bytes key = cursor_bytes(&c, DEBUG_KEY_SIZE);
    struct bytes path = cursor_string(&c);
    if (c.overrun)
        return false;

    struct trace *trace = decoder->trace;
    struct image_sighting *sighting = identity_at(decoder, event->time, pid, base);
    sighting->debug_key = pool_intern(&trace->text, key);
    sighting->debug_file = pool_intern(&trace->text, text_base_name(path));
    join_identity(&trace->images, sighting);
    return true;
}

static const struct etl_provider image_provider = {
    "Image", {0x2cb15d1d, 0x5fc1, 0x11d2, "\xab\xe1\x00\xa0\xc9\x11\xf5\x18"}, .group = 20};
static const struct etl_provider image_id_provider = {
    "ImageId", {0xb3e675d7, 0x2554, 0x4f18, "\x83\x0b\x27\x62\x73\x25\x60\xde"}, .group = 0};

static const struct etl_kind kinds[] = {
    // The kernel files a load under its process.
    {&etl_process_provider, 10, 2, 3, decode_image, .variant = LIFE_BEGINS},
    {&image_provider, 10, 2, 3, decode_image, .variant = LIFE_BEGINS},
    {&image_provider, 2, 2, 3, decode_image, .variant = LIFE_ENDS},
    {&image_provider, 3, 2, 3, decode_image, .variant = LIFE_GOES_ON},
    {&image_provider, 4, 2, 3, decode_image, .variant = LIFE_GOES_ON},
    {&image_id_provider, 0, 0, 2, .decode = decode_image_file_id},
    {&image_id_provider, 36, 0, 2, .decode = decode_image_debug_id},
};

ETL_FAMILY(etl_image_events, kinds);
