#include "trace/unknown_layouts.h"

static void list(struct unknown_layouts *layouts, struct unknown_layout more)
{
    for (size_t i = 0; i < layouts->count; i++) {
        struct unknown_layout *known = &layouts->items[i];
        if (known->provider == more.provider && known->code == more.code &&
            known->version == more.version) {
            known->events += more.events;
            return;
        }
    }
    if (layouts->count < MOST_UNKNOWN_LAYOUTS)
        layouts->items[layouts->count++] = more;
}

void unknown_layouts_add(struct unknown_layouts *layouts, struct unknown_layout more)
{
    layouts->events += more.events;
    layouts->data |= DATA_BIT(more.data);
    list(layouts, more);
}

void unknown_layouts_merge(struct unknown_layouts *layouts, const struct unknown_layouts *more)
{
    layouts->events += more->events;
    layouts->data |= more->data;
    for (size_t i = 0; i < more->count; i++)
        list(layouts, more->items[i]);
}
