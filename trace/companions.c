#include "trace/companions.h"

#include "base/text.h"
#include "index/identity.h"

#include <dirent.h>
#include <strings.h>
#include <unistd.h>

static bool is_symbol_file(struct bytes name)
{
    static const char *const suffixes[] = {".pdb", ".pd_", ".sym", ".dll", ".exe", ".sys"};
    for (size_t i = 0; i < ARRAY_COUNT(suffixes); i++) {
        if (text_ends_with_any_case(name, suffixes[i]))
            return true;
    }
    return false;
}

void companions_add_member(struct trace_input *input, const char *path, const char *member)
{
    if (is_symbol_file(bytes_of(member)))
        VECTOR_PUSH(&input->companions,
                    (struct companion_file){arena_text(&input->arena, bytes_of(path)),
                                            arena_text(&input->arena, bytes_of(member))});
}

// An unzipped PerfView trace has "symbols", and one that was never zipped has "TRACE.NGENPDB".
static bool is_store(struct bytes name, const char *trace_name)
{
    static const char suffix[] = ".NGENPDB";
    if (!text_ends_with_any_case(name, suffix))
        return text_equal_any_case(name, "symbols");
    // PerfView names it with the trace's extension or without.
    return strncasecmp((const char *)name.data, trace_name, name.size - strlen(suffix)) == 0;
}

void companions_add_neighbours(struct trace_input *input, const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *trace_name = slash ? slash + 1 : path;
    AUTO_FREE char *folder =
        slash ? memory_printf("%.*s", (int)(trace_name - path), path) : memory_copy_text("./");
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct bytes name = bytes_of(entry->d_name);
        bool is_file = is_symbol_file(name) && entry->d_type != DT_DIR;
        if (!is_file && (entry->d_type == DT_REG || !is_store(name, trace_name)))
            continue;
        const char *found = arena_printf(&input->arena, "%s%s", folder, entry->d_name);
        if (is_file)
            VECTOR_PUSH(&input->companions, (struct companion_file){found, NULL});
        else
            VECTOR_PUSH(&input->companion_stores, found);
    }
    closedir(listing);
}

// In a store's layout the folder tells which build a file is, without reading it.
static bool is_filed_as_another(struct bytes path, struct bytes name, const char *debug_id)
{
    if (path.size == name.size)
        return false;
    struct bytes folder = text_base_name((struct bytes){path.data, path.size - name.size - 1});
    struct debug_id filed;
    return debug_id && debug_id_parse(folder, &filed) && strcmp(filed.text, debug_id) != 0;
}

static bool is_listed(const companion_list *list, const struct companion_file *file)
{
    VECTOR_FOR (listed, list) {
        if (!listed->member && !file->member && strcmp(listed->path, file->path) == 0)
            return true;
    }
    return false;
}

// Tools spell a key as Microsoft's debuggers do, or with the id or all of it in lower case.
static const char *find_in_store(struct trace_input *input, const char *store, const char *name,
                                 const char *id)
{
    if (!is_symbol_file(bytes_of(name)) || strchr(name, '/'))
        return NULL;
    SCOPED(buffer_deinit) struct buffer lower_name = {0};
    SCOPED(buffer_deinit) struct buffer lower_id = {0};
    text_add_lower(&lower_name, bytes_of(name));
    text_add_lower(&lower_id, bytes_of(id));
    const char *spellings[][2] = {{name, id},
                                  {name, buffer_text(&lower_id)},
                                  {buffer_text(&lower_name), buffer_text(&lower_id)}};
    for (size_t i = 0; i < ARRAY_COUNT(spellings); i++) {
        const char *path = arena_printf(&input->arena, "%s/%s/%s/%s", store, spellings[i][0],
                                        spellings[i][1], spellings[i][0]);
        if (access(path, F_OK) == 0)
            return path;
    }
    return NULL;
}

static void add_named(const struct trace_input *input, const char *wanted, const char *debug_id,
                      companion_list *found)
{
    VECTOR_FOR (file, &input->companions) {
        struct bytes path = bytes_of(file->member ?: file->path);
        struct bytes name = text_base_name(path);
        if (text_equal_any_case(name, wanted) && !is_listed(found, file) &&
            !(file->member && is_filed_as_another(path, name, debug_id)))
            VECTOR_PUSH(found, *file);
    }
}

static void add_pdb_in_any_form(const struct trace_input *input, const char *name,
                                const char *debug_id, companion_list *found)
{
    static const char *const suffixes[] = {".pdb", ".pd_", ".sym"};
    int stem = (int)((strrchr(name, '.') ?: strchr(name, '\0')) - name);
    for (size_t i = 0; i < ARRAY_COUNT(suffixes); i++) {
        AUTO_FREE char *form = memory_printf("%.*s%s", stem, name, suffixes[i]);
        add_named(input, form, debug_id, found);
    }
}

static void add_from_stores(struct trace_input *input, const char *name, const char *id,
                            companion_list *found)
{
    VECTOR_FOR (store, &input->companion_stores) {
        struct companion_file file = {find_in_store(input, *store, name, id), NULL};
        if (file.path && !is_listed(found, &file))
            VECTOR_PUSH(found, file);
    }
}

void companions_find(struct trace_input *input, const char *debug_file, const char *debug_id,
                     const char *code_file, companion_list *found)
{
    if (text_ends_with_any_case(bytes_of(debug_file), ".pdb"))
        add_pdb_in_any_form(input, debug_file, debug_id, found);
    else
        add_named(input, debug_file, debug_id, found);
    add_from_stores(input, debug_file, debug_id, found);
    add_named(input, code_file, debug_id, found);
}

void companions_find_by_image(struct trace_input *input, const char *code_file, const char *code_id,
                              companion_list *found)
{
    add_named(input, code_file, NULL, found);
    add_from_stores(input, code_file, code_id, found);
    add_pdb_in_any_form(input, code_file, NULL, found);
}
