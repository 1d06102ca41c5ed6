#include "trace/methods.h"

#include "base/search.h"

#include <search.h>

/** Addresses, and the last method to have been at them, which may be gone. */
struct plot {
    uint64_t start, end;
    uint32_t method;
    int64_t last_seen;
};

struct tenant {
    int64_t loaded;
    uint32_t node, method;
};

struct method_space {
    void *plots; // A tsearch() tree. They do not overlap.
    VECTOR(uint32_t) members;

    // A segment tree whose leaves are the gaps between `bounds`. A method is listed at the few
    // nodes that make up its range, so the methods of one node follow each other in time.
    VECTOR(uint64_t) bounds;
    VECTOR(struct tenant) tenants; // By node, then by time.
    uint32_t *node_starts;
};

void methods_init(struct methods *methods)
{
    *methods = (struct methods){.complete_from = INT64_MIN};
    VECTOR_PUSH(&methods->all, (struct method){0});
}

void methods_deinit(struct methods *methods)
{
    for (size_t i = 0; i < methods->spaces.count; i++) {
        struct method_space *space = methods->spaces.items[i];
        if (!space)
            continue;
        tdestroy(space->plots, free);
        VECTOR_FREE(&space->members);
        VECTOR_FREE(&space->bounds);
        VECTOR_FREE(&space->tenants);
        free(space->node_starts);
        free(space);
    }
    VECTOR_FREE(&methods->spaces);
    VECTOR_FREE(&methods->all);
}

static struct method_space *space_of(struct methods *methods, uint32_t number)
{
    size_t place = methods_place_of_space(number);
    VECTOR_PAD_TO(&methods->spaces, place + 1);
    if (!methods->spaces.items[place])
        methods->spaces.items[place] = NEW(struct method_space);
    return methods->spaces.items[place];
}

// Plots that overlap count as equal.
static int by_place(const void *left_item, const void *right_item)
{
    const struct plot *left = left_item, *right = right_item;
    return (left->start >= right->end) - (left->end <= right->start);
}

static struct plot *find_overlap(const struct method_space *space, const struct plot *plot)
{
    struct plot **found = tfind(plot, &space->plots, by_place);
    return found ? *found : NULL;
}

static void add_plot(struct method_space *space, struct plot plot)
{
    if (plot.start >= plot.end)
        return;
    struct plot *copy = NEW(struct plot);
    *copy = plot;
    if (!tsearch(copy, &space->plots, by_place))
        abort();
}

static void cut_out(struct method_space *space, struct plot *old, const struct plot *new)
{
    tdelete(old, &space->plots, by_place);
    add_plot(space, (struct plot){old->start, new->start, old->method, old->last_seen});
    add_plot(space, (struct plot){new->end, old->end, old->method, old->last_seen});
    free(old);
}

// Makes room for `new`. Returns the moment since which nothing else can have been there.
static int64_t clear(struct methods *methods, struct method_space *space, const struct plot *new,
                     bool is_load)
{
    int64_t now = new->last_seen;
    int64_t free_since = now < methods->complete_from ? INT64_MIN : methods->complete_from;
    for (struct plot *old; (old = find_overlap(space, new)); cut_out(space, old, new)) {
        struct method *method = &methods->all.items[old->method];
        // Its unload was lost. Unless this is the load, that was lost too, and either method may
        // have been there since the old one was last seen.
        bool is_lost = method->unloaded == INT64_MAX;
        if (is_lost)
            method->unloaded = is_load ? now : old->last_seen;
        free_since = MAX(free_since, is_lost ? now : method->unloaded);
    }
    return is_load ? now : free_since;
}

static bool is_still_there(const struct method *known, const struct method *seen)
{
    bool lacks_name = seen->id != 0 && (known->name == 0 || seen->name == 0);
    return known->start == seen->start && known->size == seen->size && known->id == seen->id &&
           known->module == seen->module && (known->name == seen->name || lacks_name) &&
           known->unloaded == INT64_MAX;
}

uint32_t methods_describe(struct methods *methods, enum life_event event, int64_t time,
                          uint32_t space_number, struct method seen)
{
    struct plot new = {seen.start, seen.start + seen.size, (uint32_t)methods->all.count, time};
    if (new.end <= new.start)
        return 0;
    struct method_space *space = space_of(methods, space_number);
    struct plot *known = find_overlap(space, &new);
    if (known && is_still_there(&methods->all.items[known->method], &seen)) {
        known->last_seen = time;
        new.method = known->method;
        methods->all.items[new.method].name = seen.name ?: methods->all.items[new.method].name;
    } else {
        seen.space = space_number;
        seen.loaded = clear(methods, space, &new, event == LIFE_BEGINS);
        seen.unloaded = INT64_MAX;
        VECTOR_PUSH(&methods->all, seen);
        VECTOR_PUSH(&space->members, new.method);
        add_plot(space, new);
    }
    if (event == LIFE_ENDS)
        methods->all.items[new.method].unloaded = time;
    return new.method;
}

static int by_value(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static int by_node_and_time(const void *left_item, const void *right_item)
{
    const struct tenant *left = left_item, *right = right_item;
    return COMPARE(left->node, right->node) ?: COMPARE(left->loaded, right->loaded);
}

static void list_bounds(const struct methods *methods, struct method_space *space)
{
    VECTOR_FOR (number, &space->members) {
        const struct method *method = &methods->all.items[*number];
        VECTOR_PUSH(&space->bounds, method->start);
        VECTOR_PUSH(&space->bounds, method->start + method->size);
    }
    VECTOR_SORT(&space->bounds, by_value);
    size_t kept = 0;
    VECTOR_FOR (bound, &space->bounds) {
        if (kept == 0 || space->bounds.items[kept - 1] != *bound)
            space->bounds.items[kept++] = *bound;
    }
    space->bounds.count = kept;
}

// The address must not be below the first bound. Node n has the children 2n and 2n + 1.
static uint32_t leaf_of(const struct method_space *space, uint64_t address)
{
    size_t count = space->bounds.count;
    return (uint32_t)(count + SEARCH_FIRST(i, count, space->bounds.items[i] > address) - 1);
}

static void add_tenants(struct method_space *space, const struct method *method, uint32_t number)
{
    uint32_t low = leaf_of(space, method->start);
    uint32_t high = leaf_of(space, method->start + method->size);
    for (; low < high; low /= 2, high /= 2) {
        if (low % 2 == 1)
            VECTOR_PUSH(&space->tenants, (struct tenant){method->loaded, low++, number});
        if (high % 2 == 1)
            VECTOR_PUSH(&space->tenants, (struct tenant){method->loaded, --high, number});
    }
}

static void index_space(const struct methods *methods, struct method_space *space)
{
    list_bounds(methods, space);
    VECTOR_FOR (number, &space->members) {
        const struct method *method = &methods->all.items[*number];
        if (method->loaded < method->unloaded)
            add_tenants(space, method, *number);
    }
    VECTOR_SORT(&space->tenants, by_node_and_time);
    size_t node_count = 2 * space->bounds.count;
    space->node_starts = NEW_ARRAY(uint32_t, node_count + 1);
    VECTOR_FOR (tenant, &space->tenants)
        space->node_starts[tenant->node + 1]++;
    for (size_t node = 0; node < node_count; node++)
        space->node_starts[node + 1] += space->node_starts[node];
}

uint32_t methods_find(const struct methods *methods, uint32_t space_number, uint64_t address,
                      int64_t time, int64_t *until)
{
    if (!methods_are_in(methods, space_number))
        return 0;
    struct method_space *space = methods->spaces.items[methods_place_of_space(space_number)];
    if (!space->node_starts)
        index_space(methods, space);
    if (address < space->bounds.items[0] || address >= space->bounds.items[space->bounds.count - 1])
        return 0;

    for (uint32_t node = leaf_of(space, address); node > 0; node /= 2) {
        size_t count = space->node_starts[node + 1] - space->node_starts[node];
        if (count == 0)
            continue;
        const struct tenant *tenants = &space->tenants.items[space->node_starts[node]];
        size_t later = SEARCH_FIRST(i, count, tenants[i].loaded > time);
        uint32_t number = later > 0 ? tenants[later - 1].method : 0;
        if (number != 0 && time < methods->all.items[number].unloaded) {
            *until = MIN(*until, methods->all.items[number].unloaded);
            return number;
        }
        if (later < count)
            *until = MIN(*until, tenants[later].loaded);
    }
    return 0;
}
