#include "cache/catalogue.h"

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/thread.h"

#include <lmdb.h>
#include <unistd.h>

// Address space only. Growing a map later would need every transaction closed.
#define MAP_SIZE (4 * GIB)
#define READER_LIMIT 1024

struct entry {
    struct cache_key key;
    struct verdict verdict;
};

typedef VECTOR(struct entry) entry_list;

struct catalogue {
    MDB_env *env;
    MDB_dbi table;
    pthread_mutex_t lock;
    pthread_cond_t committed;
    entry_list waiting, committing; // Oldest first.
    bool has_writer;
};

// LMDB would fault on a page that lies past the end of a cut file.
static bool is_whole(MDB_env *env, const char *path)
{
    MDB_envinfo info;
    MDB_stat pages;
    struct stat facts;
    return mdb_env_info(env, &info) == 0 && mdb_env_stat(env, &pages) == 0 &&
           stat(path, &facts) == 0 && (size_t)facts.st_size / pages.ms_psize > info.me_last_pgno;
}

static int open_table(struct catalogue *catalogue)
{
    MDB_txn *transaction;
    int code = mdb_txn_begin(catalogue->env, NULL, MDB_RDONLY, &transaction);
    if (code != 0)
        return code;
    code = mdb_dbi_open(transaction, NULL, 0, &catalogue->table);
    mdb_txn_abort(transaction);
    return code;
}

static int open_database(struct catalogue *catalogue, const char *path)
{
    int code = mdb_env_create(&catalogue->env);
    if (code != 0)
        return code;
    mdb_env_set_mapsize(catalogue->env, MAP_SIZE);
    mdb_env_set_maxreaders(catalogue->env, READER_LIMIT);
    code = mdb_env_open(catalogue->env, path, MDB_NOSUBDIR | MDB_NOTLS | MDB_NOMETASYNC, 0666);
    if (code == 0)
        code = is_whole(catalogue->env, path) ? open_table(catalogue) : MDB_INVALID;
    if (code == 0)
        mdb_reader_check(catalogue->env, NULL);
    else
        mdb_env_close(catalogue->env);
    return code;
}

enum status catalogue_open(const char *path, struct error *err, struct catalogue **catalogue)
{
    struct catalogue opened = {.lock = PTHREAD_MUTEX_INITIALIZER,
                               .committed = PTHREAD_COND_INITIALIZER};
    int code = open_database(&opened, path);
    if (code == MDB_INVALID || code == MDB_CORRUPTED) {
        unlink(path);
        code = open_database(&opened, path);
    }
    if (code != 0)
        return FAIL(err, STATUS_SYSTEM, "cannot open %s: %s", path, mdb_strerror(code));
    *catalogue = NEW(struct catalogue);
    memcpy(*catalogue, &opened, sizeof(opened));
    return STATUS_OK;
}

static bool wait_for_writer(struct catalogue *catalogue, struct deadline deadline)
{
    LOCK_SCOPE(&catalogue->lock);
    while (catalogue->has_writer && thread_wait(&catalogue->committed, &catalogue->lock, deadline))
        continue;
    return !catalogue->has_writer;
}

void catalogue_flush(struct catalogue *catalogue, struct deadline deadline)
{
    wait_for_writer(catalogue, deadline);
}

void catalogue_close(struct catalogue **catalogue)
{
    // A writer that is stuck on the disk keeps what it is using.
    if (*catalogue && wait_for_writer(*catalogue, deadline_in(MINUTE))) {
        mdb_env_close((*catalogue)->env);
        VECTOR_FREE(&(*catalogue)->waiting);
        free(*catalogue);
    }
    *catalogue = NULL;
}

static void encode(const struct verdict *verdict, struct buffer *out)
{
    buffer_add_u8(out, (uint8_t)verdict->status);
    buffer_add_u8(out, (uint8_t)verdict->quality);
    buffer_add_u64(out, (uint64_t)verdict->time);
    buffer_add_u64(out, verdict->asker);
    buffer_add_text(out, verdict->reason.message);
}

static bool decode(MDB_val value, struct verdict *verdict)
{
    struct cursor in = cursor_over((struct bytes){value.mv_data, value.mv_size});
    uint8_t status = cursor_u8(&in);
    verdict->status = (enum symbol_status)status;
    verdict->quality = (enum symbol_quality)cursor_u8(&in);
    verdict->time = (int64_t)cursor_u64(&in);
    verdict->asker = cursor_u64(&in);
    struct bytes reason = cursor_rest(&in);
    error_set(&verdict->reason, "%.*s", (int)reason.size, (const char *)reason.data);
    return !in.overrun && status != SYMBOLS_PENDING && status < SYMBOL_STATUS_COUNT;
}

// A failure, such as a full disk, costs no more than asking the sources again.
static void commit(struct catalogue *catalogue, const entry_list *entries)
{
    MDB_txn *transaction;
    if (mdb_txn_begin(catalogue->env, NULL, 0, &transaction) != 0)
        return;
    SCOPED(buffer_deinit) struct buffer value = {0};
    VECTOR_FOR (entry, entries) {
        value.size = 0;
        encode(&entry->verdict, &value);
        mdb_put(transaction, catalogue->table, &(MDB_val){sizeof(entry->key), &entry->key},
                &(MDB_val){value.size, value.data}, 0);
    }
    mdb_txn_commit(transaction);
}

static void *write_until_none_wait(void *context)
{
    struct catalogue *catalogue = context;
    LOCK_SCOPE(&catalogue->lock);
    while (catalogue->waiting.count > 0) {
        catalogue->committing = catalogue->waiting;
        catalogue->waiting = (entry_list){0};
        pthread_mutex_unlock(&catalogue->lock);
        commit(catalogue, &catalogue->committing);
        pthread_mutex_lock(&catalogue->lock);
        VECTOR_FREE(&catalogue->committing);
    }
    catalogue->has_writer = false;
    pthread_cond_broadcast(&catalogue->committed);
    return NULL;
}

void catalogue_put(struct catalogue *catalogue, const struct module_key *module,
                   struct cache_key key, const struct verdict *verdict)
{
    (void)module;
    LOCK_SCOPE(&catalogue->lock);
    VECTOR_PUSH(&catalogue->waiting, (struct entry){key, *verdict});
    if (!catalogue->has_writer)
        catalogue->has_writer = thread_start(write_until_none_wait, catalogue);
}

static bool find_newest(const entry_list *entries, struct cache_key key, struct verdict *verdict)
{
    for (size_t i = entries->count; i > 0; i--) {
        if (cache_key_compare(&entries->items[i - 1].key, &key) == 0) {
            *verdict = entries->items[i - 1].verdict;
            return true;
        }
    }
    return false;
}

static bool get_uncommitted(struct catalogue *catalogue, struct cache_key key,
                            struct verdict *verdict)
{
    LOCK_SCOPE(&catalogue->lock);
    return find_newest(&catalogue->waiting, key, verdict) ||
           find_newest(&catalogue->committing, key, verdict);
}

bool catalogue_get(struct catalogue *catalogue, const struct module_key *module,
                   struct cache_key key, struct verdict *verdict)
{
    (void)module;
    if (get_uncommitted(catalogue, key, verdict))
        return true;
    MDB_txn *transaction;
    if (mdb_txn_begin(catalogue->env, NULL, MDB_RDONLY, &transaction) != 0)
        return false;
    MDB_val value;
    bool found =
        mdb_get(transaction, catalogue->table, &(MDB_val){sizeof(key), &key}, &value) == 0 &&
        decode(value, verdict);
    mdb_txn_abort(transaction);
    return found;
}
