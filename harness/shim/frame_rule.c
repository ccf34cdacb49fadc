#include "frame_rule.h"

#include <stdbool.h>
#include <stddef.h>

/* These numbers are DWARF's. */
enum { RBP = 6, RSP = 7, RETURN_ADDRESS = 16 };
enum { UDATA4 = 0x03, PCREL_SDATA4 = 0x1b, DATAREL_SDATA4 = 0x3b };
enum { OP_DEREF = 0x06, OP_RBP_PLUS = 0x76 };
enum instruction {
  CFA_NOP = 0x00,
  CFA_ADVANCE_LOC1 = 0x02,
  CFA_ADVANCE_LOC2 = 0x03,
  CFA_ADVANCE_LOC4 = 0x04,
  CFA_UNDEFINED = 0x07,
  CFA_REGISTER = 0x09,
  CFA_REMEMBER_STATE = 0x0a,
  CFA_RESTORE_STATE = 0x0b,
  CFA_DEF_CFA = 0x0c,
  CFA_DEF_CFA_REGISTER = 0x0d,
  CFA_DEF_CFA_OFFSET = 0x0e,
  CFA_DEF_CFA_EXPRESSION = 0x0f,
  CFA_EXPRESSION = 0x10,
  CFA_GNU_ARGS_SIZE = 0x2e,
  /* These three hold an operand in their low six bits. */
  CFA_ADVANCE_LOC = 0x40,
  CFA_OFFSET = 0x80,
  CFA_RESTORE = 0xc0,
};

enum { SLOT_BYTES = 8, MAX_REMEMBERED = 8 };

typedef const unsigned char *cursor;

struct machine {
  cursor next;
  uintptr_t location;
  struct frame_rule rule;
  struct frame_rule remembered[MAX_REMEMBERED];
  size_t remembered_count;
};

static uint32_t read_fixed(cursor *next, size_t bytes) {
  uint32_t value = 0;
  for (size_t i = 0; i < bytes; i++) {
    value |= (uint32_t)*(*next)++ << (8 * i);
  }
  return value;
}

static int32_t signed_at(cursor place) {
  return (int32_t)read_fixed(&place, 4);
}

static int64_t read_leb128(cursor *next, bool is_signed) {
  uint64_t value = 0;
  unsigned shift = 0;
  unsigned char byte;
  do {
    byte = *(*next)++;
    value |= (uint64_t)(byte & 0x7f) << shift;
    shift += 7;
  } while ((byte & 0x80) && shift < 63);
  if (is_signed && (byte & 0x40)) {
    value |= UINT64_MAX << shift;
  }
  return (int64_t)value;
}

static int32_t read_unsigned(cursor *next) {
  return (int32_t)read_leb128(next, false);
}

/* Reads an expression, and returns whether it is rbp plus `offset`, followed by
 * a load if and only if `has_load`. */
static bool read_rbp_expression(cursor *next, bool has_load, int32_t *offset) {
  int32_t length = read_unsigned(next);
  cursor operation = *next;
  *next += length;
  if (length == 0 || *operation++ != OP_RBP_PLUS) {
    return false;
  }
  *offset = (int32_t)read_leb128(&operation, true);
  if (has_load && (operation == *next || *operation++ != OP_DEREF)) {
    return false;
  }
  return operation == *next;
}

static void set_top_register(struct frame_rule *rule, int32_t number) {
  rule->top = number == RSP   ? TOP_ABOVE_RSP
              : number == RBP ? TOP_ABOVE_RBP
                              : NO_CALLER;
}

static bool is_followed(int32_t number) {
  return number == RBP || number == RETURN_ADDRESS;
}

/* Returns false at anything that a `frame_rule` cannot express. */
static bool run_instruction(struct machine *machine) {
  cursor *next = &machine->next;
  struct frame_rule *rule = &machine->rule;
  unsigned char byte = *(*next)++;
  int32_t operand = byte & 0x3f;
  int32_t offset = 0;
  switch (byte & 0xc0 ? byte & 0xc0 : byte) {
  case CFA_NOP:
    return true;
  case CFA_ADVANCE_LOC:
    machine->location += (uintptr_t)operand;
    return true;
  case CFA_ADVANCE_LOC1:
  case CFA_ADVANCE_LOC2:
  case CFA_ADVANCE_LOC4:
    machine->location += read_fixed(next, 1u << (byte - CFA_ADVANCE_LOC1));
    return true;
  case CFA_OFFSET:
    offset = -SLOT_BYTES * read_unsigned(next);
    if (operand == RBP) {
      rule->rbp = RBP_SAVED_NEAR_TOP;
      rule->rbp_offset = offset;
    }
    return operand != RETURN_ADDRESS || offset == -SLOT_BYTES;
  case CFA_RESTORE:
    if (operand == RBP) {
      rule->rbp = RBP_UNCHANGED;
    }
    return true;
  case CFA_UNDEFINED:
    return !is_followed(read_unsigned(next));
  case CFA_REGISTER:
    operand = read_unsigned(next);
    read_unsigned(next);
    return !is_followed(operand);
  case CFA_REMEMBER_STATE:
    if (machine->remembered_count == MAX_REMEMBERED) {
      return false;
    }
    machine->remembered[machine->remembered_count++] = *rule;
    return true;
  case CFA_RESTORE_STATE:
    if (machine->remembered_count == 0) {
      return false;
    }
    *rule = machine->remembered[--machine->remembered_count];
    return true;
  case CFA_DEF_CFA:
    set_top_register(rule, read_unsigned(next));
    rule->top_offset = read_unsigned(next);
    return true;
  case CFA_DEF_CFA_REGISTER:
    set_top_register(rule, read_unsigned(next));
    return true;
  case CFA_DEF_CFA_OFFSET:
    rule->top_offset = read_unsigned(next);
    return true;
  case CFA_DEF_CFA_EXPRESSION:
    rule->top = TOP_SAVED_NEAR_RBP;
    return read_rbp_expression(next, true, &rule->top_offset);
  case CFA_EXPRESSION:
    operand = read_unsigned(next);
    if (!read_rbp_expression(next, false, &offset) || operand != RBP) {
      return !is_followed(operand);
    }
    rule->rbp = RBP_SAVED_NEAR_RBP;
    rule->rbp_offset = offset;
    return true;
  case CFA_GNU_ARGS_SIZE:
    read_unsigned(next);
    return true;
  default:
    return false;
  }
}

/* Runs the rest of the CIE or FDE at `record`, as far as it is about `address`.
 */
static bool run_record(struct machine *machine, cursor record,
                       uintptr_t address) {
  cursor end = record + 4 + signed_at(record);
  while (machine->next < end && machine->location <= address) {
    if (!run_instruction(machine)) {
      return false;
    }
  }
  return true;
}

/* Returns a CIE's instructions, or null unless it is as compilers write it. A
 * signal frame's is not. */
static cursor instructions_of_cie(cursor cie) {
  cursor next = cie + 8;
  if (*next++ != 1 || *next != 'z') {
    return NULL;
  }
  while (*next && *next != 'R') {
    next++;
  }
  if (*next++ != 'R' || *next++ != '\0' || read_unsigned(&next) != 1 ||
      read_leb128(&next, true) != -SLOT_BYTES || *next++ != RETURN_ADDRESS) {
    return NULL;
  }
  int32_t data_bytes = read_unsigned(&next);
  next += data_bytes;
  /* 'R' was the last letter, so the encoding of addresses is the last datum. */
  return next[-1] == PCREL_SDATA4 ? next : NULL;
}

/* Returns the FDE of the last function that starts at or before `address`. */
static cursor find_fde(cursor index, uintptr_t address) {
  enum { COUNT_AT = 8, TABLE_AT = 12, ROW_BYTES = 8 };
  if (!index || index[0] != 1 || index[1] != PCREL_SDATA4 ||
      index[2] != UDATA4 || index[3] != DATAREL_SDATA4) {
    return NULL;
  }
  cursor found = NULL;
  size_t low = 0;
  size_t high = (size_t)signed_at(index + COUNT_AT);
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    cursor row = index + TABLE_AT + middle * ROW_BYTES;
    if ((uintptr_t)(index + signed_at(row)) <= address) {
      found = index + signed_at(row + 4);
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return found;
}

struct frame_rule frame_rule_at(const unsigned char *index, uintptr_t address) {
  enum { CIE_AT = 4, START_AT = 8, LENGTH_AT = 12, DATA_AT = 16 };
  const struct frame_rule unknown = {.top = NO_CALLER};
  cursor fde = find_fde(index, address);
  if (!fde) {
    return unknown;
  }
  cursor cie = fde + CIE_AT - signed_at(fde + CIE_AT);
  struct machine machine;
  machine.next = instructions_of_cie(cie);
  machine.location = (uintptr_t)(fde + START_AT + signed_at(fde + START_AT));
  machine.rule = unknown;
  machine.remembered_count = 0;
  if (!machine.next ||
      address - machine.location >= (uintptr_t)signed_at(fde + LENGTH_AT) ||
      !run_record(&machine, cie, address)) {
    return unknown;
  }
  machine.next = fde + DATA_AT;
  int32_t data_bytes = read_unsigned(&machine.next);
  machine.next += data_bytes;
  return run_record(&machine, fde, address) ? machine.rule : unknown;
}
