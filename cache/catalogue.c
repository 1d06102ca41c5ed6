#include "cache/catalogue.h"

#include "base/cursor.h"
#include "base/text.h"
#include "base/thread.h"
#include "cache/database.h"

#include <search.h>
#include <stdio.h>

// Address space only. Growing a map later would need every transaction closed.
#define MAP_SIZE (4 * GIB)

// A key is one of these, a name and a NUL. A verdict's then has the caller's key.
enum record_kind {
    RECORD_ENTRY = 'E',
    RECORD_USE = 'U',
    RECORD_VERDICT = 'V'
};

struct changes {
    void *by_key;
    VECTOR(struct database_change *) all;
};

struct catalogue {
    struct database *database;
    pthread_mutex_t lock;
    pthread_cond_t committed;
    struct changes waiting, committing;
    bool has_writer, has_failed;
};

enum status catalogue_open(const char *path, struct error *err, struct catalogue **catalogue)
{
    struct database *database;
    TRY(database_open(path, CATALOGUE_VERSION, MAP_SIZE, err, &database));
    *catalogue = NEW(struct catalogue);
    (*catalogue)->database = database;
    pthread_mutex_init(&(*catalogue)->lock, NULL);
    pthread_cond_init(&(*catalogue)->committed, NULL);
    return STATUS_OK;
}

uint64_t catalogue_generation(struct catalogue *catalogue)
{
    return database_generation(catalogue->database);
}

static int compare_changes(const void *left, const void *right)
{
    const struct buffer *first = &((const struct database_change *)left)->key;
    const struct buffer *second = &((const struct database_change *)right)->key;
    return COMPARE(first->size, second->size) ?: memcmp(first->data, second->data, first->size);
}

static void change_deinit(struct database_change *change)
{
    buffer_deinit(&change->key);
    buffer_deinit(&change->value);
}

static void change_destroy(void *change)
{
    change_deinit(change);
    free(change);
}

// A failure, such as a full disk, costs no more than asking the sources again.
static void *write_until_none_wait(void *context)
{
    struct catalogue *catalogue = context;
    struct changes *batch = &catalogue->committing;
    LOCK_SCOPE(&catalogue->lock);
    while (catalogue->waiting.all.count > 0) {
        *batch = catalogue->waiting;
        catalogue->waiting = (struct changes){0};
        pthread_mutex_unlock(&catalogue->lock);
        bool is_written = database_write(catalogue->database, batch->all.items, batch->all.count);
        pthread_mutex_lock(&catalogue->lock);
        catalogue->has_failed = !is_written;
        tdestroy(batch->by_key, change_destroy);
        VECTOR_FREE(&batch->all);
        batch->by_key = NULL;
    }
    catalogue->has_writer = false;
    pthread_cond_broadcast(&catalogue->committed);
    return NULL;
}

static void start_writer(struct catalogue *catalogue)
{
    if (!catalogue->has_writer && catalogue->waiting.all.count > 0)
        catalogue->has_writer = thread_start(write_until_none_wait, catalogue);
}

bool catalogue_flush(struct catalogue *catalogue, struct deadline deadline)
{
    LOCK_SCOPE(&catalogue->lock);
    start_writer(catalogue);
    while (catalogue->has_writer && thread_wait(&catalogue->committed, &catalogue->lock, deadline))
        continue;
    return !catalogue->has_writer && !catalogue->has_failed;
}

void catalogue_close(struct catalogue **catalogue)
{
    // A writer that is stuck on the disk keeps what it is using.
    if (*catalogue && catalogue_flush(*catalogue, deadline_in(MINUTE))) {
        database_close((*catalogue)->database);
        free(*catalogue);
    }
    *catalogue = NULL;
}

static struct database_change record_of(enum record_kind kind, const char *name)
{
    struct database_change record = {0};
    buffer_add_u8(&record.key, (uint8_t)kind);
    buffer_add(&record.key, name, strlen(name) + 1);
    return record;
}

// Takes `record` over.
static void store(struct catalogue *catalogue, struct database_change record)
{
    struct database_change *change = NEW(struct database_change);
    *change = record;
    LOCK_SCOPE(&catalogue->lock);
    struct database_change **place = tsearch(change, &catalogue->waiting.by_key, compare_changes);
    if (!place)
        memory_exhausted();
    if (*place == change) {
        VECTOR_PUSH(&catalogue->waiting.all, change);
    } else {
        *change = **place;
        **place = record;
        change_destroy(change);
    }
    if (record.key.data[0] != RECORD_USE)
        start_writer(catalogue);
}

static bool load_uncommitted(struct catalogue *catalogue, struct database_change *record)
{
    LOCK_SCOPE(&catalogue->lock);
    struct database_change **found =
        tfind(record, &catalogue->waiting.by_key, compare_changes)
            ?: tfind(record, &catalogue->committing.by_key, compare_changes);
    if (found)
        buffer_add(&record->value, (*found)->value.data, (*found)->value.size);
    return found != NULL;
}

static void copy_value(void *to, __attribute__((unused)) struct bytes key, struct bytes value)
{
    buffer_add(to, value.data, value.size);
}

// Reading from the cursor overruns if there is no such record.
static struct cursor load(struct catalogue *catalogue, struct database_change *record)
{
    buffer_reserve(&record->value, 0);
    if (!load_uncommitted(catalogue, record))
        database_read(catalogue->database, buffer_bytes(&record->key), copy_value, &record->value);
    return cursor_over(buffer_bytes(&record->value));
}

static struct database_change verdict_record(const struct module_key *module, struct cache_key key)
{
    struct database_change record = record_of(RECORD_VERDICT, cache_name_of(module).text);
    buffer_add(&record.key, &key, sizeof(key));
    return record;
}

static bool decode_verdict(struct cursor in, struct verdict *verdict)
{
    cursor_string(&in); // The name by which the module was asked for.
    uint8_t status = cursor_u8(&in);
    verdict->status = (enum symbol_status)status;
    verdict->quality = (enum symbol_quality)cursor_u8(&in);
    verdict->time = (int64_t)cursor_u64(&in);
    verdict->asker = cursor_u64(&in);
    struct bytes reason = cursor_rest(&in);
    error_set(&verdict->reason, "%.*s", (int)reason.size, (const char *)reason.data);
    return !in.overrun && status != SYMBOLS_PENDING && status < SYMBOL_STATUS_COUNT;
}

void catalogue_put(struct catalogue *catalogue, const struct module_key *module,
                   struct cache_key key, const struct verdict *verdict)
{
    struct database_change record = verdict_record(module, key);
    buffer_add(&record.value, module->name, strlen(module->name) + 1);
    buffer_add_u8(&record.value, (uint8_t)verdict->status);
    buffer_add_u8(&record.value, (uint8_t)verdict->quality);
    buffer_add_u64(&record.value, (uint64_t)verdict->time);
    buffer_add_u64(&record.value, verdict->asker);
    buffer_add_text(&record.value, verdict->reason.message);
    store(catalogue, record);
}

bool catalogue_get(struct catalogue *catalogue, const struct module_key *module,
                   struct cache_key key, struct verdict *verdict)
{
    SCOPED(change_deinit) struct database_change record = verdict_record(module, key);
    return decode_verdict(load(catalogue, &record), verdict);
}

struct selection {
    catalogue_filter *is_meant; // NULL means all.
    void *context;
    int64_t before;
    VECTOR(struct database_change) erasures;
};

static void select_verdict(void *context, struct bytes key, struct bytes value)
{
    struct selection *selection = context;
    struct verdict verdict;
    const char *name = (char *)value.data;
    const char *id = (char *)text_base_name(bytes_of((char *)key.data)).data;
    if (decode_verdict(cursor_over(value), &verdict) &&
        (verdict.time >= selection->before ||
         (selection->is_meant && !selection->is_meant(selection->context, name, id))))
        return;
    struct database_change erasure = {0};
    buffer_add(&erasure.key, key.data, key.size);
    VECTOR_PUSH(&selection->erasures, erasure);
}

static size_t erase_verdicts(struct catalogue *catalogue, struct bytes prefix,
                             struct selection selection)
{
    database_read(catalogue->database, prefix, select_verdict, &selection);
    VECTOR_FOR (erasure, &selection.erasures)
        store(catalogue, *erasure);
    free(selection.erasures.items);
    return selection.erasures.count;
}

#define ALL_OF(kind) ((struct bytes){&(uint8_t){(kind)}, 1})

size_t catalogue_forget(struct catalogue *catalogue, const struct module_key *module)
{
    SCOPED(change_deinit)
    struct database_change prefix = record_of(RECORD_VERDICT, cache_name_of(module).text);
    return erase_verdicts(catalogue, buffer_bytes(&prefix.key),
                          (struct selection){.before = INT64_MAX});
}

size_t catalogue_forget_matching(struct catalogue *catalogue, catalogue_filter *is_meant,
                                 void *context)
{
    return erase_verdicts(catalogue, ALL_OF(RECORD_VERDICT),
                          (struct selection){is_meant, context, .before = INT64_MAX});
}

void catalogue_prune(struct catalogue *catalogue, int64_t time)
{
    erase_verdicts(catalogue, ALL_OF(RECORD_VERDICT), (struct selection){.before = time});
}

static void count_miss(void *count, __attribute__((unused)) struct bytes key, struct bytes value)
{
    struct verdict verdict;
    *(size_t *)count +=
        decode_verdict(cursor_over(value), &verdict) && verdict.status != SYMBOLS_FOUND;
}

size_t catalogue_count_misses(struct catalogue *catalogue)
{
    size_t count = 0;
    database_read(catalogue->database, ALL_OF(RECORD_VERDICT), count_miss, &count);
    return count;
}

bool catalogue_get_entry(struct catalogue *catalogue, const char *name,
                         struct catalogue_entry *entry)
{
    SCOPED(change_deinit) struct database_change record = record_of(RECORD_ENTRY, name);
    struct cursor in = load(catalogue, &record);
    entry->size = cursor_u64(&in);
    entry->quality = (enum symbol_quality)cursor_u8(&in);
    entry->hold = (enum cache_hold)cursor_u8(&in);
    struct bytes given = cursor_string(&in), origin = cursor_rest(&in);
    snprintf(entry->name, sizeof(entry->name), "%.*s", (int)given.size, (char *)given.data);
    snprintf(entry->origin, sizeof(entry->origin), "%.*s", (int)origin.size, (char *)origin.data);
    return !in.overrun;
}

void catalogue_put_entry(struct catalogue *catalogue, const char *name,
                         const struct catalogue_entry *entry)
{
    struct database_change record = record_of(RECORD_ENTRY, name);
    buffer_add_u64(&record.value, entry->size);
    buffer_add_u8(&record.value, (uint8_t)entry->quality);
    buffer_add_u8(&record.value, (uint8_t)entry->hold);
    buffer_add(&record.value, entry->name, strlen(entry->name) + 1);
    buffer_add_text(&record.value, entry->origin);
    store(catalogue, record);
}

void catalogue_erase_entry(struct catalogue *catalogue, const char *name)
{
    store(catalogue, record_of(RECORD_USE, name));
    store(catalogue, record_of(RECORD_ENTRY, name));
}

void catalogue_note_use(struct catalogue *catalogue, const char *name)
{
    struct database_change record = record_of(RECORD_USE, name);
    buffer_add_u64(&record.value, (uint64_t)wall_clock_now());
    store(catalogue, record);
}

int64_t catalogue_last_use(struct catalogue *catalogue, const char *name)
{
    SCOPED(change_deinit) struct database_change record = record_of(RECORD_USE, name);
    struct cursor in = load(catalogue, &record);
    return (int64_t)cursor_u64(&in);
}

static void add_name(void *context, struct bytes key, __attribute__((unused)) struct bytes value)
{
    catalogue_names *names = context;
    VECTOR_PUSH(names, memory_copy_text((char *)key.data + 1));
}

void catalogue_list(struct catalogue *catalogue, catalogue_names *names)
{
    database_read(catalogue->database, ALL_OF(RECORD_ENTRY), add_name, names);
    database_read(catalogue->database, ALL_OF(RECORD_USE), add_name, names);
}
