#include "homing.h"

#include "../core/integers.h"
#include "../core/state.h"
#include "../policy/policy.h"
#include "moves.h"
#include "spans.h"
#include "swing.h"

static enum {
    NEXT_DRIVEN, CALMING, FIRST_END, SECOND_END, NEARER_END, CENTRE, STOPPING,
    NEXT_HANGING, SETTLING, LIFTING
} stage;
static uint8_t j, lifts;
static bool afresh, swept, stalled;
static int8_t direction;
static int32_t mark;  // the first end, or the last place of rest
static int32_t half_travels[JOINTS];
static uint16_t waited_ms, calm_ms;

static int32_t count(void) { return board.joints[j].count; }

static void set_zero(int32_t zero) {
    board.joints[j].config.centre = zero;
    board.joints[j].config.homed = true;
}

static bool at_switch(int8_t side) {
    return pressed_switches(j) & (side > 0 ? MAX_SWITCH : MIN_SWITCH);
}

static void wait_for(uint8_t next) {
    stage = next;
    waited_ms = calm_ms = 0;
}

static void keep_waiting(void) {
    if (++waited_ms == SETTLE_TIMEOUT_MS) board_trip(FAULT_HOMING, j);
}

// Joints with ends

static void set_out(uint8_t next, int8_t way) {
    jog_begin(j, direction = way);
    stage = next;
    stalled = false;
}

static void jog(void) {
    bool warily = stage == NEARER_END && mechanics[j].home == HOME_STOP;
    int32_t gone = jog_step(warily) * TRAVEL_TOLERANCE_PARTS;
    // Its encoder counts against its motor, or its switches are swapped.
    bool wrong_switch = stage != CENTRE && at_switch(-direction) && gone > mechanics[j].travel;
    bool too_far = gone > mechanics[j].travel * (TRAVEL_TOLERANCE_PARTS * 3 / 2);
    if (gone < -mechanics[j].travel || wrong_switch || too_far) board_trip(FAULT_HOMING, j);
}

static void head_for_centre(void) {
    set_out(CENTRE, count() > board.joints[j].config.centre ? -1 : 1);
}

static void take_next_driven(void) {
    uint8_t home = mechanics[j].home;
    bool has_ends = home == HOME_SWITCH || home == HOME_STOP;
    if (has_ends && !afresh && !is_stepped(j)) {  // a stepper may have lost any number of steps
        board.joints[j].config.homed = false;  // which lets it jog beyond its reach
        set_out(NEARER_END, count() > board.joints[j].config.centre ? 1 : -1);
    } else if (has_ends) {
        board.joints[j].config.homed = false;
        if (at_switch(-1) && at_switch(1)) board_trip(FAULT_HOMING, j);
        wait_for(CALMING);
        swept = true;
    } else if (mechanics[j].motor != NO_MOTOR && mechanics[j].travel) {
        head_for_centre();
    } else {
        j++;
    }
}

// A swinging pole throws a light joint about, and would hammer it on the stop.
static bool calm(void) {
    const Joint *joint = &board.joints[j];
    calm_ms = magnitude(joint->speed) > (uint32_t)joint->config.creep_speed ? 0 : calm_ms + 1;
    keep_waiting();
    return !board.motors[mechanics[j].motor].guards.brake_counts || calm_ms >= REST_MS;
}

// Visiting both ends proves the scale, on which the travel guard relies.
static void take_ends(void) {
    int32_t stated = mechanics[j].travel, travel = direction * (count() - mark);
    if (mechanics[j].home == HOME_STOP && travel * TRAVEL_TOLERANCE_PARTS < stated) {
        board_trip(FAULT_STALL, mechanics[j].motor);
    } else if (magnitude(stated - travel) * TRAVEL_TOLERANCE_PARTS > (uint32_t)stated) {
        board_trip(FAULT_HOMING, j);
    }
    if (travel < stated) board.joints[j].config.reach -= (stated - travel) / 2;
    half_travels[j] = travel / 2;
    set_zero(mark + direction * half_travels[j]);
    head_for_centre();
}

// It follows a belt that has slipped a little.
static void take_nearer_end(void) {
    int32_t zero = count() - direction * half_travels[j];
    uint32_t slip = magnitude(zero - board.joints[j].config.centre);
    if (slip * TRAVEL_TOLERANCE_PARTS > (uint32_t)mechanics[j].travel) {
        board_trip(FAULT_ZERO_DRIFT, j);
    }
    set_zero(zero);
    head_for_centre();
}

// Joints that hang

static void settle(void) {
    swing_begin(count());
    wait_for(SETTLING);
}

static void take_hanging(int32_t hangs) {
    int32_t zero = wrapped_difference(hangs, mechanics[j].hangs_at);
    int16_t drift = poise_angle(j, wrapped_difference(zero, board.joints[j].config.centre));
    if (!afresh && magnitude(drift) > MAX_DRIFT_ANGLE) board_trip(FAULT_ZERO_DRIFT, j);
    set_zero(zero);
    j++;
    stage = NEXT_HANGING;
}

// A motor's friction holds its joint short of the vertical, so it is lowered from each side.
static void take_rest(int32_t rest) {
    int32_t shift = wrapped_difference(rest, mark);
    if (mechanics[j].motor == NO_MOTOR) {
        take_hanging(rest);
    } else if (lifts == 2) {
        if (only_flickered(j)) board_trip(FAULT_STALL, mechanics[j].motor);
        take_hanging(wrapped_sum(mark, shift / 2));
    } else {
        // One that was stuck upright falls at the first lift.
        bool fell = lifts == 1 && magnitude(shift) > (uint32_t)mechanics[j].turn / 4;
        lifts += !fell;
        mark = rest;
        if (lifts == 1) forget_spans();
        lift_begin(j, lifts == 1 ? 1 : -1);
        stage = LIFTING;
    }
}

void homing_begin(bool anew) {
    afresh = anew;
    for (j = 0; afresh && j < JOINTS; j++) {
        if (mechanics[j].home == HOME_HERE) set_zero(count());
        if (mechanics[j].home == HOME_ABSOLUTE) set_zero(0);
    }
    if (HOMING_MOVES) forget_spans();
    stage = NEXT_DRIVEN;
    swept = false;
    j = 0;
}

void homing_take_fault(void) {
    if (!HOMING_MOVES) return;
    bool seeking = stage >= FIRST_END && stage <= NEARER_END && mechanics[j].home == HOME_STOP;
    if (seeking && board.fault == FAULT_STALL) stalled = clear_fault() == RESULT_OK;
}

bool homing_step(void) {
    if (!HOMING_MOVES) return true;  // which leaves all the rest out of the firmware
    int32_t rest = 0;
    switch (stage) {
        case NEXT_DRIVEN:
            if (j < JOINTS) {
                take_next_driven();
                break;
            }
            if (swept) check_shaken();
            stage = NEXT_HANGING;
            j = 0;
            break;
        case CALMING:
            // A switch that is pressed already doesn't show where it closes, so it is visited last.
            if (calm()) set_out(FIRST_END, at_switch(-1) ? 1 : -1);
            break;
        case FIRST_END:
        case SECOND_END:
        case NEARER_END:
            if (!stalled && !at_switch(direction)) {
                jog();
            } else if (stage == SECOND_END) {
                take_ends();
            } else if (stage == NEARER_END) {
                take_nearer_end();
            } else {
                mark = count();
                set_out(SECOND_END, -direction);
            }
            break;
        case CENTRE:
            if (direction * (board.joints[j].config.centre - count()) > mechanics[j].stopping) {
                jog();
                break;
            }
            disarm();
            stage = STOPPING;
            break;
        case STOPPING:
            if (is_braking()) break;
            stage = NEXT_DRIVEN;
            j++;
            break;
        case NEXT_HANGING:
            while (j < JOINTS && mechanics[j].home != HOME_GRAVITY) j++;
            if (j == JOINTS) return true;
            lifts = 0;
            settle();
            break;
        case SETTLING:
            keep_waiting();
            if (swing_centre(count(), &mechanics[j], &rest)) take_rest(rest);
            break;
        case LIFTING:
            if (lift_step()) settle();
            break;
    }
    return false;
}
