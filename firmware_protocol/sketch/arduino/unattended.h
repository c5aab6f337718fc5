// What a board with no host needs of its core: a byte to keep its fault in, and the LED.
#pragma once

#include "port.h"

namespace poise {
#if STANDALONE
static void show_lamp(bool lit) {
#if defined(LED_BUILTIN) && !POISE_HAS_CUSTOM  // whose bus may have the LED's pin
#define IS_LED(pin) || (pin) == LED_BUILTIN
    static int8_t shown = -1;
    if (lit == shown EACH_PIN(IS_LED)) return;
    if (shown < 0) pinMode(LED_BUILTIN, OUTPUT);
    digitalWrite(LED_BUILTIN, (shown = lit) ? HIGH : LOW);
#endif
    (void)lit;
}

static void unattended_boot() { standalone_boot(Core::kept()); }

static void unattended_step() {
    standalone_step();
    show_lamp(standalone_lamp());
    Core::keep(standalone_to_keep());
}
#else
static void unattended_boot() {}
static void unattended_step() {}
#endif
}  // namespace poise
