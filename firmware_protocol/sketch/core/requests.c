// What the board does with each message from the host.
#include "codec.h"
#include "estimates.h"
#include "guards.h"
#include "policy_runner.h"
#include "state.h"

// A tick from the future comes out as very old. Ages stop at what State.reply_ms can hold,
// which is beyond any timeout.
static uint8_t age_ms(uint16_t tick) {
    uint32_t age = (uint32_t)(uint16_t)(board.tick - tick) * board.period_ms + board.since_tick_ms;
    return age < NO_REPLY ? (uint8_t)age : NO_REPLY - 1;
}

static void drive(const Drive *request) {
    uint8_t age = age_ms(request->tick);
    board.reply_ms = age;  // when disarmed too, to measure the link
    if (board.hosted && board.status == STATUS_ARMED && age <= board.command_age_ms) {
        board.command_age_ms = age;
        if (board.mode == MODE_POLICY) return;  // it only shows that the host is alive
        for (uint8_t m = 0; m < MOTORS; m++) board.motors[m].target = request->duties[m];
    }
}

static Result configure_joint(const ConfigureJoint *joint) {
    bool sound = joint->index < JOINTS && joint->reach >= 0 && joint->creep_speed > 0 &&
                 joint->creep_speed <= joint->max_speed && joint->stop_ms <= MAX_STOP_MS;
    if (!sound) return RESULT_BAD_VALUE;
    board.joints[joint->index].config = *joint;
    return RESULT_OK;
}

static bool is_duty(uint16_t value) { return value > 0 && value <= FULL_DUTY; }

static Result configure_motor(const ConfigureMotor *motor) {
    bool sound = motor->index < MOTORS && is_duty(motor->max_duty) &&
                 is_duty(motor->breakaway_duty) && is_duty(motor->rms_duty) &&
                 is_duty(motor->slew) && motor->creep_duty <= motor->max_duty &&
                 motor->creep_duty <= MAX_CREEP_DUTY;
    if (!sound) return RESULT_BAD_VALUE;
    board.motors[motor->index].config = *motor;
    return RESULT_OK;
}

static Result configure_guards(const ConfigureGuards *guards) {
    bool sound = guards->index < MOTORS && guards->backwards_band <= FULL_DUTY &&
                 guards->forwards_band <= FULL_DUTY;
    if (!sound) return RESULT_BAD_VALUE;
    board.motors[guards->index].guards = *guards;
    return RESULT_OK;
}

static Result configure_sensor(const ConfigureSensor *sensor) {
    bool sound = sensor->index < JOINTS && IS_ABSOLUTE(sensor->index) &&
                 sensor->turn >= FULL_SCALE && sensor->turn <= MAX_TURN;
    if (sound) angle_configure(&trackers[sensor->index], sensor);
    return sound ? RESULT_OK : RESULT_BAD_VALUE;
}

static Result configure_stepper(const ConfigureStepper *stepper) {
    uint8_t m = stepper->index;
    bool sound = m < MOTORS && IS_STEPPER(m) && stepping_configure(&steppings[m], stepper);
    return sound ? RESULT_OK : RESULT_BAD_VALUE;
}

// No accepted configuration has a limit of zero.
static bool all_configured(void) {
    for (uint8_t j = 0; j < JOINTS; j++) {
        if (board.joints[j].config.max_speed == 0) return false;
    }
    for (uint8_t m = 0; m < MOTORS; m++) {
        if (board.motors[m].config.max_duty == 0) return false;
        if (IS_STEPPER(m) && steppings[m].config.max_pace == 0) return false;
    }
    return estimates_configured();
}

static Result start(const Start *request) {
    bool sound = request->period_ms > 0 && request->period_ms <= MAX_PERIOD_MS &&
                 request->timeout_ms > request->period_ms && request->timeout_ms <= MAX_TIMEOUT_MS;
    if (!sound) return RESULT_BAD_VALUE;
    if (!all_configured()) return RESULT_INCOMPLETE;
    board.period_ms = request->period_ms;
    board.timeout_ms = request->timeout_ms;
    if (board.status == STATUS_UNCONFIGURED) {
        board.status = STATUS_DISARMED;
        board.since_tick_ms = 0;
    }
    return RESULT_OK;
}

static bool all_homed(void) {
    for (uint8_t j = 0; j < JOINTS; j++) {
        if (!board.joints[j].config.homed) return false;
    }
    return true;
}

Result begin_mode(Mode mode) {
    if (board.status != STATUS_DISARMED) return RESULT_WRONG_STATUS;
    if (mode != MODE_CREEP && !all_homed()) return RESULT_INCOMPLETE;
    board.status = STATUS_ARMED;
    board.mode = mode;
    board.command_age_ms = 0;
    board.creep_ms = 0;
    stop_motors();
    guards_restart();
    runner_restart();
    estimates_begin_pulses();
    for (uint8_t m = 0; m < MOTORS; m++) {
        if (!IS_STEPPER(m)) continue;
        steppings[m].holding = true;
        steppings[m].lag = 0;
    }
    return RESULT_OK;
}

static Result arm(const Arm *request) {
    bool steers = request->mode == MODE_POLICY && runner_ready();
    if (request->mode != MODE_CREEP && request->mode != MODE_RUN && !steers) {
        return RESULT_BAD_VALUE;
    }
    // A repeat, which must not feed the watchdog.
    if (board.status == STATUS_ARMED && request->mode == board.mode) return RESULT_OK;
    if (board.status != STATUS_DISARMED) return RESULT_WRONG_STATUS;
    if (request->boot != board.boot) return RESULT_STALE;
    if (age_ms(request->tick) >= board.timeout_ms) return RESULT_STALE;
    return begin_mode(request->mode);
}

Result disarm(void) {
    if (board.status == STATUS_ARMED) switch_off(STATUS_DISARMED);
    return RESULT_OK;
}

Result clear_fault(void) {
    if (board.inputs & ESTOP_BIT) return RESULT_ESTOP_OPEN;
    if (board.status == STATUS_FAULT) {
        board.status = STATUS_DISARMED;
        board.fault = FAULT_NONE;
        board.culprit = 0;
        for (uint8_t j = 0; j < JOINTS; j++) board.joints[j].error_score = 0;
    }
    return RESULT_OK;
}

static Result serve(const ToBoard *request) {
    if (!board.hosted) disarm();  // whatever it was doing by itself
    board.hosted = true;
    if (request->code == CODE_ARM) return arm(&request->arm);
    if (request->code == CODE_DISARM) return disarm();
    if (board.status == STATUS_ARMED) return RESULT_WRONG_STATUS;
    if (request->code == CODE_CONFIGURE_JOINT) return configure_joint(&request->configure_joint);
    if (request->code == CODE_CONFIGURE_MOTOR) return configure_motor(&request->configure_motor);
    if (request->code == CODE_CONFIGURE_GUARDS) return configure_guards(&request->configure_guards);
    if (request->code == CODE_CONFIGURE_SENSOR) return configure_sensor(&request->configure_sensor);
    if (request->code == CODE_CONFIGURE_STEPPER) {
        return configure_stepper(&request->configure_stepper);
    }
    if (request->code >= CODE_CONFIGURE_IMU && request->code <= CODE_CONFIGURE_SERVO) {
        return estimates_configure(request) ? RESULT_OK : RESULT_BAD_VALUE;
    }
    if (request->code == CODE_START) return start(&request->start);
    if (request->code == CODE_CLEAR) return clear_fault();
    return runner_has(request->has_policy.fingerprint) ? RESULT_OK : RESULT_BAD_VALUE;
}

void board_receive(uint8_t byte) {
    const ToBoard *message = codec_receive(byte);
    if (!message) return;
    if (message->code == CODE_IDENTIFY) {
        send_hello();
    } else if (message->code == CODE_DRIVE) {
        drive(&message->drive);
#if SELF_TESTS
    } else if (message->code == CODE_SELF_TEST) {
        Timing timing = port_self_test(message->self_test.hang);
        codec_send(&timing, sizeof timing);
#endif
    } else if (message->code == CODE_AIM) {
        runner_aim(&message->aim);
    } else {
        Ack ack = {.code = CODE_ACK, .serial = message->request.serial, .result = serve(message)};
        codec_send(&ack, sizeof ack);
    }
}
