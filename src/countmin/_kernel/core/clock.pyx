"""The time that windows go by: the machine's, except that a step is followed only once it has lasted three minutes.

Until then, time goes on evenly from where it was. So a clock that is wrong for a moment moves no window.
"""

from libc.math cimport NAN, fabs

import time

from countmin.text.units import format_duration

FUTURE_LEEWAY = LEEWAY

cdef double TOLERANCE = 2  # seconds; a smaller step is followed at once
cdef double PATIENCE = 180
cdef double UNCHECKED = 0.001  # seconds after a sound reading, within which the next is believed

cdef double offset = time.time() - time.monotonic()  # from the count of seconds that never steps, to the time
cdef double doubted_offset = NAN, doubted_since = 0
cdef double sound_reading = NAN


cpdef double now() except? -1:
    """Return the time in epoch seconds."""
    global offset, doubted_offset, doubted_since, sound_reading
    cdef double wall = time.time()
    if 0 <= wall - sound_reading < UNCHECKED:
        return wall
    cdef double elapsed = time.monotonic()
    cdef double step = wall - elapsed - offset
    sound_reading = NAN
    if fabs(step) <= TOLERANCE:
        offset, sound_reading = wall - elapsed, wall
        if doubted_offset == doubted_offset:
            doubted_offset = NAN
            log("the machine's clock is back where it was")
        return wall
    if not fabs(wall - elapsed - doubted_offset) <= TOLERANCE:
        doubted_offset, doubted_since = wall - elapsed, elapsed
        log(f"the machine's clock has stepped {described(step)}; windows follow if it stays so for three minutes")
    elif elapsed - doubted_since >= PATIENCE:
        offset, doubted_offset = wall - elapsed, NAN
        log(f"windows now follow the machine's clock, which has stepped {described(step)}")
    return elapsed + offset


cdef str described(double step):
    return f"{'forward' if step > 0 else 'back'} by {format_duration(round(fabs(step)))}"


cdef log(str message):
    import logging

    logging.getLogger("countmin").warning(message)
