// The images in each address space over time.
//
// It works in two passes. While the trace is read, events in time order establish each image's
// lifetime; an image first heard of in a rundown is taken to have been there all along. Then the
// lifetimes are replayed, to look addresses up as of any moment, in rising order.
#pragma once

#include "trace/address_map.h"
#include "trace/tasks.h"

/** Every process sees this space behind its own. The other spaces are numbered as the processes. */
#define KERNEL_SPACE UINT32_MAX

#define MOST_IMAGES_IN_A_SPACE 16384

struct image {
    uint64_t base, size;
    int64_t loaded, unloaded;
    int64_t last_seen, seen_before; // The times of its last two events.
    uint32_t name; // This and the next two are in the trace's text, and 0 if not known.
    uint32_t debug_file;
    uint32_t debug_key; // The bytes of the PDB's GUID and age.
    uint32_t checksum, link_time;

    // On Linux an image is a part of a file.
    uint64_t origin;              // The module's own address for `base`.
    uint32_t build_id, placement; // As text.
    uint32_t mapping;             // The reader's number for the record that it came from.
};

struct image_change {
    int64_t time;
    uint32_t image;
    bool is_load;
};

struct address_space {
    address_map mapped;
    VECTOR(struct image_change) changes; // First the unloads as they come, then all, sorted.
    size_t next_change;
    uint32_t version, kernel_version;
};

struct images {
    VECTOR(struct image) all; // Image 0 is not used.
    struct address_space kernel;
    VECTOR(struct address_space) processes;
    int64_t complete_from; // Before this, loads and unloads may have been overwritten.
    uint64_t look_back_left;
    uint32_t newest_version;
    bool has_identities;
};

void images_init(struct images *images);
void images_deinit(struct images *images);

/** Notes an event about the image `seen`. Returns its number, or 0 if it is empty or one too many.
 */
uint32_t images_describe(struct images *images, enum life_event event, int64_t time, uint32_t space,
                         struct image seen);

/**
 * Notes that a mapped image proved, at its last event, to be another build than at the one before.
 * Which of them ran in between is not known. Returns the new build, which has no identity yet.
 */
uint32_t images_split(struct images *images, uint32_t space, uint32_t number);

/** Clears a range as mmap() does, leaving what lies on either side of it. */
void images_unmap(struct images *images, int64_t time, uint32_t space, uint64_t base,
                  uint64_t size);

/** Loads in a new process all that its parent has. */
void images_inherit(struct images *images, int64_t time, uint32_t parent, uint32_t child);

/** Ends the first pass. */
void images_start_replay(struct images *images);

/** Moves a space on to `time`. Returns a number that no other space or set of images shares. */
uint32_t images_replay_to(struct images *images, uint32_t space, int64_t time);

/** The image that holds `address` as things now stand, in either pass, or 0. */
uint32_t images_find(const struct images *images, uint32_t space, uint64_t address);

/** The image that held `address` at `time`, or 0. For the second pass; it looks at every image. */
uint32_t images_find_at(const struct images *images, uint32_t space, uint64_t address,
                        int64_t time);
