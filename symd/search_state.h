// What the parts of a search share: search.c sets it up, search_walk.c goes from place to place,
// and search_end.c settles what was found.
#pragma once

#include "symd/haul.h"
#include "symd/leads.h"
#include "symd/search.h"

struct search {
    const struct search_tools *tools;
    struct search_terms terms;
    struct search_observer observer;
    struct module_key module, image;
    const struct module_key *goal; // Which of those two the walk is after.
    bool is_inferred;              // The image has to tell the module's key.
    char extension[16];
    VECTOR(struct wire_file) named;
    char *real_path;    // Of the named file, without links, while its identity is not known.
    size_t given_count; // The named files after these are only leads.
    _Atomic uint64_t weight;
    _Atomic(const char *) looking_in;

    // Steps count the named files, then the cache, then the sources.
    size_t next_step;
    struct candidate candidate;
    found_files files; // What the current step turned up.
    size_t next_file;
    bool *keeps_own; // For each source: it cannot be read, or has a file that must not be replaced.
    struct attempt_waiter waiter;
    struct job job;

    struct trail trail;
    struct haul symbols, fallback; // The fallback is an image, in case nothing better is found.
    VECTOR(char *) texts;
    struct search_outcome outcome;
};

static inline bool search_key_is_whole(const struct module_key *key)
{
    return key->id.kind != DEBUG_ID_NONE && key->name[0] != '\0';
}

/** Takes `text` over, and returns it. */
const char *search_keep_text(struct search *search, char *text);

void search_add_leads(struct search *search, lead_list *leads);

/** Runs `run` with the search's job, on a thread that may stall on a mount. */
void search_continue_on_disk(struct search *search, void (*run)(struct job *job));

/** Walks on from the current step. The search may be in another thread's hands afterwards. */
void search_walk(struct search *search);
void search_take_finding(struct attempt_waiter *waiter);

/** `shortfall` is why there is at best an image, or SYMBOLS_FOUND. */
void search_end(struct search *search, enum symbol_status shortfall);
