#include "leak/aliases.h"

#include "base/settings.h"
#include "base/text.h"
#include "leak/runtime.h"

struct visitor {
  module_visitor *visit;
  void *data;
};

static bool are_on;

void aliases_turn_on(void) { are_on = true; }

bool aliases_are_on(void) { return are_on; }

static bool holds_frames_of_canary(const struct dl_phdr_info *module) {
  return module->dlpi_addr == runtime.module->l_addr ||
         same_text(module->dlpi_name, settings.library);
}

/* A hidden module stays in the list, because the runtime would read the list
 * again for an address that lies in no module. */
static int visit_under_alias(struct dl_phdr_info *module, size_t size,
                             void *context) {
  const struct visitor *visitor = context;
  if (holds_frames_of_canary(module)) {
    return visitor->visit(module, size, visitor->data);
  }
  struct dl_phdr_info alias = {
      .dlpi_addr = module->dlpi_addr,
      .dlpi_name = "/dev/null/0",
      .dlpi_phdr = module->dlpi_phdr,
      .dlpi_phnum = module->dlpi_phnum,
  };
  return visitor->visit(&alias, sizeof alias, visitor->data);
}

int aliases_visit(module_visitor *visit, void *data) {
  struct visitor visitor = {visit, data};
  return modules_visit(visit_under_alias, &visitor);
}
