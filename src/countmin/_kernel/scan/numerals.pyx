"""Plain decimal numbers in a column of text. Any other value gives a missing result, and is left to the caller."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize

from ..columns.numbers cimport MISSING, Numbers, new_numbers
from ..columns.texts cimport Texts, new_texts
from ..core.native cimport MAX_TOTAL, i64, u128

cdef enum:
    FACTORS = 8

MOST_PLACES = PLACES
MOST_FACTORS = FACTORS


cdef inline size_t ungroup(Span span, u8 separator, u8* out) noexcept nogil:
    """The size of the plain number that was written, or 0. The first group has up to three digits, and others three."""
    cdef size_t at, size = 0, digits = 0, groups = 0
    cdef bint after_point = False
    cdef u8 byte
    for at in range(span.size):
        byte = span.data[at]
        out[size] = byte
        if is_digit(byte):
            digits += not after_point
        elif after_point:
            return 0
        elif byte == separator:
            if digits != 3 and (groups or not 0 < digits < 3):
                return 0
            digits, groups = 0, groups + 1
            continue
        elif byte == b"." or byte == b",":
            out[size], after_point = b".", True
        elif at or byte != b"-":
            return 0
        size += 1
    return size if digits == 3 or not groups else 0


def ungrouped(Texts texts not None, u8 separator):
    """Each number without its thousands separators, and with a point for its decimal mark."""
    cdef size_t i, total = 2
    for i in range(texts.size):
        total += texts.spans[i].size
    cdef Texts plain = new_texts(texts.size, PyBytes_FromStringAndSize(NULL, total))
    cdef u8* out = <u8*>PyBytes_AS_STRING(plain.owner)
    with nogil:
        for i in range(texts.size):
            plain.spans[i] = Span(out, ungroup(texts.spans[i], separator, out))
            out += plain.spans[i].size
    return plain


def may_be_numbers(Texts texts not None, Numbers rows not None):
    """Those of the rows whose values begin with neither an ASCII letter nor a common Han character."""
    cdef Texts chosen = texts.take(rows)
    cdef Numbers kept = new_numbers(rows.size)
    cdef size_t i, found = 0
    cdef u8 first
    for i in range(rows.size):
        first = chosen.spans[i].data[0] if chosen.spans[i].size else 0
        kept.values[found] = rows.values[i]
        found += not (<u8>((first | 32) - 97) < 26 or 0xE4 <= first <= 0xE9)
    kept.size = found
    return kept


cdef struct Product:
    bint negative
    u128 digits
    int places


cdef inline bint multiply(Product* product, Span factor, bint has_decimals) noexcept nogil:
    """False if the factor is no plain number, or if the product might not fit."""
    cdef Numeral numeral
    if not read_numeral(factor, &numeral):
        return False
    if numeral.places == 3 and not (numeral.fraction or has_decimals):
        return False  # as in 1.000, whose point may separate thousands
    cdef u128 digits = <u128>numeral.whole * power_of_ten(numeral.places) + numeral.fraction
    if product.digits != 1 and (digits | product.digits) >> 64:
        return False
    product[0] = Product(product.negative ^ numeral.negative, product.digits * digits, product.places + numeral.places)
    return True


cdef inline bint keep_places(Product* product, int places, bint* is_rounded) noexcept nogil:
    """Give a product this many places. Half a unit goes to the even one. False if the result might not fit."""
    cdef u128 unit, rest
    is_rounded[0] = False
    if product.places <= places:
        if product.digits >> 64:
            return False
        product.digits *= power_of_ten(places - product.places)
    elif product.places - places <= PLACES:
        unit = power_of_ten(product.places - places)
        rest = product.digits % unit
        product.digits //= unit
        product.digits += 2 * rest + (product.digits & 1) > unit
        is_rounded[0] = rest != 0
    else:
        return False
    return product.digits <= <u128>MAX_TOTAL


def read_units(tuple factors not None, int decimals, bint may_round):
    """Return the product of each row's numbers in whole units of 10**-decimals, and whether any was rounded.

    Without `may_round`, a product that has more decimals is missing.
    """
    cdef size_t i, column, columns = len(factors), size = len(factors[0])
    if not 0 <= decimals <= PLACES or columns > FACTORS or any([<size_t>len(texts) != size for texts in factors]):
        raise ValueError(f"cannot keep {decimals} decimals of these columns")
    cdef (const Span*)[FACTORS] spans
    for column in range(columns):
        spans[column] = (<Texts?>factors[column]).spans
    cdef Numbers units = Numbers.repeat(MISSING, size)
    cdef bint is_rounded = False, has_rounded = False
    cdef Product product
    with nogil:
        for i in range(size):
            product, column = Product(False, 1, 0), 0
            while column < columns and multiply(&product, spans[column][i], decimals):
                column += 1
            if column == columns and keep_places(&product, decimals, &is_rounded) and (may_round or not is_rounded):
                units.values[i] = -<i64>product.digits if product.negative else <i64>product.digits
                has_rounded |= is_rounded
    return units, has_rounded


cdef inline int sign_of(const Numeral* numeral) noexcept nogil:
    return 0 if not numeral.whole | numeral.fraction else -1 if numeral.negative else 1


def compare_numbers(Texts texts not None, bytes number):
    """-1, 0 or 1 where a value is below, at or above `number`."""
    cdef Numbers signs = Numbers.repeat(MISSING, texts.size)
    cdef Numeral numeral, bound
    cdef size_t i
    cdef int sign
    cdef u64 fraction
    if not read_numeral(Span(<const u8*>number, len(number)), &bound):
        return signs
    bound.fraction *= power_of_ten(PLACES - bound.places)
    with nogil:
        for i in range(texts.size):
            if not read_numeral(texts.spans[i], &numeral):
                continue
            fraction = numeral.fraction * power_of_ten(PLACES - numeral.places) if numeral.places else 0
            sign = (numeral.whole > bound.whole) - (numeral.whole < bound.whole)
            sign = sign if sign else (fraction > bound.fraction) - (fraction < bound.fraction)
            if numeral.negative | bound.negative:
                if sign_of(&numeral) == sign_of(&bound):
                    sign = -sign
                else:
                    sign = 1 if sign_of(&numeral) > sign_of(&bound) else -1
            signs.values[i] = sign
    return signs
