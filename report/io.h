// The parts of the section on disk and file I/O.
#pragma once

#include "report/labels.h"
#include "report/sections.h"

void report_io_find(const struct report *report, struct findings *findings);
void report_io_text(const struct report *report, struct report_sink *sink);

/** "read of C:\a.txt by thread 7 of game.exe (100), at low priority". The caller frees it. */
char *report_io_describe(const struct report *report, enum io_layer layer,
                         const struct io_request *request);

/** A request as an object in an array. Its stack must have been kept. */
void report_io_json_request(const struct report *report, struct json_writer *json,
                            enum io_layer layer, const struct io_request *request);
