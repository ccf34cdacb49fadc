/* A mock of HIP that runs nothing, and only writes HIP's log. With -DAPP, this
 * is a program that hands it each argument as a line for that log. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void mock_log(const char *line);

#ifdef APP
int main(int count, char **arguments) {
  for (int index = 1; index < count; index++) {
    mock_log(arguments[index]);
  }
  return 0;
}
#else
enum { LEVEL_INFO = 3, MASK_KERNELS = 128 };

/* A line that begins with "!" is an error, and any other a kernel's name. */
void mock_log(const char *line) {
  const char *stem = getenv("AMD_LOG_LEVEL_FILE");
  if (!stem || atoi(getenv("AMD_LOG_LEVEL")) < LEVEL_INFO ||
      !(atoi(getenv("AMD_LOG_MASK")) & MASK_KERNELS)) {
    return;
  }
  char path[4096];
  snprintf(path, sizeof path, "%s_%d", stem, (int)getpid());
  FILE *log = fopen(path, "a");
  if (line[0] == '!') {
    fprintf(log, ":0:rocdevice.cpp :1: 2 us: %s\n", line + 1);
  } else {
    fprintf(log, ":3:rocvirtual.cpp :1: 2 us: ShaderName : %s\n", line);
  }
  fclose(log);
}
#endif
