// A designed controller, as a part of policy.c. Equal to onboard/law.py, integer for integer.

enum { ACTED = INPUTS, READINGS = ACTED + POISE_MOTORS, MEMORY = READINGS + LAW_READINGS };
enum { REGISTERS = MEMORY + LAW_MEMORY };

typedef struct {
    uint8_t from;  // a register
    int16_t weight;
} Term;

typedef struct {
    uint8_t shift, terms;
    uint16_t first;
    int32_t bias;
} Affine;

typedef struct {
    int16_t wasted[2], extra[2], band[2], span, onset_gain, step_gain, rough_gain, least_step;
} Drive;

typedef struct {
    uint8_t is_pole;
    int16_t calm, calming;
    uint8_t turns_with;
} LawChannel;

TABLE LawChannel law_channels[] = LAW_CHANNELS_TABLE;
TABLE Drive drives[] = LAW_DRIVES_TABLE;
TABLE Term terms_of_rows[] = LAW_TERMS_TABLE;
TABLE Affine reading_rows[] = LAW_READINGS_TABLE;
TABLE Affine followed_rows[] = LAW_FOLLOWED_TABLE;
TABLE Affine fresh_rows[] = LAW_FRESH_TABLE;
TABLE Affine wanted_rows[] = LAW_WANTED_TABLE;
TABLE Affine asking_rows[] = LAW_ASKING_TABLE;
TABLE int16_t limits[] = LAW_LIMITS_TABLE;

static int16_t registers[REGISTERS], memory[LAW_MEMORY];  // the first would deepen the stack
static int32_t carry[LAW_MEMORY], firmness[POISE_MOTORS];
static bool is_near, was_near, is_following;

// Rounds down, as a shift of a negative number need not.
static int32_t shifted(int32_t value, uint8_t bits) {
    return value < 0 ? ~(~value >> bits) : value >> bits;
}

static int16_t about_zero(int32_t value, int32_t most) { return (int16_t)within(value, -most, most); }

static int16_t size_of(int16_t value) { return value < 0 ? (int16_t)-value : value; }

static int32_t scaled(int16_t value, int16_t gain) {
    return shifted((int32_t)value * gain, GAIN_BITS);
}

static int16_t wrapped_if_pole(uint8_t r, int16_t value) {
    if (!law_channels[r].is_pole) return value;
    return (int16_t)((int16_t)(((uint16_t)value + HALF_TURN) % (2U * HALF_TURN)) - HALF_TURN);
}

static int16_t affine(STORED Affine *row, int32_t *carried) {
    int32_t sum = row->bias + (carried ? *carried : 0);
    STORED Term *term = &terms_of_rows[row->first];
    for (uint8_t left = row->terms; left; left--, term++) {
        sum += (int32_t)term->weight * registers[term->from];
    }
    if (carried) *carried = (int32_t)((uint32_t)sum & ((1UL << row->shift) - 1));
    return about_zero(shifted(sum, row->shift), LARGEST);
}

// It leaves the memory in the registers, within its limits.
static void estimate(void) {
    for (uint8_t i = 0; i < LAW_MEMORY; i++) registers[MEMORY + i] = memory[i];
    for (uint8_t i = 0; i < LAW_MEMORY; i++) {
        if (!is_following) carry[i] = 0;
        memory[i] = is_following ? affine(&followed_rows[i], &carry[i]) : affine(&fresh_rows[i], 0);
    }
    for (uint8_t i = 0; i < LAW_MEMORY; i++) registers[MEMORY + i] = about_zero(memory[i], limits[i]);
}

static int32_t smoothed(uint8_t m, int16_t wanted, int16_t last) {
    STORED Drive *drive = &drives[m];
    int32_t extra = drive->extra[wanted >= 0];
    extra += shifted(extra * shifted(firmness[m], GAIN_BITS), FIRMNESS_SHIFT - GAIN_BITS);
    int32_t duty = wanted + within(scaled(wanted, drive->onset_gain), -extra, extra);
    int32_t most = drive->least_step + scaled(size_of(wanted), drive->step_gain);
    int16_t change = about_zero(within(duty - last, -most, most), LARGEST);
    int16_t rough = about_zero(scaled(change, drive->rough_gain), MOST_ROUGH);
    int32_t firmer = scaled(LAW_FIRMING, (int16_t)((1 << GAIN_BITS) - scaled(rough, rough)));
    firmness[m] = within(firmness[m] + firmer, LAW_LEAST_FIRMNESS, LAW_MOST_FIRMNESS);
    return (int32_t)last + change;
}

#if SWING_ROWS
enum { PLANNED_DUTY = LAW_READINGS + SWING_INPUTS, EXPECTED = PLANNED_DUTY + POISE_MOTORS };
enum { ESTIMATES = 1 + POISE_MOTORS, FACTORS = EXPECTED + ESTIMATES };
enum { CHANGES = PLANNED_DUTY + ESTIMATES, PACE = POISE_MOTORS, SUMS = PACE + 1 + ESTIMATES };

TABLE int16_t swing_table[SWING_ROWS][FACTORS + SWING_ENTRIES] = SWING_ROWS_TABLE;
TABLE uint8_t swing_entries[][2] = SWING_ENTRIES_TABLE;
TABLE uint8_t swing_shifts[] = SWING_SHIFTS_TABLE;

static struct {
    int32_t place;
    int16_t row[FACTORS], terms[CHANGES + LAW_READINGS];
    int16_t last[LAW_READINGS], past[SWING_INPUTS], estimates[ESTIMATES];
} swing;

static int16_t between(int16_t here, int16_t next, int16_t part) {
    // An 8-bit chip shifts a bit at a time, but drops bytes for free.
    uint32_t moved = (uint32_t)((int32_t)(int16_t)(next - here) * part) << (16 - PLACE_SHIFT);
    return (int16_t)(here + ((int32_t)(uint16_t)((moved >> 16) ^ 0x8000U) - 0x8000L));
}

static int16_t for_calming(uint8_t r, const int16_t *errors) {
    uint8_t with = law_channels[r].turns_with, stretch = 32768L / HALF_TURN;
    int32_t error = errors[r];
    if (with) error = shifted(error * sine((uint16_t)((uint16_t)errors[with - 1] * stretch + 0x4000)), 14);
    if (law_channels[r].is_pole) {
        error = shifted((int32_t)sine((uint16_t)((uint16_t)errors[r] * stretch)) * SINE_TO_ANGLE, 16);
    }
    return about_zero(error, law_channels[r].calming);
}

static void swing_up(const int16_t *readings, int32_t *duties) {
    int16_t errors[LAW_READINGS], *terms = swing.terms;
    uint32_t number = (uint32_t)swing.place >> PLACE_SHIFT;
    int16_t part = (int16_t)(swing.place & ((1 << PLACE_SHIFT) - 1));
    STORED int16_t *here = swing_table[number < SWING_ROWS ? number : SWING_ROWS - 1];
    STORED int16_t *next = number < SWING_ROWS - 1 ? swing_table[number + 1] : here;
    for (uint8_t c = 0; c < FACTORS; c++) swing.row[c] = between(*here++, *next++, part);

    bool is_swinging = swing.place > 0, is_calm = true, astray = false;
    for (uint8_t r = 0; r < LAW_READINGS; r++) {
        errors[r] = wrapped_if_pole(r, about_zero((int32_t)readings[r] - swing.row[r], LARGEST));
        is_calm &= size_of(errors[r]) < law_channels[r].calm;
        astray |= law_channels[r].is_pole && size_of(errors[r]) >= SWING_ASTRAY;
        terms[CHANGES + r] = about_zero((int32_t)readings[r] - swing.last[r], LARGEST);
    }
    for (uint8_t r = 0; r < LAW_READINGS; r++) terms[r] = is_swinging ? errors[r] : for_calming(r, errors);
    for (uint8_t i = 0; i < SWING_INPUTS; i++) {
        terms[LAW_READINGS + i] = about_zero((int32_t)swing.past[i] - swing.row[LAW_READINGS + i], LARGEST);
    }
    for (uint8_t e = 0; e < ESTIMATES; e++) terms[PLANNED_DUTY + e] = swing.estimates[e];

    int32_t sums[SUMS];
    for (uint8_t s = 0; s < SUMS; s++) sums[s] = (int32_t)(1UL << swing_shifts[s] >> 1);
    for (uint8_t e = 0; e < SWING_ENTRIES; e++) {
        uint8_t sum = swing_entries[e][0];
        int16_t factor = part < 1 << (PLACE_SHIFT - 1) ? here[e] : next[e];
        if (sum <= PACE) factor = between(here[e], next[e], part);
        sums[sum] += (int32_t)factor * terms[swing_entries[e][1]];
    }
    for (uint8_t s = 0; s < SUMS; s++) sums[s] = about_zero(shifted(sums[s], swing_shifts[s]), LARGEST);

    for (uint8_t e = 0; e < ESTIMATES; e++) {
        int32_t next = swing.estimates[e] + sums[PACE + 1 + e] - swing.row[EXPECTED + e];
        swing.estimates[e] = is_swinging ? about_zero(next, SWING_MOST_ESTIMATE) : 0;
    }
    for (uint8_t i = SWING_INPUTS - 1; i >= POISE_MOTORS; i--) swing.past[i] = swing.past[i - POISE_MOTORS];
    for (uint8_t m = 0; m < POISE_MOTORS; m++) {
        int16_t wanted = swing.past[m] = about_zero(swing.row[PLANNED_DUTY + m] - sums[m], drives[m].span);
        duties[m] = (int32_t)wanted + about_zero(scaled(wanted, SWING_ONSET_GAIN), drives[m].band[wanted >= 0]);
    }
    int32_t pace = within((1 << PACE_SHIFT) - sums[PACE], SWING_LEAST_PACE, SWING_MOST_PACE);
    if (!is_swinging) {
        swing.place = (int32_t)is_calm << PLACE_SHIFT;
    } else if (astray || swing.place >= SWING_LAST_PLACE) {
        swing.place = 0;
    } else {
        swing.place += SWING_STRIDE * pace >> PACE_SHIFT;
    }
}

static void rest_swing(void) {
    swing.place = 0;
    for (uint8_t i = 0; i < SWING_INPUTS; i++) swing.past[i] = 0;
    for (uint8_t e = 0; e < ESTIMATES; e++) swing.estimates[e] = 0;
}

static void step_swing(const int16_t *readings, int32_t *duties) {
    if (!begun || is_near) rest_swing();
    for (uint8_t r = 0; !begun && r < LAW_READINGS; r++) swing.last[r] = 0;
    if (!is_near) swing_up(readings, duties);
    for (uint8_t r = 0; r < LAW_READINGS; r++) swing.last[r] = readings[r];
}
#else
static void step_swing(const int16_t *readings, int32_t *duties) { (void)readings, (void)duties; }
#endif

// That which duty_of turns into this duty.
static int16_t action_for(uint8_t m, int32_t duty) {
    int32_t band = duty < 0 ? motor_terms[m].backwards_band : motor_terms[m].forwards_band;
    int32_t span = motor_terms[m].max_duty - band, size = within(duty < 0 ? -duty : duty, 0, LARGEST);
    size <<= ACTION_SHIFT - DUTY_SHIFT;
    int32_t beyond = size - (band << ACTION_SHIFT);
    bool is_beyond = beyond * ONSET_GAIN > span << ACTION_SHIFT;
    int32_t slope = is_beyond ? span : span + band * ONSET_GAIN;
    int32_t action = within(((is_beyond ? beyond : size) + slope / 2) / slope, 0, ACTION_ONE);
    return (int16_t)(duty < 0 ? -action : action);
}

static int16_t last_duties[POISE_MOTORS];
static int32_t next_duties[POISE_MOTORS];

static void read_inputs(void) {
    int16_t lean = 0, *readings = registers + READINGS;
    for (uint8_t i = 0; i < INPUTS; i++) registers[i] = (int16_t)((int16_t)history[i] - HALF_TURN);
    for (uint8_t m = 0; m < POISE_MOTORS; m++) {
        int16_t action = (int16_t)sources[FIRST_ACTION + m];
        int16_t last = (int16_t)(duty_of(m, action) * (1 << DUTY_SHIFT));
        registers[ACTED + m] = (int16_t)(last - about_zero(last, drives[m].wasted[last >= 0]));
        last_duties[m] = last;
    }
    for (uint8_t r = 0; r < LAW_READINGS; r++) {
        readings[r] = wrapped_if_pole(r, affine(&reading_rows[r], 0));
        if (law_channels[r].is_pole && size_of(readings[r]) > lean) lean = size_of(readings[r]);
    }
    was_near = is_near && begun;
    is_near = !SWING_ROWS || lean < (was_near ? LAW_FALLEN : LAW_CAUGHT);
    for (uint8_t m = 0; SWING_ROWS && !was_near && m < POISE_MOTORS; m++) {
        is_near = is_near && size_of(affine(&asking_rows[m], 0)) < LAW_CAUGHT_DUTY;
    }
    is_following = was_near && lean < LAW_LINEAR;
}

static void think(void) {
    if (is_near) estimate();
    step_swing(registers + READINGS, next_duties);
}

static void decide(void) {
    for (uint8_t m = 0; m < POISE_MOTORS; m++) {
        if (!was_near) firmness[m] = 0;
        if (is_near) next_duties[m] = smoothed(m, affine(&wanted_rows[m], 0), last_duties[m]);
        chosen[m] = action_for(m, next_duties[m]);
    }
}

static uint16_t checksum(void) {
    uint16_t sum = 0;
#if SWING_ROWS
    for (uint16_t row = 0; row < SWING_ROWS; row++) {
        for (uint8_t column = 0; column < FACTORS + SWING_ENTRIES; column++) {
            sum = (uint16_t)(3U * sum + (uint16_t)swing_table[row][column]);
        }
    }
#endif
    return sum;
}
