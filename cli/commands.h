// The commands. Each takes its own name as argv[0] and returns the exit status.
#pragma once

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_INCOMPLETE = 3,
};

int cli_translate(int argc, char **argv);
int cli_resolve(int argc, char **argv);
int cli_fold(int argc, char **argv);
int cli_prefetch(int argc, char **argv);
int cli_doctor(int argc, char **argv);
int cli_cache(int argc, char **argv);
int cli_add(int argc, char **argv);
int cli_serve(int argc, char **argv);
int cli_stop(int argc, char **argv);
int cli_daemon(int argc, char **argv);
