/* The constants of a fixed-point model exported by labdpd. See README.txt and reference.c. */
#ifndef LABDPD_MODEL_H
#define LABDPD_MODEL_H

#include <stdint.h>

#define DPD_DATA_BITS {{ model.data_bits }} /* width of I and of Q */
#define DPD_COEFFICIENT_BITS {{ model.coefficient_bits }} /* width of each part of a gain */
#define DPD_FRACTION_BITS {{ model.fraction_bits }} /* the training peak is 1 << DPD_FRACTION_BITS */
#define DPD_ENTRIES {{ model.entry_count }} /* entries per table */
#define DPD_GUARD_BITS {{ guard_bits }} /* accumulator bits below the output LSB */
#define DPD_LIMIT {{ model.output_limit }} /* maximum output magnitude */
#define DPD_LATENCY {{ result.latency_samples }} /* lookahead in samples */
#define DPD_BRANCHES {{ model.branches | length }}
#define DPD_TABLES {{ result.table_count }}

/* Complex gains {I, Q}, indexed by the RMS envelope over the `window` samples that end `delay` samples ago. */
typedef struct {
    int delay, window;
    int32_t gain[DPD_ENTRIES][2];
} dpd_table;

/* A branch uses the next `tables` elements of dpd_tables. A code c in it represents the gain c / 2^shift. */
typedef struct {
    int delay, harmonic, partner, shift, tables;
    int32_t constant[2];
} dpd_branch;

static const dpd_branch dpd_branches[] = {
{% for branch in model.branches %}
    { {{- branch.delay }}, {{ branch.harmonic }}, {{ branch.partner }}, {{ branch.shift }}, {{ branch.tables | length }}, { {{- branch.constant[0, 0] }}, {{ branch.constant[1, 0] -}} } },
{% endfor %}
};

static const dpd_table dpd_tables[] = {
{% for table in model.tables %}
    { {{- table.delay }}, {{ table.window }}, {
{% for entries in table.gains.T.tolist() | batch(8) %}
       {% for i, q in entries %} { {{- i }}, {{ q -}} },{% endfor +%}
{% endfor %}
    } },
{% else %}
    {0, 1, { {0, 0} } }, /* unused; C does not allow an empty array */
{% endfor %}
};

#endif
