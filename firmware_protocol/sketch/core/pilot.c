#include "pilot.h"

#if EMBEDDED
#include "../policy/policy.h"
#include "integers.h"
#include "state.h"

static bool sound;
static int16_t duties[MOTORS];

void pilot_boot(void) { sound = poise_check(); }

bool pilot_ready(void) { return sound && board.period_ms == POISE_PERIOD_MS; }

bool pilot_has(uint32_t fingerprint) { return pilot_ready() && fingerprint == POISE_FINGERPRINT; }

void pilot_aim(const Aim *aim) { poise_aim(aim->goal, aim->place); }

void pilot_restart(void) {
    poise_reset();
    for (uint8_t m = 0; m < MOTORS; m++) duties[m] = 0;
}

static void think(void) {
    int32_t counts[JOINTS];
    for (uint8_t j = 0; j < JOINTS; j++) {
        counts[j] = wrapped_difference(board.joints[j].count, board.joints[j].config.centre);
    }
    uint8_t dead = poise_step(counts, duties);
    if (dead) board_trip(FAULT_FROZEN_ENCODER, dead - 1);
}

void pilot_step(void) {
    if (board.since_tick_ms == 0) think();
    if (board.since_tick_ms != POISE_DELAY_MS || board.status != STATUS_ARMED) return;
    for (uint8_t m = 0; m < MOTORS; m++) board.motors[m].target = duties[m];
}
#else
void pilot_boot(void) {}
bool pilot_ready(void) { return false; }
bool pilot_has(uint32_t fingerprint) { return (void)fingerprint, false; }
void pilot_aim(const Aim *aim) { (void)aim; }
void pilot_restart(void) {}
void pilot_step(void) {}
#endif
