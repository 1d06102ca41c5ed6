#include "symd/convert.h"

#include "base/text.h"
#include "objfile/breakpad.h"
#include "objfile/elf.h"
#include "objfile/pe.h"
#include "pdb/pdb.h"

struct format {
    enum status (*identify)(struct bytes file, struct error *err, struct debug_id *id);
    enum status (*read)(struct bytes file, struct index_builder *builder, struct error *err);
    // In place of `read`, for a format that refers to files near its own.
    enum status (*read_at)(struct bytes file, const char *path, struct index_builder *builder,
                           struct error *err);
};

static enum status recognise(struct bytes file, struct error *err, struct format *format)
{
    struct bytes start = text_trim((struct bytes){file.data, MIN(file.size, 256)});
    if (file.size == 0)
        return FAIL(err, STATUS_MALFORMED, "the file is empty");
    if (bytes_start_with(start, bytes_of("<")))
        return FAIL(err, STATUS_MALFORMED, "it is a web page, not a symbol file");
    if (bytes_start_with(file, bytes_of("\177ELF")))
        *format = (struct format){elf_identify, .read_at = elf_read};
    else if (bytes_start_with(file, bytes_of("MZ")))
        *format = (struct format){pe_identify, .read = pe_read};
    else if (breakpad_recognise(file))
        *format = (struct format){breakpad_identify, .read = breakpad_read};
    else
        *format = (struct format){pdb_identify, .read = pdb_read};
    return STATUS_OK;
}

static enum status identify_image(struct bytes file, const struct debug_id *wanted,
                                  struct error *err, struct debug_id *id)
{
    struct code_id code;
    TRY((code_id_is_checksum(wanted->text) ? pe_checksum_id : pe_code_id)(file, err, &code));
    return code_id_parse(bytes_of(code.text), id) ? STATUS_OK
                                                  : FAIL(err, STATUS_MALFORMED, "it has no size");
}

bool convert_recognise(struct bytes head)
{
    static const char *const starts[] = {"\177ELF", "MZ", "Microsoft C/C++ ", "Microsoft MSFZ",
                                         "BSJB"};
    for (size_t i = 0; i < ARRAY_COUNT(starts); i++) {
        if (bytes_start_with(head, bytes_of(starts[i])))
            return true;
    }
    return breakpad_recognise(head);
}

enum status convert_identify(struct bytes file, struct error *err, struct debug_id *id,
                             struct buffer *name)
{
    struct format format;
    TRY(recognise(file, err, &format));
    if (!convert_recognise(file))
        return FAIL(err, STATUS_UNSUPPORTED, "it holds no symbol file");
    if (format.read == pe_read)
        return identify_image(file, &(struct debug_id){0}, err, id);
    if (format.read == breakpad_read) {
        name->size = 0;
        breakpad_add_module_name(file, name);
    }
    TRY(format.identify(file, err, id));
    return id->kind != DEBUG_ID_NONE
               ? STATUS_OK
               : FAIL(err, STATUS_UNSUPPORTED, "it has no id by which it could be found");
}

enum status convert_to_index(struct bytes file, const char *path, const struct debug_id *wanted,
                             int fd, struct error *err)
{
    struct format format;
    TRY(recognise(file, err, &format));
    struct debug_id id;
    TRY(wanted->kind == DEBUG_ID_IMAGE ? identify_image(file, wanted, err, &id)
                                       : format.identify(file, err, &id));
    struct debug_id shortened = debug_id_for_breakpad(wanted);
    bool is_shortened = wanted->kind == DEBUG_ID_ELF && format.read == breakpad_read &&
                        debug_id_equal(&id, &shortened);
    if (wanted->kind != DEBUG_ID_NONE && !is_shortened && !debug_id_equal(&id, wanted))
        return FAIL(err, STATUS_MISMATCHED, "it is of another build: its id is %s, not %s",
                    id.kind == DEBUG_ID_NONE ? "missing" : id.text, wanted->text);
    SCOPED(index_builder_destroy) struct index_builder *builder = index_builder_create();
    TRY(format.read ? format.read(file, builder, err) : format.read_at(file, path, builder, err));
    if (is_shortened)
        index_builder_set_id(builder, wanted);
    return index_builder_write(builder, fd, err);
}
