/* A request is untrusted, and is checked whole before any of it reaches the device. */
#include "server.h"

#include "describe.h"
#include "frames.h"
#include "program.h"
#include "session.h"

enum { PROTOCOL_VERSION = 1, IGNORE_BINARIES = 1, MAX_PATH = 4096, MAX_QUEUED_LAUNCHES = 1 << 22 };
enum { DESCRIBE = 1, LOAD, WRITE, READ, RUN, PREDICT, RESET, BINARIES, CLOSE };
enum { REPLY_OK = 100, REPLY_ERROR, REPLY_PROGRESS };

typedef struct {
  int input, output;
  const DeviceChoice *choice;
  Driver driver;
  Device device;
  ModelFile file;
  Session session;
  Frame request, next_request;
  Buffer reply;
} Server;

/* The most that a request or the reads of one may hold. */
static uint64_t frame_limit(const Server *server) { return (1 << 20) + 2 * server->session.plan.memory_bytes; }

static bool bad_request(Error *error, const char *fault) {
  return fail(error, EDGEKIT_BAD_ARGUMENT, "bad request: %s", fault);
}

static bool check_consumed(const Cursor *request, Error *error) {
  return (!request->overrun && !request->rest.size) || bad_request(error, "its length does not match its contents");
}

static bool check_transfer(const Plan *plan, uint64_t index, uint64_t size, Error *error) {
  if (index >= plan->memory_count) return bad_request(error, "the plan has no such memory");
  const Memory *memory = &plan->memories[index];
  return (memory->image_width ? size == memory->size_bytes : size <= memory->size_bytes) ||
         fail(error, EDGEKIT_BAD_ARGUMENT, "bad request: %llu bytes for memory %zu, which has %zu",
              (unsigned long long)size, (size_t)index, memory->size_bytes);
}

static bool take_path(Cursor *request, char path[MAX_PATH], Error *error) {
  Bytes text = take_bytes(request, take_number(request));
  if (text.size >= MAX_PATH || memchr(text.data, 0, text.size)) return bad_request(error, "that is no path");
  memcpy(path, text.data, text.size);
  path[text.size] = 0;
  return true;
}

static const Driver *find_driver(Server *server) {
  if (!server->driver.attempt_count) driver_find(&server->driver, server->choice);
  return &server->driver;
}

/* The context goes too: PoCL keeps a part of every program until then. */
static void unload(Server *server) {
  session_close(&server->session);
  model_file_close(&server->file);
  device_close(&server->device);
}

static void send_progress(void *listener, Stage stage, size_t program) {
  uint64_t frame[] = {REPLY_PROGRESS, 2 * NUMBER_SIZE, stage, program};
  write_all(((Server *)listener)->output, (Bytes){(const uint8_t *)frame, sizeof frame});
}

static bool load_first_plan(Server *server, const LoadOptions *options, Error *error) {
  Vector plans = server->file.entries[0].plans;
  if (!plans.count) return fail(error, EDGEKIT_BAD_MODEL, "the model file holds no plan");
  return session_load(&server->session, &server->device, &server->file, vector_table(plans, 0), options, error);
}

static bool answer_describe(Server *server, Cursor *request, Error *error) {
  return check_consumed(request, error) && describe_driver(&server->reply, find_driver(server), server->choice, error);
}

static bool answer_load(Server *server, Cursor *request, Error *error) {
  char path[MAX_PATH], cache[MAX_PATH];
  if (!take_path(request, path, error) || !take_path(request, cache, error)) return false;
  uint64_t flags = take_number(request);
  if (!check_consumed(request, error)) return false;
  if (flags > IGNORE_BINARIES) return bad_request(error, "unknown flags");

  unload(server);
  LoadOptions options = {*cache ? cache : NULL, flags & IGNORE_BINARIES, send_progress, server};
  if (!device_open(&server->device, find_driver(server), server->choice, error) ||
      !model_file_open(&server->file, path, error) || !load_first_plan(server, &options, error)) {
    unload(server);
    return false;
  }
  frame_add_number(&server->reply, server->session.programs_compiled);
  return true;
}

static bool answer_write(Server *server, Cursor *request, Error *error) {
  Session *session = &server->session;
  uint64_t memory = take_number(request);
  Bytes contents = take_bytes(request, request->rest.size);
  return check_consumed(request, error) && check_transfer(&session->plan, memory, contents.size, error) &&
         session_finish(session, session_write(session, (size_t)memory, contents.data, contents.size, error), error);
}

static bool answer_read(Server *server, Cursor *request, Error *error) {
  Session *session = &server->session;
  uint64_t memory = take_number(request), size = take_number(request);
  if (!check_consumed(request, error) || !check_transfer(&session->plan, memory, size, error)) return false;
  uint8_t *to = buffer_extend(&server->reply, size);
  return buffer_whole(&server->reply, error) &&
         session_finish(session, session_read(session, (size_t)memory, to, (size_t)size, error), error);
}

static bool answer_run(Server *server, Cursor *request, Error *error) {
  Session *session = &server->session;
  uint64_t start = take_number(request), stop = take_number(request), repeats = take_number(request);
  if (!check_consumed(request, error)) return false;
  if (start > stop || stop > session->plan.dispatch_count) return bad_request(error, "the plan has no such dispatches");
  if (repeats > MAX_QUEUED_LAUNCHES || repeats * (stop - start) > MAX_QUEUED_LAUNCHES)
    return bad_request(error, "too many repeats");
  uint64_t started_ns = now_ns();
  bool queued = true;
  for (uint64_t i = 0; queued && i < repeats; i++) queued = session_launch(session, (size_t)start, (size_t)stop, error);
  if (!session_finish(session, queued, error)) return false;
  frame_add_number(&server->reply, now_ns() - started_ns);
  return true;
}

/* Takes and checks `count` pairs of a memory and a size, and adds up the sizes. */
static bool take_transfers(Server *server, Cursor *request, uint64_t count, Cursor *pairs, uint64_t *total_bytes,
                           Error *error) {
  if (count > request->rest.size / (2 * NUMBER_SIZE))
    return bad_request(error, "it lacks the transfers that it counts");
  *pairs = (Cursor){.rest = take_bytes(request, count * 2 * NUMBER_SIZE)};
  for (Cursor pair = *pairs; pair.rest.size;) {
    uint64_t memory = take_number(&pair), size = take_number(&pair);
    if (!check_transfer(&server->session.plan, memory, size, error)) return false;
    if ((*total_bytes += size) > frame_limit(server)) return bad_request(error, "it transfers too much");
  }
  return true;
}

static bool queue_prediction(Session *session, Cursor writes, const uint8_t *from, Cursor reads, uint8_t *to,
                             Error *error) {
  while (writes.rest.size) {
    size_t memory = (size_t)take_number(&writes), size = (size_t)take_number(&writes);
    if (!session_write(session, memory, from, size, error)) return false;
    from += size;
  }
  if (!session_launch(session, 0, session->plan.dispatch_count, error)) return false;
  while (reads.rest.size) {
    size_t memory = (size_t)take_number(&reads), size = (size_t)take_number(&reads);
    if (!session_read(session, memory, to, size, error)) return false;
    to += size;
  }
  return session_flush(session, error);
}

static bool answer_predict(Server *server, Cursor *request, Error *error) {
  uint64_t write_count = take_number(request), read_count = take_number(request), write_bytes = 0, read_bytes = 0;
  Cursor writes, reads;
  if (!take_transfers(server, request, write_count, &writes, &write_bytes, error) ||
      !take_transfers(server, request, read_count, &reads, &read_bytes, error))
    return false;
  Bytes contents = take_bytes(request, write_bytes);
  uint8_t *reply = buffer_extend(&server->reply, NUMBER_SIZE + read_bytes);
  if (!check_consumed(request, error) || !buffer_whole(&server->reply, error)) return false;

  uint64_t started_ns = now_ns();
  bool queued = queue_prediction(&server->session, writes, contents.data, reads, reply + NUMBER_SIZE, error);
  /* A host that streams has sent the next inputs already: they travel while the device computes. */
  if (poll(&(struct pollfd){.fd = server->input, .events = POLLIN}, 1, 0) > 0)
    frame_receive(&server->next_request, server->input, frame_limit(server));
  if (!session_finish(&server->session, queued, error)) return false;
  memcpy(reply, &(uint64_t){now_ns() - started_ns}, NUMBER_SIZE);
  return true;
}

static bool answer_reset(Server *server, Cursor *request, Error *error) {
  return check_consumed(request, error) && session_reset(&server->session, error);
}

static bool answer_binaries(Server *server, Cursor *request, Error *error) {
  if (!check_consumed(request, error)) return false;
  Buffer *reply = &server->reply;
  for (size_t i = 0; i < server->session.plan.program_count; i++) {
    frame_add_number(reply, 0);
    size_t start = reply->size;
    const BuiltProgram *built = &server->session.programs[i];
    program_binary(&server->device, built->parts, built->part_count, reply);
    if (!buffer_whole(reply, error)) return false;
    memcpy(reply->data + start - NUMBER_SIZE, &(uint64_t){reply->size - start}, NUMBER_SIZE);
  }
  return true;
}

static bool answer_close(Server *server, Cursor *request, Error *error) { return check_consumed(request, error); }

static const struct {
  bool (*answer)(Server *server, Cursor *request, Error *error);
  bool needs_plan;
} REQUESTS[] = {
    [DESCRIBE] = {answer_describe, false}, [LOAD] = {answer_load, false},        [WRITE] = {answer_write, true},
    [READ] = {answer_read, true},          [RUN] = {answer_run, true},           [PREDICT] = {answer_predict, true},
    [RESET] = {answer_reset, true},        [BINARIES] = {answer_binaries, true}, [CLOSE] = {answer_close, false},
};

static bool answer(Server *server, Error *error) {
  const Frame *frame = &server->request;
  if (frame->state == FRAME_CUT_SHORT) return bad_request(error, "it is cut short");
  if (frame->state == FRAME_TOO_LARGE) return bad_request(error, "it is too large");
  if (frame->kind < DESCRIBE || frame->kind > CLOSE) return bad_request(error, "unknown kind");
  if (REQUESTS[frame->kind].needs_plan && !server->session.device) return bad_request(error, "no plan is loaded");
  Cursor request = {.rest = {frame->payload.data, frame->payload.size}};
  return REQUESTS[frame->kind].answer(server, &request, error);
}

static void receive_request(Server *server) {
  if (server->next_request.state == FRAME_NONE) {
    frame_receive(&server->request, server->input, frame_limit(server));
    return;
  }
  Buffer spare = server->request.payload;
  server->request = server->next_request;
  server->next_request = (Frame){.state = FRAME_NONE, .payload = spare};
}

static bool answer_all(Server *server, Error *error) {
  for (;;) {
    receive_request(server);
    if (server->request.state == FRAME_END_OF_INPUT) return true;
    frame_begin(&server->reply);
    bool answered = answer(server, error);
    if (!answered) {
      frame_begin(&server->reply);
      frame_add_number(&server->reply, error->status);
      buffer_print(&server->reply, "%s", error->message);
    }
    if (!frame_send(&server->reply, answered ? REPLY_OK : REPLY_ERROR, server->output))
      return fail(error, EDGEKIT_DEVICE_ERROR, "cannot send a reply: %s", strerror(errno));
    if (server->request.state != FRAME_WHOLE || server->request.kind == CLOSE) return answered;
  }
}

bool serve(int input, int output, const DeviceChoice *choice, Error *error) {
  uint64_t greeting[] = {PROTOCOL_VERSION, (uint64_t)getpid()};
  write_all(output, text_bytes("\nEDGEKIT-RUNNER\n"));
  write_all(output, (Bytes){(const uint8_t *)greeting, sizeof greeting});
  Server server = {.input = input, .output = output, .choice = choice};
  bool served = answer_all(&server, error);
  unload(&server);
  buffer_free(&server.request.payload);
  buffer_free(&server.next_request.payload);
  buffer_free(&server.reply);
  return served;
}
