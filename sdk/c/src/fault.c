// Faults, aborts and the log.

#include "internal.h"

static rp_fault *pending_fault;

void rp_fail(rp_fault_kind kind, const char *format, ...) {
    if (pending_fault) return;
    va_list arguments;
    va_start(arguments, format);
    pending_fault = rp_alloc(sizeof *pending_fault);
    *pending_fault = (rp_fault){kind, rpi_format(format, arguments)};
    va_end(arguments);
}

const rp_fault *rp_failed(void) {
    return pending_fault;
}

const rp_fault *rp_recover(void) {
    const rp_fault *fault = pending_fault;
    pending_fault = NULL;
    return fault;
}

void rp_abort_at(const char *place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = rpi_format(format, arguments);
    va_end(arguments);
    if (pending_fault) message = rp_format("%s (after: %s)", message, pending_fault->message);
    fflush(stdout);
    rp_log(RP_ERROR, "%s: %s", place, message);
    abort();
}

void rp_log(rp_level level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    rpi_write_log(level, rpi_format(format, arguments));
    va_end(arguments);
}
