#include "trace/perf/build_cache.h"

#include "index/identity.h"

#include <sys/stat.h>

static bool is_file(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISREG(facts.st_mode);
}

const char *perf_cached_file(struct arena *arena, const char *build_id, const char *name)
{
    const char *folder = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
    struct debug_id id;
    if ((!folder && !home) || !debug_id_parse(bytes_of(build_id), &id) || id.kind != DEBUG_ID_ELF)
        return NULL;
    const char *path =
        arena_printf(arena, "%s%s/.build-id/%.2s/%s%s%s", folder ?: home, folder ? "" : "/.debug",
                     id.text, id.text + 2, *name ? "/" : "", name);
    return is_file(path) ? path : NULL;
}

void perf_find_build(struct arena *arena, const char *recorded_path, const char *build_id,
                     perf_path_list *paths)
{
    // Older versions keep the file where newer ones keep a folder.
    static const char *const names[] = {"elf", "vdso", "", "debug"};
    if (*recorded_path == '/' && is_file(recorded_path))
        VECTOR_PUSH(paths, recorded_path);
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        const char *copy = perf_cached_file(arena, build_id, names[i]);
        if (copy)
            VECTOR_PUSH(paths, copy);
    }
}
