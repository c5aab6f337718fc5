// A custom motor whose duty chooses how its write goes wrong.
static int refusals;

bool odd_begin() { return true; }

bool odd_write(int16_t duty) {
    machine.custom_duty = duty;
    if (duty == 701) delayMicroseconds(1900);
    if (duty == 702) delayMicroseconds(3100);
    while (duty == 703) delayMicroseconds(100);
    if (duty == 704) refusals = 3;
    return !refusals;
}

bool odd_make_safe() {
    if (refusals && --refusals) return false;
    machine.custom_duty = 0;
    return true;
}
