#include "ranging.h"

#include "integers.h"

bool range_configure(RangeTracker *tracker, const ConfigureRange *config) {
    bool sound = config->middle < FULL_SCALE && config->high < FULL_SCALE &&
                 magnitude(config->gain) <= MAX_RANGE_GAIN && config->smoothing <= MAX_SMOOTHING &&
                 config->lost_ms && config->carrier < JOINTS;
    if (sound) *tracker = (RangeTracker){.config = *config};
    return sound;
}

static int16_t counts_of(int16_t reading, const ConfigureRange *config) {
    int16_t offset = reading - (int16_t)config->middle;
    int32_t divisor = CURVE_ONE + ((int32_t)config->bend * offset >> CURVE_SHIFT);
    return (int16_t)bounded(config->gain * offset / (divisor < 1 ? 1 : divisor), MAX_RANGE_COUNTS);
}

void range_update(RangeTracker *tracker, uint16_t reading) {
    const ConfigureRange *config = &tracker->config;
    if (tracker->lost_ms < config->lost_ms) tracker->lost_ms++;
    if (reading == READING_PENDING) return;
    if (tracker->silences < SILENT_PINGS) tracker->silences++;
    if (reading != READING_NO_SENSOR) tracker->silences = 0;
    if (reading < config->low || reading > config->high) return;
    if (magnitude((int16_t)reading - tracker->anchor) > FROZEN_BAND) {
        tracker->anchor = (int16_t)reading;
        tracker->steep_ms = 0;
    }
    int16_t count = counts_of((int16_t)reading, config), last = tracker->last;
    tracker->last = count;
    if (!tracker->started) {
        tracker->started = true;
        tracker->sum = (int32_t)count * (1 << config->smoothing);
    } else if (magnitude(count - tracker->count) > config->jump) {
        tracker->agreed = magnitude(count - last) <= config->jump ? tracker->agreed + 1 : 0;
        if (tracker->agreed < CONFIRMATIONS) return;
    }
    tracker->agreed = 0;
    tracker->sum += count - (tracker->sum >> config->smoothing);
    tracker->count = (int16_t)bounded(tracker->sum >> config->smoothing, MAX_RANGE_COUNTS);
    tracker->lost_ms = 0;
}

Fault range_fault(RangeTracker *tracker, int32_t tilt, bool running) {
    const ConfigureRange *config = &tracker->config;
    bool at_end = (tilt > 0 ? tracker->count : -tracker->count) >= (int32_t)config->end;
    if (tracker->steep_ms < STEEP_MS) tracker->steep_ms++;
    bool is_steep = config->steep && magnitude(tilt) >= config->steep;
    if (!running || !is_steep || at_end) tracker->steep_ms = 0;
    if (tracker->silences == SILENT_PINGS) return FAULT_NO_SENSOR;
    if (running && tracker->lost_ms == config->lost_ms) return FAULT_OUT_OF_RANGE;
    return tracker->steep_ms == STEEP_MS ? FAULT_FROZEN_SENSOR : FAULT_NONE;
}
