/* Tests of base/checkpoint.c. A child of the test plays harness. */
#include "base/checkpoint.h"
#include "base/settings.h"
#include "tests/runner.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_FILE "socket"
#define REQUEST_FILE "request"

enum { SHORT_PATIENCE_MS = 50, LONG_PATIENCE_MS = 30000 };

enum manner {
  AT_ONCE,
  /* The reply comes one byte at a time. */
  SLOWLY,
  /* The connection stays open after the reply. */
  WITHOUT_CLOSING,
  /* The connection is closed before the request is read. */
  HANGING_UP,
};

static struct checkpoint_request request = {
    .checkpoint = CHECKPOINT_CYCLE_ENDED,
    .detail = "3",
    .patience_ms = LONG_PATIENCE_MS,
};

static enum reply kind_of_reply;
static uintptr_t address_count;

/* The queue of this listener holds one connection. */
static int listen_for_probe(void) {
  activate_probe();
  settings.checkpoint_socket = SOCKET_FILE;
  unlink(SOCKET_FILE);
  struct sockaddr_un address = {AF_UNIX, SOCKET_FILE};
  int listener = socket(AF_UNIX, SOCK_STREAM, 0);
  EXPECT(bind(listener, (struct sockaddr *)&address, sizeof address) == 0);
  EXPECT(listen(listener, 0) == 0);
  return listener;
}

static void answer(int connection, const char *reply, enum manner manner) {
  if (manner == HANGING_UP) {
    return;
  }
  char received[256];
  ssize_t length = recv(connection, received, sizeof received, MSG_WAITALL);
  EXPECT(length >= 0);
  write_file(REQUEST_FILE, received, (size_t)length);
  while (*reply) {
    size_t size = manner == SLOWLY ? 1 : strlen(reply);
    ssize_t sent = send(connection, reply, size, MSG_NOSIGNAL);
    if (sent < 0) {
      return;
    }
    reply += sent;
    if (manner == SLOWLY) {
      usleep(3000);
    }
  }
  if (manner == WITHOUT_CLOSING) {
    pause();
  }
}

/* Starts a child that answers one request, and does not outlive the test. */
static void serve(const char *reply, enum manner manner) {
  int listener = listen_for_probe();
  if (fork() == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(60);
    answer(accept(listener, NULL, NULL), reply, manner);
    _exit(0);
  }
  close(listener);
}

/* Asks, and expects that the process is left as it was. */
static bool ask(void) {
  int free_before = lowest_free_descriptor();
  errno = EDOM;
  bool is_answered = checkpoint_ask(&request, &kind_of_reply);
  EXPECT(errno == EDOM);
  EXPECT(lowest_free_descriptor() == free_before);
  return is_answered;
}

static const char *record_of(const char *event) {
  return formatted("%d\t%s\tcycle-ended\t3|\n", getpid(), event);
}

static void expect_answered(void) {
  EXPECT(ask());
  EXPECT_TEXT(file_text(EVENTS_FILE),
              formatted("%s%s", record_of("checkpoint-reached"),
                        record_of("checkpoint-answered")));
}

static void expect_unanswered(void) {
  EXPECT(!ask());
  EXPECT_TEXT(file_text(EVENTS_FILE), record_of("checkpoint-reached"));
}

static void take_next_address(uintptr_t address) {
  EXPECT(address == UINTPTR_MAX - address_count);
  address_count++;
}

static void ignore_signal(int number) { (void)number; }

TEST(a_checkpoint_sends_its_request_and_is_answered) {
  serve("continue\n\n", AT_ONCE);
  expect_answered();
  EXPECT_TEXT(file_text(REQUEST_FILE),
              formatted("%d\tcycle-ended\t3\n", getpid()));
}

TEST(without_a_socket_nothing_is_asked_or_recorded) {
  EXPECT(!ask());
  activate_probe();
  EXPECT(!ask());
  EXPECT_TEXT(file_text(EVENTS_FILE), "");
}

TEST(a_slow_reply_is_read_through_signals) {
  serve("continue\n\n", SLOWLY);
  struct sigaction interrupting = {.sa_handler = ignore_signal};
  EXPECT(sigaction(SIGALRM, &interrupting, NULL) == 0);
  struct itimerval every_millisecond = {{0, 1000}, {0, 1000}};
  EXPECT(setitimer(ITIMER_REAL, &every_millisecond, NULL) == 0);
  expect_answered();
}

TEST(a_socket_may_have_a_long_path) {
  serve("continue\n\n", AT_ONCE);
  const char *folder = formatted("%0200d", 0);
  EXPECT(mkdir(folder, 0700) == 0);
  settings.checkpoint_socket = formatted("%s/../" SOCKET_FILE, folder);
  expect_answered();
}

TEST(a_long_list_of_addresses_arrives_in_order) {
  enum { ADDRESSES = 100000 };
  char *reply;
  size_t length;
  FILE *stream = open_memstream(&reply, &length);
  fputs("ignore\n", stream);
  for (uintptr_t i = 0; i < ADDRESSES; i++) {
    fprintf(stream, "%ju\n", (uintmax_t)(UINTPTR_MAX - i));
  }
  fputs("\n", stream);
  fclose(stream);

  serve(reply, AT_ONCE);
  request.take_address = take_next_address;
  expect_answered();
  EXPECT(kind_of_reply == REPLY_IGNORE && address_count == ADDRESSES);
}

TEST(a_malformed_reply_is_no_answer) {
  const char *replies[] = {
      "",
      "\n\n",
      "continue",
      "continue\n",
      "continued\n\n",
      "novel\n\n",
      "continue\n\n\n",
      "continue\n12\n\n",
      "ignore\n\n",
      formatted("continue%100s\n\n", ""),
  };
  for (size_t i = 0; i < sizeof replies / sizeof *replies; i++) {
    serve(replies[i], AT_ONCE);
    expect_unanswered();
  }
}

TEST(a_malformed_address_is_not_taken) {
  const char *addresses[] = {"0x10", "-1", " 1", "18446744073709551616"};
  request.take_address = take_next_address;
  for (size_t i = 0; i < sizeof addresses / sizeof *addresses; i++) {
    serve(formatted("ignore\n%s\n\n", addresses[i]), AT_ONCE);
    expect_unanswered();
  }
}

TEST(a_missing_socket_is_no_answer) {
  activate_probe();
  settings.checkpoint_socket = SOCKET_FILE;
  expect_unanswered();
}

TEST(a_socket_that_nobody_listens_on_is_no_answer) {
  close(listen_for_probe());
  expect_unanswered();
}

TEST(silence_and_then_a_full_queue_are_no_answer) {
  listen_for_probe();
  request.patience_ms = SHORT_PATIENCE_MS;
  expect_unanswered();
  WRITE_FILE(EVENTS_FILE, "");
  expect_unanswered();
}

TEST(a_reply_without_an_end_is_no_answer) {
  serve("continue\n\n", WITHOUT_CLOSING);
  request.patience_ms = SHORT_PATIENCE_MS;
  expect_unanswered();
}

/* Whether the request is written before or after the hang-up is a race. */
TEST(a_hang_up_is_no_answer_and_raises_no_signal) {
  signal(SIGPIPE, SIG_DFL);
  for (int attempt = 0; attempt < 50; attempt++) {
    serve("", HANGING_UP);
    expect_unanswered();
  }
}
