#include "swing.h"

#include <string.h>

#include "../core/integers.h"

enum { POINTS = 4, STAGE_SHIFT = 9 };
#if LINK_STAGE_MS != 512
#error "A stage of the links' filter divides by a shift; change STAGE_SHIFT to suit."
#endif

// Counts are taken from the first, so that sums of them are small.
static struct {
    int32_t origin, anchor, furthest, turning_points[POINTS];
    int32_t resting_sum;
    int16_t resting_ms;
    int8_t direction;
    uint8_t known, turned_ms;  // the second is the time since it turned, up to a limit
} swing;

// A link's low-pass filter, in 1/LINK_STAGE_MS of a count. Only a rig with links has room for it.
static struct {
    int32_t stages[LINK_STAGES], level;
    uint16_t level_ms, filled_ms;
} filter;

void swing_begin(int32_t count) {
    if (LINKS) memset(&filter, 0, sizeof filter);
    swing.origin = count;
    swing.anchor = swing.furthest = 0;
    swing.resting_sum = swing.resting_ms = 0;
    swing.direction = 0;
    swing.known = swing.turned_ms = 0;
}

static bool rests(int32_t count, uint32_t flicker, int32_t *centre) {
    if (magnitude(count - swing.anchor) > 2 * flicker) {
        swing.anchor = count;
        swing.resting_sum = swing.resting_ms = 0;
    }
    swing.resting_sum += count - swing.anchor;
    if (++swing.resting_ms < REST_MS) return false;
    int16_t half = swing.resting_sum < 0 ? -REST_MS / 2 : REST_MS / 2;
    *centre = swing.anchor + (swing.resting_sum + half) / REST_MS;
    return true;
}

static bool swings_evenly(int32_t turn, int32_t agreement, int32_t *centre) {
    const int32_t *p = swing.turning_points;
    for (uint8_t i = 0; i < POINTS; i++) {
        for (uint8_t k = 0; k < i; k++) {
            if (magnitude(p[i] - p[k]) >= (uint32_t)turn) return false;  // it went over the top
        }
    }
    // These weights cancel a steady decay. Two estimates must agree, which a hand would upset.
    int32_t first = p[0] + 2 * p[1] + p[2], second = p[1] + 2 * p[2] + p[3];
    *centre = (first + second + 4) >> 3;
    return magnitude(first - second) <= 4 * (uint32_t)agreement;
}

static bool turns(int32_t count, uint32_t flicker) {
    int32_t shift = count - swing.furthest;
    if (swing.turned_ms < QUICKEST_SWING_MS) swing.turned_ms++;
    if (shift * swing.direction > 0) swing.furthest = count;
    if (shift * swing.direction > 0 || magnitude(shift) <= flicker) return false;
    if (swing.turned_ms < QUICKEST_SWING_MS) {
        swing.known = 0;
    } else if (swing.direction) {
        for (uint8_t i = 1; i < POINTS; i++) swing.turning_points[i - 1] = swing.turning_points[i];
        swing.turning_points[POINTS - 1] = swing.furthest;
        if (swing.known < POINTS) swing.known++;
    }
    swing.turned_ms = 0;
    swing.direction = shift > 0 ? 1 : -1;
    swing.furthest = count;
    return swing.known == POINTS;
}

// Links swing in several modes at once, so their turning points agree only by chance.
static bool is_level(int32_t count, int32_t agreement, int32_t *centre) {
    for (uint8_t i = 0; i < LINK_STAGES; i++) {
        int32_t before = filter.stages[i] >> STAGE_SHIFT;
        filter.stages[i] += count - before;
        count = before;
    }
    if (2 * magnitude(count - filter.level) > (uint32_t)agreement + 1) {
        filter.level = count;
        filter.level_ms = 0;
    }
    if (filter.filled_ms < LINK_FILLING_MS) filter.filled_ms++;
    *centre = count;
    return ++filter.level_ms >= REST_MS && filter.filled_ms == LINK_FILLING_MS;
}

bool swing_centre(int32_t count, const Mechanics *joint, int32_t *centre) {
    count = wrapped_difference(count, swing.origin);
    uint32_t flicker = (uint32_t)joint->flicker;
    bool found = rests(count, flicker, centre);
    if (LINKS && joint->motor == NO_MOTOR) {
        found = found || is_level(count, joint->agreement, centre);
    } else if (!found && turns(count, flicker)) {
        found = swings_evenly(joint->turn, joint->agreement, centre);
    }
    if (found) *centre = wrapped_sum(*centre, swing.origin);
    return found;
}
