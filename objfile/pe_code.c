#include "objfile/pe_code.h"

#include "objfile/pe_image.h"

#define X86_NOP 0x90
#define X86_INT3 0xcc
#define SHORTEST_PADDING 5 // Windows leaves room for a patch before each function.

/** Whether these bytes, if an instruction starts with them, may never reach the next one. */
static bool may_end_x86(uint8_t opcode, uint8_t next)
{
    unsigned operation = next >> 3 & 7;
    switch (opcode) {
    case 0xc2: // Returns.
    case 0xc3:
    case 0xca:
    case 0xcb:
    case 0xcf:
    case 0xcc: // Traps.
    case 0xcd:
    case 0xe8: // A call, which need not return.
    case 0xe9: // Jumps.
    case 0xea:
    case 0xeb:
        return true;
    case 0xff: // Indirect calls and jumps.
        return operation >= 2 && operation <= 5;
    case 0x0f: // sysret, ud2 and sysexit.
        return next == 0x07 || next == 0x0b || next == 0x35;
    default:
        return false;
    }
}

/** Tries every byte as an opcode. An operand that looks like one only makes the answer smaller. */
static size_t sure_size_x86(struct bytes code)
{
    // "mov edi, edi" starts most of Windows' x86 functions, and its second byte looks like a call.
    size_t at = bytes_start_with(code, bytes_of("\x8b\xff")) ? 2 : 0;
    while (at + 1 < code.size && !may_end_x86(code.data[at], code.data[at + 1]))
        at++;
    return MIN(at + 1, code.size);
}

static bool may_end_arm64(uint32_t instruction)
{
    return (instruction & 0x7c000000) == 0x14000000 || // b and bl.
           (instruction & 0xfe000000) == 0xd6000000 || // br, blr and ret.
           (instruction & 0xffe00000) == 0xd4200000 || // brk.
           (instruction & 0xffff0000) == 0;            // udf.
}

static size_t sure_size_arm64(struct bytes code)
{
    struct cursor c = cursor_over(code);
    while (cursor_left(&c) > 0 && !may_end_arm64(cursor_u32(&c))) {
    }
    return code.size - cursor_left(&c);
}

size_t pe_code_sure_size(uint16_t machine, struct bytes code)
{
    if (machine == PE_MACHINE_X86 || machine == PE_MACHINE_X64)
        return pe_code_size_before_padding((struct bytes){code.data, sure_size_x86(code)});
    return machine == PE_MACHINE_ARM64 ? sure_size_arm64(code) : 0;
}

size_t pe_code_size_before_padding(struct bytes code)
{
    size_t run = 0;
    for (size_t at = 0; at < code.size; at++) {
        run = code.data[at] == X86_NOP || code.data[at] == X86_INT3 ? run + 1 : 0;
        // A return address may point at the first byte of padding.
        if (run == SHORTEST_PADDING)
            return at + 2 - run;
    }
    return code.size;
}
