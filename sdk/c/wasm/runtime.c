// Makes C fail as other languages do.

#include "../src/internal.h"

// Output that still waits in a buffer is lost by a trap.
__attribute__((constructor)) static void print_by_lines(void) {
    setvbuf(stdout, NULL, _IOLBF, 0);
}

// In place of the C library's, for the same form as `rp_abort`.
_Noreturn void __assert_fail(const char *test, const char *file, int line, const char *function) {
    rp_abort_at(rp_format("%s:%d", file, line), "assert(%s) failed in `%s`", test, function);
}

// `malloc` rejects the largest sizes without asking the host. Growing past the limit makes the host
// report `memory`.
void rpi_out_of_memory(void) {
    enum { ALL_PAGES = 1 << 16 };
    __builtin_wasm_memory_grow(0, ALL_PAGES - __builtin_wasm_memory_size(0));
    abort();
}
