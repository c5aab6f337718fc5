#include "policy_runner.h"

#if EMBEDDED
#include "../policy/policy.h"
#include "integers.h"
#include "state.h"

static bool sound, is_sensed;  // the second is false until an episode's first tick
static uint16_t aimed_ms;
static int16_t duties[MOTORS];

void runner_boot(void) { sound = poise_check(); }

bool runner_ready(void) { return sound && board.period_ms == POISE_PERIOD_MS; }

bool runner_has(uint32_t fingerprint) { return runner_ready() && fingerprint == POISE_FINGERPRINT; }

void runner_aim(const Aim *aim) {
    poise_aim(aim->goal, aim->place);
    aimed_ms = 0;
}

void runner_let_goals_lapse(void) {
    if (POISE_GOALS && ++aimed_ms == POISE_GOAL_LAPSE_MS) poise_stand_still();
}

void runner_restart(void) {
    poise_reset();
    is_sensed = false;
    for (uint8_t m = 0; m < MOTORS; m++) duties[m] = 0;
}

static void sense(void) {
    int32_t counts[JOINTS];
    for (uint8_t j = 0; j < JOINTS; j++) {
        counts[j] = wrapped_difference(board.joints[j].count, board.joints[j].config.centre);
    }
    poise_sense(counts);
    is_sensed = true;
}

static void act(void) {
    uint8_t dead = poise_act(duties);
    if (dead) board_trip(FAULT_FROZEN_ENCODER, dead - 1);
}

void runner_step(void) {
    uint8_t ms = board.since_tick_ms;
    if (ms == 0) sense();
    if (is_sensed && ms == POISE_STAGE_MS) poise_remember();
    if (is_sensed && ms == 2 * POISE_STAGE_MS) poise_think();
    if (is_sensed && ms == 3 * POISE_STAGE_MS) act();
    if (board.since_tick_ms != POISE_DELAY_MS || board.status != STATUS_ARMED) return;
    for (uint8_t m = 0; m < MOTORS; m++) board.motors[m].target = duties[m];
}
#else
void runner_boot(void) {}
bool runner_ready(void) { return false; }
bool runner_has(uint32_t fingerprint) { return (void)fingerprint, false; }
void runner_aim(const Aim *aim) { (void)aim; }
void runner_restart(void) {}
void runner_step(void) {}
#endif
