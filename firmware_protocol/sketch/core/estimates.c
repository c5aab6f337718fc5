#include "estimates.h"

#include "attitude.h"
#include "codec.h"
#include "integers.h"
#include "ranging.h"
#include "state.h"

// A rig with none of a kind never uses these, so the linker leaves them out.
uint32_t racing_speed;
static RangeTracker ranges[JOINTS];
static ConfigureServo servos[MOTORS];
static int32_t sums[MOTORS];
static uint16_t pulses_us[MOTORS];
static bool has_axes, pulsing;

void estimates_boot(void) {
    if (PITCH_JOINTS) attitude_boot();
}

bool estimates_configured(void) {
    for (uint8_t j = 0; j < JOINTS; j++) {
        if (IS_OF(RANGE_JOINTS, j) && !ranges[j].config.lost_ms) return false;
    }
    for (uint8_t m = 0; m < MOTORS; m++) {
        if (IS_OF(SERVOS, m) && !servos[m].level_us) return false;
    }
    return !PITCH_JOINTS || has_axes;
}

static int32_t within_range(int32_t sum, const ConfigureServo *config) {
    int32_t low = (int32_t)config->low * (1 << DUTY_SUM_SHIFT);
    int32_t high = (int32_t)config->high * (1 << DUTY_SUM_SHIFT);
    return sum < low ? low : sum > high ? high : sum;
}

static bool configure_servo(const ConfigureServo *config) {
    uint8_t m = config->index;
    bool sound = m < MOTORS && IS_OF(SERVOS, m) && config->level_us >= SHORTEST_PULSE_US &&
                 config->level_us <= LONGEST_SERVO_US && config->low <= 0 && config->high >= 0;
    if (!sound) return false;
    bool same = servos[m].level_us == config->level_us && servos[m].gain == config->gain;
    servos[m] = *config;
    sums[m] = same ? within_range(sums[m], config) : 0;
    return true;
}

bool estimates_configure(const ToBoard *request) {
    if (request->code == CODE_CONFIGURE_SERVO) return configure_servo(&request->configure_servo);
    if (request->code == CODE_CONFIGURE_RANGE) {
        const ConfigureRange *config = &request->configure_range;
        uint8_t j = config->index;
        return j < JOINTS && IS_OF(RANGE_JOINTS, j) && range_configure(&ranges[j], config);
    }
    if (!PITCH_JOINTS || !attitude_configure(&request->configure_imu)) return false;
    racing_speed = request->configure_imu.racing_speed;
    return has_axes = true;
}

void estimates_begin_pulses(void) {
    if (SERVOS) pulsing = true;
}

void board_take_imu(const ImuSample *sample) {
    if (PITCH_JOINTS) attitude_take(sample, is_running());
}

void estimates_complete(Sample *sample) {
    if (PITCH_JOINTS) attitude_step();
    for (uint8_t j = 0; j < JOINTS; j++) {
        uint16_t *count = &sample->counts[j];
        if (IS_OF(PITCH_JOINTS, j)) *count = (uint16_t)(attitude.pitch >> ANGLE_SHIFT);
        if (IS_OF(HEADING_JOINTS, j)) *count = (uint16_t)(attitude.heading >> ANGLE_SHIFT);
        if (IS_OF(RANGE_JOINTS, j)) {
            range_update(&ranges[j], *count);
            *count = (uint16_t)ranges[j].count;
        }
    }
    for (uint8_t m = 0; DUTY_JOINTS && m < MOTORS; m++) {
        uint8_t j = board.motors[m].joint;
        if (!IS_OF(DUTY_JOINTS, j)) continue;
        sample->counts[j] = (uint16_t)((uint32_t)sums[m] >> DUTY_SUM_SHIFT);
    }
}

void estimates_watch(void) {
    for (uint8_t j = 0; j < JOINTS; j++) {
        if (IS_OF(PITCH_JOINTS, j) && attitude_fault()) board_trip(attitude_fault(), j);
    }
    for (uint8_t j = 0; j < JOINTS; j++) {
        if (!IS_OF(RANGE_JOINTS, j)) continue;
        int32_t tilt = board.joints[ranges[j].config.carrier].count;
        Fault fault = range_fault(&ranges[j], tilt, is_running());
        if (fault) board_trip(fault, j);
    }
}

static uint16_t pulse_us(uint8_t m) {
    int32_t offset_us = (sums[m] >> DUTY_SUM_SHIFT) * (int32_t)servos[m].gain >> SERVO_SHIFT;
    int32_t us = servos[m].level_us + (board.motors[m].config.reversed ? -offset_us : offset_us);
    if (us < SHORTEST_PULSE_US) return SHORTEST_PULSE_US;
    return us > LONGEST_SERVO_US ? LONGEST_SERVO_US : (uint16_t)us;
}

void estimates_reckon(void) {
    for (uint8_t m = 0; m < MOTORS; m++) {
        const Motor *motor = &board.motors[m];
        if (!IS_OF(DUTY_JOINTS, motor->joint)) continue;
        int16_t backwards = (int16_t)motor->guards.backwards_band;
        int16_t wasted = clip(motor->duty, -backwards, (int16_t)motor->guards.forwards_band);
        sums[m] = wrapped_sum(sums[m], motor->duty - wasted);
        if (!IS_OF(SERVOS, m)) continue;
        sums[m] = within_range(sums[m], &servos[m]);
        if (pulsing && board.status != STATUS_FAULT) pulses_us[m] = pulse_us(m);
    }
}

void estimates_report(void) {
    if (PITCH_JOINTS && !is_running()) codec_send(&attitude.last, sizeof attitude.last);
}

uint16_t board_pulse_us(uint8_t m) { return SERVOS ? pulses_us[m] : 0; }
