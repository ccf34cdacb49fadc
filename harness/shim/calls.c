/* What a wrapper does around the real call. Start reading here. */
#include "base/compiler.h"
#include "entries.h"
#include "list.h"
#include "live.h"
#include "loader.h"
#include "stacks.h"
#include "targets.h"

#include <errno.h>
#include <stdatomic.h>

/* This is hipErrorNoDevice, and an error in the other libraries too. */
enum { NOT_AVAILABLE = 100 };
/* All references to the HSA runtime go by this handle. */
enum { HSA_ITSELF = 1 };
/* In a hipMemPoolProps, this int is the id of the pool's location. */
enum { DEVICE_FIELD_OF_PROPERTIES = 3 };

typedef uintptr_t any_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                               uintptr_t, uintptr_t, struct stack_words);

struct wrapped_call {
  const struct call *call;
  const struct function *function;
  any_function *target;
  /* This is null if there was no memory for it. */
  const struct place *caller;
  bool is_bound;
};

/* Asking HIP would show in a profiler's trace, so the shim follows the calls.
 */
static __thread int current_device __attribute__((tls_model("initial-exec")));
/* This counts the runtimes' references too. */
static _Atomic long hsa_references;

static bool has_succeeded(uintptr_t result) { return (int)result == 0; }

static uintptr_t word_of(const struct call *call, unsigned word) {
  return word < REGISTER_WORDS ? call->registers[word]
                               : call->stack.words[word - REGISTER_WORDS];
}

static uintptr_t value_of(const struct call *call, struct operand operand) {
  uintptr_t word = word_of(call, operand.word);
  if (operand.form == BY_POINTER && word) {
    return ((const uintptr_t *)word)[operand.field];
  }
  return word;
}

static uintptr_t handle_of(const struct wrapped_call *wrapped) {
  struct operand handle = wrapped->function->handle;
  return handle.form == ABSENT ? HSA_ITSELF : value_of(wrapped->call, handle);
}

static uint64_t size_of(const struct wrapped_call *wrapped) {
  const struct operand *factors = wrapped->function->size;
  uint64_t size = factors[0].form != ABSENT;
  for (size_t i = 0; i < MAX_SIZE_FACTORS && factors[i].form != ABSENT; i++) {
    size *= value_of(wrapped->call, factors[i]);
  }
  return size;
}

static int device_of(const struct wrapped_call *wrapped) {
  struct device_source source = wrapped->function->device;
  uintptr_t argument = word_of(wrapped->call, source.word);
  int device = current_device;
  if (source.form == OF_NO_DEVICE) {
    device = NO_DEVICE;
  } else if (source.form == OF_HANDLE) {
    live_find_device(source.type, argument, &device);
  } else if (source.form == OF_PROPERTIES && argument) {
    device = ((const int *)argument)[DEVICE_FIELD_OF_PROPERTIES];
  }
  return device;
}

/* An ASan runtime that wraps the function is in the way of every call, the
 * runtimes' own too, and it delays releases. */
static bool comes_from_runtime(const struct wrapped_call *wrapped) {
  const struct module *module = wrapped->caller->module;
  return module && (module->is_runtime ||
                    (module->has_asan &&
                     export_of(module->map, wrapped->function->name)));
}

static NOINLINE void note_acquired(const struct wrapped_call *wrapped) {
  uintptr_t handle = handle_of(wrapped);
  if (!handle || (wrapped->caller && comes_from_runtime(wrapped))) {
    return;
  }
  list_is_owed();
  struct reference reference = {handle, size_of(wrapped), device_of(wrapped)};
  struct stack stack;
  take_stack(wrapped->call, wrapped->caller, &stack);
  live_add(wrapped->function, reference, &stack);
}

/* Whoever releases a handle, it is gone. But a runtime that drops a reference
 * drops its own. A callback that ends in a tail call only seems to be the
 * runtime, which called it through a pointer. */
static bool drops_runtimes_reference(const struct wrapped_call *wrapped) {
  if (!(types[wrapped->function->type].traits & IS_COUNTED) ||
      !wrapped->caller || !comes_from_runtime(wrapped)) {
    return false;
  }
  const struct module *module = wrapped->caller->module;
  return wrapped->is_bound || !module->is_runtime ||
         module->map == loader()->shim || is_call_by_name(wrapped->caller);
}

/* What HIP's destructor shuts down at exit, the program has not released. */
static void note_hsa_stopped(const struct wrapped_call *wrapped) {
  if (atomic_fetch_sub(&hsa_references, 1) == 1 &&
      !drops_runtimes_reference(wrapped)) {
    live_release_hsa();
  }
}

static void wrap_found_function(const struct call *call) {
  const char *name = (const char *)call->registers[0];
  void **found = (void **)call->registers[1];
  const struct function *function = name ? function_named(name) : NULL;
  if (function && found && *found) {
    *found = bind_entry(function, *found);
  }
}

static void note_success(const struct wrapped_call *wrapped) {
  switch (wrapped->function->action) {
  case STARTS_HSA:
    hsa_references++;
    note_acquired(wrapped);
    break;
  case CREATES_HANDLE:
  case ADDS_REFERENCE:
    note_acquired(wrapped);
    break;
  case STOPS_HSA:
    note_hsa_stopped(wrapped);
    break;
  case DROPS_REFERENCE:
    break;
  case SETS_DEVICE:
    current_device = (int)wrapped->call->registers[0];
    break;
  case SETS_CONTEXT:
    current_device = SOME_DEVICE;
    break;
  case RESETS_DEVICE:
    live_release_device(current_device);
    break;
  case LOOKS_UP:
    wrap_found_function(wrapped->call);
    break;
  }
}

static struct entry *begin_release(const struct wrapped_call *wrapped) {
  enum action action = wrapped->function->action;
  if ((action != DROPS_REFERENCE && action != STOPS_HSA) ||
      drops_runtimes_reference(wrapped)) {
    return NULL;
  }
  return live_begin_release(wrapped->function->type, handle_of(wrapped));
}

uintptr_t handle_call(const struct call *call, unsigned entry) {
  int saved_errno = errno;
  list_notice_fork();
  struct wrapped_call wrapped = {.call = call};
  wrapped.caller = place_at(call->return_address);
  wrapped.is_bound = entry >= FUNCTION_COUNT;
  if (wrapped.is_bound) {
    struct binding binding = binding_of(entry);
    wrapped.function = binding.function;
    wrapped.target = binding.target;
  } else {
    wrapped.function = &functions[entry];
    wrapped.target = target_for(wrapped.caller ? wrapped.caller->module : NULL,
                                wrapped.function);
  }
  struct entry *releasing = wrapped.target ? begin_release(&wrapped) : NULL;
  errno = saved_errno;
  if (!wrapped.target) {
    return NOT_AVAILABLE;
  }

  const uintptr_t *words = call->registers;
  uintptr_t result = wrapped.target(words[0], words[1], words[2], words[3],
                                    words[4], words[5], call->stack);

  saved_errno = errno;
  if (releasing) {
    live_end_release(releasing, has_succeeded(result));
  }
  if (has_succeeded(result)) {
    note_success(&wrapped);
  }
  errno = saved_errno;
  return result;
}
