#include "stepping.h"

#include "integers.h"

static bool fits(int32_t gain, int32_t max_pace, int32_t most_per_ms) {
    return gain >= 0 && gain <= (most_per_ms << RATE_SHIFT) / max_pace;
}

bool stepping_configure(Stepping *stepping, const ConfigureStepper *config) {
    bool sound = config->max_pace > 0 && config->step_gain &&
                 fits(config->step_gain, config->max_pace, MAX_STEPS_PER_MS) &&
                 fits(config->count_gain, config->max_pace, MAX_COUNTS_PER_MS);
    if (!sound) return false;
    stepping->config = *config;
    stepping->holding = config->holds;
    stepping_accelerate(stepping, 0);
    return true;
}

void stepping_accelerate(Stepping *stepping, int16_t duty) {
    stepping->pace = bounded(stepping->pace + duty, stepping->config.max_pace);
}

void stepping_jog(Stepping *stepping, int16_t duty) {
    int32_t change = (int32_t)duty * stepping->config.creep_gain - stepping->pace;
    stepping_accelerate(stepping, (int16_t)bounded(change, duty ? JOG_ACCELERATION : FULL_DUTY));
}

bool stepping_lags(Stepping *stepping, int32_t speed) {
    if (!stepping->config.count_gain) return false;
    int32_t wanted = stepping->pace * stepping->config.count_gain >> (RATE_SHIFT - SPEED_SHIFT);
    stepping->lag += wanted - speed;
    stepping->lag -= bounded(stepping->lag, (int32_t)(magnitude(wanted) >> LAG_LEAK_SHIFT));
    return magnitude(stepping->lag) >> SPEED_SHIFT > stepping->config.most_lag;
}
