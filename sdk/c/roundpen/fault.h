// Faults, which take the place of exceptions.
//
// A fault stays pending until your function returns. The host then gets it instead of the result.
// A call to the host that fails leaves its fault pending and returns an empty result, and later
// calls do nothing. So an outage that you do not check for is still an outage, and never a grade.

#ifndef ROUNDPEN_FAULT_H
#define ROUNDPEN_FAULT_H

#include "text.h"

// Once the policy has replied, each but RP_UNAVAILABLE earns it the floor.
typedef enum {
    RP_BAD_SETTINGS, // The run stops before it starts.
    RP_BAD_TASK,     // The task cannot be played or graded, and is left out.
    RP_REJECTED,     // What the policy wrote was refused, and would be again.
    RP_UNAVAILABLE,  // Something outside failed. Never for what the policy can cause.
    RP_LIMIT,        // Code that the policy wrote met a limit.
} rp_fault_kind;

typedef struct {
    rp_fault_kind kind;
    const char *message;
} rp_fault;

// Makes a fault pending, unless one is already. Then return anything.
void rp_fail(rp_fault_kind kind, const char *format, ...) RP_PRINTF(2);

// The pending fault, or NULL.
const rp_fault *rp_failed(void);

// Takes the pending fault away and returns it, or NULL.
const rp_fault *rp_recover(void);

// Stops at once, as a failed `assert` does, with a `printf` message and this line.
#define rp_abort(...) rp_abort_at(RP_HERE, __VA_ARGS__)

// For the macros.
#define RP_QUOTE(text) #text
#define RP_QUOTE_VALUE(macro) RP_QUOTE(macro)
#define RP_HERE __FILE__ ":" RP_QUOTE_VALUE(__LINE__)
_Noreturn void rp_abort_at(const char *place, const char *format, ...) RP_PRINTF(2);

#endif
