/* Compiles a kernel to a gfx90a object with the real code object manager. It
 * needs no GPU.
 *
 * usage: comgr_compile [--keep-handles]
 * With that flag it releases nothing, which leaks inside libamd_comgr. */
#if __has_include(<amd_comgr/amd_comgr.h>)
#include <amd_comgr/amd_comgr.h>
#else
#include <amd_comgr.h>
#endif
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call)                                                            \
  ((call) == AMD_COMGR_STATUS_SUCCESS                                          \
       ? (void)0                                                               \
       : (fprintf(stderr, "%s failed\n", #call), exit(1)))

static const char kernel[] =
    "kernel void twice(global float *value) { *value += *value; }";
static int keeps_handles;

/* Consumes `input`. */
static amd_comgr_data_set_t run_stage(amd_comgr_action_kind_t stage,
                                      const char *option,
                                      amd_comgr_data_set_t input) {
  amd_comgr_action_info_t action;
  amd_comgr_data_set_t output;
  CHECK(amd_comgr_create_action_info(&action));
  CHECK(
      amd_comgr_action_info_set_isa_name(action, "amdgcn-amd-amdhsa--gfx90a"));
  CHECK(amd_comgr_action_info_set_language(action,
                                           AMD_COMGR_LANGUAGE_OPENCL_1_2));
  CHECK(amd_comgr_action_info_set_option_list(action, &option, 1));
  CHECK(amd_comgr_create_data_set(&output));
  CHECK(amd_comgr_do_action(stage, action, input, output));
  if (!keeps_handles) {
    CHECK(amd_comgr_destroy_action_info(action));
    CHECK(amd_comgr_destroy_data_set(input));
  }
  return output;
}

static amd_comgr_data_set_t source_set(void) {
  amd_comgr_data_t source;
  amd_comgr_data_set_t set;
  CHECK(amd_comgr_create_data(AMD_COMGR_DATA_KIND_SOURCE, &source));
  CHECK(amd_comgr_set_data_name(source, "twice.cl"));
  CHECK(amd_comgr_set_data(source, sizeof kernel - 1, kernel));
  CHECK(amd_comgr_create_data_set(&set));
  CHECK(amd_comgr_data_set_add(set, source));
  CHECK(amd_comgr_release_data(source));
  return set;
}

int main(int argc, char **argv) {
  (void)argv;
  keeps_handles = argc > 1;
  amd_comgr_data_set_t bitcode = run_stage(
      AMD_COMGR_ACTION_COMPILE_SOURCE_TO_BC, "-nogpulib", source_set());
  amd_comgr_data_set_t objects =
      run_stage(AMD_COMGR_ACTION_CODEGEN_BC_TO_RELOCATABLE, "-O1", bitcode);
  size_t count = 0;
  CHECK(amd_comgr_action_data_count(objects, AMD_COMGR_DATA_KIND_RELOCATABLE,
                                    &count));
  CHECK(amd_comgr_destroy_data_set(objects));
  printf("comgr: %zu object\n", count);
  return 0;
}
