#include "internal.h"

// SplitMix64, which mixes well even from neighbouring seeds.
static uint64_t next_random(uint64_t *state) {
    uint64_t mixed = *state += 0x9E3779B97F4A7C15;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
    return mixed ^ mixed >> 31;
}

uint64_t rp_random(uint64_t *state, uint64_t bound) {
    uint64_t number = next_random(state);
    if (!bound) return number;
    // The first 2^64 % bound numbers would favour small results.
    while (number < -bound % bound) number = next_random(state);
    return number % bound;
}
