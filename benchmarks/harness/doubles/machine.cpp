// Runs a sketch against a test double. board.py describes what passes over stdin and stdout.
#include <Arduino.h>
#include <unistd.h>

#include "generated/pins.h"

void setup();
void loop();

enum { HOST_READS = 1, LOOP_HANGS = 2, INTERRUPTS_HANG = 4, TIMER_STOPS = 8 };
enum { NO_SENSOR = 4097, STUCK_BUS, NO_MAGNET, UART_BYTE_US = 87, RESET_STATUS = 3 };

static struct {
    uint16_t edge_count, byte_count, flags, magnet, wiper;
    uint16_t inertia[6], identity;
} step;
static struct Edge {
    uint16_t us;
    uint8_t pin, level;
} edges[4096];
static uint16_t next_edge;
static uint64_t step_began_us, next_byte_us, rose_at_us[PINS];
static bool running;  // the timer has started, and with it the exchange of each millisecond
static uint8_t received[1 << 16], unsent[1 << 12], sent[1 << 12];
static uint16_t received_put, received_taken, sent_count;
static int32_t steps[PINS], pulses[PINS], pulse_us[PINS];

void refuse(bool wrong, const char *what) {
    if (wrong) fprintf(stderr, "the core does not allow this here: %s\n", what), exit(1);
}

void reset_chip() { _exit(RESET_STATUS); }

static void take(void *bytes, size_t count) {
    if (count && !fread(bytes, count, 1, stdin)) _exit(0);
}

static void hear_host() {
    take(&step, sizeof step);
    take(edges, step.edge_count * sizeof *edges);
    for (int i = 0; i < step.byte_count; i++) take(&received[received_put++], 1);
    step_began_us = machine.now_us;
    next_edge = 0;
}

static void send(uint32_t count) {
    memcpy(sent + sent_count, unsent, count);
    memmove(unsent, unsent + count, machine.unsent_bytes -= count);
    sent_count += count;
}

static void tell_host() {
    static int waited_ms;
    if (quirks.usb && step.flags & HOST_READS) {
        bool due = !quirks.needs_flush || machine.flushed || ++waited_ms >= 5;
        if (due) send(machine.unsent_bytes), machine.flushed = false, waited_ms = 0;
    }
    auto tell = [](uint8_t number) {
        const PinState &pin = machine.pins[number];
        int32_t high = pin.modulated ? pin.duty : pin.output ? 1000 * pin.level : -1;
        int32_t hz = pin.modulated && pin.duty % 1000 ? pin.hz : 0;
        int32_t words[] = {high, hz, steps[number], pulses[number], pulse_us[number]};
        fwrite(words, sizeof words, 1, stdout);
    };
#define TELL(pin) tell(pin);
    EACH_PIN(TELL)
    fwrite(&machine.custom_duty, sizeof machine.custom_duty, 1, stdout);
    fwrite(&sent_count, sizeof sent_count, 1, stdout);
    fwrite(sent, 1, sent_count, stdout);
    fflush(stdout);
    sent_count = 0;
}

static void interrupt(void (*handler)()) {
    bool nested = machine.in_interrupt;
    machine.in_interrupt = true;
    handler();
    machine.in_interrupt = nested;
}

// Edges of one instant come before any handler.
static void play_edges() {
    void (*due)() = nullptr;
    uint16_t us = edges[next_edge].us;
    for (; next_edge < step.edge_count && edges[next_edge].us == us; next_edge++) {
        PinState &pin = machine.pins[edges[next_edge].pin];
        pin.outside = edges[next_edge].level;
        due = pin.handler ? pin.handler : due;
    }
    if (due && machine.interrupts_on) interrupt(due);
}

void spend(uint32_t us) {
    uint64_t end_us = machine.now_us + us, &now_us = machine.now_us;
    while (running) {
        bool may_tick =
            machine.interrupts_on && !machine.in_interrupt && !(step.flags & TIMER_STOPS);
        uint64_t edge_us = next_edge < step.edge_count ? step_began_us + edges[next_edge].us : -1;
        uint64_t timer_us = may_tick ? machine.timer_due_us : -1;
        uint64_t byte_us = !quirks.usb && machine.unsent_bytes ? next_byte_us : -1;
        // A step ends after the handler that takes its sample, unless that one hangs.
        uint64_t first_us = step_began_us + 1000 + 100 * machine.in_interrupt;
        for (uint64_t each : {edge_us, timer_us, byte_us})
            first_us = each < first_us ? each : first_us;
        if (first_us > end_us) break;
        now_us = first_us > now_us ? first_us : now_us;
        if (first_us == edge_us) {
            play_edges();
        } else if (first_us == timer_us) {
            while (machine.timer_due_us <= now_us) machine.timer_due_us += machine.timer_us;
            interrupt(machine.timer_handler);
        } else if (first_us == byte_us) {
            send(1);
            next_byte_us = now_us + UART_BYTE_US;
        } else {
            uint64_t next_us = step_began_us + 1000;
            follow_registers();
            if (machine.watchdog_us && now_us - machine.fed_at_us > machine.watchdog_us)
                reset_chip();
            tell_host();
            hear_host();
            step_began_us = next_us;
        }
    }
    if (end_us > now_us) now_us = end_us;
}

void start_timer(uint32_t period_us, void (*handler)()) {
    machine.timer_handler = handler;
    machine.timer_due_us = machine.now_us + (machine.timer_us = period_us);
    if (running) return;
    running = true;
    tell_host();
    hear_host();
}

void pinMode(uint8_t number, int mode) {
    PinState &pin = machine.pins[number];
    if (!quirks.keeps_level) pin.level = false;
    pin.output = mode == OUTPUT;
    pin.modulated = false;
}

void digitalWrite(uint8_t number, int level) {
    PinState &pin = machine.pins[number];
#define COUNT(m, joint, step_pin, dir, ...)                                                    \
    if (number == step_pin && level && !pin.level) {                                           \
        steps[number] += machine.pins[dir].level ? 1 : -1;                                     \
        refuse(machine.now_us - rose_at_us[dir] < 5, "a step just after DIR changed");         \
    }                                                                                          \
    if (number == step_pin && !level && pin.level) {                                           \
        refuse(machine.now_us - rose_at_us[number] < POISE_LONGEST_PULSE_US, "a short pulse"); \
    }
    EACH_STEPPER(COUNT)
    if (pin.level && !level) {
        pulses[number]++;
        pulse_us[number] = machine.now_us - rose_at_us[number];
    }
    if (pin.level != !!level) rose_at_us[number] = machine.now_us;
    pin.level = level;  // which a timer that has the pin overrides
}

int digitalRead(uint8_t pin) { return machine.pins[pin].outside; }

void attachInterrupt(uint8_t pin, void (*handler)(), int) {
    for (uint8_t other = pin % 16; quirks.shares_lines && other < PINS; other += 16) {
        machine.pins[other].handler = nullptr;
    }
    machine.pins[pin].handler = handler;
}

int analogRead(uint8_t) {
    refuse_in_interrupt("analogRead");
    follow_registers();
    spend(quirks.analog_us);
    return step.wiper >> (12 - machine.analog_bits);
}

// The main loop comes by here in every pass, so this is where it takes its time, or hangs.
int SerialDouble::read() {
    refuse_in_interrupt("Serial.read");
    follow_registers();
    while (step.flags & (LOOP_HANGS | INTERRUPTS_HANG)) {
        machine.interrupts_on = !(step.flags & INTERRUPTS_HANG);
        spend(100);
    }
    bool empty = received_put == received_taken;
    spend(empty ? 120 : 2);
    return empty ? -1 : received[received_taken++];
}

int SerialDouble::availableForWrite() {
    return quirks.stated_room >= 0 ? quirks.stated_room
                                   : quirks.buffer_bytes - machine.unsent_bytes;
}

size_t SerialDouble::write(const uint8_t *bytes, size_t count) {
    refuse_in_interrupt("Serial.write");
    uint64_t give_up_us = machine.now_us + 1000ull * quirks.blocks_ms;
    bool by_packet = quirks.usb && quirks.stated_room >= 0;
    for (size_t i = 0; i < count; i++) {
        while (machine.unsent_bytes >= (by_packet && !i ? 1 : quirks.buffer_bytes)) {
            if (machine.now_us >= give_up_us) return i;
            spend(20);
        }
        if (!machine.unsent_bytes) next_byte_us = machine.now_us + UART_BYTE_US;
        unsent[machine.unsent_bytes++] = bytes[i];
    }
    return count;
}

uint8_t WireBase::endTransmission() {
    refuse_in_interrupt("Wire");
    for (uint32_t waited_us = 0; step.magnet == STUCK_BUS; waited_us += 100) {
        if (waited_us >= timeout_us) return 5;
        spend(100);
    }
    spend((1 + written) * byte_us);
    return step.magnet == NO_SENSOR || address != (POISE_IMU_ADDRESS ?: 0x36) ? 2 : 0;
}

uint8_t WireBase::requestFrom(uint8_t, uint8_t count) {
    registers[0x0B] = step.magnet == NO_MAGNET ? 0x13 : 0x67;
    registers[0x0C] = step.magnet >> 8 & 0x0F;
    registers[0x0D] = step.magnet;
    for (int i = 0; i < 6 && registers[0x6B] != 0x40; i++) {
        uint8_t *word = &registers[0x3B + 2 * (i + i / 3)];  // the temperature lies between
        word[0] = step.inertia[i] >> 8, word[1] = step.inertia[i];
    }
    registers[0x75] = step.identity;
    spend((1 + count) * byte_us);
    return count;
}

int main() {
    alarm(60);  // a sketch that spins with no time passing would hang its test
    hear_host();
    while (next_edge < step.edge_count) play_edges();
    setup();
    for (;;) loop(), spend(5000);  // as a single-core ESP32 does, though only every 2 s
}
