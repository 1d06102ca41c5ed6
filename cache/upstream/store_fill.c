#include "cache/upstream/store.h"

#include "base/file.h"
#include "cache/upstream/spellings.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define STORE_MARKER "pingme.txt"
#define HEAD_SIZE 32

// Small enough for a slow share to take one within the folder timeout.
#define PIECE_SIZE (256 * KIB)

struct original {
    int fd;
    uint64_t size;
    enum layout layout;
};

// Of the files that symd accepts, only Breakpad's have no mark of their own.
static enum layout layout_of(int fd)
{
    static const struct {
        const char *start;
        enum layout layout;
    } marks[] = {
        {"Microsoft C/C++", LAYOUT_PLAIN}, {"MZ", LAYOUT_PLAIN},
        {"\177ELF", LAYOUT_PLAIN},         {"BSJB", LAYOUT_PLAIN},
        {"MSCF", LAYOUT_CABINET},          {"SZDD", LAYOUT_CABINET},
        {"KWAJ", LAYOUT_CABINET},          {"Microsoft MSFZ", LAYOUT_MSFZ},
    };
    uint8_t head[HEAD_SIZE];
    ssize_t size = pread(fd, head, sizeof(head), 0);
    for (size_t i = 0; i < ARRAY_COUNT(marks) && size > 0; i++) {
        if (bytes_start_with((struct bytes){head, (size_t)size}, bytes_of(marks[i].start)))
            return marks[i].layout;
    }
    return LAYOUT_BREAKPAD;
}

static bool is_start_of(const struct original *original, int fd, uint64_t size, struct trip *trip)
{
    AUTO_FREE uint8_t *ours = NEW_ARRAY(uint8_t, 2 * PIECE_SIZE);
    uint8_t *theirs = ours + PIECE_SIZE;
    struct error ignored;
    for (uint64_t at = 0; at < size; at += PIECE_SIZE) {
        size_t piece = MIN(size - at, PIECE_SIZE);
        if (file_read_at(original->fd, ours, piece, at, &ignored) != STATUS_OK ||
            file_read_at(fd, theirs, piece, at, &ignored) != STATUS_OK ||
            memcmp(ours, theirs, piece) != 0)
            return false;
        trip_note_progress(trip);
    }
    return true;
}

// Such as an error page, or a copy that was cut short. Anything else may be of use to its owner.
static bool is_plainly_broken(const char *path, const struct original *original, struct trip *trip)
{
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    if (file_open_regular(path, &(struct error){""}, &fd, &size) != STATUS_OK)
        return false;
    return (size < original->size && is_start_of(original, fd, size, trip)) ||
           (original->layout != LAYOUT_BREAKPAD && layout_of(fd) == LAYOUT_BREAKPAD);
}

static enum status copy_into(int fd, const struct original *original, struct trip *trip,
                             struct error *err)
{
    for (off_t at = 0; (uint64_t)at < original->size;) {
        if (sendfile(fd, original->fd, &at, PIECE_SIZE) <= 0)
            return FAIL(err, STATUS_SYSTEM, "cannot copy the file: %m");
        trip_note_progress(trip);
    }
    // A share may report that it is full only now.
    return fdatasync(fd) == 0 ? STATUS_OK : FAIL(err, STATUS_SYSTEM, "cannot copy the file: %m");
}

// Leaves a file alone that has appeared at `path` meanwhile.
static enum status write_new(const char *path, const struct original *original, struct trip *trip,
                             struct error *err)
{
    AUTO_FREE char *copy = memory_copy_text(path);
    const char *folder = dirname(copy);
    TRY(file_make_folders(folder, 0777, err));
    // A file without a name leaves nothing behind if the daemon is killed. Shares cannot make one.
    AUTO_CLOSE int nameless = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (nameless >= 0) {
        TRY(copy_into(nameless, original, trip, err));
        AUTO_FREE char *name = memory_printf("/proc/self/fd/%d", nameless);
        return linkat(AT_FDCWD, name, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0
                   ? STATUS_OK
                   : FAIL(err, STATUS_SYSTEM, "cannot create %s: %m", path);
    }
    SCOPED(tempfile_discard) struct tempfile named = TEMPFILE_NONE;
    TRY(tempfile_open(folder, err, &named));
    TRY(copy_into(named.fd, original, trip, err));
    return access(path, F_OK) == 0 ? STATUS_OK : tempfile_commit(&named, path, err);
}

// With the marker, Windows tools know the folder for a store even where the path does not say so.
static enum status create_store(const char *place, struct error *err)
{
    TRY(file_make_folders(place, 0777, err));
    AUTO_FREE char *marker = memory_printf("%s/" STORE_MARKER, place);
    AUTO_CLOSE int fd = open(marker, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return fd >= 0 || errno == EEXIST ? STATUS_OK : listing_failure(err);
}

enum status store_fill(const struct store_visit *visit, const char *file, struct error *err)
{
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    TRY(file_open_regular(file, err, &fd, &size));
    const struct original original = {fd, size, layout_of(fd)};

    SCOPED(listing_release) struct listing *top = NULL;
    enum status status = listings_get(visit->listings, visit->trip, visit->place, err, &top);
    TRY(status == STATUS_NOT_FOUND ? create_store(visit->place, err) : status);
    SCOPED(spellings_deinit)
    struct spellings spellings =
        spellings_of(visit->module, SOURCE_STORE, top && listing_has(top, TIER_MARKER));
    if (!spellings.paths[original.layout] || code_id_is_checksum(visit->module->id.text))
        return FAIL(err, STATUS_UNSUPPORTED, "a store has no name for it");

    AUTO_FREE char *inside = store_path_decode(spellings.paths[original.layout]);
    AUTO_FREE char *usual = memory_printf("%s/%s", visit->place, inside);
    AUTO_FREE char *path =
        listings_respell(visit->listings, visit->trip, usual, strlen(visit->place));
    if (is_plainly_broken(path, &original, visit->trip))
        unlink(path);
    struct stat facts;
    return lstat(path, &facts) == 0 ? STATUS_OK : write_new(path, &original, visit->trip, err);
}
