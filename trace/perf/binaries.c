#include "base/file.h"
#include "objfile/elf.h"
#include "trace/perf/build_cache.h"
#include "trace/perf/machine.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

/** A file on this machine. */
struct binary {
    struct debug_id id; // Of no kind unless it is an ELF file.
    struct code_layout code;
    struct perf_inode inode;
    int64_t written_at, changed_at;
    bool has_links;
};

/** What a mapping turned out to be. */
struct verdict {
    uint32_t build_id, placement;
    uint64_t bias;
};

struct path_use {
    struct perf_inode inode;
    bool is_shared; // By several files, in turn or in different containers.
};

struct identifier {
    const struct perf_machine *machine;
    struct path_use *uses; // By path.
    struct arena arena;
    struct pool opened, questions;
    VECTOR(struct binary) binaries; // By `opened`.
};

static void identifier_deinit(struct identifier *job)
{
    free(job->uses);
    arena_deinit(&job->arena);
    pool_deinit(&job->opened);
    pool_deinit(&job->questions);
    VECTOR_FREE(&job->binaries);
}

static struct binary read_binary(const char *path)
{
    AUTO_CLOSE int fd = -1;
    SCOPED(file_unmap) struct bytes contents = {0};
    struct error ignored;
    struct elf_summary summary;
    struct stat facts;
    uint64_t size;
    if (*path != '/' || file_open_regular(path, &ignored, &fd, &size) != STATUS_OK ||
        fstat(fd, &facts) != 0 || file_map(fd, &ignored, &contents) != STATUS_OK ||
        elf_summarise(contents, &ignored, &summary) != STATUS_OK)
        return (struct binary){0};
    long generation = 0; // Not every file system tells it.
    ioctl(fd, FS_IOC_GETVERSION, &generation);
    return (struct binary){
        .id = summary.id,
        .code = summary.code,
        .inode = {facts.st_dev, facts.st_ino, (uint32_t)generation},
        .written_at = perf_nanoseconds(facts.st_mtim),
        .changed_at = perf_nanoseconds(facts.st_ctim),
        .has_links = facts.st_nlink > 1,
    };
}

static struct binary binary_at(struct identifier *job, const char *path)
{
    uint32_t number = pool_intern(&job->opened, bytes_of(path));
    if (number >= job->binaries.count) {
        VECTOR_PAD_TO(&job->binaries, (size_t)number + 1);
        job->binaries.items[number] = read_binary(path);
    }
    return job->binaries.items[number];
}

static bool have_generations(struct perf_inode left, struct perf_inode right)
{
    return left.generation != 0 && right.generation != 0;
}

static bool inodes_differ(struct perf_inode left, struct perf_inode right)
{
    return left.number != right.number ||
           (have_generations(left, right) && left.generation != right.generation);
}

static bool is_what_ran(const struct perf_machine *machine, const struct perf_mapping *mapping,
                        const struct binary *binary)
{
    // The link that perf makes for its cache counts as a change.
    int64_t changed_at = binary->has_links ? binary->written_at : binary->changed_at;
    return binary->id.kind != DEBUG_ID_NONE && !inodes_differ(mapping->inode, binary->inode) &&
           (have_generations(mapping->inode, binary->inode) ||
            (mapping->inode.device == binary->inode.device && !machine->is_other_host)) &&
           changed_at <= machine->started_at + mapping->time;
}

// perf lists the build that it finds at a path when the recording ends.
static bool was_rebuilt_meanwhile(const struct perf_machine *machine,
                                  const struct perf_mapping *mapping, const struct binary *binary)
{
    return binary->written_at > machine->started_at + mapping->time &&
           binary->written_at <= machine->started_at + machine->decoder->now;
}

static struct debug_id find_id(struct identifier *job, const struct perf_mapping *mapping,
                               const char *path)
{
    const struct perf_decoder *decoder = job->machine->decoder;
    struct debug_id id = {0};
    if (debug_id_parse(pool_bytes(&decoder->trace->text, mapping->build_id), &id))
        return id;
    struct binary binary = binary_at(job, path);
    struct perf_listed_build listed = perf_header_build(decoder->header, mapping->path);
    bool is_doubtful = listed.is_ambiguous || job->uses[mapping->path].is_shared ||
                       (debug_id_equal(&listed.id, &binary.id) &&
                        was_rebuilt_meanwhile(job->machine, mapping, &binary));
    if (listed.id.kind != DEBUG_ID_NONE && !is_doubtful)
        return listed.id;
    return is_what_ran(job->machine, mapping, &binary) ? binary.id : (struct debug_id){0};
}

static struct verdict identify(struct identifier *job, const struct perf_mapping *mapping)
{
    const struct perf_decoder *decoder = job->machine->decoder;
    struct pool *text = &decoder->trace->text;
    const char *path = pool_text(&decoder->header->paths, mapping->path);
    struct debug_id id = find_id(job, mapping, path);
    if (id.kind == DEBUG_ID_NONE)
        return (struct verdict){0};

    struct verdict verdict = {.build_id = pool_intern(text, bytes_of(id.text))};
    struct placement placement = placement_of_mapping(mapping->range);
    AUTO_VECTOR perf_path_list candidates = {0};
    perf_find_build(&job->arena, path, id.text, &candidates);
    VECTOR_FOR (candidate, &candidates) {
        struct binary binary = binary_at(job, *candidate);
        if (debug_id_equal(&binary.id, &id) &&
            placement_find_bias(placement.text, &binary.code, &verdict.bias))
            return verdict;
    }
    verdict.bias = 0;
    verdict.placement = pool_intern(text, bytes_of(placement.text));
    return verdict;
}

static void find_shared_paths(const struct perf_decoder *decoder, struct path_use *uses)
{
    VECTOR_FOR (mapping, &decoder->mappings) {
        struct path_use *use = &uses[mapping->path];
        if (mapping->inode.number == 0)
            continue;
        use->is_shared |= use->inode.number != 0 && inodes_differ(use->inode, mapping->inode);
        if (use->inode.generation == 0)
            use->inode = mapping->inode;
    }
}

// Most mappings repeat another process's, and get its number. Their times differ, but the first is
// the strictest test of a file that has changed since.
static uint32_t number_question(struct identifier *job, const struct perf_mapping *mapping)
{
    const uint64_t key[] = {map_pair(mapping->path, mapping->build_id),
                            mapping->range.offset,
                            mapping->range.size,
                            mapping->inode.device,
                            mapping->inode.number,
                            mapping->inode.generation};
    return pool_intern(&job->questions, (struct bytes){(const uint8_t *)key, sizeof(key)});
}

void perf_identify_binaries(const struct perf_machine *machine)
{
    const struct perf_decoder *decoder = machine->decoder;
    struct images *images = &decoder->trace->images;
    SCOPED(identifier_deinit)
    struct identifier job = {
        .machine = machine,
        .uses = NEW_ARRAY(struct path_use, pool_id_limit(&decoder->header->paths)),
    };
    find_shared_paths(decoder, job.uses);
    AUTO_VECTOR VECTOR(struct verdict) verdicts = {0};
    VECTOR_PAD_TO(&verdicts, 1); // Questions count from 1.
    for (size_t i = 1; i < images->all.count; i++) {
        struct image *image = &images->all.items[i];
        const struct perf_mapping *mapping = &decoder->mappings.items[image->mapping];
        if (mapping->is_kernel)
            continue;
        uint32_t question = number_question(&job, mapping);
        if (question == verdicts.count)
            VECTOR_PUSH(&verdicts, identify(&job, mapping));
        const struct verdict *verdict = &verdicts.items[question];
        image->build_id = verdict->build_id;
        image->placement = verdict->placement;
        image->origin += verdict->bias;
    }
    images->has_identities = true;
}
