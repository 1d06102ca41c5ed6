#include "objfile/dwarf_line_program.h"

#include "base/cursor.h"

#include <libdwarf/dwarf.h>

#define LONG_FORMAT_MARK UINT32_MAX
#define FIRST_ROW ((struct dwarf_row){.file = 1, .line = 1})

struct machine {
    struct cursor code;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    struct bytes operand_counts;
    struct dwarf_row row;
    struct dwarf_line_table *table;
};

static uint64_t read_leb128(struct cursor *c, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(c);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed && byte & 0x40 ? value | ~(uint64_t)0x7f << shift : value;
    }
    cursor_fail(c);
    return 0;
}

static bool read_header(struct cursor section, struct machine *machine)
{
    uint64_t size = cursor_u32(&section);
    unsigned offset_size = size == LONG_FORMAT_MARK ? 8 : 4;
    if (size == LONG_FORMAT_MARK)
        size = cursor_u64(&section);
    machine->code = cursor_over(cursor_bytes(&section, size));
    unsigned version = machine->table->version = cursor_u16(&machine->code);
    cursor_skip(&machine->code, version >= 5 ? 2 : 0); // The sizes of an address and a segment.
    uint64_t header_size = cursor_pointer(&machine->code, offset_size);

    struct cursor header = cursor_over(cursor_bytes(&machine->code, header_size));
    machine->instruction_size = cursor_u8(&header);
    unsigned operations_per_instruction = version >= 4 ? cursor_u8(&header) : 1;
    cursor_skip(&header, 1); // Whether rows start as statements.
    machine->line_base = (int8_t)cursor_u8(&header);
    machine->line_range = cursor_u8(&header);
    machine->opcode_base = cursor_u8(&header);
    machine->operand_counts = cursor_bytes(&header, (uint64_t)machine->opcode_base - 1);
    return !header.overrun && version >= 2 && version <= 5 && machine->line_range > 0 &&
           operations_per_instruction <= 1;
}

static void run_extended(struct machine *machine)
{
    struct cursor *code = &machine->code;
    struct cursor operation = cursor_over(cursor_bytes(code, read_leb128(code, false)));
    uint8_t opcode = cursor_u8(&operation);
    if (opcode == DW_LNE_end_sequence) {
        machine->row.ends_sequence = true;
        VECTOR_PUSH(&machine->table->rows, machine->row);
        machine->row = FIRST_ROW;
    } else if (opcode == DW_LNE_set_address) {
        machine->row.address = cursor_pointer(&operation, (unsigned)cursor_left(&operation));
        if (operation.overrun)
            cursor_fail(code);
    }
}

static uint64_t special_advance(const struct machine *machine, unsigned opcode)
{
    return (uint64_t)(opcode - machine->opcode_base) / machine->line_range *
           machine->instruction_size;
}

static void run_standard(struct machine *machine, uint8_t opcode)
{
    struct cursor *code = &machine->code;
    struct dwarf_row *row = &machine->row;
    switch (opcode) {
    case DW_LNS_copy:
        VECTOR_PUSH(&machine->table->rows, *row);
        break;
    case DW_LNS_advance_pc:
        row->address += read_leb128(code, false) * machine->instruction_size;
        break;
    case DW_LNS_advance_line:
        row->line += (uint32_t)read_leb128(code, true);
        break;
    case DW_LNS_set_file:
        row->file = (uint32_t)read_leb128(code, false);
        break;
    case DW_LNS_const_add_pc:
        row->address += special_advance(machine, UINT8_MAX);
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += cursor_u16(code);
        break;
    default:
        for (unsigned i = 0; i < machine->operand_counts.data[opcode - 1]; i++)
            read_leb128(code, false);
    }
}

bool dwarf_line_program_run(struct bytes section, uint64_t offset, struct dwarf_line_table *table)
{
    struct cursor c = cursor_over(section);
    struct machine machine = {.row = FIRST_ROW, .table = table};
    if (!cursor_skip(&c, offset) || !read_header(c, &machine))
        return false;
    while (cursor_left(&machine.code) > 0) {
        uint8_t opcode = cursor_u8(&machine.code);
        if (opcode >= machine.opcode_base) {
            machine.row.address += special_advance(&machine, opcode);
            machine.row.line +=
                (uint32_t)(machine.line_base + (opcode - machine.opcode_base) % machine.line_range);
            VECTOR_PUSH(&table->rows, machine.row);
        } else if (opcode == 0) {
            run_extended(&machine);
        } else {
            run_standard(&machine, opcode);
        }
    }
    return !machine.code.overrun;
}
