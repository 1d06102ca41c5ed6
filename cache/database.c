#include "cache/database.h"

#include "base/hash.h"
#include "cache/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <lmdb.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#define READER_LIMIT 1024
#define VERSION_KEY "format"
#define SEAL_SIZE sizeof(uint64_t)
#define REOPEN_TIME (100 * MILLISECOND)
#define FAULTED MDB_PANIC

struct database {
    char *path, *lock_path, *folder;
    uint32_t version, found_version;
    size_t map_size;
    pthread_rwlock_t lock; // Held for writing while the fields below change.
    MDB_env *env;
    MDB_dbi table;
    ino_t inode, lock_inode;
    uint64_t generation;
    atomic_bool is_damaged, has_faulted;
};

// LMDB trusts its mapping, so damage shows as a fault or a failed assertion inside it.
static _Thread_local sigjmp_buf *way_out;
static struct sigaction earlier_bus, earlier_segv;

static void on_fault(int signal)
{
    if (way_out)
        siglongjmp(*way_out, 1);
    sigaction(signal, signal == SIGBUS ? &earlier_bus : &earlier_segv, NULL);
    raise(signal);
}

static void on_failed_assertion(MDB_env *env, const char *message)
{
    (void)env, (void)message;
    if (way_out)
        siglongjmp(*way_out, 1);
}

static void catch_faults(void)
{
    struct sigaction action = {.sa_handler = on_fault, .sa_flags = SA_NODEFER}, current;
    if (sigaction(SIGBUS, NULL, &current) != 0 || current.sa_handler == on_fault)
        return;
    sigaction(SIGBUS, &action, &earlier_bus);
    sigaction(SIGSEGV, &action, &earlier_segv);
}

typedef int operation(struct database *database, void *context);

static int run_guarded(struct database *database, operation *run, void *context)
{
    static _Thread_local bool takes_faults;
    if (!takes_faults) {
        sigset_t faults;
        sigemptyset(&faults);
        sigaddset(&faults, SIGBUS);
        sigaddset(&faults, SIGSEGV);
        takes_faults = pthread_sigmask(SIG_UNBLOCK, &faults, NULL) == 0;
    }
    sigjmp_buf here;
    if (sigsetjmp(here, 0) != 0) {
        way_out = NULL;
        database->has_faulted = database->is_damaged = true;
        return FAULTED;
    }
    way_out = &here;
    int code = run(database, context);
    way_out = NULL;
    // LMDB's own codes are negative.
    if (code < 0 && code != MDB_READERS_FULL)
        database->is_damaged = true;
    return code;
}

static ino_t inode_of(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 ? facts.st_ino : 0;
}

static int check_version(struct database *database, MDB_txn *transaction, bool may_write)
{
    MDB_val key = {sizeof(VERSION_KEY), VERSION_KEY}, value;
    int code = mdb_get(transaction, database->table, &key, &value);
    if (code == MDB_NOTFOUND) {
        value = (MDB_val){sizeof(database->version), &database->version};
        return may_write ? mdb_put(transaction, database->table, &key, &value, 0) : 0;
    }
    if (code != 0 || value.mv_size < sizeof(uint32_t))
        return MDB_CORRUPTED;
    database->found_version = load_u32(value.mv_data);
    if (database->found_version > database->version)
        return ENOTSUP;
    return database->found_version < database->version ? MDB_INVALID : 0;
}

static off_t size_in_use(const struct database *database)
{
    MDB_envinfo info = {0};
    MDB_stat pages = {0};
    mdb_env_info(database->env, &info);
    mdb_env_stat(database->env, &pages);
    return (off_t)((info.me_last_pgno + 1) * pages.ms_psize);
}

// A fault costs the memory that LMDB was using, so a file that is plainly cut short is not read.
static int check_size(const struct database *database)
{
    off_t wanted = size_in_use(database);
    struct stat facts;
    return stat(database->path, &facts) == 0 && facts.st_size >= wanted ? 0 : MDB_INVALID;
}

// A last page that was freed in the transaction that took it is never written, and would pass for
// a cut.
static int fill_out(const struct database *database)
{
    int fd;
    if (check_size(database) != 0 && mdb_env_get_fd(database->env, &fd) == 0)
        (void)posix_fallocate(fd, size_in_use(database) - 1, 1);
    return 0;
}

static int open_environment(struct database *database, void *unused)
{
    (void)unused;
    int code = mdb_env_create(&database->env);
    if (code != 0)
        return code;
    MDB_env *env = database->env;
    mdb_env_set_assert(env, on_failed_assertion);
    mdb_env_set_mapsize(env, database->map_size);
    mdb_env_set_maxreaders(env, READER_LIMIT);
    MDB_txn *transaction;
    code = mdb_env_open(env, database->path, MDB_NOSUBDIR | MDB_NOTLS | MDB_NOMETASYNC, 0666)
               ?: check_size(database) ?: mdb_reader_check(env, NULL)
               ?: mdb_txn_begin(env, NULL, MDB_RDONLY, &transaction);
    if (code != 0)
        return code;
    code = mdb_dbi_open(transaction, NULL, 0, &database->table)
               ?: check_version(database, transaction, false);
    mdb_txn_abort(transaction);
    return code;
}

static int close_environment(struct database *database, void *unused)
{
    (void)unused;
    mdb_env_close(database->env);
    return 0;
}

static void let_go(struct database *database)
{
    // After a fault it may hold the writers' mutex, which the kernel frees only while it is mapped.
    if (database->env && !database->has_faulted)
        run_guarded(database, close_environment, NULL);
    database->env = NULL;
    database->has_faulted = database->is_damaged = false;
}

static int open_once(struct database *database)
{
    // Another process may have replaced the damaged file already.
    if (database->is_damaged && inode_of(database->path) == database->inode)
        unlink(database->path);
    let_go(database);
    // Those who still have the lost file open must not share a lock file with the new one.
    struct stat facts;
    if (stat(database->path, &facts) != 0 || facts.st_size == 0) {
        unlink(database->path);
        unlink(database->lock_path);
    }
    int code = run_guarded(database, open_environment, NULL);
    database->inode = inode_of(database->path);
    database->lock_inode = inode_of(database->lock_path);
    return code;
}

static enum status reopen(struct database *database, struct deadline deadline, struct error *err)
{
    AUTO_UNLOCK int lock = -1;
    TRY(lock_take(database->folder, deadline, err, &lock));
    int code = open_once(database);
    if (database->is_damaged)
        code = open_once(database);
    database->generation++;
    if (code == 0)
        return STATUS_OK;
    let_go(database);
    if (code == ENOTSUP && database->found_version > database->version)
        return FAIL(err, STATUS_UNSUPPORTED,
                    "%s has format %u, from a newer symd, and this one knows format %u; upgrade "
                    "symd or choose another cache folder",
                    database->path, database->found_version, database->version);
    // On a full disk the cache must open, so that room can be made.
    bool is_disk_full = code == ENOSPC || code == EDQUOT || code < 0;
    return FAIL(err, is_disk_full ? STATUS_OVER_LIMIT : STATUS_SYSTEM, "cannot open %s: %s",
                database->path, mdb_strerror(code));
}

enum status database_open(const char *path, uint32_t version, size_t map_size, struct error *err,
                          struct database **database)
{
    catch_faults();
    AUTO_FREE char *copy = memory_copy_text(path);
    *database = NEW(struct database);
    **database = (struct database){.path = memory_copy_text(path),
                                   .lock_path = memory_printf("%s-lock", path),
                                   .folder = memory_copy_text(dirname(copy)),
                                   .version = version,
                                   .map_size = map_size,
                                   .lock = PTHREAD_RWLOCK_INITIALIZER};
    enum status status = reopen(*database, deadline_in(LOCK_TIME), err);
    if (status != STATUS_UNSUPPORTED && status != STATUS_SYSTEM)
        return STATUS_OK;
    database_close(*database);
    return status;
}

void database_close(struct database *database)
{
    let_go(database);
    free(database->path);
    free(database->lock_path);
    free(database->folder);
    free(database);
}

static bool is_usable(const struct database *database)
{
    return database->env && !database->is_damaged && inode_of(database->path) == database->inode &&
           inode_of(database->lock_path) == database->lock_inode;
}

// Returns with the lock held for reading, whether or not the database can be used.
static bool enter(struct database *database)
{
    pthread_rwlock_rdlock(&database->lock);
    if (is_usable(database))
        return true;
    pthread_rwlock_unlock(&database->lock);
    struct deadline deadline = deadline_in(REOPEN_TIME);
    struct timespec until = deadline_timespec(deadline);
    if (pthread_rwlock_clockwrlock(&database->lock, CLOCK_MONOTONIC, &until) == 0) {
        struct error ignored;
        if (!is_usable(database))
            (void)reopen(database, deadline, &ignored);
        pthread_rwlock_unlock(&database->lock);
    }
    pthread_rwlock_rdlock(&database->lock);
    return is_usable(database);
}

static bool use(struct database *database, operation *run, void *context)
{
    bool is_done = enter(database) && run_guarded(database, run, context) == 0;
    pthread_rwlock_unlock(&database->lock);
    return is_done;
}

uint64_t database_generation(struct database *database)
{
    uint64_t generation = enter(database) ? database->generation : 0;
    pthread_rwlock_unlock(&database->lock);
    return generation;
}

static uint64_t seal_of(struct bytes key, struct bytes value)
{
    return hash_bytes(key) ^ hash_bytes(value);
}

struct reading {
    struct bytes prefix;
    database_visitor *visit;
    void *context;
};

static int visit_all(MDB_cursor *cursor, const struct reading *reading)
{
    MDB_val key = {reading->prefix.size, (void *)reading->prefix.data}, value;
    int code = mdb_cursor_get(cursor, &key, &value, MDB_SET_RANGE);
    for (; code == 0; code = mdb_cursor_get(cursor, &key, &value, MDB_NEXT)) {
        struct bytes name = {key.mv_data, key.mv_size};
        struct bytes contents = {value.mv_data, value.mv_size - SEAL_SIZE};
        if (!bytes_start_with(name, reading->prefix))
            break;
        if (value.mv_size < SEAL_SIZE ||
            load_u64(contents.data + contents.size) != seal_of(name, contents))
            return MDB_CORRUPTED;
        reading->visit(reading->context, name, contents);
    }
    return code == MDB_NOTFOUND ? 0 : code;
}

static int read_records(struct database *database, void *reading)
{
    MDB_txn *transaction;
    int code = mdb_txn_begin(database->env, NULL, MDB_RDONLY, &transaction);
    if (code != 0)
        return code;
    MDB_cursor *cursor;
    code = mdb_cursor_open(transaction, database->table, &cursor);
    if (code == 0) {
        code = visit_all(cursor, reading);
        mdb_cursor_close(cursor);
    }
    mdb_txn_abort(transaction);
    return code;
}

void database_read(struct database *database, struct bytes prefix, database_visitor *visit,
                   void *context)
{
    use(database, read_records, &(struct reading){prefix, visit, context});
}

struct writing {
    struct database_change *const *changes;
    size_t count;
};

static int apply(MDB_txn *transaction, MDB_dbi table, const struct database_change *change)
{
    MDB_val key = {change->key.size, change->key.data};
    if (change->value.size == 0) {
        int code = mdb_del(transaction, table, &key, NULL);
        return code == MDB_NOTFOUND ? 0 : code;
    }
    MDB_val room = {change->value.size + SEAL_SIZE, NULL};
    int code = mdb_put(transaction, table, &key, &room, MDB_RESERVE);
    uint64_t seal = seal_of(buffer_bytes(&change->key), buffer_bytes(&change->value));
    if (code == 0)
        memcpy(mempcpy(room.mv_data, change->value.data, change->value.size), &seal, SEAL_SIZE);
    return code;
}

static int write_records(struct database *database, void *context)
{
    const struct writing *writing = context;
    MDB_txn *transaction;
    // A reader that was killed would keep old pages in use for good.
    int code = mdb_reader_check(database->env, NULL)
                   ?: mdb_txn_begin(database->env, NULL, 0, &transaction);
    if (code != 0)
        return code;
    code = check_version(database, transaction, true);
    for (size_t i = 0; code == 0 && i < writing->count; i++)
        code = apply(transaction, database->table, writing->changes[i]);
    if (code == 0)
        return mdb_txn_commit(transaction) ?: fill_out(database);
    mdb_txn_abort(transaction);
    return code;
}

bool database_write(struct database *database, struct database_change *const *changes, size_t count)
{
    // The second try is on a fresh file, if the first found this one damaged or full.
    for (int tries = 0; tries < 2; tries++) {
        if (use(database, write_records, &(struct writing){changes, count}))
            return true;
    }
    return false;
}
