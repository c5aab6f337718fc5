// Arduino's SAMD core and its forks, for the SAMD21. Its Wire has no timeout.
namespace poise {
static uint8_t pwm_timers;  // a bit for each that is taken

struct Core : CoreDefaults<Core> {
    enum { BELOW_EDGES = 2, WATCHDOG_CLOCK = 2, ENDPOINTS = 8 };

    static void start() {  // as the core sets it, a conversion takes nearly a millisecond
        ADC->CTRLB.bit.PRESCALER = ADC_CTRLB_PRESCALER_DIV32_Val;
        while (ADC->STATUS.bit.SYNCBUSY) continue;
    }

    // Its linker script has no .noinit, but start-up code leaves the heap alone.
    static uint16_t boot_number() {
        volatile uint16_t *boots = (uint16_t *)malloc(sizeof *boots);
        __asm__ volatile("" : "+r"(boots)::"memory");
        return *boots = *boots + 1;
    }

    static bool watch(uint8_t pin) {
        int line = pin < PINS_COUNT ? g_APinDescription[pin].ulExtInt : NOT_AN_INTERRUPT;
        if (line == NOT_AN_INTERRUPT || line == EXTERNAL_INT_NMI || !claim_line(line)) return false;
        attachInterrupt(pin, on_edge, CHANGE);
        return true;
    }

    // A TCC has a period of its own. A TC, like analogWrite, stays at 732 Hz.
    static Tcc *tcc_of(uint8_t pin) {
        auto channel = g_APinDescription[pin].ulPWMChannel;
        return GetTCNumber(channel) < TCC_INST_NUM ? (Tcc *)GetTC(channel) : nullptr;
    }

    static bool start_pwm(uint8_t pin, uint16_t hz, bool high) {
        uint32_t kinds = pin < PINS_COUNT ? g_APinDescription[pin].ulPinAttribute : 0;
        if (!(kinds & PIN_ATTR_PWM) || kinds & PIN_ATTR_ANALOG) return false;
        pwm_timers |= 1 << GetTCNumber(g_APinDescription[pin].ulPWMChannel);
        analogWrite(pin, high ? 255 : 0);
        if (Tcc *tcc = tcc_of(pin)) {
            tcc->PERB.reg = min(F_CPU / hz, 0xFFFFL) - 1;
            while (tcc->SYNCBUSY.reg) continue;
            periods(pin) = min(F_CPU / hz, 0xFFFFL);
        }
        hold_pwm(pin, high);
        return true;
    }

    static uint16_t &periods(uint8_t pin) {
        static uint16_t of_timers[TCC_INST_NUM];
        return of_timers[GetTCNumber(g_APinDescription[pin].ulPWMChannel)];
    }

    static void write_pwm(uint8_t pin, uint16_t duty) {
        auto output = g_APinDescription[pin].ulPWMChannel;
        if (output == NOT_ON_PWM) return;
        if (Tcc *tcc = tcc_of(pin)) {
            tcc->CCB[GetTCChannelNumber(output)].reg = (periods(pin) * duty + 500) / 1000;
        } else {
            ((Tc *)GetTC(output))->COUNT16.CC[GetTCChannelNumber(output)].reg =
                0xFFFF * duty / 1000;
        }
    }

    static bool start_timer(uint16_t period_us) {
        bool third = pwm_timers & 1 << 5;
        if (third && pwm_timers & 1 << 3) return false;
        TcCount16 &timer = (third ? TC3 : TC5)->COUNT16;
        connect_clock(third ? GCM_TCC2_TC3 : GCM_TC4_TC5, 0);
        timer.CTRLA.reg = TC_CTRLA_MODE_COUNT16 | TC_CTRLA_WAVEGEN_MFRQ;
        timer.CC[0].reg = F_CPU / 1000000 * period_us - 1;
        timer.INTENSET.reg = TC_INTENSET_MC0;
        NVIC_SetPriority(third ? TC3_IRQn : TC5_IRQn, BELOW_EDGES);
        NVIC_EnableIRQ(third ? TC3_IRQn : TC5_IRQn);
        timer.CTRLA.reg = TC_CTRLA_MODE_COUNT16 | TC_CTRLA_WAVEGEN_MFRQ | TC_CTRLA_ENABLE;
        return true;
    }

    static void connect_clock(uint8_t user, uint8_t generator) {
        GCLK->CLKCTRL.reg =
            GCLK_CLKCTRL_CLKEN | GCLK_CLKCTRL_GEN(generator) | GCLK_CLKCTRL_ID(user);
        while (GCLK->STATUS.bit.SYNCBUSY) continue;
    }

    static void start_watchdog() {  // 1024 cycles of 32 kHz, which are 31 ms
        GCLK->GENDIV.reg = GCLK_GENDIV_ID(WATCHDOG_CLOCK);
        GCLK->GENCTRL.reg =
            GCLK_GENCTRL_ID(WATCHDOG_CLOCK) | GCLK_GENCTRL_GENEN | GCLK_GENCTRL_SRC_OSCULP32K;
        connect_clock(GCM_WDT, WATCHDOG_CLOCK);
        WDT->CONFIG.reg = WDT_CONFIG_PER_1K;
        WDT->CTRL.reg = WDT_CTRL_ENABLE;
    }

    static void feed_watchdog() {  // a write while it is busy would stall the processor
        if (!WDT->STATUS.bit.SYNCBUSY) WDT->CLEAR.reg = WDT_CLEAR_CLEAR_KEY;
    }

    static void restart() { NVIC_SystemReset(); }

#ifndef USE_TINYUSB
    // Over USB, availableForWrite() is constant, and a write waits 70 ms for the packet before it.
    static int room_of(decltype(SerialUSB) &usb) {
        for (uint8_t endpoint = 1; endpoint < ENDPOINTS; endpoint++) {
            if (USB->DEVICE.DeviceEndpoint[endpoint].EPSTATUS.bit.BK1RDY) return 0;
        }
        return usb.availableForWrite();
    }
    static int room_of(Uart &uart) { return uart.availableForWrite(); }
    static int serial_room() { return room_of(Serial); }
#endif
};
}  // namespace poise

void TC3_Handler() { TC3->COUNT16.INTFLAG.reg = TC_INTFLAG_MC0, poise::on_timer(); }
void TC5_Handler() { TC5->COUNT16.INTFLAG.reg = TC_INTFLAG_MC0, poise::on_timer(); }
