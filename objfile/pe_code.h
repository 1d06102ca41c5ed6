// What machine code shows of a function that the unwind table does not describe.
#pragma once

#include "base/bytes.h"

/**
 * How many bytes of `code`, which starts at a function's entry, are surely that function's: those
 * up to the first instruction that could be its last. An unexported function may follow that.
 */
size_t pe_code_sure_size(uint16_t machine, struct bytes code);
