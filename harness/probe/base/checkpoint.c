#include "base/checkpoint.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/process.h"
#include "base/record.h"
#include "base/settings.h"
#include "base/text.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

enum { REPLY_LINE_MAX = 32 };

/* A socket that never blocks, and the time at which the probe gives up. */
struct connection {
  int fd;
  uint64_t deadline;
};

/* A reply is its word on a line, any number of addresses on a line each, and an
 * empty line. This says how far it has been read. */
struct reply_reader {
  const struct checkpoint_request *request;
  enum reply *reply;
  enum { BEFORE_WORD, AMONG_ADDRESSES, AFTER_EMPTY_LINE } position;
  struct text line;
};

/* Whether the system call that has just failed is worth making again. */
static bool may_retry(void) { return errno == EINTR || errno == EAGAIN; }

/* Returns false once the deadline has passed. */
static bool wait_until_ready(const struct connection *connection,
                             short events) {
  for (;;) {
    uint64_t now = monotonic_nanoseconds();
    if (now >= connection->deadline) {
      return false;
    }
    uint64_t left = connection->deadline - now;
    struct timespec timeout = {(time_t)(left / NANOSECONDS_PER_SECOND),
                               (long)(left % NANOSECONDS_PER_SECOND)};
    struct pollfd watched = {.fd = connection->fd, .events = events};
    long ready = syscall(SYS_ppoll, &watched, 1L, &timeout, NULL, 0L);
    if (ready > 0) {
      return true;
    }
    if (ready < 0 && !may_retry()) {
      return false;
    }
  }
}

/* The kernel refuses while the listener's queue is full, and offers no way to
 * poll for that to end. */
static bool connect_to_short_path(const struct connection *connection,
                                  const char *path) {
  struct sockaddr_un address;
  address.sun_family = AF_UNIX;
  struct text name = TEXT_IN(address.sun_path);
  text_add(&name, path);
  size_t size = offsetof(struct sockaddr_un, sun_path) + name.length + 1;
  while (syscall(SYS_connect, connection->fd, &address, size) != 0) {
    if (!may_retry() || monotonic_nanoseconds() >= connection->deadline) {
      return false;
    }
    sleep_one_millisecond();
  }
  return true;
}

/* A path that is too long for a socket address is reached through /proc. */
static bool connect_to(const struct connection *connection, const char *path) {
  if (length_of(path) < sizeof((struct sockaddr_un *)NULL)->sun_path) {
    return connect_to_short_path(connection, path);
  }
  int socket_file = open_file(path, O_PATH);
  if (socket_file < 0) {
    return false;
  }
  char short_path[DESCRIPTOR_PATH_MAX];
  descriptor_path(socket_file, short_path);
  bool is_connected = connect_to_short_path(connection, short_path);
  close_file(socket_file);
  return is_connected;
}

/* If harness has hung up, this fails without raising SIGPIPE. */
static bool send_whole(const struct connection *connection, const char *text) {
  while (*text) {
    if (!wait_until_ready(connection, POLLOUT)) {
      return false;
    }
    long sent = syscall(SYS_sendto, connection->fd, text, length_of(text),
                        MSG_NOSIGNAL, NULL, 0L);
    if (sent >= 0) {
      text += sent;
    } else if (!may_retry()) {
      return false;
    }
  }
  return true;
}

/* Sends "PID\tCHECKPOINT\tDETAIL\n", and says that nothing more will come. */
static bool send_request(const struct connection *connection,
                         const char *description) {
  char buffer[24];
  struct text pid = TEXT_IN(buffer);
  text_add_number(&pid, (uint64_t)reported_pid());
  text_add(&pid, "\t");
  return send_whole(connection, pid.data) &&
         send_whole(connection, description) && send_whole(connection, "\n") &&
         syscall(SYS_shutdown, connection->fd, SHUT_WR) == 0;
}

/* Writing the number out again exposes other characters and an overflow. */
static bool is_decimal_number(const char *line) {
  char buffer[REPLY_LINE_MAX];
  struct text written = TEXT_IN(buffer);
  text_add_number(&written, read_number(line));
  return same_text(line, written.data);
}

/* Returns false if `line` does not belong at this position of the reply. */
static bool read_reply_line(struct reply_reader *reader, const char *line) {
  const struct checkpoint_request *request = reader->request;
  if (reader->position == BEFORE_WORD) {
    reader->position = AMONG_ADDRESSES;
    if (request->take_address && same_text(line, reply_word(REPLY_IGNORE))) {
      *reader->reply = REPLY_IGNORE;
      return true;
    }
    *reader->reply = REPLY_CONTINUE;
    return same_text(line, reply_word(REPLY_CONTINUE));
  }
  if (!*line) {
    reader->position = AFTER_EMPTY_LINE;
    return true;
  }
  if (*reader->reply != REPLY_IGNORE || !is_decimal_number(line)) {
    return false;
  }
  request->take_address((uintptr_t)read_number(line));
  return true;
}

/* Returns false as soon as the reply is malformed. */
static bool read_reply_character(struct reply_reader *reader, char character) {
  struct text *line = &reader->line;
  if (reader->position == AFTER_EMPTY_LINE || character == '\0') {
    return false;
  }
  if (character != '\n') {
    text_add_slice(line, &character, 1);
    return line->length + 1 < line->capacity;
  }
  bool is_valid = read_reply_line(reader, line->data);
  *line = text_in(line->data, line->capacity);
  return is_valid;
}

/* Reads until harness closes the connection. */
static bool receive_reply(const struct connection *connection,
                          const struct checkpoint_request *request,
                          enum reply *reply) {
  char line[REPLY_LINE_MAX];
  struct reply_reader reader = {request, reply, BEFORE_WORD, TEXT_IN(line)};
  char chunk[1024];
  while (wait_until_ready(connection, POLLIN)) {
    long length = syscall(SYS_read, connection->fd, chunk, sizeof chunk);
    if (length == 0) {
      return reader.position == AFTER_EMPTY_LINE;
    }
    if (length < 0 && !may_retry()) {
      return false;
    }
    for (long i = 0; i < length; i++) {
      if (!read_reply_character(&reader, chunk[i])) {
        return false;
      }
    }
  }
  return false;
}

/* Each checkpoint has a connection of its own, because the program may close
 * and reuse any descriptor that the probe would keep. */
static bool exchange(const struct checkpoint_request *request,
                     const char *description, enum reply *reply) {
  int type = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;
  uint64_t patience =
      (uint64_t)request->patience_ms * NANOSECONDS_PER_MILLISECOND;
  struct connection connection = {
      .fd = (int)syscall(SYS_socket, AF_UNIX, type, 0),
      .deadline = monotonic_nanoseconds() + patience,
  };
  if (connection.fd < 0) {
    return false;
  }
  bool is_answered = connect_to(&connection, settings.checkpoint_socket) &&
                     send_request(&connection, description) &&
                     receive_reply(&connection, request, reply);
  close_file(connection.fd);
  return is_answered;
}

bool checkpoint_ask(const struct checkpoint_request *request,
                    enum reply *reply) {
  if (!settings.active || !*settings.checkpoint_socket) {
    return false;
  }
  int saved_errno = errno;
  char buffer[LOG_PATH_MAX];
  struct text description = TEXT_IN(buffer);
  text_add(&description, checkpoint_word(request->checkpoint));
  text_add(&description, "\t");
  text_add(&description, request->detail);

  record(EVENT_CHECKPOINT_REACHED, description.data);
  bool is_answered = exchange(request, description.data, reply);
  if (is_answered) {
    record(EVENT_CHECKPOINT_ANSWERED, description.data);
  }
  errno = saved_errno;
  return is_answered;
}
