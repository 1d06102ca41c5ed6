// The names of the files that I/O events refer to. Feed the events in time order.
//
// An event bears a key, which the kernel gives to another file once the first is closed. A key is
// named when it is made, when it is dropped and in the closing rundown, so often after its uses.
// Each life of a key therefore has a slot, which events keep and which is read after the trace.
#pragma once

#include "base/buffer.h"
#include "base/pool.h"
#include "trace/tasks.h"

/** Paths that start with `nt_prefix` are known to users by `dos_prefix`. Both are in `paths`. */
struct volume_mapping {
    uint32_t nt_prefix, dos_prefix;
};

struct partition {
    uint64_t offset, size;
    uint32_t disk;
    char letter;
};

/** A zeroed one is empty. */
struct file_names {
    struct pool paths;             // As recorded.
    VECTOR(uint32_t) path_of_slot; // Slot n is at n - 1.
    struct map slot_of_key;
    struct map path_of_handle; // What each open file object was opened as.
    VECTOR(struct volume_mapping) mappings;
    VECTOR(struct partition) partitions;
};

void file_names_deinit(struct file_names *names);

/** The slot for what `key` stands for now; 0 for key 0. */
uint32_t file_names_use(struct file_names *names, uint64_t key);

void file_names_describe(struct file_names *names, enum life_event event, uint64_t key,
                         uint32_t path);

/** 0 if the trace never tells. */
static inline uint32_t file_names_path(const struct file_names *names, uint32_t slot)
{
    return slot ? names->path_of_slot.items[slot - 1] : 0;
}

/** The first mapping of a prefix stands. Those past the limits are ignored. */
void file_names_add_mapping(struct file_names *names, struct volume_mapping mapping);
void file_names_add_partition(struct file_names *names, struct partition partition);

/** The letter of the drive that holds this place, or 0. */
char file_names_drive_at(const struct file_names *names, uint32_t disk, uint64_t offset);

/** The start of a path that is like "\Device\HarddiskVolume3\", or nothing. */
struct bytes file_names_volume(const struct file_names *names, uint32_t path);

/** Appends a path, with its drive letter if that is known. */
void file_names_add_dos_path(const struct file_names *names, uint32_t path, struct buffer *out);
