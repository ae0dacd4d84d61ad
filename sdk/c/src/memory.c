// An arena: a chain of blocks that are only freed together.

#include "internal.h"

enum { BLOCK_SIZE = 16 << 10, ALIGNMENT = _Alignof(max_align_t) };

typedef struct block {
    struct block *older;
    max_align_t data[];
} block;

static block *newest_block, *kept_block;
static char *spare;
static size_t spare_size;

static char *new_block(size_t size) {
    block *fresh = calloc(1, sizeof(block) + size);
    if (!fresh) rpi_out_of_memory();
    fresh->older = newest_block;
    newest_block = fresh;
    return (char *)fresh->data;
}

void *rp_alloc(size_t size) {
    if (size > SIZE_MAX / 2) rpi_out_of_memory();
    if (size > BLOCK_SIZE / 4) return new_block(size);
    size = size ? (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT : ALIGNMENT;
    if (size > spare_size) {
        spare = new_block(BLOCK_SIZE);
        spare_size = BLOCK_SIZE;
    }
    spare_size -= size;
    return spare + spare_size;
}

void *rpi_array(size_t count, size_t size) {
    if (count > SIZE_MAX / size) rpi_out_of_memory();
    return rp_alloc(count * size);
}

// The capacity is always the next power of two, so it needs no field.
void *rpi_grow(void *items, size_t count, size_t size) {
    if (count & (count - 1)) return items;
    void *larger = rpi_array(count ? 2 * count : 1, size);
    return count ? memcpy(larger, items, count * size) : larger;
}

void rpi_keep(void) {
    kept_block = newest_block;
}

void rpi_release(void) {
    while (newest_block != kept_block) {
        block *older = newest_block->older;
        free(newest_block);
        newest_block = older;
    }
    spare_size = 0;
}
