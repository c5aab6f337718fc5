// Joins the portable core to any board that has the Arduino API.
//
// A timer's interrupt samples the pins every millisecond, and stops the motors if the main loop
// leaves those samples waiting. The main loop does all that a core or a library may make wait.
#include "actuators.h"
#include "link.h"
#include "sensors.h"
#include "unattended.h"

namespace poise {
enum { RESTART_MS = 12 };  // with a full queue, after which only a restart can reach a custom motor
enum { LONGEST_TEST_MS = 30 };

static Sample queue[QUEUE_SAMPLES];
static volatile uint8_t put, taken;
static volatile bool bitten;
static Timing timing;

// The compiler must not move a sample's reads or writes across the counters that hand it over.
#define KEEP_ORDER() __asm__ volatile("" ::: "memory")

POISE_HANDLER void on_timer() {
    static uint8_t slot, hung_ms;
    pulses_slot();
    if (POISE_SLOTS_PER_MS > 1 && ++slot < POISE_SLOTS_PER_MS) return;
    slot = 0;
    now_ms = now_ms + 1;
    Core::feed_watchdog();
    pulses_tick();
    if ((uint8_t)(put - taken) < QUEUE_SAMPLES) {
        sample_pins(&queue[put % QUEUE_SAMPLES]);
        KEEP_ORDER();
        put = put + 1;
        hung_ms = 0;
    } else {
        cut_actuators();
        bitten = true;
        if (!beyond_reach || ++hung_ms <= RESTART_MS) return;
        for (Core::restart();;) delayMicroseconds(100);
    }
}

bool has_work() { return put != taken || POISE_HAS_SERVICE; }

extern "C" Timing port_self_test(bool hang) {
    uint8_t began_ms = now_ms;
    for (uint16_t i = 0; hang && !bitten && i < 10 * LONGEST_TEST_MS; i++) delayMicroseconds(100);
    timing.code = CODE_TIMING;
    timing.cut_ms = hang && bitten ? (uint8_t)(now_ms - began_ms) : NO_REPLY;
    Timing answer = timing;
    timing.longest_gap_ms = 0;
    return answer;
}

static void run_guards(uint8_t waiting) {
    timing.ticks += waiting;
    timing.passes++;
    if (waiting > timing.longest_gap_ms) timing.longest_gap_ms = waiting;
    read_slow_sensors();
    for (; waiting; waiting--) {
        KEEP_ORDER();
        Sample sample = queue[taken % QUEUE_SAMPLES];
        KEEP_ORDER();
        taken = taken + 1;
        complete_sample(&sample, waiting);
        if (lasting_fault) board_trip(lasting_fault, lasting_culprit);
        board_step(&sample);
        unattended_step();
    }
    pulses_update();
}

static void pass() {
    if (bitten) {
        bitten = false;
        board_trip(FAULT_WATCHDOG, 0);
        cut_actuators();  // again, in case the bite came halfway through an update
        update_actuators();
    }
    if (uint8_t waiting = put - taken) {
        run_guards(waiting);
        update_actuators();
    }
    if (receive_bytes()) update_actuators();
    send_bytes();
    serve_servos();
    serve_custom_devices();
}

static void start() {
    Core::start();
    start_actuators();
    Serial.begin(POISE_BAUD);
    start_sensors();
    board_boot(Core::boot_number());
    unattended_boot();
    // With no timer no guard would run, so the board stays silent, and nothing can arm it.
    while (!Core::start_timer(1000 / POISE_SLOTS_PER_MS)) delay(1000);
    Core::start_watchdog();
}
}  // namespace poise

void setup() { poise::start(); }

// It never returns, as a core may pause between one loop() and the next.
void loop() {
    for (;;) {
        poise::pass();
        poise::Core::idle();
    }
}
