// Spots slips in the well-known parts of a symbol path. This touches neither disk nor network.
#pragma once

#include "cache/upstream/symbol_path.h"

/**
 * Warns of each keyword, and each URL of a public server, that `text` nearly spells.
 *
 * It reads the text as typed, since a mangled URL parses as a folder or not at all. A warning
 * gives the right spelling and quotes nothing, so it cannot show a password.
 */
void known_servers_check(struct symbol_path *path, const char *text);

bool known_servers_have_host(const char *host);
