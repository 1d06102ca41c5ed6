#include "trace/gpu/graphics_code.h"

#include <strings.h>

enum {
    NOT_JUDGED,
    IS_GRAPHICS,
    IS_OTHER
};

static bool has_graphics_name(const char *module)
{
    static const char *const prefixes[] = {
        "d3d",    "dxgi",   "dxcore", "dxgkrnl", "dxgmms", "opengl32", "vulkan-1", // Runtimes.
        "nvwgf2", "nvd3d",  "nvldum", "nvogl",   "nvgpuc", "nvlddmkm",             // NVIDIA.
        "atidxx", "atiumd", "atio6a", "atiogl",  "amdxx",  "amdxc",    "amdvlk",   // AMD.
        "amdkmd", "atikmd", "igd1",   "igdumd",  "igdkmd", "igc32",    "igc64",    // And Intel.
        "igvk",   "igxel",  "qcdx",                                                // And Qualcomm.
    };
    for (size_t i = 0; i < ARRAY_COUNT(prefixes); i++) {
        if (strncasecmp(module, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    }
    return false;
}

void graphics_code_deinit(struct graphics_code *code)
{
    VECTOR_FREE(&code->verdicts);
}

uint32_t graphics_code_entry(struct graphics_code *code, const struct stack_profile *profile,
                             uint32_t stack)
{
    VECTOR_PAD_TO(&code->verdicts, profile->modules.count);
    uint32_t entry = 0;
    for (uint32_t at = stack; at != 0; at = profile->trie.nodes.items[at].parent) {
        uint32_t module = stack_profile_leaf(profile, at)->module;
        if (module == 0)
            continue;
        uint8_t *verdict = &code->verdicts.items[module];
        if (*verdict == NOT_JUDGED)
            *verdict =
                has_graphics_name(stack_module_name(profile, module)) ? IS_GRAPHICS : IS_OTHER;
        if (*verdict == IS_GRAPHICS)
            entry = at;
    }
    return entry;
}
