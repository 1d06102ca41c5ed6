#include "cli/messages.h"

#include "base/text.h"
#include "cli/commands.h"
#include "cli/progress.h"

#include <stdarg.h>
#include <stdio.h>

static bool quiet;

PRINTF_LIKE(2, 0) static void print_line(const char *lead, const char *format, va_list arguments)
{
    char message[2048];
    vsnprintf(message, sizeof(message), format, arguments);
    SCOPED(buffer_deinit) struct buffer clean = {0};
    text_add_clean(&clean, bytes_of(message));
    progress_clear();
    fprintf(stderr, "%s%s\n", lead, buffer_text(&clean));
}

void cli_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line("symd: ", format, arguments);
    va_end(arguments);
}

void cli_warn(const char *format, ...)
{
    if (quiet)
        return;
    va_list arguments;
    va_start(arguments, format);
    print_line("symd: warning: ", format, arguments);
    va_end(arguments);
}

void cli_be_quiet(void)
{
    quiet = true;
    progress_disable();
}

int cli_exit_status(enum status status, const struct error *err)
{
    if (status == STATUS_OK)
        return EXIT_DONE;
    cli_say("%s", err->message);
    return status == STATUS_USAGE ? EXIT_USAGE : EXIT_FAILED;
}
