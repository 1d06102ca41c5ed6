// Command lines. A command lists its options once, and gets parsing and --help from the list.
#pragma once

#include "base/error.h"
#include "client/symd.h"
#include "symd/config.h"

/** Stores an option's value in `target`. `text` is NULL for an option that takes none. */
typedef enum status cli_setter(const char *text, struct error *err, void *target);

cli_setter cli_set_flag;     // bool
cli_setter cli_set_text;     // const char *
cli_setter cli_set_duration; // int64_t, in nanoseconds

struct cli_option {
    const char *name;
    const char *value_name; // NULL if it takes no value.
    cli_setter *set;
    void *target;
    const char *help;
    char letter; // The short form, or 0.
};

/** What every command that needs symbols is told. */
struct cli_symbol_options {
    struct symd_options client; // Ready for symd_client_create().
    int64_t deadline;           // How long the command may wait in all, in nanoseconds.
    bool strict;
    const struct config *config; // It lasts as long as the process.
    bool has_symbol_path;        // From an option, the environment, the file or a server.
};

struct cli_syntax {
    const char *usage;       // "translate [OPTION...] TRACE..."
    const char *description; // Whole lines, printed before the options.
    const char *examples;    // Whole lines, printed after them.
    const struct cli_option *options;
    size_t option_count;
    struct cli_symbol_options *symbols; // If set, the common options are accepted and stored here.
    int64_t deadline;                   // The default of --deadline, if not the usual one.
    const char *deadline_help;          // Goes with `deadline`.
};

struct cli_operands {
    char **items;
    size_t count;
};

/** Parses the options, which may follow operands. For --help it prints the help and exits. */
MUST_USE enum status cli_parse(const struct cli_syntax *syntax, int argc, char **argv,
                               struct error *err, struct cli_operands *operands);

/** The row for a command that has no `symbols`. `file` points to a const char *. */
#define CLI_CONFIG_OPTION(file)                                                                    \
    {                                                                                              \
        "config",                                                                                  \
        "FILE",                                                                                    \
        cli_set_text,                                                                              \
        (file),                                                                                    \
        "settings [$SYMD_CONFIG or ~/.config/symd/symd.conf]",                                     \
        0}

/**
 * Lays the configuration file over `config`, and settles its `cache_dir` as an absolute path.
 *
 * `file` and `cache_dir` are the values of the options, or NULL.
 */
MUST_USE enum status cli_load_config(const char *file, const char *cache_dir, struct error *err,
                                     struct config *config);
