// Parses _NT_SYMBOL_PATH as Windows tools write it. This touches neither disk nor network.
#pragma once

#include "base/arena.h"
#include "base/vector.h"

enum location_type {
    LOCATION_DEFAULT, // The default store, which is symd's own cache.
    LOCATION_FOLDER,
    LOCATION_DRIVE, // C:\symbols
    LOCATION_SHARE, // \\host\share
    LOCATION_URL,
};

struct location {
    enum location_type type;
    const char *text;  // Without quotes or a final slash. A URL may hold credentials.
    const char *shown; // The same, fit for messages.
};

enum element_kind {
    ELEMENT_FOLDER,     // A plain folder.
    ELEMENT_CHAIN,      // srv*A*B: stores, of which each is filled from those after it.
    ELEMENT_CACHE,      // cache*A: a store that is filled from all the elements after it.
    ELEMENT_DEBUGINFOD, // debuginfod*A*B
};

struct element {
    enum element_kind kind;
    size_t first, count; // In the path's locations.
};

/** A zeroed path is empty. */
struct symbol_path {
    struct arena arena;
    VECTOR(struct element) elements;
    VECTOR(struct location) locations;
    VECTOR(const char *) warnings; // Sentences for the user, each once, with no credentials.
};

void symbol_path_deinit(struct symbol_path *path);

/** Appends the elements of `text`. What cannot be understood is left out, with a warning. */
void symbol_path_parse(struct symbol_path *path, const char *text);

/** Appends the servers of DEBUGINFOD_URLS, which has spaces between them. */
void symbol_path_parse_debuginfod(struct symbol_path *path, const char *text);

PRINTF_LIKE(2, 3) void symbol_path_warn(struct symbol_path *path, const char *format, ...);
