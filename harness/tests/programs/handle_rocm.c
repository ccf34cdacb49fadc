/* Uses the real comgr and hiprtc. With an argument, it forgets one handle of
 * each. */
#if __has_include(<amd_comgr/amd_comgr.h>)
#include <amd_comgr/amd_comgr.h>
#else
#include <amd_comgr.h>
#endif
#include <stdlib.h>

/* hiprtc's header is for C++ in some releases. */
int hiprtcCreateProgram(void **program, const char *source, const char *name,
                        int count, const char **headers, const char **names);
int hiprtcCompileProgram(void *program, int count, const char **options);
int hiprtcDestroyProgram(void **program);

#define CHECK(call) ((call) == 0 ? (void)0 : abort())

int main(int argc, char **argv) {
  amd_comgr_data_t data, again;
  amd_comgr_data_set_t set;
  amd_comgr_data_kind_t kind = AMD_COMGR_DATA_KIND_SOURCE;
  CHECK(amd_comgr_create_data(kind, &data));
  CHECK(amd_comgr_set_data_name(data, "a.cl"));
  CHECK(amd_comgr_create_data_set(&set));
  CHECK(amd_comgr_data_set_add(set, data));
  CHECK(amd_comgr_release_data(data));
  CHECK(amd_comgr_action_data_get_data(set, kind, 0, &again));
  CHECK(amd_comgr_destroy_data_set(set));

  void *program;
  const char *option = "--offload-arch=gfx90a";
  CHECK(hiprtcCreateProgram(&program, "int unused;", "a.hip", 0, NULL, NULL));
  /* Whether or not this succeeds, comgr calls itself in it. */
  if (argc == 1) {
    hiprtcCompileProgram(program, 1, &option);
    CHECK(amd_comgr_release_data(again));
    CHECK(hiprtcDestroyProgram(&program));
  }
  return 0;
}
