#include "cli/commands.h"
#include "cli/messages.h"
#include "symd/worker.h"

#include <stdio.h>
#include <string.h>

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary; // NULL keeps a command out of the help.
} commands[] = {
    {"translate", cli_translate, "Report where the time went in a trace"},
    {"resolve", cli_resolve, "Name the functions at addresses in one module"},
    {"fold", cli_fold, "Name and merge stacks that were written with --addresses"},
    {"prefetch", cli_prefetch, "Download and pin symbols, to work offline"},
    {"doctor", cli_doctor, "Say why symbols are slow or missing"},
    {"add", cli_add, "Put symbol files, folders or bundles into the cache for good"},
    {"cache", cli_cache, "Show, check and tidy the cache"},
    {"serve", cli_serve, "Run the daemon in the foreground"},
    {"stop", cli_stop, "Stop your daemon"},
    {"daemon", cli_daemon, NULL},
    {"worker", worker_main, NULL},
    {NULL, NULL, NULL},
};

static void print_help(FILE *out)
{
    fputs("Usage: symd COMMAND [OPTION...] [ARGUMENT...]\n\n"
          "A symbol daemon and trace translator.\n\nCommands:\n",
          out);
    for (const struct command *command = commands; command->name; command++) {
        if (command->summary)
            fprintf(out, "  %-11s %s\n", command->name, command->summary);
    }
    fputs("\nRun 'symd COMMAND --help' for a command's options and examples.\n", out);
}

static int run_command(int argc, char **argv)
{
    for (const struct command *command = commands; command->name; command++) {
        if (strcmp(argv[0], command->name) == 0)
            return command->run(argc, argv);
    }
    cli_say("'%s' is not a command; 'symd --help' lists them", argv[0]);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "help") == 0 && argc > 2)
        return run_command(2, (char *[]){argv[2], "--help", NULL});
    if (strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0 ||
        strcmp(argv[1], "-h") == 0) {
        print_help(stdout);
        return EXIT_DONE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("symd " SYMD_VERSION);
        return EXIT_DONE;
    }
    return run_command(argc - 1, argv + 1);
}
