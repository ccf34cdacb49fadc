/* A leak, planted on purpose in a callback from the real code object manager.
 * It needs no GPU. */
#if __has_include(<amd_comgr/amd_comgr.h>)
#include <amd_comgr/amd_comgr.h>
#else
#include <amd_comgr.h>
#endif
#include <stdio.h>
#include <stdlib.h>

static amd_comgr_status_t forget_property_name(amd_comgr_metadata_node_t key,
                                               amd_comgr_metadata_node_t value,
                                               void *unused) {
  (void)value;
  (void)unused;
  size_t size = 0;
  amd_comgr_status_t status = amd_comgr_get_metadata_string(key, &size, NULL);
  if (status != AMD_COMGR_STATUS_SUCCESS)
    return status;
  char *name = calloc(size + 1, 1);
  status = amd_comgr_get_metadata_string(key, &size, name);
  puts(name);
  return status;
}

int main(void) {
  amd_comgr_metadata_node_t properties;
  amd_comgr_status_t status =
      amd_comgr_get_isa_metadata("amdgcn-amd-amdhsa--gfx90a", &properties);
  if (status != AMD_COMGR_STATUS_SUCCESS)
    return EXIT_FAILURE;
  status =
      amd_comgr_iterate_map_metadata(properties, forget_property_name, NULL);
  amd_comgr_destroy_metadata(properties);
  return status == AMD_COMGR_STATUS_SUCCESS ? EXIT_SUCCESS : EXIT_FAILURE;
}
