#include "guards.h"

#include "estimates.h"
#include "integers.h"
#include "state.h"

typedef struct {
    int32_t anchor;  // where the joint last moved to
    bool swinging;   // whether it was fast then
    uint8_t still_ms;
    int32_t push;
    int32_t cruise;  // the driven joints' speed when it last moved
    bool jolted;     // whether that has changed since
} Motion;

typedef struct {
    uint16_t waited_ms;
    int16_t duty;  // when its joint last moved
} Rest;

static Motion motions[JOINTS];
static uint32_t strains[MOTORS], heats[MOTORS];
static uint16_t racing_ms;
static Rest rests[MOTORS];
static const Rest *dithered;
static int16_t dither_ms;

static uint16_t effort_of(const Motor *motor) {
    return (uint16_t)(motor->duty < 0 ? -motor->duty : motor->duty);
}

// An 8-bit chip shifts a bit at a time, but drops bytes for free. So these two shift right by
// SQUARE_SHIFT and by HEAT_SHIFT in a roundabout way.
static uint16_t square(uint16_t duty) {
    uint16_t scaled = (uint16_t)(duty << (16 - SQUARE_SHIFT) / 2);
    return (uint16_t)((uint32_t)scaled * scaled >> 16);
}

static uint16_t mean_square(uint32_t heat) { return (uint16_t)(heat << (16 - HEAT_SHIFT) >> 16); }

void guards_restart(void) {
    for (uint8_t j = 0; j < JOINTS; j++) motions[j] = (Motion){.anchor = board.joints[j].count};
    for (uint8_t m = 0; m < MOTORS; m++) strains[m] = rests[m].waited_ms = rests[m].duty = 0;
    if (PITCH_JOINTS) racing_ms = 0;
    dithered = 0;
}

void guards_excuse(uint8_t j) { motions[j] = (Motion){.anchor = board.joints[j].count}; }

void guards_warm(void) {
    for (uint8_t m = 0; m < MOTORS; m++) {
        heats[m] = heats[m] - mean_square(heats[m]) + square(effort_of(&board.motors[m]));
    }
}

// What all the motors do together, which every coupled joint feels.
typedef struct {
    int16_t push;
    int32_t cruise;
    uint16_t jolt;
} Shaking;

static Shaking shaking_now(void) {
    Shaking all = {0};
    for (const Motor *motor = board.motors; motor < board.motors + MOTORS; motor++) {
        if (effort_of(motor) >= motor->config.breakaway_duty) all.push += motor->duty;
        all.cruise += board.joints[motor->joint].speed;
        if (motor->guards.jolt_speed > all.jolt) all.jolt = motor->guards.jolt_speed;
    }
    return all;
}

static void follow(Motion *motion, const Joint *joint, uint32_t speed) {
    if (magnitude(wrapped_difference(joint->count, motion->anchor)) > joint->config.still_counts) {
        motion->anchor = joint->count;
        motion->swinging = speed > DEAD_STOP_MIN_SPEED &&
                           speed > (uint32_t)joint->config.max_speed >> DEAD_STOP_SHIFT;
        motion->still_ms = 0;
    } else if (motion->still_ms < DEAD_STOP_MS) {
        motion->still_ms++;
    }
}

static bool frozen(Motion *motion, Shaking shaking) {
    if (motion->still_ms == 0) {
        motion->push = motion->jolted = 0;
        motion->cruise = shaking.cruise;
        return false;
    }
    if (magnitude(shaking.cruise - motion->cruise) >= shaking.jolt) motion->jolted = true;
    motion->push += shaking.push - (motion->push >> PUSH_LEAK_SHIFT);
    bool dead_stop = motion->still_ms == DEAD_STOP_MS && motion->swinging;
    return dead_stop || (motion->jolted && magnitude(motion->push) > FROZEN_PUSH);
}

static bool overrunning(const Joint *joint) {
    int32_t stopping = joint->speed * joint->config.stop_ms >> SPEED_SHIFT;
    int32_t offset = wrapped_difference(joint->count, joint->config.centre);
    return magnitude(wrapped_sum(offset, stopping)) > (uint32_t)joint->config.reach;
}

static bool stalled(uint32_t *strain, const Motor *motor) {
    uint16_t effort = effort_of(motor), breakaway = motor->config.breakaway_duty;
    if (motions[motor->joint].still_ms <= STALL_REST_MS) {
        *strain = 0;
        return false;
    }
    if (effort >= breakaway || (effort && *strain >= (uint32_t)STALL_SUSPECT_MS * breakaway)) {
        int16_t least = (int16_t)breakaway;
        *strain += (uint16_t)clip(2 * (int16_t)effort - least, least, STALL_HASTE * least);
    }
    return *strain >= (uint32_t)STALL_MS * breakaway;
}

static bool raced(void) {
    uint32_t speeds = 0;
    for (uint8_t m = 0; m < MOTORS; m++) {
        speeds += magnitude(board.joints[board.motors[m].joint].speed);
    }
    bool racing = speeds >= racing_speed;
    if (racing ? racing_ms < LIFTED_MS : racing_ms > 0) racing_ms += racing ? 1 : -1;
    return racing_ms == LIFTED_MS;
}

// Not inlined, so that its variables are off the stack by the time that a message is built there.
__attribute__((noinline)) void guards_check(void) {
    bool running = board.mode != MODE_CREEP;
    Shaking shaking = shaking_now();
    for (uint8_t j = 0; j < JOINTS; j++) {
        const Joint *joint = &board.joints[j];
        Motion *motion = &motions[j];
        uint32_t speed = magnitude(joint->speed);
        follow(motion, joint, speed);
        if (running && joint->config.coupled && frozen(motion, shaking)) {
            board_trip(FAULT_FROZEN_ENCODER, j);
        }
        if (running && joint->config.reach && overrunning(joint)) {
            board_trip(IS_OF(PITCH_JOINTS, j) ? FAULT_FALLEN : FAULT_TRAVEL, j);
        }
        if (speed > (uint32_t)joint->config.max_speed) board_trip(FAULT_SPEED, j);
    }
    for (uint8_t m = 0; m < MOTORS; m++) {
        const Motor *motor = &board.motors[m];
        bool may_stall = !IS_STEPPER(m) && !IS_OF(DUTY_JOINTS, motor->joint);
        if (may_stall && stalled(&strains[m], motor)) board_trip(FAULT_STALL, m);
        if (mean_square(heats[m]) > square(motor->config.rms_duty)) board_trip(FAULT_OVERLOAD, m);
    }
    for (uint8_t j = 0; PITCH_JOINTS && running && racing_speed && j < JOINTS; j++) {
        if (IS_OF(PITCH_JOINTS, j) && raced()) board_trip(FAULT_LIFTED, j);
    }
}

int16_t guards_dither(uint8_t m, int16_t duty) {
    const Motor *motor = &board.motors[m];
    Rest *rest = &rests[m];
    if (!motor->guards.dithers || !motions[motor->joint].still_ms) {
        *rest = (Rest){.duty = duty};
        if (dithered == rest) dithered = 0;
    } else if (rest->waited_ms < PATIENCE_MS) {
        uint16_t change = (uint16_t)(duty > rest->duty ? duty - rest->duty : rest->duty - duty);
        rest->waited_ms += 1 + (change >> IMPATIENCE_SHIFT);
    } else if (!dithered) {
        dithered = rest;
        dither_ms = 0;
    } else if (dithered == rest) {
        if (dither_ms < LONGEST_DITHER_MS) dither_ms++;
        return (rest->duty < 0) == !(dither_ms & DITHER_BIT) ? duty - dither_ms : duty + dither_ms;
    }
    return duty;
}
