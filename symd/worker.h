// The process that reads one symbol file:
//
//     symd worker PATH MEMBER ID MEMORY_LIMIT FILE_SIZE_LIMIT
//
// MEMBER and ID may be empty. It writes the index to the descriptor that it was passed. On
// standard output it reports one byte, an enum symbol_status, and then the reason.
#pragma once

/** Takes the command's name as argv[0], and returns the exit status. */
int worker_main(int argc, char **argv);
