#include "cache/entry.h"

#include "base/memory.h"
#include "index/index.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

#define FILE_DEPTH 4 // The folders ID, NAME, files and the root.

char *entry_index_path(const char *root, const char *folder, const char *name)
{
    return memory_printf("%s/%s/%s.v%d", root, folder, name, INDEX_VERSION);
}

struct entry entry_of(const char *root, const struct module_key *module)
{
    struct cache_name name = cache_name_of(module);
    int name_size = (int)strcspn(name.text, "/");
    return (struct entry){
        .file = memory_printf("%s/files/%s/%.*s", root, name.text, name_size, name.text),
        .index = entry_index_path(root, "index", name.text),
        .note = memory_printf("%s/files/%s.note", root, name.text),
        .pinned = memory_printf("%s/files/%s.pinned", root, name.text),
        .added = memory_printf("%s/files/%s.added", root, name.text),
    };
}

void entry_deinit(struct entry *entry)
{
    free(entry->file);
    free(entry->index);
    free(entry->note);
    free(entry->pinned);
    free(entry->added);
}

/** As it is stored. The seal is a digest of all that follows it. */
struct note {
    struct cache_key seal;
    uint64_t size;
    struct timespec modified;
    uint32_t quality, measured_by, unreadable_by; // The last two are index versions, or 0.
    char name[NAME_MAX + 1], origin[ORIGIN_SIZE];
};

static struct cache_key seal_of(const struct note *note)
{
    struct cache_key seal = {0};
    cache_key_add(&seal, &note->size, sizeof(*note) - offsetof(struct note, size));
    return seal;
}

static bool read_note(const char *path, struct note *note)
{
    struct error ignored;
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    if (file_open_regular(path, &ignored, &fd, &size) != STATUS_OK ||
        file_read_at(fd, note, sizeof(*note), 0, &ignored) != STATUS_OK)
        return false;
    struct cache_key seal = seal_of(note);
    return cache_key_compare(&seal, &note->seal) == 0 && note->quality < SYMBOL_QUALITY_COUNT;
}

struct kept_file entry_read(const struct entry *entry, enum symbol_quality presumed)
{
    struct stat facts;
    if (stat(entry->file, &facts) != 0 || !S_ISREG(facts.st_mode))
        return (struct kept_file){0};
    struct kept_file kept = {.exists = true, .size = (uint64_t)facts.st_size, .quality = presumed};
    struct note note;
    if (!read_note(entry->note, &note))
        return kept;
    kept.was_cut = note.size != kept.size;
    snprintf(kept.name, sizeof(kept.name), "%.*s", NAME_MAX, note.name);
    snprintf(kept.origin, sizeof(kept.origin), "%.*s", ORIGIN_SIZE - 1, note.origin);
    if (kept.was_cut || note.modified.tv_sec != facts.st_mtim.tv_sec ||
        note.modified.tv_nsec != facts.st_mtim.tv_nsec)
        return kept;
    kept.quality = note.quality;
    kept.is_measured = note.measured_by == INDEX_VERSION;
    kept.is_unreadable = note.unreadable_by == INDEX_VERSION;
    return kept;
}

void entry_write_note(const struct entry *entry, const char *scratch, const struct kept_file *kept)
{
    struct stat facts;
    if (stat(entry->file, &facts) != 0)
        return;
    struct note note;
    memset(&note, 0, sizeof(note));
    note.size = (uint64_t)facts.st_size;
    note.modified = facts.st_mtim;
    note.quality = kept->quality;
    note.measured_by = kept->is_measured ? INDEX_VERSION : 0;
    note.unreadable_by = kept->is_unreadable ? INDEX_VERSION : 0;
    snprintf(note.name, sizeof(note.name), "%s", kept->name);
    snprintf(note.origin, sizeof(note.origin), "%s", kept->origin);
    note.seal = seal_of(&note);
    struct error ignored;
    SCOPED(tempfile_discard) struct tempfile file = TEMPFILE_NONE;
    if (tempfile_open(scratch, &ignored, &file) != STATUS_OK ||
        file_write(file.fd, (struct bytes){(uint8_t *)&note, sizeof(note)}, &ignored) !=
            STATUS_OK ||
        tempfile_commit(&file, entry->note, &ignored) != STATUS_OK)
        unlink(entry->note);
}

enum cache_hold entry_hold(const struct entry *entry)
{
    if (access(entry->added, F_OK) == 0)
        return HOLD_ADDED;
    return access(entry->pinned, F_OK) == 0 ? HOLD_PINNED : HOLD_NONE;
}

static bool remove_if_there(const char *path)
{
    return unlink(path) == 0 || errno == ENOENT;
}

enum status entry_set_hold(const struct entry *entry, enum cache_hold hold, struct error *err)
{
    if (hold == HOLD_NONE)
        return remove_if_there(entry->pinned) && remove_if_there(entry->added)
                   ? STATUS_OK
                   : FAIL(err, STATUS_SYSTEM, "cannot unpin %s: %m", entry->file);
    if (entry_hold(entry) >= hold)
        return STATUS_OK;
    const char *mark = hold == HOLD_ADDED ? entry->added : entry->pinned;
    AUTO_FREE char *folder = memory_copy_text(mark);
    TRY(file_make_folders(dirname(folder), 0777, err));
    AUTO_CLOSE int fd = open(mark, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
    return fd >= 0 ? STATUS_OK : FAIL(err, STATUS_SYSTEM, "cannot create %s: %m", mark);
}

static enum status sync_path(const char *path, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 ? errno == ENOENT : fsync(fd) == 0)
        return STATUS_OK;
    return FAIL(err, STATUS_SYSTEM, "cannot write %s to disk: %m", path);
}

enum status entry_sync(const struct entry *entry, struct error *err)
{
    TRY(sync_path(entry->pinned, err));
    TRY(sync_path(entry->added, err));
    // A poorer index must not come back.
    AUTO_FREE char *index = memory_copy_text(entry->index);
    TRY(sync_path(dirname(index), err));
    AUTO_FREE char *file = memory_copy_text(entry->file);
    char *path = file;
    for (int depth = 0; depth <= FILE_DEPTH; depth++, path = dirname(path))
        TRY(sync_path(path, err));
    return STATUS_OK;
}

bool entry_remove_file(const struct entry *entry)
{
    if (remove(entry->file) != 0 && errno != ENOENT)
        return false;
    unlink(entry->note);
    unlink(entry->pinned);
    unlink(entry->added);
    return true;
}

void entry_remove_empty_folders(const struct entry *entry)
{
    AUTO_FREE char *file = memory_copy_text(entry->file);
    AUTO_FREE char *index = memory_copy_text(entry->index);
    rmdir(dirname(file));
    rmdir(dirname(file));
    rmdir(dirname(index));
}
