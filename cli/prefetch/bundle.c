#include "cli/prefetch/bundle.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/outputs.h"
#include "cli/prefetch/deflater.h"
#include "cli/prefetch/manifest.h"
#include "objfile/breakpad.h"
#include "objfile/elf.h"
#include "objfile/pe.h"
#include "pdb/msfz.h"
#include "symd/unpack.h"

#include <ctype.h>
#include <strings.h>

// Every member has this time, noon on 1 January 2000, so that equal files give equal bundles.
#define DOS_TIME (12 << 11)
#define DOS_DATE (20 << 9 | 1 << 5 | 1)
#define MEMBER_MODE ((uint32_t)(S_IFREG | 0644) << 16)

struct member {
    const char *name;
    const struct pinned_file *file;
    uint64_t size;
};

struct bundle {
    VECTOR(struct member) members;
    struct buffer contents; // The text of symd-bundle.txt.
    struct arena arena;
    struct packing packing;
    zip_t *archive;
};

static volatile sig_atomic_t caught_signal;

static void bundle_deinit(struct bundle *bundle)
{
    if (bundle->archive)
        zip_discard(bundle->archive);
    VECTOR_FREE(&bundle->members);
    buffer_deinit(&bundle->contents);
    arena_deinit(&bundle->arena);
}

enum status bundle_check_path(const char *path, struct cli_operands inputs, struct error *err)
{
    struct stat facts;
    if (!*path || strcmp(path, "-") == 0 || (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode)))
        return FAIL(err, STATUS_USAGE, "--bundle needs the name of a file, and '%s' is none", path);
    return outputs_check_writable(path, inputs, err);
}

static void name_breakpad_file(const struct module_key *key, struct buffer *out)
{
    buffer_printf(out, "%s/", key->name);
    for (const char *digit = key->id.text; *digit; digit++)
        buffer_add_u8(out, (uint8_t)toupper(*digit));
    size_t stem = strlen(key->name);
    stem -= text_ends_with_any_case(bytes_of(key->name), ".pdb") ? strlen(".pdb") : 0;
    buffer_printf(out, "/%.*s.sym", (int)stem, key->name);
}

static void name_elf_file(const struct module_key *key, bool has_dwarf, struct buffer *out)
{
    const char *name = has_dwarf ? "_.debug" : key->name;
    buffer_printf(out, "%s/", name);
    manifest_add_build_id(out, has_dwarf ? MANIFEST_ELF_DEBUG : MANIFEST_ELF_IMAGE, key->id.text);
    buffer_printf(out, "/%s", name);
}

// The cache files everything as NAME/ID/NAME, but debuggers go by the name to tell the format.
static void name_member(const struct module_key *key, struct bytes file, struct buffer *out)
{
    struct elf_summary elf;
    struct code_id code_id;
    struct error ignored;
    if (breakpad_recognise(file)) {
        name_breakpad_file(key, out);
    } else if (key->id.kind == DEBUG_ID_ELF && elf_summarise(file, &ignored, &elf) == STATUS_OK) {
        name_elf_file(key, elf.has_dwarf, out);
    } else if (code_id_is_checksum(key->id.text) &&
               pe_code_id(file, &ignored, &code_id) == STATUS_OK) {
        buffer_printf(out, "%s/%s/%s", key->name, code_id.text, key->name);
    } else {
        buffer_printf(out, "%s/%s/%s%s", key->name, key->id.text,
                      msfz_is_signed(file) ? "msfz0/" : "", key->name);
        if (unpack_is_cabinet(file))
            out->data[out->size - 1] = '_';
    }
}

static enum status list_member(struct bundle *bundle, const struct pinned_file *file,
                               struct error *err)
{
    AUTO_CLOSE int fd = -1;
    struct member member = {.file = file};
    TRY(file_open_regular(file->path, err, &fd, &member.size));
    SCOPED(file_unmap) struct bytes contents = {0};
    TRY(file_map(fd, err, &contents));
    SCOPED(buffer_deinit) struct buffer name = {0};
    name_member(&file->key, contents, &name);
    member.name = arena_text(&bundle->arena, buffer_bytes(&name));
    VECTOR_PUSH(&bundle->members, member);
    return STATUS_OK;
}

// Of members with one name the first is packed, so a stripped copy comes last.
static int by_name(const void *left_item, const void *right_item)
{
    const struct member *left = left_item, *right = right_item;
    return strcasecmp(left->name, right->name)
               ?: COMPARE(right->size, left->size) ?: strcmp(left->file->key.name, right->file->key.name) ?: strcmp(left->file->key.id.text, right->file->key.id.text);
}

// Takes `source` over.
static enum status add_source(zip_t *archive, const char *name, zip_source_t *source,
                              struct error *err)
{
    zip_int64_t index = source ? zip_file_add(archive, name, source, ZIP_FL_ENC_GUESS) : -1;
    if (index < 0)
        zip_source_free(source);
    if (index < 0 || zip_file_set_dostime(archive, (uint64_t)index, DOS_TIME, DOS_DATE, 0) != 0 ||
        zip_file_set_external_attributes(archive, (uint64_t)index, 0, ZIP_OPSYS_UNIX,
                                         MEMBER_MODE) != 0)
        return FAIL(err, STATUS_SYSTEM, "%s: %s", name, zip_strerror(archive));
    return STATUS_OK;
}

static enum status add_members(struct bundle *bundle, struct error *err)
{
    zip_t *archive = bundle->archive;
    struct buffer *text = &bundle->contents;
    buffer_add_text(text, "symd bundle 1\n");
    VECTOR_FOR (member, &bundle->members) {
        text_add_clean(text, bytes_of(member->file->key.name));
        buffer_printf(text, "/%s\t", member->file->key.id.text);
        text_add_clean(text, bytes_of(member->name));
        buffer_add_u8(text, '\n');
    }
    TRY(add_source(archive, "symd-bundle.txt",
                   zip_source_buffer(archive, text->data, text->size, 0), err));
    TRY(add_source(archive, "pingme.txt", zip_source_buffer(archive, "", 0, 0), err));
    VECTOR_FOR (member, &bundle->members) {
        // One file can be pinned under several keys.
        if (member > bundle->members.items && strcasecmp(member[-1].name, member->name) == 0)
            continue;
        bundle->packing.total += member->size;
        TRY(add_source(archive, member->name,
                       deflater_create(archive, member->file->path, member->size, &bundle->packing),
                       err));
    }
    return STATUS_OK;
}

static void note_signal(int number)
{
    caught_signal = number;
}

// libzip writes a temporary file and renames it. An interruption waits for that to be removed.
static enum status pack(struct bundle *bundle, struct error *err)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    sighandler_t before[ARRAY_COUNT(signals)];
    for (size_t i = 0; i < ARRAY_COUNT(signals); i++) {
        if ((before[i] = signal(signals[i], note_signal)) == SIG_IGN)
            signal(signals[i], SIG_IGN);
    }
    bool is_written = zip_close(bundle->archive) == 0;
    for (size_t i = 0; i < ARRAY_COUNT(signals); i++)
        signal(signals[i], before[i]);
    if (caught_signal)
        raise(caught_signal);
    if (!is_written)
        return FAIL(err, STATUS_SYSTEM, "%s", zip_strerror(bundle->archive));
    bundle->archive = NULL;
    return STATUS_OK;
}

static enum status write_archive(const char *path, const struct fetched *fetched, struct error *err)
{
    SCOPED(bundle_deinit) struct bundle bundle = {.packing.stop = &caught_signal};
    VECTOR_FOR (file, &fetched->files)
        TRY(list_member(&bundle, *file, err));
    VECTOR_FOR (file, &fetched->neighbours)
        TRY(list_member(&bundle, file, err));
    VECTOR_SORT(&bundle.members, by_name);
    int code;
    if (!(bundle.archive = zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, &code)))
        return FAIL(err, STATUS_SYSTEM, "%m");
    TRY(add_members(&bundle, err));
    return pack(&bundle, err);
}

enum status bundle_write(const char *path, const struct fetched *fetched, struct error *err)
{
    AUTO_FREE char *real = realpath(path, NULL);
    enum status status = write_archive(real ?: path, fetched, err);
    if (status != STATUS_OK)
        error_prefix(err, "cannot write %s", path);
    return status;
}
