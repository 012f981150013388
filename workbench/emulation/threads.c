// Runs the threads of a launch as fibres, on one thread of the host and always in the same order.
//
// A lane runs until it comes to a site: a store, a barrier, an exchange between lanes, or a place
// where lanes rejoin. Sites are numbered in the order of the code, and of a wave's lanes those at
// the lowest go on. So a wave keeps in step, and its lanes meet again after a branch.
//
// libc's makecontext starts a fibre. _longjmp switches between them, since it makes no system call.
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "threads.h"

enum { STACK = 640 * 1024 + 4096 + 192, MOST_BLOCKS = 304, PATIENCE = 16 };
enum State { READY, JOINING, EXCHANGING, AT_BARRIER, ENDED };

typedef struct Block Block;
typedef struct {
    enum State state;
    int site, has_returned;
    uint32_t index[3], lane;
    uint64_t mask, value;
    const Product *product;
    Block *block;
    char *stack;
    jmp_buf context;
} Thread;

struct Block {
    Thread *threads;
    char *stacks, *shared;
    History *history;
    uint32_t index[3];
    uint64_t number;
    int live, votes, turns, round;
};

// The launch, and what the fibres share with the scheduler.
static Launch *launch;
static Block blocks[MOST_BLOCKS];
static Thread *self;
static jmp_buf scheduler, escape;
static int count, is_giving_way;
static uint64_t group, values[64], polls;
// For each site, the memory that its last access lay in. Loads look here themselves, and then add
// `wb_shift` to an address in shared memory.
Range *wb_recent;
uint64_t wb_shift;
extern char __ehdr_start[], _end[];

__attribute__((noreturn, format(printf, 2, 3))) static void fail(int site, const char *text, ...) {
    const uint32_t *b = self->block->index, *t = self->index;
    va_list more;
    va_start(more, text);
    const int used = snprintf(launch->message, 200, "In block (%u, %u, %u), thread (%u, %u, %u) ",
                              b[0], b[1], b[2], t[0], t[1], t[2]);
    vsnprintf(launch->message + used, sizeof launch->message - used, text, more);
    va_end(more);
    launch->site = site;
    _longjmp(escape, 1);
}

static void wait_at(int site, enum State state) {
    self->site = site, self->state = state;
    if (!_setjmp(self->context)) _longjmp(scheduler, 1);
}

static void resume(Thread *thread) {
    self = thread;
    if (!_setjmp(scheduler)) _longjmp(thread->context, 1);
    wb_settle(launch);
}

// What a kernel calls.

uint32_t wb_index(int kind, int axis) {
    const uint32_t *all[] = {self->index, self->block->index, launch->block, launch->grid, &self->lane};
    return all[kind][axis];
}

void wb_returning(void) { self->has_returned = 1; }

void wb_join(int site) { wait_at(site, JOINING); }

void wb_trap(int site) { fail(site, "fails an assertion, or traps."); }

int wb_barrier(int site, int vote) {
    self->value = vote != 0, self->has_returned = 0;
    wait_at(site, AT_BARRIER);
    return self->block->votes;
}

// Gives the lanes that took part. Without a mask, they are those that are here together.
uint64_t wb_exchange(int site, uint64_t mask, uint64_t value) {
    if (mask && !(mask >> self->lane & 1))
        fail(site, "is lane %u, which the mask 0x%lx leaves out.", self->lane, mask);
    self->mask = mask, self->value = value;
    wait_at(site, mask ? EXCHANGING : JOINING);
    return group;
}

uint64_t wb_value_of(int lane) { return group >> lane & 1 ? values[lane] : 0; }

void wb_product(int site, const Product *product, Operands *operands) {
    self->product = product, self->value = (uint64_t)operands;
    wait_at(site, JOINING);
}

static int holds(Range range, uint64_t start, uint64_t size) {
    return start >= range.start && start <= range.end && size <= range.end - start;
}

// Gives the place at which the host has this memory.
void *wb_access(int site, uint64_t start, uint64_t size, int alignment, int how) {
    if (start - (uint64_t)self->stack < STACK || !size) return (void *)start;
    const char *verb = how & WRITES ? "writes" : "reads";
    const int is_shared = start - SHARED_START < SHARED_START;
    if (!holds(wb_recent[site], start, size)) {
        const Range image = {(uint64_t)__ehdr_start, (uint64_t)_end};
        const Range readable = {SHARED_START, SHARED_START + launch->shared_bytes};
        Range found = is_shared && !(how & WRITES) ? readable : image;
        for (int i = 0; i < launch->range_count && !holds(found, start, size); ++i)
            found = launch->ranges[i];
        if (!holds(found, start, size))
            fail(site, is_shared ? "%s out of bounds in shared memory."
                                 : "%s far out of bounds, at an illegal address.", verb);
        if (!launch->is_watched) wb_recent[site] = found;
    }
    if (start & (alignment - 1))
        fail(site, "%s at a misaligned address, which must be a multiple of %d.", verb, alignment);
    if (how) {
        // Other waves get their turn between a load and a store, so that an update can be lost. In
        // every other block, a wave runs ahead through shared memory to show a missing barrier.
        is_giving_way |= how & POLLS || !is_shared || self->block->number % 2;
        polls += how & POLLS && !is_shared;
        wait_at(site, JOINING);
    }
    if (!is_shared) return (void *)start;
    Block *block = self->block;
    const Use now = {site, self - block->threads, how, block->round};
    start -= SHARED_START;
    if (block->history) wb_watch(launch, block->history + start, block->shared + start, size, now);
    return block->shared + start;
}

// The scheduler.

static void live(void) {
    for (;;) {
        wait_at(0, ENDED);
        launch->kernel(launch->arguments);
        --self->block->live;
    }
}

static void split(uint64_t number, const uint32_t *extents, uint32_t *index) {
    for (int axis = 0; axis < 3; number /= extents[axis++]) index[axis] = number % extents[axis];
}

static void start_fibre(Thread *thread) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = thread->stack, context.uc_stack.ss_size = STACK - 2048;
    makecontext(&context, live, 0);
    self = thread;
    if (!_setjmp(scheduler)) setcontext(&context);
}

static void make_block(Block *block) {
    block->threads = calloc(count, sizeof(Thread));
    block->shared = aligned_alloc(1024, (launch->shared_bytes / 1024 + 1) * 1024);
    if (launch->is_watched) block->history = calloc(launch->shared_bytes, sizeof(History));
    block->stacks = mmap(0, (size_t)count * STACK, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (!block->threads || !block->shared || block->stacks == MAP_FAILED) {
        strcpy(launch->message, "The host has too little memory for the threads of a block.");
        _longjmp(escape, 1);
    }
    for (int i = 0; i < count; ++i) {
        Thread *thread = block->threads + i;
        thread->block = block, thread->lane = i % launch->wave;
        thread->stack = block->stacks + (size_t)i * STACK;
        split(i, launch->block, thread->index);
        start_fibre(thread);
    }
}

static void begin_block(Block *block, uint64_t number) {
    if (!block->threads) make_block(block);
    split(block->number = number, launch->grid, block->index);
    // This is NaN in every width, and unlike the poison of an output that was never written.
    for (int i = 0; i <= launch->shared_bytes / 2; ++i) ((uint16_t *)block->shared)[i] = 0xFFFE;
    block->live = count, ++block->round;
    for (Thread *t = block->threads; t < block->threads + count; ++t)
        t->state = READY, t->site = -1, t->has_returned = 0;
}

// The lanes that go on together with this one. There are none while some of its mask are to come.
static uint64_t partners(const Thread *lanes, int width, const Thread *one) {
    uint64_t found = 0;
    for (int i = 0; i < width; ++i) {
        const Thread *t = lanes + i;
        if (one->state != EXCHANGING) found |= (uint64_t)(t->state == one->state && t->site == one->site) << i;
        else if (!(one->mask >> i & 1) || t->state == ENDED) continue;
        else if (t->state == EXCHANGING && t->mask == one->mask) found |= 1ul << i;
        else return 0;
    }
    return found;
}

// Lets one group of a wave's lanes go on to their next sites. Gives whether there was one.
static int step(Block *block, Thread *lanes, int width) {
    // On NVIDIA, a lane that spins on a lock doesn't hold up the lane that has it.
    const int order = launch->wave == 32 && block->turns > PATIENCE ? -1 : 1;
    Thread *first = 0;
    for (Thread *t = lanes; t < lanes + width; ++t) {
        if (t->state >= AT_BARRIER || (first && order * t->site >= order * first->site)) continue;
        const uint64_t found = partners(lanes, width, t);
        if (found) first = t, group = found;
    }
    if (!first) return 0;
    for (int i = 0; i < width; ++i) values[i] = lanes[i].value;
    if ((self = first)->product) {
        if (~group) fail(first->site, "has a matrix instruction without all 64 lanes of its wave.");
        wb_multiply(first->product, (Operands **)values);
    }
    for (int i = 0; i < width; ++i)
        if (group >> i & 1) lanes[i].product = 0, resume(lanes + i);
    return 1;
}

// No thread can go on, so all must be at one barrier, apart from those that took a `return`.
static void pass_barrier(Block *block) {
    Thread *const threads = block->threads;
    int here = 0;
    block->votes = 0, self = 0, ++block->round;
    for (Thread *t = threads; t < threads + count; ++t) {
        if (t->state == EXCHANGING)
            self = t, fail(t->site, "waits for lanes of the mask 0x%lx that never come.", t->mask);
        if (t->state == AT_BARRIER && !self) self = t;
    }
    for (Thread *t = threads; t < threads + count; ++t)
        if (t->state == AT_BARRIER && t->site == self->site) ++here, block->votes += t->value;
    for (Thread *t = threads; t < threads + count; ++t)
        if (t->state == AT_BARRIER ? t->site != self->site : !t->has_returned)
            fail(self->site, "waits at a divergent barrier: only %d of the %d threads reach it.", here, count);
    for (Thread *t = threads; t < threads + count; ++t)
        if (t->state == AT_BARRIER) t->state = READY;
}

// Each wave runs until it gives way. The first wave is never the first to run.
static void take_turn(Block *block) {
    const int wave = launch->wave, waves = (count + wave - 1) / wave;
    const uint64_t polls_before = polls;
    int has_moved = 0;
    wb_shift = (uint64_t)block->shared - SHARED_START;
    for (int i = 0; i < waves; ++i) {
        const int start = (block->number % 2 ? waves - 1 - i : (i + waves / 2) % waves) * wave;
        const int width = count - start < wave ? count - start : wave;
        for (is_giving_way = 0; !is_giving_way && step(block, block->threads + start, width);)
            has_moved = 1;
    }
    if (block->turns > 2 * PATIENCE) block->turns = 0;
    else block->turns += block->turns > PATIENCE || polls != polls_before;
    if (!has_moved) pass_barrier(block);
}

// Two blocks run at once. More join them when those seem to wait for one that hasn't begun.
static void run_grid(void) {
    const uint64_t total = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
    uint64_t begun = 0;
    for (int resident = 2, is_busy = 1; is_busy;) {
        is_busy = 0;
        for (Block *block = blocks; block < blocks + resident; ++block) {
            if (!block->live && begun < total) begin_block(block, begun++), polls = 0, block->turns = 0;
            if (block->live) take_turn(block), is_busy = 1;
        }
        if (polls > 4096ul * resident && resident < MOST_BLOCKS) ++resident, polls = 0;
    }
}

void wb_run(Launch *given) {
    launch = given, count = given->block[0] * given->block[1] * given->block[2];
    wb_recent = calloc(given->site_count + 1, sizeof(Range));
    if (!_setjmp(escape)) run_grid();
    for (Block *block = blocks; block < blocks + MOST_BLOCKS; ++block) {
        if (block->stacks) munmap(block->stacks, (size_t)count * STACK);
        free(block->threads), free(block->shared), free(block->history);
    }
    memset(blocks, 0, sizeof blocks);
    free(wb_recent);
    fflush(stdout);
}
