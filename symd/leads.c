#include "symd/leads.h"

#include "base/text.h"

#include <ctype.h>

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

void leads_by_id(const struct module_key *symbols, lead_list *leads)
{
    if (symbols->id.kind == DEBUG_ID_ELF)
        VECTOR_PUSH(leads, memory_printf(SYSTEM_DEBUG_FOLDER "/.build-id/%.2s/%s.debug",
                                         symbols->id.text, symbols->id.text + 2));
}

// Takes `path` over.
static void add_once(lead_list *leads, const char *image, char *path)
{
    bool is_new = strcmp(path, image) != 0;
    VECTOR_FOR (known, leads)
        is_new &= strcmp(*known, path) != 0;
    if (is_new)
        VECTOR_PUSH(leads, path);
    else
        free(path);
}

// Windows ignores letter case, so the file beside an image may not be spelled as the image says.
static void add_in_other_cases(const char *path, int folder, const char *name, lead_list *leads)
{
    const char *dot = strrchr(path + folder, '.') ?: strchr(path, '\0');
    char *twin = memory_printf("%.*s.pdb", (int)(dot - path), path);
    char *upper = memory_printf("%.*s%s", folder, path, name), *lower = memory_copy_text(upper);
    for (size_t at = (size_t)folder; upper[at]; at++) {
        upper[at] = (char)toupper((unsigned char)upper[at]);
        lower[at] = (char)tolower((unsigned char)lower[at]);
    }
    if (text_equal_any_case(bytes_of(twin + folder), name))
        add_once(leads, path, twin);
    else
        free(twin);
    add_once(leads, path, lower);
    add_once(leads, path, upper);
}

void leads_near_image(const char *path, const struct module_key *symbols, lead_list *leads)
{
    const char *name = symbols->name, *slash = strrchr(path, '/');
    int folder = slash ? (int)(slash + 1 - path) : 0;
    add_once(leads, path, memory_printf("%.*s%s", folder, path, name));
    if (symbols->id.kind != DEBUG_ID_ELF) {
        add_in_other_cases(path, folder, name, leads);
        return;
    }
    add_once(leads, path, memory_printf("%.*s.debug/%s", folder, path, name));
    add_once(leads, path, memory_printf(SYSTEM_DEBUG_FOLDER "%.*s%s", folder, path, name));
}
