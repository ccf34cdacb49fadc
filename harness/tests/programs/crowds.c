/* A program with many threads or many libraries.
 *
 *   crowds threads COUNT FORKS [leak]   forks beside threads that hold blocks
 *   crowds libraries COUNT RELOADS      reloads plugin.so beside libN.so
 *
 * At its end it prints how many bytes it and its children have read. */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static sem_t has_started;
static void *volatile lost;

static void require(bool holds, const char *what) {
  if (!holds) {
    perror(what);
    exit(2);
  }
}

/* Only this thread's stack points to its block. */
static void *hold_a_block(void *unused) {
  void *volatile held = malloc(24);
  sem_post(&has_started);
  while (held) {
    pause();
  }
  return unused;
}

static void fork_beside_threads(int count, int forks, bool leaks) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 256 << 10);
  sem_init(&has_started, 0, 0);
  for (int i = 0; i < count; i++) {
    pthread_t thread;
    require(pthread_create(&thread, &small, hold_a_block, NULL) == 0, "thread");
    sem_wait(&has_started);
  }
  for (int i = 0; i < forks; i++) {
    if (fork() == 0) {
      lost = leaks ? malloc(77) : NULL;
      lost = NULL;
      exit(0);
    }
    require(wait(NULL) > 0, "fork");
  }
}

static void reload_beside_libraries(int count, int reloads) {
  for (int i = 0; i < count; i++) {
    char name[32];
    snprintf(name, sizeof name, "./lib%d.so", i);
    require(dlopen(name, RTLD_NOW), name);
  }
  for (int i = 0; i < reloads; i++) {
    void *plugin = dlopen("./plugin.so", RTLD_NOW);
    require(plugin, "./plugin.so");
    dlclose(plugin);
  }
}

static void print_bytes_read(void) {
  char first_line[64];
  FILE *counters = fopen("/proc/self/io", "r");
  if (counters) {
    fputs(fgets(first_line, sizeof first_line, counters) ? first_line : "",
          stdout);
    fclose(counters);
  }
}

int main(int argc, char **argv) {
  require(argc >= 4, "usage");
  if (strcmp(argv[1], "threads") == 0) {
    fork_beside_threads(atoi(argv[2]), atoi(argv[3]), argc > 4);
  } else {
    reload_beside_libraries(atoi(argv[2]), atoi(argv[3]));
  }
  print_bytes_read();
  return 0;
}
