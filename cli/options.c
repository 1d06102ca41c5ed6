#include "cli/options.h"

#include "base/deadline.h"
#include "base/vector.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/progress.h"
#include "wire/local.h"

#include <getopt.h>
#include <stdio.h>

#define DEFAULT_DEADLINE (60 * SECOND)
#define FIRST_LONG_CODE 256

typedef VECTOR(struct cli_option) option_list;

enum status cli_set_flag(const char *text, struct error *err, void *target)
{
    (void)text, (void)err;
    *(bool *)target = true;
    return STATUS_OK;
}

enum status cli_set_text(const char *text, struct error *err, void *target)
{
    (void)err;
    *(const char **)target = text;
    return STATUS_OK;
}

enum status cli_set_duration(const char *text, struct error *err, void *target)
{
    return duration_parse(text, err, target);
}

static enum status set_quiet(const char *text, struct error *err, void *target)
{
    (void)text, (void)err, (void)target;
    cli_be_quiet();
    return STATUS_OK;
}

static void warn(void *unused, const char *message)
{
    (void)unused;
    cli_warn("%s", message);
}

static void add_options(option_list *list, const struct cli_option *options, size_t count)
{
    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(list, options[i]);
}

static void add_symbol_options(option_list *list, const struct cli_syntax *syntax)
{
    struct cli_symbol_options *to = syntax->symbols;
    *to = (struct cli_symbol_options){
        .client = {.size = sizeof(to->client),
                   .program = "/proc/self/exe",
                   .on_progress = progress_show_symbols,
                   .on_warning = warn},
        .deadline = syntax->deadline ?: DEFAULT_DEADLINE,
    };
    const struct cli_option options[] = {
        {"symbol-path", "PATH", cli_set_text, &to->client.symbol_path,
         "where symbols come from [$_NT_SYMBOL_PATH]", 0},
        {"cache-dir", "DIR", cli_set_text, &to->client.cache_dir,
         "the cache [$SYMD_CACHE_DIR or ~/.cache/symd]", 0},
        CLI_CONFIG_OPTION(&to->client.config_file),
        {"server", "URL", cli_set_text, &to->client.server,
         "use this symd in place of your own [$SYMD_SERVER]", 0},
        {"deadline", "TIME", cli_set_duration, &to->deadline,
         syntax->deadline_help ?: "the longest to wait for symbols, in all [60s]", 0},
        {"refresh", NULL, cli_set_flag, &to->client.refresh,
         "ask again for symbols remembered as missing", 0},
        {"offline", NULL, cli_set_flag, &to->client.offline, "contact no symbol server", 0},
        {"strict", NULL, cli_set_flag, &to->strict, "exit with 3 if the result is incomplete", 0},
        {"quiet", NULL, set_quiet, NULL, "show no progress or warnings", 'q'},
    };
    add_options(list, options, ARRAY_COUNT(options));
}

static void print_help(const struct cli_syntax *syntax, const option_list *list)
{
    printf("Usage: symd %s\n\n%s\nOptions:\n", syntax->usage, syntax->description);
    VECTOR_FOR (option, list) {
        char letter[] = {'-', option->letter, ',', '\0'};
        AUTO_FREE char *name =
            memory_printf("--%s %s", option->name, option->value_name ? option->value_name : "");
        printf("  %-3s %-20s %s\n", option->letter ? letter : "", name, option->help);
    }
    if (syntax->examples)
        printf("\nExamples:\n%s", syntax->examples);
}

static int code_of(const option_list *list, const struct cli_option *option)
{
    return option->letter ? option->letter : FIRST_LONG_CODE + (int)(option - list->items);
}

static enum status apply(const option_list *list, int code, char **argv, struct error *err)
{
    VECTOR_FOR (option, list) {
        if (code == ':' && optopt == code_of(list, option))
            return FAIL(err, STATUS_USAGE, "--%s needs a value: %s", option->name,
                        option->value_name);
        if (code != code_of(list, option))
            continue;
        enum status status = option->set(optarg, err, option->target);
        if (status != STATUS_OK)
            error_prefix(err, "--%s", option->name);
        return status;
    }
    char letter[] = {'-', (char)optopt, '\0'};
    bool is_letter = optopt > 0 && optopt < FIRST_LONG_CODE;
    return FAIL(err, STATUS_USAGE, "'%s' is not an option; 'symd %s --help' lists them",
                is_letter ? letter : argv[optind - 1], argv[0]);
}

static enum status read_options(const option_list *list, int argc, char **argv, struct error *err)
{
    AUTO_FREE struct option *longs = NEW_ARRAY(struct option, list->count + 1);
    AUTO_FREE char *letters = NEW_ARRAY(char, 2 * list->count + 2);
    char *next_letter = stpcpy(letters, ":");
    VECTOR_FOR (option, list) {
        longs[option - list->items] =
            (struct option){option->name, option->value_name ? required_argument : no_argument,
                            NULL, code_of(list, option)};
        if (option->letter) {
            *next_letter++ = option->letter;
            next_letter = stpcpy(next_letter, option->value_name ? ":" : "");
        }
    }
    for (int code; (code = getopt_long(argc, argv, letters, longs, NULL)) != -1;)
        TRY(apply(list, code, argv, err));
    return STATUS_OK;
}

static enum status read_config(const char *file, const char *cache_dir, struct error *err,
                               struct environment *environment, struct config *config)
{
    environment_choose_config(environment, &config->arena, file);
    TRY(config_read(config, environment, err));
    config->cache_dir = cache_dir ?: environment_variable("SYMD_CACHE_DIR", config->cache_dir);
    return STATUS_OK;
}

enum status cli_load_config(const char *file, const char *cache_dir, struct error *err,
                            struct config *config)
{
    struct environment environment = environment_capture(&config->arena, NULL);
    TRY(read_config(file, cache_dir, err, &environment, config));
    return local_cache_dir(config->cache_dir, &environment, &config->arena, err,
                           &config->cache_dir);
}

static enum status configure(struct cli_symbol_options *options, struct error *err)
{
    static struct config config;
    config = config_defaults();
    struct symd_options *client = &options->client;
    struct environment environment = environment_capture(&config.arena, client->symbol_path);
    TRY(read_config(client->config_file, client->cache_dir, err, &environment, &config));
    options->config = &config;
    client->cache_dir = config.cache_dir;
    bool has_server = *(client->server ?: environment_variable("SYMD_SERVER", ""));
    options->has_symbol_path =
        has_server ||
        (client->symbol_path ? *client->symbol_path != '\0'
                             : environment_has_symbol_path(&environment) || config.symbol_path);
    for (const struct rule *rule = config.sources.rules; rule && has_server; rule = rule->next) {
        if (rule->kind == RULE_PRIVATE) {
            cli_warn("the private patterns in %s do not bind a server; set them there too",
                     config.file);
            break;
        }
    }
    return STATUS_OK;
}

enum status cli_parse(const struct cli_syntax *syntax, int argc, char **argv, struct error *err,
                      struct cli_operands *operands)
{
    bool wants_help = false;
    AUTO_VECTOR option_list list = {0};
    add_options(&list, syntax->options, syntax->option_count);
    if (syntax->symbols)
        add_symbol_options(&list, syntax);
    VECTOR_PUSH(&list,
                (struct cli_option){"help", NULL, cli_set_flag, &wants_help, "show this", 'h'});

    TRY(read_options(&list, argc, argv, err));
    if (wants_help) {
        print_help(syntax, &list);
        exit(EXIT_DONE);
    }
    *operands = (struct cli_operands){argv + optind, (size_t)(argc - optind)};
    return syntax->symbols ? configure(syntax->symbols, err) : STATUS_OK;
}
