// A neural network, as a part of policy.c.

TABLE uint16_t input_places[] = INPUTS_TABLE;
TABLE uint8_t widths[] = WIDTHS_TABLE;
TABLE int16_t weights[] = WEIGHTS_TABLE;
TABLE int32_t biases[] = BIASES_TABLE;

static int32_t dot(int32_t sum, STORED int16_t *weight, const uint16_t *input, uint8_t count) {
#ifdef IN_AVR_FLASH  // 34 cycles a weight, where the compiler's own takes twice that
    int16_t w;
    uint16_t x;
    uint8_t zero;
    __asm__(
        "clr %[zero]\n"
        "1: lpm %A[w], Z+\n lpm %B[w], Z+\n ld %A[x], X+\n ld %B[x], X+\n"
        "mul %A[w], %A[x]\n add %A[s], r0\n adc %B[s], r1\n adc %C[s], %[zero]\n"
        "adc %D[s], %[zero]\n"
        "mulsu %B[w], %B[x]\n add %C[s], r0\n adc %D[s], r1\n"
        "mul %A[w], %B[x]\n add %B[s], r0\n adc %C[s], r1\n adc %D[s], %[zero]\n"
        "mulsu %B[w], %A[x]\n sbc %D[s], %[zero]\n add %B[s], r0\n adc %C[s], r1\n"
        "adc %D[s], %[zero]\n"
        "dec %[count]\n brne 1b\n clr r1\n"
        : [s] "+r"(sum), "+z"(weight), "+x"(input), [count] "+r"(count), [w] "=&a"(w),
          [x] "=&a"(x), [zero] "=&r"(zero)
        :
        : "memory");
#else
    while (count--) sum += (int32_t)*weight++ * *input++;
#endif
    return sum;
}

static const uint16_t *neurons_of(void) {
    static uint16_t buffers[2][WIDEST];
    uint16_t *inputs = buffers[0], *outputs = buffers[1];
    STORED int16_t *weight = weights;
    STORED int32_t *bias = biases;
    for (uint8_t i = 0; i < INPUTS; i++) inputs[i] = history[input_places[i]];
    for (uint8_t layer = 0; layer < LAYERS; layer++) {
        uint8_t fan_in = widths[layer];
        for (uint16_t *out = outputs, *end = out + widths[layer + 1]; out < end; weight += fan_in) {
            int32_t sum = dot(*bias++, weight, inputs, fan_in);
            sum = within(sum, 0, (int32_t)MAX_ACTIVATION << WEIGHT_SHIFT);
            // An 8-bit chip shifts a bit at a time, but drops bytes for free.
            *out++ = (uint16_t)((uint32_t)sum << (16 - WEIGHT_SHIFT) >> 16);
        }
        uint16_t *spent = inputs;
        inputs = outputs;
        outputs = spent;
    }
    return inputs;
}

static const uint16_t *neurons;

#if LEVELS
enum { CHOICES = STEPPED ? 3 : LEVELS };
TABLE int16_t level_actions[POISE_MOTORS][LEVELS] = LEVELS_TABLE;
static uint8_t levels[POISE_MOTORS];

static int16_t choose(uint8_t m) {
    const uint16_t *own = neurons + m * CHOICES;
    uint8_t best = 0;
    for (uint8_t choice = 1; choice < CHOICES; choice++) {
        if (own[choice] > own[best]) best = choice;
    }
    if (STEPPED) best = (uint8_t)within((begun ? levels[m] : REST_LEVEL) + best - 1, 0, LEVELS - 1);
    return level_actions[m][levels[m] = best];
}
#else
static int16_t choose(uint8_t m) {
    return (int16_t)within((int16_t)neurons[m] - OUTPUT_ZERO, -ACTION_ONE, ACTION_ONE);
}
#endif

static void read_inputs(void) {}

static void think(void) { neurons = neurons_of(); }

static void decide(void) {
    for (uint8_t m = 0; m < POISE_MOTORS; m++) chosen[m] = choose(m);
}

static uint16_t checksum(void) {
    uint16_t sum = 0;
    for (uint32_t at = 0; at < sizeof weights / sizeof *weights; at++) {
        sum = (uint16_t)(3U * sum + (uint16_t)weights[at]);
    }
    return sum;
}
