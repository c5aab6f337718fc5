#include "standalone.h"

#include "../core/estimates.h"
#include "../core/integers.h"
#include "../core/policy_runner.h"
#include "../core/state.h"
#include "../policy/policy.h"
#include "homing.h"
#include "moves.h"
#include "spans.h"

#if defined(__FLASH) && !defined(__STRICT_ANSI__)  // an AVR would copy other constants to its RAM
#define TABLE static const __flash
#else
#define TABLE static const
#endif

enum { DEBOUNCE_MS = 30, STILL_MS = 2000, STILL_BANDS = 4, FLASH_BIT = 128 };

static enum {
    IDLE, AWAITING_REST, HOMING, AWAITING_HOLD, AWAITING_RELEASE, RUNNING, BRAKING, RESTING
} phase;
static uint16_t phase_ms, resets;
static uint32_t waited_ms;

static void hold_steppers(bool holding) {
    for (uint8_t m = 0; m < MOTORS; m++) {
        if (IS_STEPPER(m)) steppings[m].holding = holding;
    }
}

static void enter(uint8_t next) {
    phase = next;
    phase_ms = waited_ms = 0;
}

// True once for each press. A button that is stuck down at boot never makes one.
static bool pressed(void) {
    static bool armed;
    static uint8_t held_ms;
    bool down = board.inputs & START_BIT;
    held_ms = down == armed ? held_ms + 1 : 0;
    if (held_ms < DEBOUNCE_MS) return false;
    held_ms = 0;
    armed = !armed;
    return down;
}

static void configure(void) {
    TABLE ConfigureJoint joints[] = JOINT_CONFIGS_TABLE;
    TABLE ConfigureMotor motors[] = MOTOR_CONFIGS_TABLE;
    TABLE ConfigureGuards guards[] = GUARD_CONFIGS_TABLE;
    for (uint8_t j = 0; j < JOINTS; j++) board.joints[j].config = joints[j];
    for (uint8_t m = 0; m < MOTORS; m++) {
        board.motors[m].config = motors[m];
        board.motors[m].guards = guards[m];
    }
}

// Not inlined, or its requests would stay on the stack of the main loop for good.
__attribute__((noinline)) static void configure_devices(void) {
#if PITCH_JOINTS
    estimates_configure(&(ToBoard){.configure_imu = IMU_CONFIG_TABLE});
#endif
#if RANGE_JOINTS
    TABLE ConfigureRange ranges[] = RANGE_CONFIGS_TABLE;
    for (uint8_t r = 0; r < sizeof ranges / sizeof *ranges; r++) {
        estimates_configure(&(ToBoard){.configure_range = ranges[r]});
    }
#endif
#if SERVOS
    TABLE ConfigureServo servos[] = SERVO_CONFIGS_TABLE;
    for (uint8_t s = 0; s < sizeof servos / sizeof *servos; s++) {
        estimates_configure(&(ToBoard){.configure_servo = servos[s]});
    }
#endif
#if ABSOLUTE_JOINTS
    TABLE ConfigureSensor sensors[] = SENSOR_CONFIGS_TABLE;
    for (uint8_t s = 0; s < sizeof sensors / sizeof *sensors; s++) {
        ConfigureSensor sensor = sensors[s];
        angle_configure(&trackers[sensor.index], &sensor);
    }
#endif
#if STEPPERS
    TABLE ConfigureStepper steppers[] = STEPPER_CONFIGS_TABLE;
    for (uint8_t s = 0; s < sizeof steppers / sizeof *steppers; s++) {
        ConfigureStepper stepper = steppers[s];
        stepping_configure(&steppings[stepper.index], &stepper);
    }
#endif
}

void standalone_boot(uint8_t kept) {
    configure();
    configure_devices();
    board.period_ms = POISE_PERIOD_MS;
    board.timeout_ms = MAX_TIMEOUT_MS;
    board.status = STATUS_DISARMED;
    if (!runner_ready()) board_trip(FAULT_SELF_CHECK, 0);
    Fault fault = (kept & 0x0F) | (kept >> 2 & 0x30);
    bool lasts = fault && fault != FAULT_BAD_PIN && fault < FAULT_FALLEN;  // a pin is tried anew
    if (lasts && !ATTENDED) board_trip(fault, kept >> 4 & 3);
    if (AUTOSTART) enter(AWAITING_REST);
}

static void start(void) {
    configure();
    hold_steppers(true);
    resets = 0;
    homing_begin(true);
    enter(HOMING);
}

static bool at_rest(void) {
    if (!HOMING_MOVES) return ATTENDED || phase_ms >= STILL_MS;
    for (uint8_t j = 0; j < JOINTS; j++) {
        int32_t band = (int32_t)STILL_BANDS * board.joints[j].config.still_counts;
        if (span_of(j) > (uint32_t)(band + 2 * mechanics[j].flicker)) {
            forget_spans();
            phase_ms = 0;
        }
    }
    return phase_ms >= STILL_MS;
}

static bool held_upright(void) {
#if HELD
    static const uint16_t within[JOINTS] = HELD_TABLE;
    for (uint8_t j = 0; j < JOINTS; j++) {
        const Joint *joint = &board.joints[j];
        int16_t angle = poise_angle(j, wrapped_difference(joint->count, joint->config.centre));
        if (magnitude(angle) > within[j]) phase_ms = 0;
    }
    if (is_carried()) phase_ms = 0;
    return phase_ms >= STEADY_MS;
#else
    return true;
#endif
}

// A controller of links would run the cart away from hands that still held them.
static bool let_go(void) {
    bool moved = false;
    for (uint8_t j = 0; j < JOINTS; j++) {
        if (mechanics[j].home != HOME_GRAVITY || only_flickered(j)) continue;
        moved |= poise_angle(j, (int32_t)span_of(j)) > LET_GO_ANGLE;
    }
    return moved || phase_ms >= LET_GO_MS;
}

static bool episode_over(void) {
    bool over = false;
#if ENDS
    static const struct {
        uint8_t source;
        uint32_t most, ticks;
    } ends[] = ENDS_TABLE;
    static uint32_t ticks[ENDS];
    for (uint8_t e = 0; e < ENDS; e++) {
        if (phase_ms == 1) ticks[e] = 0;
        if (board.since_tick_ms) continue;  // the policy measures once a period
        ticks[e] = magnitude(poise_source(ends[e].source)) > ends[e].most ? ticks[e] + 1 : 0;
        over |= ticks[e] >= ends[e].ticks;
    }
#endif
    return over;
}

static bool recovering(void) { return !board.hosted && recoverable() && phase >= RUNNING; }

static void reset(void) {
    clear_fault();
    // A dead pole encoder sends a cart into the travel guard, and must not earn a reset.
    if (HOMING_MOVES) check_shaken();
    if (!ATTENDED && resets++ == MAX_RESETS) board_trip(FAULT_TOO_MANY_RESETS, 0);
    homing_begin(false);
    enter(HOMING);
}

static void run(void) {
    begin_mode(MODE_POLICY);
    enter(RUNNING);
}

// One that starts whenever it is stood up may have no button, so it only lets its steppers cool.
static void give_up(void) {
    hold_steppers(false);
    if (!(ATTENDED && AUTOSTART)) phase = IDLE;
}

static void carry_on(void) {
    if (phase_ms < UINT16_MAX) phase_ms++;
    bool waiting = phase == AWAITING_REST || phase == AWAITING_HOLD;
    if (waiting && ++waited_ms > OPERATOR_TIMEOUT_MS) give_up();
    switch (phase) {
        case AWAITING_REST:
            if (at_rest()) start();
            break;
        case HOMING:
            if (homing_step()) enter(AWAITING_HOLD);
            break;
        case AWAITING_HOLD:
            if (!held_upright()) break;
            if (LINKS && HELD) {
                forget_spans();
                enter(AWAITING_RELEASE);
            } else {
                run();
            }
            break;
        case AWAITING_RELEASE:
            if (LINKS && let_go()) run();
            break;
        case RUNNING:
            if (board.status == STATUS_ARMED && !episode_over()) break;
            disarm();
            if (HOMING_MOVES) forget_spans();
            enter(BRAKING);
            break;
        case BRAKING:
            if (!is_braking()) enter(RESTING);
            break;
        case RESTING:
            if (phase_ms >= BRAKING_MS) reset();
            break;
        case IDLE:
            break;
    }
}

void standalone_step(void) {
    if (board.hosted) {
        phase = IDLE;
        return;
    }
    board.command_age_ms = 0;  // there is no link to watch, and the chip's watchdog minds this loop
    runner_let_goals_lapse();
    if (HOMING_MOVES) follow_spans();
    if (phase == HOMING) homing_take_fault();
    bool faulted = board.status == STATUS_FAULT && !recovering();
    if (faulted) phase = IDLE;
    // So that a hand can centre it. After a fault it holds until the fault is cleared.
    if (phase == IDLE && !faulted && !is_braking()) hold_steppers(false);
    if (!pressed()) {
        carry_on();
    } else if (faulted) {
        if (runner_ready()) clear_fault();  // starting takes a second press
    } else if (phase == IDLE) {
        start();
    } else {
        disarm();
        clear_fault();
        phase = IDLE;
    }
}

uint8_t standalone_to_keep(void) {
    bool kept = board.status == STATUS_FAULT && !recovering();
    // The culprit lies amid the fault's bits, where firmware with fewer faults kept it.
    uint8_t byte = (uint8_t)((board.fault & 0x30) << 2 | board.culprit << 4 | (board.fault & 0x0F));
    return kept ? byte : NOTHING_KEPT;
}

bool standalone_lamp(void) {
    static uint8_t now_ms;
    now_ms++;
    return standalone_to_keep() == NOTHING_KEPT ? phase != IDLE : now_ms & FLASH_BIT;
}
