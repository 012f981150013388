// What threads.c shares with numbers.c and races.c, and with the Python that fills these in.
#pragma once
#include <stdint.h>

// A kernel sees its block's shared memory from this address on.
#define SHARED_START (1ul << 24)
// How memory is accessed. An atomic or volatile access may be waiting for another thread.
enum { WRITES = 1, POLLS = 2 };

typedef struct { uint64_t start, end; } Range;

// One access to shared memory. A round lasts from one barrier to the next.
typedef struct { int site, thread, how, round; } Use;
// Of one byte: its last write, and reads by two waves.
typedef struct { Use uses[3]; } History;
typedef struct { Use earlier, later; int count; } Race;
enum { MOST_RACES = 16 };

typedef struct {
    void (*kernel)(void **);
    void **arguments;
    const Range *ranges;
    uint32_t grid[3], block[3];
    int range_count, site_count, shared_bytes, wave, is_watched;
    // Where and why it failed, if it did.
    int site;
    char message[400];
    int race_count;
    Race races[MOST_RACES];
} Launch;

// A matrix instruction. `places` has 256 * lane + slot for each element of A, then of B and of D.
typedef struct { int blocks, m, n, k, formats[3], places[]; } Product;
// One lane's registers. C is replaced by D.
typedef struct { void *a, *b, *c; } Operands;

void wb_watch(Launch *launch, History *history, const char *memory, uint64_t size, Use now);
void wb_settle(Launch *launch);
void wb_multiply(const Product *product, Operands **lanes);
