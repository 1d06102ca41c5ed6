#include "stacks/fold.h"
#include "stacks/outline.h"

#include "tests/unit/unit.h"

#define FUNCTION_SIZE 0x100

struct fixture {
    struct stack_profile recorded, named;
    struct stack_lookups lookups;
};

static void fixture_init(struct fixture *fixture)
{
    *fixture = (struct fixture){0};
    stack_profile_init(&fixture->recorded);
    stack_profile_init(&fixture->named);
}

static void fixture_deinit(struct fixture *fixture)
{
    stack_lookups_deinit(&fixture->lookups);
    stack_profile_deinit(&fixture->recorded);
    stack_profile_deinit(&fixture->named);
}

// Functions "a", "b" and "c" follow each other from offset 0, and nothing after them has a name.
static void sites_at(void *context, uint32_t module, size_t nth, stack_sites *sites)
{
    const struct stack_lookups *lookups = context;
    uint64_t function = lookups->addresses[lookups->module_starts[module] + nth] / FUNCTION_SIZE;
    if (function < 3)
        VECTOR_PUSH(sites, (struct stack_site){.function = {(const uint8_t *)"abc" + function, 1}});
}

static void add_stack(struct stack_profile *profile, const uint64_t *offsets, size_t count,
                      uint64_t weight)
{
    uint32_t module = stack_profile_module(
        profile, (struct stack_module){.name = stack_profile_text(profile, bytes_of("m.dll"))});
    uint32_t stack = 0;
    for (size_t i = 0; i < count; i++) {
        struct stack_frame frame = {.kind = FRAME_ADDRESS,
                                    .module = module,
                                    .number = offsets[i],
                                    .is_return_address = i + 1 < count};
        stack = stack_trie_child(&profile->trie, stack, stack_profile_frame(profile, frame));
    }
    stack_profile_add_weight(profile, stack, weight);
}

#define ADD_STACK(fixture, weight, ...)                                                            \
    add_stack(&(fixture)->recorded, (uint64_t[]){__VA_ARGS__},                                     \
              ARRAY_COUNT(((uint64_t[]){__VA_ARGS__})), (weight))

// Checks the table of functions, written as "LABEL SELF TOTAL," for each.
static void assert_folds_to(struct fixture *fixture, const char *expected)
{
    stack_lookups_init(&fixture->lookups, &fixture->recorded);
    struct stack_naming naming = {.sites_at = sites_at, .context = &fixture->lookups};
    free(stack_fold(&fixture->recorded, &fixture->lookups, &naming, &fixture->named));

    SCOPED(stack_outline_deinit) struct stack_outline outline;
    stack_outline_init(&outline, &fixture->named, NULL);
    AUTO_VECTOR stack_sums sums = {0};
    stack_outline_sum(&outline, BY_FUNCTION, ALL_STACKS, &sums);
    SCOPED(buffer_deinit) struct buffer table = {0};
    VECTOR_FOR (sum, &sums) {
        stack_frame_add_label(&fixture->named, &fixture->named.frames.items[sum->group], &table);
        buffer_printf(&table, " %d %d,", (int)sum->self, (int)sum->total);
    }
    assert_string_equal(buffer_text(&table), expected);
}

TEST(addresses_in_one_function_merge)
{
    SCOPED(fixture_deinit) struct fixture fixture;
    fixture_init(&fixture);
    ADD_STACK(&fixture, 2, 0x10, 0x110);
    ADD_STACK(&fixture, 3, 0x20, 0x120);
    assert_folds_to(&fixture, "m.dll!a 0 5,m.dll!b 5 5,");
    assert_int_equal(fixture.named.trie.nodes.count, 3);
}

TEST(only_a_return_address_is_looked_up_one_byte_back)
{
    SCOPED(fixture_deinit) struct fixture fixture;
    fixture_init(&fixture);
    ADD_STACK(&fixture, 1, 0x100, 0x100);
    assert_folds_to(&fixture, "m.dll!a 0 1,m.dll!b 1 1,");
}

TEST(recursion_counts_once_in_a_total)
{
    SCOPED(fixture_deinit) struct fixture fixture;
    fixture_init(&fixture);
    ADD_STACK(&fixture, 4, 0x10, 0x110, 0x10, 0x110, 0x10);
    ADD_STACK(&fixture, 1, 0x210, 0x110);
    assert_folds_to(&fixture, "m.dll!a 4 4,m.dll!b 1 5,m.dll!c 0 1,");
}

TEST(offsets_too_big_to_pack_stay_apart_and_keep_their_module)
{
    SCOPED(fixture_deinit) struct fixture fixture;
    fixture_init(&fixture);
    ADD_STACK(&fixture, 1, 0x10);
    ADD_STACK(&fixture, 2, 0x10 + ((uint64_t)1 << 58));
    ADD_STACK(&fixture, 4, 0x10 + ((uint64_t)1 << 59));
    assert_int_equal(fixture.recorded.frames.count, 4);
    assert_folds_to(&fixture, "m.dll!a 1 1,m.dll!? 6 6,");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_in_one_function_merge),
        cmocka_unit_test(only_a_return_address_is_looked_up_one_byte_back),
        cmocka_unit_test(recursion_counts_once_in_a_total),
        cmocka_unit_test(offsets_too_big_to_pack_stay_apart_and_keep_their_module),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
