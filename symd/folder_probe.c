#include "symd/folder_probe.h"

#include "base/file.h"
#include "base/text.h"
#include "index/outcome.h"

#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

#define SAMPLE_LIMIT 1000 // Of a folder's names, from which its layout is told.
#define NOTABLE_LATENCY (10 * MILLISECOND)
#define MOUNT_ADVICE "check the mount; until it is back, take it out of the path"

struct folder_probe {
    struct folders *folders;
    struct sources *sources;
    const struct source *source;
    struct module_key module;
    bool is_filled;

    enum symbol_status status;
    struct error text;
    const char *advice; // NULL if all is well.
    int64_t latency;
    char file[PATH_MAX];
};

struct contents {
    bool has_any, has_two_tiers, has_store_entries, has_loose_files;
};

static bool is_symbol_name(struct bytes name)
{
    static const char *const suffixes[] = {".pdb", ".dll", ".exe", ".sys", ".so", ".debug"};
    bool is = false;
    for (size_t i = 0; i < ARRAY_COUNT(suffixes); i++)
        is |= text_ends_with_any_case(name, suffixes[i]);
    return is;
}

static struct contents sample(const char *path)
{
    struct contents contents = {0};
    DIR *folder = opendir(path);
    if (!folder)
        return contents;
    AUTO_FREE char *marker = memory_printf("%s/index2.txt", path);
    contents.has_two_tiers = access(marker, F_OK) == 0;
    const struct dirent *entry;
    for (size_t i = 0; i < SAMPLE_LIMIT && (entry = readdir(folder)); i++) {
        struct bytes name = bytes_of(entry->d_name);
        contents.has_any |= entry->d_name[0] != '.';
        contents.has_two_tiers |= text_equal_any_case(name, "index2.txt");
        AUTO_FREE char *child = memory_printf("%s/%s", path, entry->d_name);
        struct stat facts;
        if (is_symbol_name(name) && stat(child, &facts) == 0)
            *(S_ISDIR(facts.st_mode) ? &contents.has_store_entries : &contents.has_loose_files) =
                true;
    }
    closedir(folder);
    return contents;
}

static void judge_layout(struct folder_probe *probe, const char *path)
{
    struct contents contents = sample(path);
    const char *layout = contents.has_two_tiers       ? "a two-tier store"
                         : contents.has_store_entries ? "a store"
                         : contents.has_loose_files   ? "a folder of loose files"
                         : contents.has_any           ? "a folder with no symbol files at its top"
                                                      : "an empty folder";
    error_set(&probe->text, "%s", layout);
    if (probe->source->kind == SOURCE_STORE && !probe->is_filled && contents.has_loose_files &&
        !contents.has_store_entries && !contents.has_two_tiers)
        probe->advice = "srv* looks only at NAME/ID/NAME; name the folder without srv*";
}

static void judge_filling(struct folder_probe *probe, const char *path)
{
    struct error layout = probe->text, why;
    if (file_check_writable(path, &why) == STATUS_OK) {
        error_set(&probe->text, "%s; it can be filled", layout.message);
        return;
    }
    probe->status = FAIL(&probe->text, SYMBOLS_DENIED, "%s; it cannot be filled: %s",
                         layout.message, why.message);
    probe->advice = "make it writable, or give it an element of its own to only read it";
}

static void find_module(struct folder_probe *probe)
{
    found_files files = {0};
    struct error ignored; // The module's own search reports it.
    if (folders_search(probe->folders, probe->sources, probe->source, &probe->module, "", &ignored,
                       &files) == STATUS_OK &&
        files.count > 0)
        snprintf(probe->file, sizeof(probe->file), "%s", files.items[0].path);
    found_files_clear(&files);
}

static void run(void *state)
{
    struct folder_probe *probe = state;
    AUTO_FREE char *path = NULL;
    int64_t start = monotonic_now();
    enum status status =
        folders_locate(probe->folders, probe->sources, probe->source, &probe->text, &path);
    probe->latency = monotonic_now() - start;
    if (status == STATUS_OK) {
        judge_layout(probe, path);
        find_module(probe);
    } else if (status != STATUS_NOT_FOUND) {
        probe->status = SYMBOLS_UNREACHABLE;
        probe->advice = status == STATUS_TIMED_OUT ? MOUNT_ADVICE : "check that you may read it";
    } else if (probe->is_filled) {
        error_set(&probe->text, "it does not exist yet");
    } else {
        probe->status = FAIL(&probe->text, SYMBOLS_NOT_FOUND, "there is no such folder");
        probe->advice = "check its spelling, and that it is mounted";
    }
    if (probe->is_filled && !probe->advice)
        judge_filling(probe, path);
    sources_release(&probe->sources);
}

struct errand *folder_probe_start(struct folders *folders, struct sources *sources,
                                  const struct source *source, const struct module_key *module,
                                  bool is_filled)
{
    struct folder_probe probe = {.folders = folders,
                                 .sources = sources_retain(sources),
                                 .source = source,
                                 .module = *module,
                                 .is_filled = is_filled,
                                 .status = SYMBOLS_FOUND};
    return errand_start(run, &probe, sizeof(probe));
}

struct wire_check folder_probe_finish(struct errand *errand, struct deadline deadline,
                                      struct arena *arena, const char **file)
{
    struct folder_probe probe = {
        .status = SYMBOLS_UNREACHABLE, .text = {"it does not answer"}, .advice = MOUNT_ADVICE};
    (void)!errand_finish(errand, deadline, &probe);
    *file = arena_text(arena, bytes_of(probe.file));
    return (struct wire_check){
        .health = probe.advice ? HEALTH_PROBLEM : HEALTH_OK,
        .status = symbol_status_name(probe.status),
        .text = arena_text(arena, bytes_of(probe.text.message)),
        .advice = probe.advice ?: "",
        .place = "",
        .latency = probe.latency >= NOTABLE_LATENCY ? probe.latency : 0,
    };
}
