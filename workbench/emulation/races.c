// Finds races in shared memory: two waves use a byte between two barriers, and one of them writes.
#include <string.h>

#include "threads.h"

static Race *race_of(Launch *launch, Use earlier, Use later) {
    Race *race = launch->races;
    for (; race < launch->races + launch->race_count; ++race)
        if (race->earlier.site == earlier.site && race->later.site == later.site) return race;
    if (launch->race_count == MOST_RACES) return 0;
    ++launch->race_count;
    *race = (Race){earlier, later, 0};
    return race;
}

static void report(Launch *launch, Use earlier, Use later) {
    Race *race = race_of(launch, earlier, later);
    if (race) ++race->count;
}

// Two writes of one value do no harm, which shows only once the second has been made.
static struct { Use earlier, later; const char *at; char before; } doubts[64];
static int doubt_count;

void wb_settle(Launch *launch) {
    for (; doubt_count; --doubt_count) {
        const __auto_type doubt = doubts + doubt_count - 1;
        if (*doubt->at != doubt->before) report(launch, doubt->earlier, doubt->later), doubt_count = 1;
    }
}

void wb_watch(Launch *launch, History *history, const char *memory, uint64_t size, Use now) {
    int is_reported = 0;
    for (History *byte = history; byte < history + size; ++byte) {
        for (int kind = 0; kind < (now.how & WRITES ? 3 : 1); ++kind) {
            const Use other = byte->uses[kind];
            const int is_apart = other.round != now.round || other.thread / launch->wave == now.thread / launch->wave;
            if (is_apart || is_reported || other.how & now.how & POLLS) continue;
            if (other.how == WRITES && now.how == WRITES && doubt_count < 64) {
                const char *at = memory + (byte - history);
                doubts[doubt_count++] = (__typeof__(*doubts)){other, now, at, *at};
            } else report(launch, other, now), is_reported = 1;
        }
        const Use first = byte->uses[1];
        if (now.how & WRITES) byte->uses[0] = now;
        else if (first.round != now.round) byte->uses[1] = now;
        else if (first.thread / launch->wave != now.thread / launch->wave) byte->uses[2] = now;
    }
}
