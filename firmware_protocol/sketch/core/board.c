// What the board does every millisecond.
#include "attitude.h"
#include "braking.h"
#include "codec.h"
#include "estimates.h"
#include "guards.h"
#include "integers.h"
#include "policy_runner.h"
#include "state.h"

Board board;
AngleTracker trackers[JOINTS];
Stepping steppings[MOTORS];

void board_boot(uint16_t boot) {
    const uint8_t driven[MOTORS] = DRIVEN_JOINTS;
    for (uint8_t m = 0; m < MOTORS; m++) board.motors[m].joint = driven[m];
    for (uint8_t j = 0; j < JOINTS; j++) {
        if (IS_ABSOLUTE(j)) angle_boot(&trackers[j], GAPPED_JOINTS >> j & 1);
    }
    board.boot = boot;
    board.period_ms = HELLO_PERIOD_MS;
    board.reply_ms = NO_REPLY;
    estimates_boot();
    runner_boot();
    send_hello();
}

void send_hello(void) {
    Hello hello = {
        .code = CODE_HELLO,
        .protocol = PROTOCOL_VERSION,
        .wiring = WIRING_FINGERPRINT,
        .boot = board.boot,
    };
    codec_send(&hello, sizeof hello);
}

void stop_motors(void) {
    board.braking = false;
    for (uint8_t m = 0; m < MOTORS; m++) board.motors[m].target = board.motors[m].duty = 0;
}

void switch_off(Status status) {
    if (board.status == STATUS_ARMED) {
        stop_motors();
        braking_begin();
    }
    board.status = status;
}

static bool of_sensor(Fault fault) {
    return fault == FAULT_ENCODER_ERRORS || (fault >= FAULT_NO_SENSOR && fault < FAULT_FALLEN);
}

// No reverse braking follows or outlasts these.
static bool unbraked(Fault fault, uint8_t culprit) {
    for (uint8_t m = 0; m < MOTORS; m++) {
        if (of_sensor(fault) && board.motors[m].joint == culprit) return true;
    }
    return fault == FAULT_ESTOP || fault == FAULT_STALL || fault == FAULT_WATCHDOG;
}

bool recoverable(void) {
    Fault fault = board.fault;
    return fault == FAULT_TRAVEL || fault == FAULT_SPEED || fault == FAULT_LOST_STEPS ||
           fault >= FAULT_FALLEN;
}

void board_trip(Fault fault, uint8_t culprit) {
    bool grave = fault == FAULT_ESTOP || of_sensor(fault) || fault == FAULT_WATCHDOG;
    if (board.status != STATUS_FAULT || (grave && recoverable())) {
        board.fault = fault;
        board.culprit = culprit;
        switch_off(STATUS_FAULT);
        if (PITCH_JOINTS && fault == FAULT_LIFTED) attitude.carried_ms |= 1;
    }
    if (unbraked(fault, culprit)) stop_motors();
}

bool is_running(void) { return board.status == STATUS_ARMED && board.mode != MODE_CREEP; }

bool board_driving(void) { return board.status == STATUS_ARMED || board.braking; }

int16_t board_output(uint8_t m) {
    const Motor *motor = &board.motors[m];
    return motor->config.reversed ? -motor->duty : motor->duty;
}

int32_t board_step_rate(uint8_t m) {
    int32_t rate = steppings[m].pace * steppings[m].config.step_gain;
    return board.motors[m].config.reversed ? -rate : rate;
}

int32_t board_step_slowing(uint8_t m) {
    const ConfigureStepper *config = &steppings[m].config;
    return (config->max_pace < FULL_DUTY ? config->max_pace : FULL_DUTY) * config->step_gain;
}

bool board_holding(uint8_t m) { return steppings[m].holding; }

bool is_braking(void) {
    for (uint8_t m = 0; m < MOTORS; m++) {
        if (IS_STEPPER(m) && steppings[m].pace && board.status != STATUS_ARMED) return true;
    }
    return board.braking;
}

bool is_carried(void) { return PITCH_JOINTS && attitude.carried_ms; }

bool is_stepped(uint8_t j) {
    for (uint8_t m = 0; m < MOTORS; m++) {
        if (IS_STEPPER(m) && board.motors[m].joint == j) return true;
    }
    return false;
}

uint8_t pressed_switches(uint8_t j) {
    return (uint8_t)board.inputs >> 2 * j & (MIN_SWITCH | MAX_SWITCH);
}

static void move(Joint *joint, int16_t wired_step) {
    int32_t step = wired_step;
    int16_t bounded = clip(wired_step, -SPEED_FILTER_MAX_STEP, SPEED_FILTER_MAX_STEP);
    if (joint->config.reversed) {
        step = -step;
        bounded = -bounded;
    }
    joint->count = wrapped_sum(joint->count, step);
    joint->speed_sum += (int32_t)bounded * (1 << SPEED_SHIFT) - joint->speed;
    joint->speed = joint->speed_sum >> SPEED_FILTER_SHIFT;
}

static void score_errors(Joint *joint, uint8_t errors) {
    uint16_t score = (uint16_t)joint->error_score + (uint16_t)errors * ERROR_SCORE;
    joint->error_score = score > MAX_ERROR_SCORE ? MAX_ERROR_SCORE : score ? score - 1 : 0;
}

#if ABSOLUTE_JOINTS
// Puts counts in place of an absolute sensor's reading.
static void track(uint8_t j, Sample *sample) {
    AngleTracker *tracker = &trackers[j];
    bool started = tracker->started;
    angle_update(tracker, sample->counts[j]);
    sample->counts[j] = tracker->count;
    sample->encoder_errors[j] = tracker->errors;
    if (GAPPED_JOINTS && tracker->gap_ms && tracker->gap_ms < EXCUSED_GAP_MS) guards_excuse(j);
    if (tracker->started && !started) {  // by which the host knows the reading itself
        int16_t count = (int16_t)tracker->count;
        board.joints[j].count = board.joints[j].config.reversed ? -count : count;
        board.sample.counts[j] = tracker->count;
    }
}
#endif

static void measure(const Sample *sample) {
    const Sample *last = &board.sample;
    for (uint8_t j = 0; j < JOINTS; j++) {
        move(&board.joints[j], (int16_t)(sample->counts[j] - last->counts[j]));
        score_errors(&board.joints[j], sample->encoder_errors[j] - last->encoder_errors[j]);
        // No somersault is remembered.
        if (IS_OF(PITCH_JOINTS, j)) board.joints[j].count = (int16_t)sample->counts[j];
    }
    board.inputs = sample->inputs & last->inputs;  // twice in a row, against the motor's spikes
    board.sample = *sample;
}

static void watch_inputs(void) {
    if (board.inputs & ESTOP_BIT) board_trip(FAULT_ESTOP, 0);
    for (uint8_t j = 0; j < JOINTS; j++) {
        if (board.joints[j].error_score < MAX_ERROR_SCORE) continue;
        board_trip(IS_ABSOLUTE(j) ? trackers[j].fault : FAULT_ENCODER_ERRORS, j);
    }
    if (PITCH_JOINTS | RANGE_JOINTS) estimates_watch();
}

static void watch_motion(void) {
    if (++board.command_age_ms >= board.timeout_ms) board_trip(FAULT_COMMAND_TIMEOUT, 0);
    if (board.mode != MODE_CREEP) {
        for (uint8_t j = 0; j < JOINTS; j++) {
            if (!pressed_switches(j)) continue;
            board_trip(is_stepped(j) ? FAULT_LOST_STEPS : FAULT_LIMIT_SWITCH, j);
        }
    } else if (++board.creep_ms >= MAX_CREEP_MS) {
        board_trip(FAULT_CREEP_TIMEOUT, 0);
    }
    for (uint8_t m = 0; m < MOTORS; m++) {
        uint8_t j = board.motors[m].joint;
        if (!IS_STEPPER(m) || !stepping_lags(&steppings[m], board.joints[j].speed)) continue;
        bool running = board.mode != MODE_CREEP;
        board_trip(running ? FAULT_LOST_STEPS : FAULT_STALL, running ? j : m);
    }
    guards_check();
}

static void report(void) {
    board.since_tick_ms = 0;
    if (board.status == STATUS_UNCONFIGURED) {
        send_hello();  // again and again, so that a host can listen before it speaks
        return;
    }
    State state;  // an initialiser would clear it first, in the busiest millisecond
    state.code = CODE_STATE;
    state.tick = ++board.tick;
    state.status = board.status;
    state.fault = board.fault;
    state.culprit = board.culprit;
    state.inputs = board.inputs | (is_braking() ? BRAKING_BIT : 0);
    if (is_carried()) state.inputs |= CARRIED_BIT;
    state.reply_ms = board.reply_ms;
    state.bad_frames = codec_bad_frames();
    for (uint8_t j = 0; j < JOINTS; j++) {
        state.counts[j] = board.joints[j].count;
        state.encoder_errors[j] = board.sample.encoder_errors[j];
    }
    for (uint8_t m = 0; m < MOTORS; m++) state.duties[m] = board.motors[m].duty;
    codec_send(&state, sizeof state);
    estimates_report();
    board.reply_ms = NO_REPLY;
}

// Whether jogging must brake: too fast, or pushing on past a switch or known limit.
static bool barred(const Motor *motor, int16_t duty) {
    uint8_t j = motor->joint;
    const Joint *joint = &board.joints[j];
    const ConfigureJoint *config = &joint->config;
    int32_t offset = wrapped_difference(joint->count, config->centre);
    bool outside = duty > 0 ? offset > config->reach : offset < -config->reach;
    bool fast = magnitude(joint->speed) > (uint32_t)config->creep_speed;
    return (fast && !((duty < 0) != (joint->speed < 0) && braking_trusts(motor))) ||
           pressed_switches(j) & (duty > 0 ? MAX_SWITCH : MIN_SWITCH) ||
           (config->homed && config->reach && outside);
}

static int16_t next_duty(const Motor *motor, int16_t target) {
    const ConfigureMotor *config = &motor->config;
    int16_t most = (int16_t)(board.mode == MODE_CREEP ? config->creep_duty : config->max_duty);
    return slewed(motor->duty, clip(target, -most, most), (int16_t)config->slew);
}

static void drive_motors(void) {
    bool creeping = board.mode == MODE_CREEP;
    for (uint8_t m = 0; m < MOTORS; m++) {
        Motor *motor = &board.motors[m];
        int16_t target = clip(motor->target, -FULL_DUTY, FULL_DUTY);
        braking_weigh(motor);
        int16_t duty = next_duty(motor, creeping ? target : guards_dither(m, target));
        motor->duty = creeping && barred(motor, duty) ? 0 : duty;
        if (IS_STEPPER(m) && creeping) stepping_jog(&steppings[m], motor->duty);
        if (IS_STEPPER(m) && !creeping) stepping_accelerate(&steppings[m], motor->duty);
    }
}

static void brake(void) {
    braking_step();
    for (Motor *motor = board.motors; motor < board.motors + MOTORS; motor++) {
        motor->duty = next_duty(motor, motor->target);
    }
    if (!board.braking) stop_motors();
}

void board_step(const Sample *sample) {
#if ABSOLUTE_JOINTS || ESTIMATED_JOINTS
    Sample tracked = *sample;
    if (ESTIMATED_JOINTS) estimates_complete(&tracked);
    sample = &tracked;
#endif
#if ABSOLUTE_JOINTS
    for (uint8_t j = 0; j < JOINTS; j++) {
        if (IS_ABSOLUTE(j)) track(j, &tracked);
    }
#endif
    measure(sample);
    guards_warm();
    if (board.status != STATUS_UNCONFIGURED) watch_inputs();
    if (board.status == STATUS_ARMED) watch_motion();
    if (++board.since_tick_ms >= board.period_ms) report();
    if (board.status == STATUS_ARMED && board.mode == MODE_POLICY) runner_step();
    if (board.status == STATUS_ARMED) {
        drive_motors();
    } else if (board.braking) {
        brake();
    }
    for (uint8_t m = 0; m < MOTORS; m++) {
        if (IS_STEPPER(m) && board.status != STATUS_ARMED) stepping_jog(&steppings[m], 0);
    }
    if (DUTY_JOINTS) estimates_reckon();
}
