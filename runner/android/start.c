/* Process entry for bionic, in place of the NDK's start files. The dynamic linker has already run constructors. */
#include "libc.h"

int main(int count, char **words);

static const void *no_arrays[8]; /* bionic reads through this pointer: it must not be NULL. */

__attribute__((used)) void enter_libc(void *stack) { __libc_init(stack, NULL, main, no_arrays); }

__asm__(
    ".text\n.globl _start\n.type _start,%function\n"
#if defined(__aarch64__)
    "_start: mov x29,#0\n mov x30,#0\n mov x0,sp\n b enter_libc\n"
#elif defined(__arm__)
    ".arm\n_start: mov fp,#0\n mov lr,#0\n mov r0,sp\n b enter_libc\n"
#elif defined(__x86_64__)
    "_start: xorl %ebp,%ebp\n movq %rsp,%rdi\n andq $-16,%rsp\n call enter_libc\n"
#endif
);
