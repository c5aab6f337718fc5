// A Teensy 4, after Teensyduino, which also says that it is an AVR.
#define ARDUINO_ARCH_AVR
#define TEENSYDUINO 159
#define __IMXRT1062__
#define DMAMEM

inline Quirks quirks = {
    .buffer_bytes = 256, .blocks_ms = 120, .needs_flush = true, .keeps_level = false};

struct WireDouble : WireBase {
    WireDouble() { timeout_us = 16000; }
};

enum { CORE_NUM_DIGITAL = 40, CCM_CCGR_ON = 3 };
enum { WDOG_WCR_WDE = 4, WDOG_WCR_SRS = 16, WDOG_WCR_WDA = 32 };
#define CCM_CCGR3_WDOG1(n) ((n) << 16)
#define WDOG_WCR_WT(n) ((n) << 8)
inline uint32_t CCM_CCGR3, SCB_AIRCR, WDOG1_WMCR, WDOG1_WCR, WDOG1_WSR;

inline void follow_registers() {
    if (SCB_AIRCR == 0x05FA0004) reset_chip();
    if (!(WDOG1_WCR & WDOG_WCR_WDE)) return;
    if (!(WDOG1_WCR & WDOG_WCR_SRS)) reset_chip();
    if (WDOG1_WSR == 0xAAAA || !machine.watchdog_us)
        start_watchdog(500000 * (1 + (WDOG1_WCR >> 8)));
    WDOG1_WSR = 0;
}

inline void arm_dcache_flush(void *, uint32_t) {}
#define digitalPinHasPWM has_pwm
inline uint32_t write_bits = 8;
inline void analogWriteFrequency(uint8_t pin, float hz) { machine.pins[pin].hz = hz; }
inline void analogWrite(uint8_t pin, int value) { modulate(pin, value, 1 << write_bits); }

inline uint32_t analogWriteResolution(uint32_t bits) {
    uint32_t before = write_bits;
    return write_bits = bits, before;
}

struct IntervalTimer {
    void priority(uint8_t) {}
    bool begin(void (*handler)(), uint32_t us) { return start_timer(us, handler), true; }
};
