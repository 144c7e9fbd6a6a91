/* Compares the eight words of a cache line at once. NEON and SSE2 are part of their base architectures;
 * COUNTMIN_NO_VECTORS builds the plain loop that any other processor gets. */
#ifndef COUNTMIN_CACHE_LINE_H
#define COUNTMIN_CACHE_LINE_H

#include <stdint.h>

/* Bit i is set where the high half of word i has the high half of `value` in the bits of `mask`. */
#if defined(__aarch64__) && !defined(COUNTMIN_NO_VECTORS)
#include <arm_neon.h>
static inline unsigned cm_slots_where(const uint64_t *line, uint64_t mask, uint64_t value) {
    const uint16x8_t bit = {1, 2, 4, 8, 16, 32, 64, 128};
    const uint32x4_t masks = vdupq_n_u32(mask >> 32), values = vdupq_n_u32((value & mask) >> 32);
    uint32x4_t first = vceqq_u32(vandq_u32(vld2q_u32((const uint32_t *)line).val[1], masks), values);
    uint32x4_t last = vceqq_u32(vandq_u32(vld2q_u32((const uint32_t *)(line + 4)).val[1], masks), values);
    return vaddvq_u16(vandq_u16(vcombine_u16(vmovn_u32(first), vmovn_u32(last)), bit));
}
#elif defined(__x86_64__) && !defined(COUNTMIN_NO_VECTORS)
#include <emmintrin.h>
static inline __m128i cm_high_halves(const uint64_t *four) {
    const float *halves = (const float *)four;
    return _mm_castps_si128(_mm_shuffle_ps(_mm_loadu_ps(halves), _mm_loadu_ps(halves + 4), _MM_SHUFFLE(3, 1, 3, 1)));
}
static inline unsigned cm_slots_where(const uint64_t *line, uint64_t mask, uint64_t value) {
    const __m128i masks = _mm_set1_epi32(mask >> 32), values = _mm_set1_epi32((value & mask) >> 32);
    __m128i first = _mm_cmpeq_epi32(_mm_and_si128(cm_high_halves(line), masks), values);
    __m128i last = _mm_cmpeq_epi32(_mm_and_si128(cm_high_halves(line + 4), masks), values);
    return _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(first, last), _mm_setzero_si128()));
}
#else
static inline unsigned cm_slots_where(const uint64_t *line, uint64_t mask, uint64_t value) {
    unsigned slots = 0;
    for (int i = 0; i < 8; i++) slots |= (unsigned)(((line[i] ^ value) & mask) >> 32 == 0) << i;
    return slots;
}
#endif

#endif
