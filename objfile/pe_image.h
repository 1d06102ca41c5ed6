// A PE image's headers, and its contents by relative address. It borrows the file's bytes.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

#define PE_DAMAGED(err, ...) FAIL((err), STATUS_MALFORMED, "the image is damaged: " __VA_ARGS__)

#define PE_MACHINE_X86 0x14c
#define PE_MACHINE_X64 0x8664
#define PE_MACHINE_ARM64 0xaa64

enum pe_table {
    PE_EXPORTS = 0,
    PE_UNWIND = 3,
    PE_DEBUG = 6,
    PE_TABLE_COUNT,
};

struct pe_image {
    struct bytes file;
    uint16_t machine;
    uint32_t link_time, image_size, checksum;
    struct bytes sections; // Their headers, in address order.
    struct pe_extent {
        uint32_t address, size;
    } tables[PE_TABLE_COUNT];
};

/** Checks that the headers and every section are in the file. */
MUST_USE enum status pe_image_open(struct bytes file, struct error *err, struct pe_image *image);

/** The bytes from `address` to the end of its section; none if the file holds none there. */
struct cursor pe_image_at(const struct pe_image *image, uint32_t address);

/** The same, but none unless the section is executable. */
struct bytes pe_image_code_at(const struct pe_image *image, uint32_t address);

/** A table that the image lacks is empty. */
MUST_USE enum status pe_image_table(const struct pe_image *image, enum pe_table table,
                                    struct error *err, struct bytes *contents);
