/* The bit-exact reference implementation of a model exported by labdpd. It is written for clarity, not for speed.
 *
 *     cc -std=c99 reference.c -o reference
 *     ./reference < vectors/input.txt        # prints the contents of vectors/output.txt
 *
 * Define DPD_NO_MAIN to call dpd_output from your own testbench. */
#include <stdio.h>
#include <stdlib.h>

#include "model.h"

/* The code of the training peak, which represents 1.0. */
#define UNITY_CODE ((int64_t)1 << DPD_FRACTION_BITS)

/* A complex integer. */
typedef struct {
    int64_t i, q;
} iq;

static iq make_iq(int64_t i, int64_t q) {
    iq value = {i, q};
    return value;
}

/* Returns floor(value / 2^bits + 1/2). No negative value is shifted, because C99 does not define the result. */
static int64_t round_shift(int64_t value, int bits) {
    if (bits <= 0) return value * ((int64_t)1 << -bits);
    value += (int64_t)1 << (bits - 1);
    return value >= 0 ? value >> bits : ~(~value >> bits);
}

static iq round_shift_complex(iq value, int bits) {
    return make_iq(round_shift(value.i, bits), round_shift(value.q, bits));
}

static iq add_complex(iq a, iq b) { return make_iq(a.i + b.i, a.q + b.q); }

static iq multiply_complex(iq a, iq b) { return make_iq(a.i * b.i - a.q * b.q, a.i * b.q + a.q * b.i); }

static iq conjugate_complex(iq value) { return make_iq(value.i, -value.q); }

/* Multiplies two data words, and rounds the product to the format of a data word. */
static iq multiply_data(iq a, iq b) { return round_shift_complex(multiply_complex(a, b), DPD_FRACTION_BITS); }

/* Returns floor(sqrt(value)) for 0 <= value < 2^62. */
static int64_t compute_integer_sqrt(int64_t value) {
    int64_t root = 0;
    for (int64_t bit = (int64_t)1 << 30; bit; bit >>= 1) {
        if ((root + bit) * (root + bit) <= value) root += bit;
    }
    return root;
}

static int64_t compute_magnitude(iq value) { return compute_integer_sqrt(value.i * value.i + value.q * value.q); }

/* Returns x[n], or zero outside the array. */
static iq get_sample(const iq *x, long count, long n) { return n >= 0 && n < count ? x[n] : make_iq(0, 0); }

/* Limits the magnitude to the training peak at constant phase. */
static iq clamp_input(iq value) {
    int64_t magnitude = compute_magnitude(value);
    int64_t gain = UNITY_CODE * UNITY_CODE / (magnitude > UNITY_CODE ? magnitude : UNITY_CODE);
    return round_shift_complex(make_iq(value.i * gain, value.q * gain), DPD_FRACTION_BITS);
}

/* Returns the RMS of the clamped magnitude over the `window` samples that end at n. */
static int64_t compute_envelope(const iq *x, long count, long n, int window) {
    int64_t energy = 0;
    for (int lag = 0; lag < window; lag++) {
        int64_t magnitude = compute_magnitude(get_sample(x, count, n - lag));
        if (magnitude > UNITY_CODE) magnitude = UNITY_CODE;
        energy += magnitude * magnitude;
    }
    return compute_integer_sqrt(energy / window);
}

/* Interpolates linearly. The first entry is for an envelope of 0, and the last for UNITY_CODE. */
static iq interpolate_table(const dpd_table *table, int64_t envelope) {
    int64_t position = envelope * (DPD_ENTRIES - 1);
    int64_t index = position >> DPD_FRACTION_BITS;
    if (index > DPD_ENTRIES - 2) index = DPD_ENTRIES - 2;
    int64_t fraction = position - index * UNITY_CODE;
    const int32_t *lower = table->gain[index];
    const int32_t *upper = table->gain[index + 1];
    iq increment = make_iq((upper[0] - lower[0]) * fraction, (upper[1] - lower[1]) * fraction);
    return add_complex(make_iq(lower[0], lower[1]), round_shift_complex(increment, DPD_FRACTION_BITS));
}

/* Returns the signal that the branch's gain multiplies. README.txt gives its formula. */
static iq compute_carrier(const iq *x, long count, long n, const dpd_branch *branch) {
    iq input = get_sample(x, count, n - branch->delay);
    iq clamped_input = clamp_input(input);
    iq carrier = branch->harmonic ? input : make_iq(UNITY_CODE, 0);
    for (int power = 1; power < abs(branch->harmonic); power++) {
        carrier = multiply_data(carrier, clamped_input);
    }
    if (branch->harmonic < 0) carrier = conjugate_complex(carrier);
    if (branch->partner) {
        iq partner_input = clamp_input(get_sample(x, count, n - branch->delay - branch->partner));
        carrier = multiply_data(carrier, clamped_input);
        carrier = multiply_data(carrier, conjugate_complex(partner_input));
    }
    return carrier;
}

/* Limits the magnitude to DPD_LIMIT at constant phase. Division rounds toward zero, so the result is within it. */
static iq limit_output(iq value) {
    int64_t magnitude_bound = compute_magnitude(value) + 1;
    if (magnitude_bound <= DPD_LIMIT) return value;
    return make_iq(value.i * DPD_LIMIT / magnitude_bound, value.q * DPD_LIMIT / magnitude_bound);
}

/* Returns output sample n for the `count` input samples in x. The input is zero outside the array. */
iq dpd_output(const iq *x, long count, long n) {
    const dpd_table *table = dpd_tables;
    iq accumulator = {0, 0};
    for (const dpd_branch *branch = dpd_branches; branch < dpd_branches + DPD_BRANCHES; branch++) {
        iq gain = make_iq(branch->constant[0], branch->constant[1]);
        for (int table_index = 0; table_index < branch->tables; table_index++, table++) {
            int64_t envelope = compute_envelope(x, count, n - table->delay, table->window);
            gain = add_complex(gain, interpolate_table(table, envelope));
        }
        iq product = multiply_complex(compute_carrier(x, count, n, branch), gain);
        accumulator = add_complex(accumulator, round_shift_complex(product, branch->shift - DPD_GUARD_BITS));
    }
    return limit_output(round_shift_complex(accumulator, DPD_GUARD_BITS));
}

#ifndef DPD_NO_MAIN
/* Reads lines of "I Q" from standard input, and prints the output in the same format. */
int main(void) {
    iq *x = NULL;
    long count = 0, capacity = 0, i, q;
    while (scanf("%ld %ld", &i, &q) == 2) {
        if (count == capacity) {
            capacity = 2 * capacity + 1024;
            x = realloc(x, sizeof *x * (size_t)capacity);
            if (!x) return EXIT_FAILURE;
        }
        x[count++] = make_iq(i, q);
    }
    for (long n = 0; n < count; n++) {
        iq y = dpd_output(x, count, n);
        printf("%ld %ld\n", (long)y.i, (long)y.q);
    }
    free(x);
    return EXIT_SUCCESS;
}
#endif
