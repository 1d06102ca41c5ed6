#include "cli/doctor_module.h"

#include "base/errand.h"
#include "base/file.h"
#include "base/text.h"
#include "cache/key.h"
#include "cli/prefetch/inputs.h"
#include "pdb/pdb.h"

#include <stdio.h>

#define WHAT_IS_TAKEN                                                                              \
    "NAME/ID, such as game.pdb/3F2A6C1D9B8E4F70A1B2C3D4E5F607181, or a PDB, PE or ELF file"

struct file_look {
    char path[PATH_MAX];
    enum status status;
    struct error err;
    struct module_key key;
};

// An image's key and a short build id can look alike, and then the name decides.
static bool parse_id(struct bytes name, struct bytes text, struct debug_id *id)
{
    bool may_be_image = text.size < 16 || text_ends_with_any_case(name, ".exe") ||
                        text_ends_with_any_case(name, ".dll");
    return (may_be_image && code_id_parse(text, id)) || debug_id_parse(text, id);
}

// A key is often pasted from a store or a log, as NAME\ID\NAME.
static bool parse_key(const char *operand, struct arena *arena, struct module_key *key)
{
    struct bytes name = {(const uint8_t *)operand, strcspn(operand, "/\\")};
    const char *rest = operand + name.size + (operand[name.size] != '\0');
    struct bytes id = {(const uint8_t *)rest, strcspn(rest, "/\\")};
    if (!module_key_set_name(key, arena_text(arena, name)) || !parse_id(name, id, &key->id))
        return false;
    return rest[id.size] == '\0' || rest[id.size + 1] == '\0' ||
           text_equal_any_case(name, rest + id.size + 1);
}

static bool take_key(const struct symd_module *module, struct module_key *key)
{
    if (debug_id_parse(bytes_of(module->debug_id), &key->id))
        return module_key_set_name(key,
                                   *module->debug_file ? module->debug_file : module->code_file);
    return module_key_set_name(key, module->code_file) &&
           code_id_parse(bytes_of(module->code_id), &key->id);
}

static enum status identify_pdb(const char *path, struct error *err, struct debug_id *id)
{
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    SCOPED(file_unmap) struct bytes file = {0};
    TRY(file_open_regular(path, err, &fd, &size));
    TRY(file_map(fd, err, &file));
    return pdb_identify(file, err, id);
}

static void look_at_file(void *state)
{
    struct file_look *look = state;
    if (identify_pdb(look->path, &look->err, &look->key.id) == STATUS_OK &&
        module_key_set_name(&look->key, look->path))
        return;
    SCOPED(wants_deinit) struct wants wants = {0};
    struct input_counts counts = {0};
    struct stat facts;
    bool is_read = stat(look->path, &facts) == 0 && S_ISREG(facts.st_mode) &&
                   inputs_read((struct cli_operands){(char *[]){look->path}, 1}, true, &look->err,
                               &wants, &counts) == STATUS_OK;
    if (!is_read || wants.modules.count != 1 || !take_key(wants.modules.items, &look->key))
        look->status = FAIL(&look->err, STATUS_USAGE,
                            "'%.400s' names no one module; give " WHAT_IS_TAKEN, look->path);
}

static enum status read_file(const char *path, struct deadline deadline, struct error *err,
                             struct module_key *key)
{
    struct file_look look = {0};
    snprintf(look.path, sizeof(look.path), "%s", path);
    if (!errand_finish(errand_start(look_at_file, &look, sizeof(look)), deadline, &look))
        return FAIL(err, STATUS_TIMED_OUT, "%s could not be read in time", path);
    *err = look.err;
    *key = look.key;
    return look.status;
}

enum status doctor_module_read(const char *operand, struct deadline deadline, struct arena *arena,
                               struct error *err, struct wire_module *module)
{
    struct module_key key;
    if (!parse_key(operand, arena, &key))
        TRY(read_file(operand, deadline, err, &key));
    const char *name = arena_text(arena, bytes_of(key.name));
    const char *id = arena_text(arena, bytes_of(key.id.text));
    *module = key.id.kind == DEBUG_ID_IMAGE
                  ? (struct wire_module){.code_file = name, .code_id = id}
                  : (struct wire_module){.debug_file = name, .debug_id = id};
    return STATUS_OK;
}
