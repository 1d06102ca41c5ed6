// One module's place in the cache folder. Private to this layer.
//
// What must outlast the catalogue is recorded beside the file. Whoever changes an entry holds the
// folder's lock; readers need none.
#pragma once

#include "base/file.h"
#include "cache/catalogue.h"

struct entry {
    char *file, *index;
    char *note;           // Says how good the file is.
    char *pinned, *added; // Empty files, whose presence is the mark.
};

char *entry_index_path(const char *root, const char *folder, const char *name);

struct entry entry_of(const char *root, const struct module_key *module);
void entry_deinit(struct entry *entry);

/** What is known about a kept file. */
struct kept_file {
    bool exists;
    bool was_cut; // It has another size than when it was noted.
    uint64_t size;
    enum symbol_quality quality;
    bool is_measured;   // This version's reader found that quality in it.
    bool is_unreadable; // For this version's reader.
    char name[NAME_MAX + 1], origin[ORIGIN_SIZE];
};

/** A file without a note is taken to be of the quality `presumed`. */
struct kept_file entry_read(const struct entry *entry, enum symbol_quality presumed);

/** Notes the file as it is now. A note that is lost only makes the file harder to replace. */
void entry_write_note(const struct entry *entry, const char *scratch, const struct kept_file *kept);

enum cache_hold entry_hold(const struct entry *entry);

/** A hold is never lowered, except to HOLD_NONE. */
MUST_USE enum status entry_set_hold(const struct entry *entry, enum cache_hold hold,
                                    struct error *err);

/** Makes the file, its marks and the folders that lead to them survive a power cut. */
MUST_USE enum status entry_sync(const struct entry *entry, struct error *err);

/** Removes the file with its note and marks. Returns whether it is gone. */
bool entry_remove_file(const struct entry *entry);
void entry_remove_empty_folders(const struct entry *entry);
