// Dumpers write a function's whole signature. symd's names have only the qualified part.
#pragma once

#include "base/buffer.h"

/**
 * Appends `signature` without its return type, calling convention, parameters and qualifiers.
 * Appends nothing for data, and for what dumpers write where they know no name.
 */
void breakpad_add_name(struct buffer *out, struct bytes signature, bool is_windows);
