/* An application that starts mock_sdk.c with MOCK_SDK defined, and makes three
 * roctx calls with REAL_SDK. With an argument, two of its threads race. */
#include <pthread.h>

void mock_sdk_start(void);
void roctxMarkA(const char *message);
int roctxRangePushA(const char *message);
int roctxRangePop(void);

static volatile int unguarded;

static void *count(void *unused) {
  unguarded++;
  return unused;
}

int main(int argc, char **argv) {
#if defined(MOCK_SDK)
  mock_sdk_start();
#elif defined(REAL_SDK)
  roctxRangePushA(argv[0]);
  roctxMarkA("marker");
  roctxRangePop();
#endif
  if (argc > 1) {
    pthread_t thread;
    pthread_create(&thread, NULL, count, NULL);
    count(NULL);
    pthread_join(thread, NULL);
  }
  return 0;
}
