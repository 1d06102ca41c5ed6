// What machine code shows of where a function ends, when the unwind table does not say.
#pragma once

#include "base/bytes.h"

/**
 * How many bytes of `code`, which starts at a function's entry, are surely that function's: those
 * up to the first instruction that could be its last. An unexported function may follow that.
 */
size_t pe_code_sure_size(uint16_t machine, struct bytes code);

/** How many bytes of x86 or x64 `code` come before the first padding that could part two functions.
 */
size_t pe_code_size_before_padding(struct bytes code);
