#include "symd/leads.h"

#include "base/text.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

void leads_by_id(const struct module_key *symbols, lead_list *leads)
{
    if (symbols->id.kind == DEBUG_ID_ELF)
        VECTOR_PUSH(leads, memory_printf(SYSTEM_DEBUG_FOLDER "/.build-id/%.2s/%s.debug",
                                         symbols->id.text, symbols->id.text + 2));
}

void leads_near_image(const char *path, const struct module_key *symbols, lead_list *leads)
{
    const char *name = symbols->name,
               *image_name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    int folder = (int)(image_name - path);
    if (strcmp(name, image_name) != 0)
        VECTOR_PUSH(leads, memory_printf("%.*s%s", folder, path, name));
    if (symbols->id.kind == DEBUG_ID_ELF) {
        VECTOR_PUSH(leads, memory_printf("%.*s.debug/%s", folder, path, name));
        VECTOR_PUSH(leads, memory_printf(SYSTEM_DEBUG_FOLDER "%.*s%s", folder, path, name));
        return;
    }
    // Windows ignores letter case, so the file beside an image may not be spelled as it says.
    const char *dot = strrchr(image_name, '.');
    AUTO_FREE char *twin = memory_printf(
        "%.*s.pdb", (int)(dot ? (size_t)(dot - image_name) : strlen(image_name)), image_name);
    if (strcmp(twin, name) != 0 && text_equal_any_case(bytes_of(twin), name))
        VECTOR_PUSH(leads, memory_printf("%.*s%s", folder, path, twin));
}
