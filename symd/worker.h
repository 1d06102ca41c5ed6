// The process that reads one symbol file:
//
//     symd worker PATH MEMBER ID MEMORY_LIMIT FILE_SIZE_LIMIT KIND COPY
//
// MEMBER, ID and COPY may be empty. It writes the index to the descriptor that it was passed. On
// standard output it reports one byte, an enum symbol_status, and then the reason.
//
// Given COPY, an empty file, it also puts the unpacked input there and takes any identity. In place
// of a reason, success then reports "KIND ID NAME", where the name is the file's own or empty.
#pragma once

#include "index/identity.h"

/** Takes the command's name as argv[0], and returns the exit status. */
int worker_main(int argc, char **argv);

const char *worker_kind_of(const struct debug_id *id);

/** Empty text leaves `id` as it is. */
MUST_USE bool worker_parse_id(const char *text, const char *kind, struct debug_id *id);
