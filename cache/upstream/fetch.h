// Looks for one module on one server, under each of its spellings.
//
// The first round asks for the plain name, and for the spellings up to the one that last worked
// there. If none has the file, a second round asks for all the others at once. Whichever reply
// comes first, the best spelling that has the file wins.
#pragma once

#include "cache/upstream/download.h"
#include "cache/upstream/health.h"
#include "cache/upstream/spellings.h"

/** What has been learnt of a server. A zeroed one knows nothing. */
struct server {
    struct health health;
    enum layout last_layout[DEBUG_ID_IMAGE + 1]; // For each kind of id.
    bool has_two_tiers;
    struct deadline tiers_known; // Until then.
    bool is_asked_for_tiers;
    struct {
        struct deadline until;
        enum symbol_status status;
        struct error reason;
    } tiers_fault; // Modules ask for the marker in turn, so each must not wait for it to fail.
};

struct fetch;

/** The arguments must outlive the fetch. */
struct fetch *fetch_create(struct download *download, struct server *server, CURLM *multi);
void fetch_destroy(struct fetch *fetch);

/** Moves on without waiting. Returns true once it has set the download's outcome. */
bool fetch_step(struct fetch *fetch);

/** Whether it has no request under way. */
bool fetch_is_resting(const struct fetch *fetch);
