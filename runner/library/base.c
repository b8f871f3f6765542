#include "base.h"

#define PRINT_ARGUMENTS(to, size, format)   \
  do {                                      \
    va_list arguments;                      \
    va_start(arguments, format);            \
    vsnprintf(to, size, format, arguments); \
    va_end(arguments);                      \
  } while (0)

bool fail(Error *error, edgekit_status status, const char *format, ...) {
  error->status = status;
  PRINT_ARGUMENTS(error->message, sizeof error->message, format);
  return false;
}

bool prefix_error(Error *error, const char *format, ...) {
  Error cause = *error;
  PRINT_ARGUMENTS(error->message, sizeof error->message, format);
  return extend_error(error, ": %s", cause.message);
}

bool extend_error(Error *error, const char *format, ...) {
  size_t used = strlen(error->message);
  PRINT_ARGUMENTS(error->message + used, sizeof error->message - used, format);
  return false;
}

void *allocate(size_t count, size_t size, Error *error) {
  void *memory = calloc(count ? count : 1, size);
  if (!memory) fail(error, EDGEKIT_DEVICE_ERROR, "out of memory");
  return memory;
}

uint8_t *buffer_extend(Buffer *buffer, uint64_t size) {
  if (size >= SIZE_MAX / 2 - buffer->size) buffer->exhausted = true;
  if (buffer->exhausted) return NULL;
  size_t end = buffer->size + (size_t)size;
  if (end >= buffer->capacity) {
    size_t capacity = end + buffer->size / 2 + 256;
    uint8_t *data = realloc(buffer->data, capacity);
    buffer->exhausted = !data;
    if (!data) return NULL;
    buffer->data = data;
    buffer->capacity = capacity;
  }
  buffer->size = end;
  buffer->data[end] = 0;
  return buffer->data + end - size;
}

void buffer_add(Buffer *buffer, const void *data, size_t size) {
  uint8_t *to = buffer_extend(buffer, size);
  if (to && size) memcpy(to, data, size);
}

void buffer_print(Buffer *buffer, const char *format, ...) {
  va_list measured;
  va_start(measured, format);
  size_t size = (size_t)vsnprintf(NULL, 0, format, measured);
  va_end(measured);
  char *to = (char *)buffer_extend(buffer, size);
  if (to) PRINT_ARGUMENTS(to, size + 1, format);
}

bool buffer_whole(const Buffer *buffer, Error *error) {
  return !buffer->exhausted || fail(error, EDGEKIT_DEVICE_ERROR, "out of memory");
}

void buffer_clear(Buffer *buffer) {
  buffer->size = 0;
  buffer->exhausted = false;
}

void buffer_free(Buffer *buffer) {
  free(buffer->data);
  *buffer = (Buffer){0};
}

bool map_file(const char *path, Bytes *contents) {
  *contents = (Bytes){0};
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* A named pipe must fail, not wait. */
  if (descriptor < 0) return false;
  uint8_t first;
  intptr_t available = read(descriptor, &first, 1); /* Gives a folder its own errno. */
  int64_t size = available < 0 ? -1 : lseek64(descriptor, 0, SEEK_END);
  if (size > 0) {
    size_t length = (uint64_t)size < SIZE_MAX ? (size_t)size : SIZE_MAX;
    void *data = mmap64(NULL, length, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data != MAP_FAILED) *contents = (Bytes){data, length};
  }
  int reason = errno;
  close(descriptor);
  errno = reason;
  return size == 0 || contents->data;
}

void unmap_file(Bytes contents) {
  if (contents.data) munmap((void *)contents.data, contents.size);
}

bool write_all(int descriptor, Bytes contents) {
  for (size_t done = 0; done < contents.size;) {
    intptr_t written = write(descriptor, contents.data + done, contents.size - done);
    if (written > 0) done += (size_t)written;
    else if (written == 0 || errno != EINTR) return false;
  }
  return true;
}

bool write_file_atomically(const char *path, Bytes header, Bytes body) {
  Buffer name = {0};
  buffer_print(&name, "%s.%x-%x.partial", path, getpid(), (unsigned)now_ns());
  const char *partial = (const char *)name.data;
  int descriptor = partial ? open(partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644) : -1;
  bool written = descriptor >= 0 && write_all(descriptor, header) && write_all(descriptor, body);
  if (descriptor >= 0) {
    written = close(descriptor) == 0 && written && rename(partial, path) == 0;
    int reason = errno;
    if (!written) unlink(partial);
    errno = reason;
  }
  buffer_free(&name);
  return written;
}

uint64_t now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}
