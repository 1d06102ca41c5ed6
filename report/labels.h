// How the sections show threads, code and stacks. A stack here is a recorded one that was kept.
#pragma once

#include "base/json.h"
#include "report/report.h"
#include "report/sink.h"

/** A text of bounded length that needs no freeing. */
struct label {
    char text[512];
};

/** Frees the text. */
struct label label_from(struct buffer *text);

/** "game.exe (100)" */
struct label label_of_process(const struct report *report, uint32_t process);

/** "thread 7 of game.exe (100)" */
struct label label_of_thread(const struct report *report, uint32_t number);

/** The stack's innermost frame: "game.exe!main", or "game.exe+0x1f0" if it has no name. */
struct label label_of_code(const struct report *report, uint32_t stack);

/** The frame, in the named profile, of the function that physically holds that code. */
const struct stack_frame *label_function_frame(const struct report *report, uint32_t stack);

/** The same function's name alone, or NULL if it has none. */
const char *label_function_name(const struct report *report, uint32_t stack);

/** The same function's module, or NULL if it is in none. */
const char *label_module_name(const struct report *report, uint32_t stack);

/** The innermost frame that tells what the program was doing: not the kernel's or a system stub. */
struct label label_of_caller(const struct report *report, uint32_t stack);

/** Writes a stack's frames, innermost first and without its process. A run of equals is one line.
 */
void label_write_stack(const struct report *report, uint32_t stack, const char *indent,
                       size_t most_lines, struct report_sink *sink);

/** The same, for a stack of the named profile. */
void label_write_named_stack(const struct report *report, uint32_t named, const char *indent,
                             size_t most_lines, struct report_sink *sink);

/** An array of the frames, outermost first and without the process; null for stack 0. */
void label_json_stack(const struct report *report, struct json_writer *json, const char *key,
                      uint32_t stack);

/** The members "pid" and "process". */
void label_json_process(const struct report *report, struct json_writer *json, uint32_t number);

/** In milliseconds. */
void label_json_time(struct json_writer *json, const char *key, int64_t nanoseconds);

/** The same, or null. */
void label_json_time_if(struct json_writer *json, const char *key, bool is_known,
                        int64_t nanoseconds);
