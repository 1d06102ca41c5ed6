// The syntax of a configuration file: [sections] of name = value, as people save them.
#pragma once

#include "base/error.h"

struct config_line {
    int number;
    const char *section;
    const char *name, *value; // Both NULL on the line that starts a section.
};

typedef enum status config_line_handler(void *context, const struct config_line *line,
                                        struct error *err);

/** Any failure is STATUS_USAGE, with a message that names the file and line. */
MUST_USE enum status config_file_read(const char *path, config_line_handler *handle, void *context,
                                      struct error *err);
