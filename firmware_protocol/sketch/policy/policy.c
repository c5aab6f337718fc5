// Equal to inference.py, integer for integer. No input can make a sum or a product overflow.
#include "policy.h"

#include "../generated/program.h"

#if defined(__AVR_HAVE_MUL__) && defined(__FLASH) && !defined(__STRICT_ANSI__)
#define IN_AVR_FLASH
#define TABLE static const __flash
#define STORED const __flash
#else
#define TABLE static const
#define STORED const
#endif

enum { POSITION, ANGLE, SINE, COSINE, SPEED, JOINT_SOURCES };
enum { GOAL_PLACE, GOAL_PACE, GOAL_ERROR, GOAL_SOURCES };
enum { FIRST_GOAL = POISE_JOINTS * JOINT_SOURCES };
enum { FIRST_ACTION = FIRST_GOAL + POISE_GOALS * GOAL_SOURCES };
enum { ACTION_ONE = 1 << ACTION_SHIFT };

typedef struct {
    uint32_t turn_per_count;
    uint8_t coupled;
} JointTerms;

typedef struct {
    uint8_t joint;
    uint16_t max_duty, backwards_band, forwards_band;
} MotorTerms;

typedef struct {
    uint8_t source;
    int32_t low, span, gain, bias;
} ChannelTerms;

TABLE uint16_t sines[] = SINES_TABLE;
TABLE JointTerms joint_terms[] = JOINTS_TABLE;
TABLE MotorTerms motor_terms[] = MOTORS_TABLE;
TABLE ChannelTerms channel_terms[] = CHANNELS_TABLE;

static int32_t sources[FIRST_ACTION + POISE_MOTORS];
static uint16_t history[DEPTH * CHANNELS];  // newest first
static uint16_t still_ms[POISE_JOINTS];
static int16_t chosen[POISE_MOTORS];
static uint8_t turn;
static bool begun;

static int32_t within(int32_t value, int32_t low, int32_t high) {
    return value < low ? low : value > high ? high : value;
}

// Unsigned arithmetic wraps as it must, but not every compiler converts the result back alike.
static int32_t as_signed(uint32_t value) {
    return value <= INT32_MAX ? (int32_t)value : -(int32_t)~value - 1;
}

// Sensing

static int16_t sine(uint16_t angle) {
    uint8_t step = (uint8_t)(angle >> 8), part = (uint8_t)angle;
    uint32_t sum = (uint32_t)sines[step] * (uint16_t)(256 - part);
    sum += (uint32_t)sines[step + 1] * part;
    return (int16_t)((int32_t)(sum >> 8) - SINE_ONE);
}

int16_t poise_angle(uint8_t j, int32_t count) {
    uint16_t angle = (uint16_t)((uint32_t)count * joint_terms[j].turn_per_count >> 16);
    return angle <= INT16_MAX ? (int16_t)angle : (int16_t)(angle - 0x10000L);
}

static void sense(uint8_t j, int32_t count) {
    int32_t *own = sources + j * JOINT_SOURCES;
    own[SPEED] = begun ? as_signed((uint32_t)count - (uint32_t)own[POSITION]) : 0;
    own[POSITION] = count;
    if (joint_terms[j].turn_per_count) {
        own[ANGLE] = poise_angle(j, count);
        own[SINE] = sine((uint16_t)own[ANGLE]);
        own[COSINE] = sine((uint16_t)(own[ANGLE] + 0x4000));
    }
    bool still = begun && joint_terms[j].coupled && own[SPEED] == 0;
    still_ms[j] = still ? (uint16_t)(still_ms[j] + POISE_PERIOD_MS) : 0;
    if (still_ms[j] > PROBE_STILL_MS + PROBE_UNANSWERED_MS) {
        still_ms[j] = PROBE_STILL_MS + PROBE_UNANSWERED_MS;
    }
}

static void remember(void) {
    for (uint16_t at = DEPTH * CHANNELS - 1; at >= CHANNELS; at--) {
        history[at] = history[at - CHANNELS];
    }
    for (uint8_t c = 0; c < CHANNELS; c++) {
        STORED ChannelTerms *terms = &channel_terms[c];
        int32_t low = terms->low, source = within(sources[terms->source], low, low + terms->span);
        int32_t scaled = (source - low) * terms->gain + terms->bias;
        uint16_t input = scaled < 0 ? 0 : (uint16_t)(scaled >> GAIN_SHIFT);
        history[c] = input > MAX_ACTIVATION ? MAX_ACTIVATION : input;
    }
    for (uint16_t at = CHANNELS; !begun && at < DEPTH * CHANNELS; at++) {
        history[at] = history[at - CHANNELS];
    }
}

int32_t poise_source(uint8_t index) { return sources[index]; }

// Goals

#if POISE_GOALS
typedef struct {
    int32_t low, high, usual, most_counts;
    uint8_t shift;
    int32_t gains[POISE_JOINTS], leash;
} GoalTerms;

TABLE GoalTerms goal_terms[] = GOALS_TABLE;

static struct {
    int32_t aim, wanted;  // now, and at the last step
    int32_t lag;
    int16_t pace;
} goals[POISE_GOALS];

void poise_aim(uint8_t g, int32_t place) {
    if (g < POISE_GOALS) goals[g].aim = within(place, goal_terms[g].low, goal_terms[g].high);
}

void poise_stand_still(void) {
    for (uint8_t g = 0; g < POISE_GOALS; g++) {
        if (goal_terms[g].leash) poise_aim(g, 0);
    }
}

static int32_t towards_zero(int32_t value, uint8_t bits) {
    return value < 0 ? -(-value >> bits) : value >> bits;
}

static uint16_t square_root(uint32_t square) {
    uint32_t root = 0;
    for (uint32_t bit = 1UL << 28; bit; bit >>= 2) {
        uint32_t trial = root + bit;
        root >>= 1;
        if (square >= trial) {
            square -= trial;
            root += bit;
        }
    }
    return (uint16_t)root;
}

// The most from which it can still stop after this gap.
static int32_t speed_for(int32_t gap) {
    int32_t way = within(gap < 0 ? -gap : gap, 0, GOAL_FAR), half = GOAL_STEP / 2;
    int32_t safe = square_root((uint32_t)(half * half + 2 * GOAL_STEP * way)) - half;
    int32_t speed = within(way < safe ? way : safe, 0, GOAL_SPEED);
    return gap < 0 ? -speed : speed;
}

static void move_goal(uint8_t g) {
    STORED GoalTerms *terms = &goal_terms[g];
    int32_t *own = sources + FIRST_GOAL + g * GOAL_SOURCES, total = 0;
    for (uint8_t j = 0; j < POISE_JOINTS; j++) {
        int32_t count = sources[j * JOINT_SOURCES + (terms->leash ? SPEED : POSITION)];
        total += within(count, -terms->most_counts, terms->most_counts) * terms->gains[j];
    }
    int32_t follower = towards_zero(total, terms->shift);
    if (begun) {
        int32_t place = own[GOAL_PLACE], best = goals[g].pace + speed_for(goals[g].wanted - place);
        best = within(best, speed_for(terms->low - place), speed_for(terms->high - place));
        own[GOAL_PACE] += within(best - own[GOAL_PACE], -GOAL_STEP, GOAL_STEP);
        own[GOAL_PLACE] += own[GOAL_PACE];
    } else {
        own[GOAL_PLACE] = follower;
        goals[g].wanted = goals[g].aim;
        goals[g].lag = 0;
    }
    int32_t pace = goals[g].aim - goals[g].wanted;
    goals[g].pace = pace == within(pace, -GOAL_SPEED, GOAL_SPEED) ? (int16_t)pace : 0;
    goals[g].wanted = goals[g].aim;
    own[GOAL_ERROR] = own[GOAL_PLACE] - follower;
    if (!terms->leash) return;
    goals[g].lag = within(goals[g].lag + own[GOAL_ERROR], -terms->leash, terms->leash);
    own[GOAL_ERROR] = towards_zero(goals[g].lag, LAG_SHIFT);
}
#else
void poise_aim(uint8_t g, int32_t place) { (void)g, (void)place; }
void poise_stand_still(void) {}
#endif

// Acting

static int16_t duty_of(uint8_t m, int16_t action) {
    uint32_t band = action < 0 ? motor_terms[m].backwards_band : motor_terms[m].forwards_band;
    uint32_t size = (uint16_t)(action < 0 ? -action : action), onset = size * ONSET_GAIN;
    uint32_t scaled = band * (onset < ACTION_ONE ? onset : ACTION_ONE);
    scaled += (motor_terms[m].max_duty - band) * size;
    int16_t duty = (int16_t)((scaled + ACTION_ONE / 2) >> ACTION_SHIFT);
    return action < 0 ? (int16_t)-duty : duty;
}

// Either gives `read_inputs`, `think` and `decide`, which sets what is chosen; and `checksum`.
#if DESIGNED
#include "law.h"
#else
#include "network.h"
#endif

void poise_reset(void) {
    for (uint8_t s = 0; s < FIRST_ACTION + POISE_MOTORS; s++) sources[s] = 0;
    begun = false;
    turn = 0;
}

void poise_sense(const int32_t counts[POISE_JOINTS]) {
    for (uint8_t j = 0; j < POISE_JOINTS; j++) sense(j, counts[j]);
#if POISE_GOALS
    for (uint8_t g = 0; g < POISE_GOALS; g++) move_goal(g);
#endif
}

void poise_remember(void) {
    remember();
    if (turn == 0) read_inputs();
}

void poise_think(void) {
    if (turn == 0) think();
}

uint8_t poise_act(int16_t duties[POISE_MOTORS]) {
    uint8_t stillest = 0;
    for (uint8_t j = 0; j < POISE_JOINTS; j++) {
        if (still_ms[j] > still_ms[stillest]) stillest = j;
    }
    if (turn == 0) decide();
    if (++turn == REPEAT) turn = 0;
    begun = true;

    // A pole that has read the same for so long is balanced or unmeasured. A push tells which.
    int16_t overdue_ms = (int16_t)((int16_t)still_ms[stillest] - PROBE_STILL_MS);
    int16_t probe = (int16_t)within(overdue_ms * PROBE_RAMP_PER_MS, 0, PROBE_PEAK);
    for (uint8_t m = 0; m < POISE_MOTORS; m++) {
        int32_t position = sources[motor_terms[m].joint * JOINT_SOURCES];
        int16_t inwards = position > 0 ? (int16_t)-probe : probe;
        int16_t action = probe ? inwards : chosen[m];
        sources[FIRST_ACTION + m] = action;
        duties[m] = duty_of(m, action);
    }
    return overdue_ms >= PROBE_UNANSWERED_MS ? (uint8_t)(stillest + 1) : 0;
}

uint8_t poise_step(const int32_t counts[POISE_JOINTS], int16_t duties[POISE_MOTORS]) {
    poise_sense(counts);
    poise_remember();
    poise_think();
    return poise_act(duties);
}

bool poise_check(void) {
    TABLE int32_t stored_counts[CHECK_TICKS][POISE_JOINTS] = CHECK_COUNTS_TABLE;
    TABLE int16_t stored_duties[CHECK_TICKS][POISE_MOTORS] = CHECK_DUTIES_TABLE;
    // The stored counts may never wake some neurons, so the weights are summed too.
    bool sound = checksum() == WEIGHTS_SUM;
#if POISE_GOALS
    for (uint8_t g = 0; g < POISE_GOALS; g++) poise_aim(g, goal_terms[g].usual);
#endif
    poise_reset();
    for (uint8_t tick = 0; tick < CHECK_TICKS; tick++) {
        int32_t counts[POISE_JOINTS];
        int16_t duties[POISE_MOTORS];
        for (uint8_t j = 0; j < POISE_JOINTS; j++) counts[j] = stored_counts[tick][j];
        poise_step(counts, duties);
        for (uint8_t m = 0; m < POISE_MOTORS; m++) sound &= duties[m] == stored_duties[tick][m];
    }
    poise_reset();
    return sound;
}
