// Names addresses with libsymd: resolve DEBUG_FILE DEBUG_ID HEX_ADDRESS...
#include <symd.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define TIMEOUT_MS 30000

static void print_answer(uint64_t address, const struct symd_answer *answer)
{
    if (!answer->frame)
        printf("0x%" PRIx64 " ?\n", address);
    for (const struct symd_frame *frame = answer->frame; frame; frame = frame->caller) {
        printf("0x%" PRIx64 " %s", address, frame->function);
        if (frame->line != 0)
            printf(" %s:%" PRIu32, frame->file, frame->line);
        puts(frame->caller ? " [inlined]" : "");
    }
}

static bool resolve(const struct symd_module *module)
{
    struct symd_options options = {.size = sizeof(options)};
    struct symd_error error;
    struct symd_client *client = symd_client_create(&options, &error);
    if (!client) {
        fprintf(stderr, "%s\n", error.message);
        return false;
    }

    // A profiler would keep its client, and pass all of its modules in one call.
    struct symd_result *result = symd_resolve(client, module, 1, TIMEOUT_MS);
    const struct symd_symbols *symbols = symd_result_symbols(result, 0);
    bool found = symbols->status == SYMD_FOUND;
    if (!found)
        fprintf(stderr, "%s: %s\n", module->debug_file, symbols->detail);
    for (size_t i = 0; found && i < module->address_count; i++)
        print_answer(module->addresses[i], &symbols->answers[i]);
    symd_result_destroy(result);
    symd_client_destroy(client);
    return found;
}

static bool parse_address(const char *text, uint64_t *address)
{
    char *end;
    *address = strtoull(text, &end, 16);
    return end != text && *end == '\0';
}

int main(int argc, char **argv)
{
    size_t count = argc > 3 ? (size_t)argc - 3 : 0;
    uint64_t *addresses = count > 0 ? calloc(count, sizeof(*addresses)) : NULL;
    bool is_usable = addresses != NULL;
    for (size_t i = 0; is_usable && i < count; i++)
        is_usable = parse_address(argv[3 + i], &addresses[i]);
    if (!is_usable) {
        fprintf(stderr, "usage: resolve DEBUG_FILE DEBUG_ID HEX_ADDRESS...\n");
        free(addresses);
        return 2;
    }
    bool found = resolve(&(struct symd_module){.debug_file = argv[1],
                                               .debug_id = argv[2],
                                               .addresses = addresses,
                                               .address_count = count});
    free(addresses);
    return found ? 0 : 1;
}
