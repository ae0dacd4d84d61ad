// Runs one block of a kernel on one CPU thread, with a fiber for each GPU thread.
//
// The schedule is the least forgiving that a card could choose: a warp runs alone up to the next
// barrier, and a lane alone up to the next warp instruction. Every other block goes in reverse.

// The checked longjmp refuses to jump between stacks.
#undef _FORTIFY_SOURCE

#include <math.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

namespace emulator {

constexpr int MAX_THREADS = 1024;
// What every card since Ampere allows a block.
constexpr int MAX_SHARED_BYTES = 99 << 10;
constexpr int MAX_COPIES = 256;
// No multiple of a page, so that the tops of the stacks do not collide in the CPU's cache.
constexpr int STACK_BYTES = (64 << 10) + 448;
constexpr int SECTOR_BYTES = 32, CACHED_SECTORS = 4096;

// A place in a kernel's source.
struct Site {
    const char *file;
    int line;
};

// Does a warp instruction for all lanes, each of which has given its operands.
using WarpInstruction = void (*)(void *const (&operands)[32]);

enum class Stop { Warp, Barrier, Exit };

struct Copy {
    void *to;
    const void *from;
    int bytes;
};

struct Thread {
    jmp_buf start, resume;
    jmp_buf *next_jump;
    Stop stop;
    Site site;
    WarpInstruction instruction;
    void *operands;
    int pending_copies;
    Copy *copies;
};

// The fields are those of `Grid` in emulator.rs.
struct Grid {
    void (*kernel)(const void *args);
    const void *args;
    unsigned blocks, threads, shared_bytes;
    bool reverses_even_blocks, counts_bytes;
};

struct Core {
    Grid grid;
    unsigned block, thread;
    int step;
    jmp_buf scheduler;
    unsigned fibers;
    Thread threads[MAX_THREADS];
    alignas(16) unsigned char shared[MAX_SHARED_BYTES];
    // The sectors that this block has touched last, as in a multiprocessor's own cache.
    uintptr_t sectors[CACHED_SECTORS];
    uint64_t bytes;
    char fault[400];
};

static __thread Core *core;

// Ends the block. Only a fiber may call it.
[[noreturn]] static void fail(const char *what, Site site = {}) {
    int length = snprintf(core->fault, sizeof core->fault, "%s, in thread %u of block %u", what,
                          core->thread, core->block);
    if (site.file)
        snprintf(core->fault + length, sizeof core->fault - length, " at %s:%d", site.file,
                 site.line);
    _longjmp(core->scheduler, 1);
}

// Hands over to the next lane, or to the scheduler after the last.
[[noreturn]] static void leave(Core &own) {
    if (own.thread % 32 == (own.step > 0 ? 31u : 0u)) _longjmp(own.scheduler, 1);
    own.thread += own.step;
    _longjmp(*own.threads[own.thread].next_jump, 1);
}

static void wait(Stop stop, Site site, WarpInstruction instruction, void *operands) {
    Core &own = *core;
    Thread &thread = own.threads[own.thread];
    thread.stop = stop, thread.site = site, thread.instruction = instruction;
    thread.operands = operands, thread.next_jump = &thread.resume;
    if (!_setjmp(thread.resume)) leave(own);
}

// Its frame is never left, so each block starts the fiber again by a jump.
static void fiber() {
    if (!_setjmp(core->threads[core->fibers].start)) _longjmp(core->scheduler, 1);
    core->grid.kernel(core->grid.args);
    Thread &thread = core->threads[core->thread];
    thread.stop = Stop::Exit, thread.site = {}, thread.instruction = nullptr;
    if (thread.pending_copies) fail("the kernel ends before its copies do");
    leave(*core);
}

static void add_fiber() {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {};
    context.uc_stack.ss_sp = malloc(STACK_BYTES), context.uc_stack.ss_size = STACK_BYTES;
    makecontext(&context, fiber, 0);
    core->threads[core->fibers].copies = (Copy *)malloc(MAX_COPIES * sizeof(Copy));
    if (!_setjmp(core->scheduler)) setcontext(&context);
    core->fibers++;
}

__attribute__((noinline)) static void run_lanes(unsigned warp) {
    core->thread = 32 * warp + (core->step > 0 ? 0 : 31);
    if (!_setjmp(core->scheduler)) _longjmp(*core->threads[core->thread].next_jump, 1);
}

static void run_instruction(const Thread *lanes) {
    void *operands[32];
    for (int lane = 0; lane < 32; lane++) operands[lane] = lanes[lane].operands;
    lanes[0].instruction(operands);
}

static bool agree(const Thread &a, const Thread &b, const char *who) {
    if (a.stop == b.stop && a.site.line == b.site.line && a.instruction == b.instruction)
        return true;
    const Site &site = a.site.file ? a.site : b.site;
    snprintf(core->fault, sizeof core->fault, "%s part ways in block %u: only some reach %s:%d",
             who, core->block, site.file, site.line);
    return false;
}

// Up to its next barrier, or its end.
static bool run_warp(unsigned warp) {
    const Thread *lanes = &core->threads[32 * warp];
    for (;;) {
        run_lanes(warp);
        if (core->fault[0]) return false;
        for (int lane = 1; lane < 32; lane++)
            if (!agree(lanes[0], lanes[lane], "the lanes of a warp")) return false;
        if (lanes[0].stop != Stop::Warp) return true;
        run_instruction(lanes);
    }
}

static bool run_block(unsigned block) {
    const Grid &grid = core->grid;
    const unsigned warps = grid.threads / 32;
    core->block = block, core->step = (block % 2 == 0) == grid.reverses_even_blocks ? -1 : 1;
    // In bf16 and in f32, these bytes are NaN.
    memset(core->shared, 0xff, grid.shared_bytes);
    if (grid.counts_bytes) memset(core->sectors, 0, sizeof core->sectors);
    for (Thread *it = core->threads; it < core->threads + grid.threads; it++)
        it->next_jump = &it->start, it->pending_copies = 0;
    do {
        for (unsigned turn = 0; turn < warps; turn++)
            if (!run_warp(core->step > 0 ? turn : warps - 1 - turn)) return false;
        for (unsigned warp = 1; warp < warps; warp++)
            if (!agree(core->threads[0], core->threads[32 * warp], "warps")) return false;
    } while (core->threads[0].stop != Stop::Exit);
    return true;
}

// Returns a fault, or null. Adds the bytes that the blocks have moved to `bytes`.
extern "C" const char *run_blocks(const Grid *grid, unsigned first, unsigned end, uint64_t *bytes) {
    if (grid->threads % 32 || grid->threads > MAX_THREADS)
        return "a block must have whole warps, and at most 1,024 threads";
    if (grid->shared_bytes > MAX_SHARED_BYTES) return "a block may have 99 KiB of shared memory";
    if (!core) core = (Core *)calloc(1, sizeof(Core));
    while (core->fibers < grid->threads) add_fiber();
    core->grid = *grid, core->bytes = 0, core->fault[0] = 0;
    for (unsigned block = first; block < end; block++)
        if (!run_block(block)) return core->fault;
    *bytes += core->bytes;
    return nullptr;
}

} // namespace emulator
