#include "attitude.h"

#include "integers.h"

Attitude attitude;

// An 8-bit chip shifts a bit at a time, but drops bytes for free.
static int16_t product(int16_t a, int16_t b) {
    return (int16_t)((uint32_t)((int32_t)a * b) << (16 - AXIS_SHIFT) >> 16);
}

static int16_t sine(int16_t count) {
    int16_t rough = count ? product(count, (int16_t)(32768 - magnitude(count))) : 0;
    return product(rough, 12698 + product(3686, rough < 0 ? -rough : rough));
}

static int16_t along(const int16_t *axis, const int16_t *vector) {
    int32_t sum = 0;
    for (uint8_t i = 0; i < AXES; i++) sum += (int32_t)axis[i] * vector[i];
    sum = bounded(sum, (int32_t)32767 << AXIS_SHIFT);
    return (int16_t)((uint32_t)sum << (16 - AXIS_SHIFT) >> 16);
}

static void set_biases(int32_t pitch, int32_t yaw) {
    attitude.pitch_bias = pitch * (1 << DRIFT_SHIFT);
    attitude.yaw_bias = yaw;
}

void attitude_boot(void) {
    attitude.stale_ms = -WAKING_MS;
    attitude.error = FAULT_NO_SENSOR;
    attitude.last.code = CODE_INERTIA;
}

bool attitude_configure(const ConfigureImu *config) {
    bool sound = magnitude(config->pitch_bias) <= MAX_BIAS;
    sound &= magnitude(config->yaw_bias) <= MAX_BIAS;
    for (uint8_t i = 0; i < AXES; i++) {
        sound &= magnitude(config->forward[i]) <= AXIS_ONE &&
                 magnitude(config->left[i]) <= AXIS_ONE && magnitude(config->up[i]) <= AXIS_ONE;
    }
    if (!sound) return false;
    for (uint8_t i = 0; i < AXES; i++) {
        attitude.forward[i] = config->forward[i];
        attitude.left[i] = config->left[i];
        attitude.up[i] = config->up[i];
    }
    attitude.rested = 0;
    set_biases((int32_t)config->pitch_bias * TURN_PER_RATE,
               (int32_t)config->yaw_bias * TURN_PER_RATE);
    return true;
}

static void watch_for_rest(const int16_t rates[2], bool running) {
    bool afresh = running || !attitude.rested;
    for (uint8_t i = 0; i < 2 && !afresh; i++) {
        afresh = magnitude((int32_t)rates[i] - attitude.anchors[i]) > REST_BAND ||
                 magnitude(rates[i]) > MAX_BIAS;
    }
    for (uint8_t i = 0; i < 2; i++) {
        if (afresh) attitude.anchors[i] = rates[i], attitude.sums[i] = attitude.rested = 0;
        attitude.sums[i] += rates[i];
    }
    if (++attitude.rested < 1 << REST_SHIFT) return;
    set_biases(attitude.sums[0] * TURN_PER_RATE >> REST_SHIFT,
               attitude.sums[1] * TURN_PER_RATE >> REST_SHIFT);
    attitude.rested = 0;
}

static void sense(int16_t forward, int16_t up, const int16_t rates[2], bool running) {
    int16_t count = (int16_t)(attitude.pitch >> ANGLE_SHIFT);
    int16_t cosine = sine((int16_t)((uint16_t)count + AXIS_ONE));
    int32_t cross = -((int32_t)forward * cosine + (int32_t)up * sine(count)) >> AXIS_SHIFT;
    if (up < -ONE_G / 2 && cosine > 0) cross += ONE_G;
    int16_t error = (int16_t)bounded(cross, ONE_G);
    if (running) {
        int32_t bias = attitude.pitch_bias - (int32_t)error * IMU_PERIOD_MS;
        attitude.pitch_bias = bounded(bias, (int32_t)MAX_BIAS * TURN_PER_RATE << DRIFT_SHIFT);
    }
    int32_t pull = (int32_t)error * (int16_t)(running ? RUNNING_PULL : RESTING_PULL);
    int32_t unbiased = (int32_t)rates[0] * TURN_PER_RATE - (attitude.pitch_bias >> DRIFT_SHIFT);
    attitude.pitch_step = unbiased + pull;
    attitude.heading_step = (int32_t)rates[1] * TURN_PER_RATE - attitude.yaw_bias;
}

void attitude_take(const ImuSample *sample, bool running) {
    const int16_t *force = sample->values, *rate = force + AXES;
    Inertia *last = &attitude.last;
    attitude.error = sample->fault ? sample->fault : FAULT_FROZEN_SENSOR;
    bool changed = false;
    for (uint8_t i = 0; i < AXES; i++) {
        changed |= force[i] != last->force[i] || rate[i] != last->rate[i];
    }
    if (sample->fault || !changed) return;
    for (uint8_t i = 0; i < AXES; i++) last->force[i] = force[i], last->rate[i] = rate[i];
    last->identity = sample->identity;
    attitude.stale_ms = 0;
    int16_t rates[2] = {along(attitude.left, rate), along(attitude.up, rate)};
    watch_for_rest(rates, running);
    int16_t forward = along(attitude.forward, force), up = along(attitude.up, force);
    sense(forward, up, rates, running);
    int32_t heavier = (int32_t)up - attitude.weight;
    bool is_down = magnitude(forward) > TIPPED || magnitude(heavier) > BUMP;
    attitude.weight += (int16_t)(heavier >> WEIGHT_FILTER_SHIFT);
    if (running || (is_down && attitude.carried_ms == SPINNING_DOWN_MS)) attitude.carried_ms = 0;
}

void attitude_step(void) {
    if (attitude.stale_ms < STALE_MS) attitude.stale_ms++;
    if (attitude.carried_ms && attitude.carried_ms < SPINNING_DOWN_MS) attitude.carried_ms++;
    if (attitude.stale_ms == STALE_MS) return;
    attitude.pitch = wrapped_sum(attitude.pitch, attitude.pitch_step);
    attitude.heading = wrapped_sum(attitude.heading, attitude.heading_step);
}

Fault attitude_fault(void) { return attitude.stale_ms == STALE_MS ? attitude.error : FAULT_NONE; }
