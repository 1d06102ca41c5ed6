// The hosts in these paths are only parsed.
#include "base/buffer.h"
#include "base/file.h"
#include "cache/upstream/symbol_path.h"
#include "tests/unit/unit.h"

#include <yajl/yajl_tree.h>

static const char *const kind_names[] = {
    [ELEMENT_FOLDER] = "folder",
    [ELEMENT_CHAIN] = "chain",
    [ELEMENT_CACHE] = "cache",
    [ELEMENT_DEBUGINFOD] = "debuginfod",
};

static const char *const type_names[] = {
    [LOCATION_DEFAULT] = "default", [LOCATION_FOLDER] = "dir", [LOCATION_DRIVE] = "drive",
    [LOCATION_SHARE] = "unc",       [LOCATION_URL] = "url",
};

// Each element as kind<type text><type text>...
static void assert_elements(const struct symbol_path *path, const char *expected)
{
    SCOPED(buffer_deinit) struct buffer actual = {0};
    VECTOR_FOR (element, &path->elements) {
        buffer_add_text(&actual, kind_names[element->kind]);
        for (size_t i = 0; i < element->count; i++) {
            const struct location *location = &path->locations.items[element->first + i];
            buffer_printf(&actual, "<%s %s>", type_names[location->type], location->text);
        }
    }
    assert_string_equal(buffer_text(&actual), expected);
}

static bool warns_of(const struct symbol_path *path, const char *phrase)
{
    VECTOR_FOR (warning, &path->warnings) {
        if (strstr(*warning, phrase))
            return true;
    }
    return false;
}

static void check(const char *text, const char *elements, const char *warning)
{
    SCOPED(symbol_path_deinit) struct symbol_path path = {0};
    symbol_path_parse(&path, text);
    assert_elements(&path, elements);
    assert_int_equal(path.warnings.count, warning != NULL);
    assert_true(!warning || warns_of(&path, warning));
}

TEST(the_forms_of_windows_tools)
{
    check("SRV*a*http://h/AbC/", "chain<dir a><url http://h/AbC>", NULL);
    check("srv**http://h", "chain<default ><url http://h>", NULL);
    check("http://h", "chain<default ><url http://h>", NULL);
    check("symsrv*symsrv.dll*C:\\a\\*\\\\h\\s", "chain<drive C:\\a><unc \\\\h\\s>", NULL);
    check("cache*a;b;srv*c", "cache<dir a>folder<dir b>chain<dir c>", NULL);
    check("/", "folder<dir />", NULL);
}

TEST(stray_characters_are_dropped)
{
    check("", "", NULL);
    check("\xef\xbb\xbf a b ;; srv * c ;\r\n", "folder<dir a b>chain<dir c>", NULL);
    check("\"a\";srv*\"b\"", "folder<dir a>chain<dir b>", "quotes");
}

TEST(doubtful_parts_get_a_warning)
{
    check("srv*%TEMP%\\s*http://h", "chain<default ><url http://h>", "Windows variable");
    check("a*b", "chain<dir a><dir b>", "does not start with srv*");
    check("symsrv*other.dll*a;b", "folder<dir b>", "plug-in");
    check("srv*ftp://h;b", "folder<dir b>", "not a valid http");
}

TEST(no_piece_of_a_broken_password_is_kept)
{
    check("srv*http://ann:a;b*c@h/s;d", "folder<dir d>", "in a password");
    check("srv*http://ann:12;34@h/s;d", "folder<dir d>", "in a password");
    check("http://h:80;http://ann:a@i",
          "chain<default ><url http://h:80>chain<default ><url http://ann:a@i>", NULL);
}

TEST(a_url_is_shown_without_secrets)
{
    SCOPED(symbol_path_deinit) struct symbol_path path = {0};
    symbol_path_parse(&path, "https://ann:pass@h:8443/s?sig=token");
    assert_string_equal(path.locations.items[1].shown, "https://h:8443/s");
}

TEST(the_number_of_places_is_bounded)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    for (int i = 0; i < 1000; i++)
        buffer_printf(&text, "folder%d;", i);
    SCOPED(symbol_path_deinit) struct symbol_path path = {0};
    symbol_path_parse(&path, buffer_text(&text));
    assert_int_equal(path.elements.count, 256);
    assert_true(warns_of(&path, "only the first 256"));
}

static yajl_val member(yajl_val object, const char *name)
{
    return yajl_tree_get(object, (const char *[]){name, NULL}, yajl_t_any);
}

static const char *text_of(yajl_val value)
{
    return YAJL_IS_STRING(value) ? value->u.string : "";
}

static size_t count_of(yajl_val list)
{
    return YAJL_IS_ARRAY(list) ? list->u.array.len : 0;
}

static void describe_element(yajl_val element, struct buffer *out)
{
    buffer_add_text(out, text_of(member(element, "kind")));
    yajl_val stores = member(element, "stores");
    for (size_t i = 0; i < (stores ? count_of(stores) : 1); i++) {
        yajl_val store = stores ? stores->u.array.values[i] : member(element, "store");
        buffer_printf(out, "<%s %s>", text_of(member(store, "type")),
                      text_of(member(store, "value")));
    }
}

static const char *phrase_of(const char *label)
{
    static const char *const phrases[][2] = {
        {"unsupported-dll", "plug-in"},
        {"several-urls", "several URLs"},
        {"url-not-last", "after its URL"},
        {"quotes-stripped", "quotes"},
        {"unexpanded-variable", "Windows variable"},
        {"missing-srv", "does not start with srv*"},
        {"over-10-stores", "more than the 10"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(phrases); i++) {
        if (strcmp(label, phrases[i][0]) == 0)
            return phrases[i][1];
    }
    return label;
}

static void check_corpus_case(yajl_val example)
{
    SCOPED(symbol_path_deinit) struct symbol_path path = {0};
    symbol_path_parse(&path, text_of(member(example, "alt")));
    symbol_path_parse(&path, text_of(member(example, "input")));

    SCOPED(buffer_deinit) struct buffer expected = {0};
    yajl_val elements = member(example, "elements"), warnings = member(example, "warnings");
    for (size_t i = 0; i < count_of(elements); i++)
        describe_element(elements->u.array.values[i], &expected);
    assert_elements(&path, buffer_text(&expected));
    assert_int_equal(path.warnings.count, count_of(warnings));
    for (size_t i = 0; i < count_of(warnings); i++)
        assert_true(warns_of(&path, phrase_of(text_of(warnings->u.array.values[i]))));
}

TEST(the_paths_of_the_corpus)
{
    const char *corpus = getenv("SYMD_CORPUS");
    if (!corpus || !*corpus)
        skip();
    AUTO_FREE char *name = memory_printf("%s/symbol-paths.json", corpus);
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    struct error err;
    assert_int_equal(file_open_regular(name, &err, &fd, &size), STATUS_OK);
    AUTO_FREE char *text = NEW_ARRAY(char, size + 1);
    assert_int_equal(file_read_at(fd, text, size, 0, &err), STATUS_OK);

    yajl_val root = yajl_tree_parse(text, NULL, 0), cases = member(root, "cases");
    assert_true(count_of(cases) > 0);
    for (size_t i = 0; i < count_of(cases); i++)
        check_corpus_case(cases->u.array.values[i]);
    yajl_tree_free(root);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_forms_of_windows_tools),
        cmocka_unit_test(stray_characters_are_dropped),
        cmocka_unit_test(doubtful_parts_get_a_warning),
        cmocka_unit_test(no_piece_of_a_broken_password_is_kept),
        cmocka_unit_test(a_url_is_shown_without_secrets),
        cmocka_unit_test(the_number_of_places_is_bounded),
        cmocka_unit_test(the_paths_of_the_corpus),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
