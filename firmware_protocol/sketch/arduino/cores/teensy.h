// Teensyduino, for the Teensy 3 and 4.
namespace poise {
#ifdef __IMXRT1062__
static DMAMEM uint16_t boots;  // which start-up code leaves alone
#else
static uint16_t boots __attribute__((section(".noinit")));
#endif

struct Core : CoreDefaults<Core> {
    enum { PWM_BITS = 12, BELOW_EDGES = 144 };

    static bool watch(uint8_t pin) {
        attachInterrupt(pin, on_edge, CHANGE);
        return pin < CORE_NUM_DIGITAL;
    }

    static bool start_pwm(uint8_t pin, uint16_t hz, bool high) {
        if (!digitalPinHasPWM(pin)) return false;
        analogWriteFrequency(pin, hz);
        hold_pwm(pin, high);
        return true;
    }

    // The resolution is the whole chip's, and a library may rely on its own.
    static void write_pwm(uint8_t pin, uint16_t duty) {
        uint32_t bits = analogWriteResolution(PWM_BITS);
        analogWrite(pin, ((duty << PWM_BITS) + 500) / 1000);
        analogWriteResolution(bits);
    }

    static bool start_timer(uint16_t period_us) {
        static IntervalTimer timer;
        timer.priority(BELOW_EDGES);
        return timer.begin(on_timer, period_us);
    }

    static void serial_flush() { Serial.send_now(); }  // or it waits for a full packet

    static void restart() { SCB_AIRCR = 0x05FA0004; }

#ifdef __IMXRT1062__
    static uint16_t boot_number() {
        boots++;
        arm_dcache_flush(&boots, sizeof boots);
        return boots;
    }

    static void start_watchdog() {  // at its shortest, which is half a second
        CCM_CCGR3 |= CCM_CCGR3_WDOG1(CCM_CCGR_ON);
        WDOG1_WMCR = 0;
        WDOG1_WCR = WDOG_WCR_WDE | WDOG_WCR_SRS | WDOG_WCR_WDA | WDOG_WCR_WT(0);
    }

    static void feed_watchdog() { WDOG1_WSR = 0x5555, WDOG1_WSR = 0xAAAA; }
#else
    static uint16_t boot_number() { return ++boots; }

    static void start_watchdog() {
        noInterrupts();
        WDOG_UNLOCK = WDOG_UNLOCK_SEQ1, WDOG_UNLOCK = WDOG_UNLOCK_SEQ2;
        __asm__ volatile("nop\n nop");
        WDOG_TOVALH = 0, WDOG_TOVALL = 30, WDOG_PRESC = 0;  // in milliseconds
        WDOG_STCTRLH = WDOG_STCTRLH_ALLOWUPDATE | WDOG_STCTRLH_WDOGEN;
        interrupts();
    }

    // It misses meals that come within a few of its own 1 ms cycles.
    static void feed_watchdog() {
        static uint8_t calls;
        if (++calls % 8) return;
        noInterrupts();
        WDOG_REFRESH = 0xA602, WDOG_REFRESH = 0xB480;
        interrupts();
    }
#endif
};
}  // namespace poise
