/* Rewrites a program's source for lax.cl: every `a / b` becomes `QUOTIENT(a, b)`, and every kernel starts by setting
 * the processor's rounding. It reads C as the kernels write it: binary operators have a space on each side. */
#include "fake.h"

static void insert(char *at, const char *text) {
  memmove(at + strlen(text), at, strlen(at) + 1);
  memcpy(at, text, strlen(text));
}

static void blank_comments(char *text) {
  while ((text = strstr(text, "/*"))) memset(text, ' ', (size_t)(strstr(text, "*/") + 2 - text));
}

/* The last character, in this direction, of the operand that has `at` for its first. */
static char *far_end(char *at, int direction) {
  for (int depth = 0;; at += direction) {
    depth += direction * ((*at == '(' || *at == '[') - (*at == ')' || *at == ']'));
    if (depth < 0 || (depth == 0 && strchr(" ,;\n", *at))) return at - direction;
  }
}

static void rewrite_divisions(char *text) {
  for (char *slash = text; (slash = strstr(slash, " / "));) {
    char *first = far_end(slash - 1, -1);
    while (strncmp(first - 3, " * ", 3) == 0 || strncmp(first - 3, " % ", 3) == 0) first = far_end(first - 4, -1);
    insert(far_end(slash + 3, 1) + 1, ")");
    slash[1] = ',';
    insert(first, "QUOTIENT(");
  }
}

static void mark_kernels(char *text) {
  while ((text = strstr(text, "__kernel "))) {
    text = strchr(text, '{') + 1;
    if (strncmp(text + strspn(text, " \n"), "#pragma OPENCL", 14) == 0) text = strchr(strchr(text, '#'), '\n') + 1;
    insert(text, " START_KERNEL; ");
  }
}

static char prelude[16384];
static OpenCl strict;

static cl_program create_program(cl_context context, cl_uint count, const uint8_t **sources, const size_t *sizes,
                                 cl_int *status) {
  char *whole = calloc(strlen(prelude) + 4 * *sizes + 1, 1), *own = whole + strlen(prelude);
  memcpy(whole, prelude, strlen(prelude));
  memcpy(own, *sources, *sizes);
  blank_comments(own);
  rewrite_divisions(own);
  mark_kernels(own);
  const size_t size = strlen(whole);
  cl_program program = strict.clCreateProgramWithSource(context, count, (const uint8_t **)&whole, &size, status);
  free(whole);
  return program;
}

void make_lax(OpenCl *driver, int prelude_file) {
  read(prelude_file, prelude, sizeof prelude - 1);
  close(prelude_file);
  strict = *driver;
  driver->clCreateProgramWithSource = create_program;
}
