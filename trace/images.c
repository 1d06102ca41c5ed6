#include "trace/images.h"

// Steps through past unloads, in all. It keeps the time for an odd trace within a second or so.
#define LOOK_BACK_LIMIT (1 << 28)

void images_init(struct images *images)
{
    *images = (struct images){.complete_from = INT64_MIN, .look_back_left = LOOK_BACK_LIMIT};
    VECTOR_PUSH(&images->all, (struct image){0});
}

static void space_deinit(struct address_space *space)
{
    VECTOR_FREE(&space->mapped);
    VECTOR_FREE(&space->changes);
}

void images_deinit(struct images *images)
{
    VECTOR_FREE(&images->all);
    space_deinit(&images->kernel);
    VECTOR_FOR (space, &images->processes)
        space_deinit(space);
    VECTOR_FREE(&images->processes);
}

static struct address_space *space_of(struct images *images, uint32_t number)
{
    if (number == KERNEL_SPACE)
        return &images->kernel;
    VECTOR_PAD_TO(&images->processes, (size_t)number + 1);
    return &images->processes.items[number];
}

static bool overlap(const struct image *left, const struct image *right)
{
    return left->base < right->base + right->size && right->base < left->base + left->size;
}

// The place of the first mapped image that overlaps this one, or SIZE_MAX.
static size_t find_overlap(const struct address_space *space, const struct image *image)
{
    size_t place = address_map_search(&space->mapped, image->base);
    bool found =
        place < space->mapped.count && space->mapped.items[place].start < image->base + image->size;
    return found ? place : SIZE_MAX;
}

static void map_image(struct address_space *space, const struct image *image, uint32_t number)
{
    address_map_insert(&space->mapped,
                       (struct mapping){image->base, image->base + image->size, number});
}

static void unload(struct images *images, struct address_space *space, size_t place, int64_t time)
{
    uint32_t number = space->mapped.items[place].image;
    images->all.items[number].unloaded = time;
    VECTOR_PUSH(&space->changes, (struct image_change){time, number, false});
    address_map_remove(&space->mapped, place);
}

// The earliest moment since which nothing else has been at the image's addresses.
static int64_t free_since(struct images *images, const struct address_space *space,
                          const struct image *image, int64_t now)
{
    int64_t since = now < images->complete_from ? INT64_MIN : images->complete_from;
    for (size_t back = 1; back <= space->changes.count; back++, images->look_back_left--) {
        const struct image_change *change = &space->changes.items[space->changes.count - back];
        if (images->look_back_left == 0 || overlap(&images->all.items[change->image], image))
            return MAX(since, change->time);
    }
    return since;
}

static uint32_t find_mapped(const struct images *images, const struct address_space *space,
                            const struct image *seen)
{
    uint32_t number = address_map_find(&space->mapped, seen->base);
    const struct image *known = &images->all.items[number];
    bool same = known->base == seen->base && known->size == seen->size &&
                known->name == seen->name && known->checksum == seen->checksum;
    return same ? number : 0;
}

static uint32_t add_image(struct images *images, struct address_space *space, struct image image,
                          int64_t loaded)
{
    uint32_t number = (uint32_t)images->all.count;
    image.loaded = loaded;
    image.unloaded = INT64_MAX;
    VECTOR_PUSH(&images->all, image);
    map_image(space, &image, number);
    return number;
}

uint32_t images_describe(struct images *images, enum life_event event, int64_t time,
                         uint32_t space_number, struct image seen)
{
    struct address_space *space = space_of(images, space_number);
    if (seen.base + seen.size <= seen.base)
        return 0;

    uint32_t number = find_mapped(images, space, &seen);
    if (number == 0 || (event == LIFE_BEGINS && images->all.items[number].loaded != time)) {
        int64_t loaded = event == LIFE_BEGINS ? time : free_since(images, space, &seen, time);
        // Whatever is in the way was unloaded, and the event was lost. Unless this is the load,
        // that was lost too, and either image may have been there since the old one was last seen.
        for (size_t place; (place = find_overlap(space, &seen)) != SIZE_MAX; loaded = time) {
            const struct image *old = &images->all.items[space->mapped.items[place].image];
            unload(images, space, place, event == LIFE_BEGINS ? time : old->last_seen);
        }
        if (space->mapped.count == MOST_IMAGES_IN_A_SPACE)
            return 0;
        seen.last_seen = time;
        number = add_image(images, space, seen, loaded);
    }
    struct image *image = &images->all.items[number];
    image->seen_before = image->last_seen;
    image->last_seen = time;
    if (event == LIFE_ENDS)
        unload(images, space, find_overlap(space, &seen), time);
    return number;
}

uint32_t images_split(struct images *images, uint32_t space_number, uint32_t number)
{
    struct address_space *space = space_of(images, space_number);
    struct image image = images->all.items[number];
    if (address_map_find(&space->mapped, image.base) != number)
        return number;
    image.debug_file = image.debug_key = image.link_time = 0;
    unload(images, space, find_overlap(space, &image), image.seen_before);
    add_image(images, space, image, image.seen_before);
    unload(images, space, find_overlap(space, &image), image.last_seen);
    return add_image(images, space, image, image.last_seen);
}

static void keep_part(struct images *images, struct address_space *space, struct image image,
                      uint64_t start, uint64_t end, int64_t time)
{
    if (start >= end || space->mapped.count == MOST_IMAGES_IN_A_SPACE)
        return;
    image.origin += start - image.base;
    image.base = start;
    image.size = end - start;
    add_image(images, space, image, time);
}

void images_unmap(struct images *images, int64_t time, uint32_t space_number, uint64_t base,
                  uint64_t size)
{
    struct address_space *space = space_of(images, space_number);
    const struct image range = {.base = base, .size = size};
    for (size_t place; base + size > base && (place = find_overlap(space, &range)) != SIZE_MAX;) {
        struct image old = images->all.items[space->mapped.items[place].image];
        unload(images, space, place, time);
        keep_part(images, space, old, old.base, base, time);
        keep_part(images, space, old, base + size, old.base + old.size, time);
    }
}

void images_inherit(struct images *images, int64_t time, uint32_t parent, uint32_t child)
{
    space_of(images, MAX(parent, child));
    struct address_space *from = space_of(images, parent), *to = space_of(images, child);
    if (to->mapped.count > 0)
        return;
    VECTOR_FOR (mapping, &from->mapped)
        add_image(images, to, images->all.items[mapping->image], time);
}

static int by_time(const void *left_item, const void *right_item)
{
    const struct image_change *left = left_item, *right = right_item;
    return COMPARE(left->time, right->time) ?: COMPARE(left->image, right->image);
}

static void add_loads(const struct images *images, struct address_space *space)
{
    VECTOR_FOR (mapping, &space->mapped)
        VECTOR_PUSH(&space->changes, (struct image_change){INT64_MAX, mapping->image, false});
    space->mapped.count = 0;
    for (size_t i = 0, unloads = space->changes.count; i < unloads; i++) {
        uint32_t number = space->changes.items[i].image;
        const struct image *image = &images->all.items[number];
        if (image->loaded < image->unloaded)
            VECTOR_PUSH(&space->changes, (struct image_change){image->loaded, number, true});
    }
}

void images_start_replay(struct images *images)
{
    add_loads(images, &images->kernel);
    VECTOR_FOR (space, &images->processes)
        add_loads(images, space);
}

static void apply(const struct images *images, struct address_space *space,
                  struct image_change change)
{
    const struct image *image = &images->all.items[change.image];
    for (size_t place; (place = find_overlap(space, image)) != SIZE_MAX;) {
        if (!change.is_load && space->mapped.items[place].image != change.image)
            return;
        address_map_remove(&space->mapped, place);
    }
    if (change.is_load)
        map_image(space, image, change.image);
}

static void replay(struct images *images, struct address_space *space, int64_t time)
{
    // Most processes are never sampled, so theirs are never sorted.
    if (space->version == 0) {
        VECTOR_SORT(&space->changes, by_time);
        space->version = ++images->newest_version;
    }
    while (space->next_change < space->changes.count &&
           space->changes.items[space->next_change].time <= time) {
        apply(images, space, space->changes.items[space->next_change++]);
        space->version = ++images->newest_version;
    }
}

uint32_t images_replay_to(struct images *images, uint32_t space_number, int64_t time)
{
    replay(images, &images->kernel, time);
    if (space_number == KERNEL_SPACE)
        return images->kernel.version;
    struct address_space *space = space_of(images, space_number);
    replay(images, space, time);
    if (space->kernel_version != images->kernel.version) {
        space->kernel_version = images->kernel.version;
        space->version = ++images->newest_version;
    }
    return space->version;
}

uint32_t images_find(const struct images *images, uint32_t space, uint64_t address)
{
    uint32_t image = space < images->processes.count
                         ? address_map_find(&images->processes.items[space].mapped, address)
                         : 0;
    return image ?: address_map_find(&images->kernel.mapped, address);
}

static uint32_t find_in_history(const struct images *images, const struct address_space *space,
                                uint64_t address, int64_t time)
{
    VECTOR_FOR (change, &space->changes) {
        const struct image *image = &images->all.items[change->image];
        if (change->is_load && address - image->base < image->size && image->loaded <= time &&
            time < image->unloaded)
            return change->image;
    }
    return 0;
}

uint32_t images_find_at(const struct images *images, uint32_t space, uint64_t address, int64_t time)
{
    uint32_t image = space < images->processes.count
                         ? find_in_history(images, &images->processes.items[space], address, time)
                         : 0;
    return image ?: find_in_history(images, &images->kernel, address, time);
}
