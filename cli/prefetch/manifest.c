#include "cli/prefetch/manifest.h"

#include "base/text.h"
#include "cache/key.h"
#include "index/placement.h"

#define STORED_BUILD_ID_DIGITS 40
#define PADDING "00000000"
#define LONGEST_USUAL_CODE_ID 15
#define QUOTED_SIZE 80
#define QUOTED(text) (int)MIN((text).size, QUOTED_SIZE), (text).data

static struct bytes unquoted(struct bytes field)
{
    field = text_trim(field);
    bool is_quoted = field.size >= 2 && field.data[0] == '"' && field.data[field.size - 1] == '"';
    return is_quoted ? text_trim((struct bytes){field.data + 1, field.size - 2}) : field;
}

// Fields are taken from the right, since a name may hold a comma.
static bool take_last_field(struct bytes *line, struct bytes *field)
{
    const uint8_t *comma = memrchr(line->data, ',', line->size);
    if (!comma)
        return false;
    *field = unquoted((struct bytes){comma + 1, (size_t)(line->data + line->size - comma - 1)});
    line->size = (size_t)(comma - line->data);
    return true;
}

static bool skip_prefix(struct bytes *text, const char *prefix)
{
    size_t size = strlen(prefix);
    if (!text_equal_any_case((struct bytes){text->data, MIN(text->size, size)}, prefix))
        return false;
    *text = (struct bytes){text->data + size, text->size - size};
    return true;
}

static bool parse_id(struct bytes name, struct bytes text, struct debug_id *id)
{
    if (skip_prefix(&text, MANIFEST_ELF_DEBUG) || skip_prefix(&text, MANIFEST_ELF_IMAGE)) {
        while (text.size > strlen(PADDING) && text_ends_with_any_case(text, PADDING))
            text.size -= strlen(PADDING);
        return debug_id_parse(text, id) && id->kind == DEBUG_ID_ELF;
    }
    // The id of a PDB 2.0 is spelled as a code id is.
    if (text_ends_with_any_case(name, ".pdb"))
        return code_id_parse(text, id) || (text.size > 32 && debug_id_parse(text, id));
    // With 16 digits it is a short build id, or the code id of an image of over 256 MiB.
    bool may_be_image = text.size <= LONGEST_USUAL_CODE_ID ||
                        text_ends_with_any_case(name, ".dll") ||
                        text_ends_with_any_case(name, ".exe");
    return may_be_image ? code_id_parse(text, id) : debug_id_parse(text, id);
}

enum status manifest_read_line(struct bytes line, struct wants *wants, struct error *err)
{
    line = text_trim(line);
    if (line.size == 0 || line.data[0] == '#')
        return STATUS_OK;
    struct bytes name = line, id, number;
    uint64_t ignored;
    if (!take_last_field(&name, &number) || !take_last_field(&name, &id) ||
        !text_parse_decimal(number, &ignored))
        return FAIL(err, STATUS_MALFORMED, "'%.*s' is not a manifest's line of NAME,ID,NUMBER",
                    QUOTED(line));
    name = unquoted(name);
    struct module_key key;
    AUTO_FREE char *path = memory_printf("%.*s", (int)name.size, name.data);
    if (!module_key_set_name(&key, path))
        return FAIL(err, STATUS_MALFORMED, "'%.*s' is not the name of a file", QUOTED(name));
    if (!parse_id(name, id, &key.id))
        return FAIL(err, STATUS_MALFORMED, "'%.*s' is not an id that %s can have", QUOTED(id),
                    key.name);
    if (key.id.kind == DEBUG_ID_IMAGE && !text_ends_with_any_case(name, ".pdb"))
        return wants_add(wants,
                         &(struct symd_module){.code_file = key.name, .code_id = key.id.text}, err);
    return wants_add(wants, &(struct symd_module){.debug_file = key.name, .debug_id = key.id.text},
                     err);
}

void manifest_add_build_id(struct buffer *out, const char *prefix, const char *build_id)
{
    buffer_printf(out, "%s%s", prefix, build_id);
    for (size_t digits = strlen(build_id); digits < STORED_BUILD_ID_DIGITS; digits++)
        buffer_add_u8(out, '0');
}

static bool is_new(struct pool *written, const char *name, const char *id)
{
    size_t fresh = pool_id_limit(written);
    return *name && *id && wants_intern_key(written, name, id) == fresh;
}

static void add_symbol_file(struct buffer *out, const char *name, const char *id)
{
    struct debug_id parsed;
    buffer_printf(out, "%s,", name);
    if (!text_ends_with_any_case(bytes_of(name), ".pdb") && debug_id_parse(bytes_of(id), &parsed) &&
        parsed.kind == DEBUG_ID_ELF)
        manifest_add_build_id(
            out, strcmp(name, "_.debug") == 0 ? MANIFEST_ELF_DEBUG : MANIFEST_ELF_IMAGE, id);
    else
        buffer_add_text(out, id);
    buffer_add_text(out, ",1\n");
}

size_t manifest_write(const struct wants *wants, struct buffer *out)
{
    SCOPED(pool_deinit) struct pool written = {0};
    size_t left_out = 0;
    VECTOR_FOR (module, &wants->modules) {
        if (is_new(&written, module->debug_file, module->debug_id))
            add_symbol_file(out, module->debug_file, module->debug_id);
        bool has_image_key = *module->code_id && !code_id_is_checksum(module->code_id) &&
                             !placement_is(module->code_id);
        if (has_image_key && is_new(&written, module->code_file, module->code_id))
            buffer_printf(out, "%s,%s,2\n", module->code_file, module->code_id);
        left_out += !*module->debug_id && !has_image_key;
    }
    return left_out;
}
