#include "braking.h"

#include "integers.h"

// A way is the distance covered in a window.
typedef struct {
    int32_t count;  // at the window's start
    uint16_t fastest_way;  // the speed filter saturates, so it fits
    uint8_t halvings;
    int8_t strong_sign;
    uint16_t strong_ms;
} Brake;

static Brake brakes[MOTORS];
static uint16_t elapsed_ms, calm_ms;

static bool crossed(const Motor *motor) {
    return !motor->config.reversed != !board.joints[motor->joint].config.reversed;
}

void braking_weigh(Motor *motor) {
    if (!motor->guards.brake_counts) return;
    motor->recent += motor->duty - (motor->recent >> RECENT_SHIFT);
    int16_t duty = motor->recent >> RECENT_SHIFT;
    int32_t work = (int32_t)duty * (int16_t)(board.joints[motor->joint].speed >> WORK_SHIFT);
    work = motor->work + (crossed(motor) ? -work : work);
    motor->work = work < -MAX_WORK ? -MAX_WORK : work > MAX_WORK ? MAX_WORK : work;
}

bool braking_trusts(const Motor *motor) {
    return motor->guards.brake_counts && (crossed(motor) ? motor->work < 0 : motor->work > 0);
}

void braking_begin(void) {
    elapsed_ms = calm_ms = 0;
    for (uint8_t m = 0; m < MOTORS; m++) {
        const Joint *joint = &board.joints[board.motors[m].joint];
        uint16_t full = board.motors[m].guards.brake_counts;
        int32_t way = joint->speed * BRAKE_WINDOW_MS >> SPEED_SHIFT;
        brakes[m] = (Brake){
            .count = wrapped_difference(joint->count, way),
            .fastest_way = (uint16_t)(magnitude(way) + full / 2),
        };
        if (full) board.braking = true;
    }
}

static int16_t oppose(Brake *brake, const Motor *motor) {
    int32_t count = board.joints[motor->joint].count;
    int32_t moved = wrapped_difference(count, brake->count);
    uint32_t way = magnitude(moved), full = motor->guards.brake_counts;
    brake->count = count;
    if (way > brake->fastest_way) {
        board.braking = false;
        return 0;
    }
    if (way * CALM_PARTS > full) calm_ms = 0;
    way >>= brake->halvings;
    if (way > full) way = full;
    if (way * STILL_PARTS <= full) return 0;
    uint16_t band = moved < 0 ? motor->guards.forwards_band : motor->guards.backwards_band;
    int16_t effort = (int16_t)(band + way * FULL_DUTY / full), duty = moved < 0 ? effort : -effort;
    if (effort >= STRONG_DUTY) {
        bool turned = duty < 0 ? brake->strong_sign > 0 : brake->strong_sign < 0;
        bool ringing = turned && elapsed_ms < brake->strong_ms + RINGING_MS;
        if (ringing && brake->halvings < MAX_HALVINGS) brake->halvings++;
        brake->strong_sign = duty < 0 ? -1 : 1;
        brake->strong_ms = elapsed_ms;
    }
    return duty;
}

void braking_step(void) {
    for (uint8_t m = 0; m < MOTORS && elapsed_ms % BRAKE_WINDOW_MS == 0; m++) {
        Motor *motor = &board.motors[m];
        motor->target = braking_trusts(motor) ? oppose(&brakes[m], motor) : 0;
    }
    elapsed_ms++;
    if (++calm_ms >= CALM_MS || elapsed_ms >= LONGEST_BRAKING_MS) board.braking = false;
}
