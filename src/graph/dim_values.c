#include "graph/dim.h"

#include <stdlib.h>

int64_t sd_number_add(int64_t a, int64_t b) {
    if (a == SD_DIM_FAILED || b == SD_DIM_FAILED || llabs(a + b) > SD_DIM_LIMIT)
        return SD_DIM_FAILED;
    return a + b;
}

int64_t sd_number_mul(int64_t a, int64_t b) {
    if (a == SD_DIM_FAILED || b == SD_DIM_FAILED || (a && llabs(b) > SD_DIM_LIMIT / llabs(a)))
        return SD_DIM_FAILED;
    return a * b;
}

int64_t sd_number_apply(sd_dim_kind kind, int64_t a, int64_t b) {
    if (a == SD_DIM_FAILED || b == SD_DIM_FAILED) return SD_DIM_FAILED;
    switch (kind) {
    case SD_DIM_FLOOR_DIV: return b ? a / b - (a % b != 0 && (a < 0) != (b < 0)) : 0;
    case SD_DIM_MIN: return sd_min(a, b);
    case SD_DIM_MAX: return sd_max(a, b);
    case SD_DIM_BROADCAST: return a == 1 ? b : a;
    default: return a < 0 ? b : a;
    }
}

/* The term's value, leaving out the factors that have no number. The last of those goes to
 * `*unknown`, and their count is returned. */
static int evaluate_term(const sd_dim_values *values, const sd_dim_term *term, int64_t *product,
                         sd_dim *unknown) {
    int missing = 0;
    *product = term->coefficient;
    for (int i = 0; i < term->count; i++) {
        int64_t factor = sd_dim_value(values, term->factors[i]);
        if (factor != SD_DIM_FAILED) {
            *product = sd_number_mul(*product, factor);
        } else {
            *unknown = term->factors[i];
            missing++;
        }
    }
    return missing;
}

static int64_t evaluate_polynomial(const sd_dim_values *values, const sd_dim_entry *entry) {
    int64_t sum = 0, product;
    sd_dim unknown;
    for (int i = 0; i < entry->term_count; i++) {
        if (evaluate_term(values, &entry->terms[i], &product, &unknown)) return SD_DIM_FAILED;
        sum = sd_number_add(sum, product);
    }
    return sum;
}

void sd_dim_evaluate(sd_dim_values *values) {
    for (size_t i = 0; i < values->count; i++) {
        const sd_dim_entry *entry = values->entries[i];
        if (entry->kind == SD_DIM_POLYNOMIAL)
            values->numbers[i] = evaluate_polynomial(values, entry);
        else if (entry->kind > SD_DIM_POLYNOMIAL)
            values->numbers[i] = sd_number_apply(entry->kind, sd_dim_value(values, entry->a),
                                                 sd_dim_value(values, entry->b));
    }
}

bool sd_dim_solve(sd_dim_values *values, sd_dim dim, int64_t extent) {
    if (sd_dim_value(values, dim) != SD_DIM_FAILED) return false;
    const sd_dim_entry *entry = values->entries[sd_dim_index(dim)];
    sd_dim symbol = dim;
    int64_t slope = 1, rest = 0;
    if (entry->kind == SD_DIM_POLYNOMIAL) {
        symbol = SD_DIM_FAILED;
        slope = 0;
        for (int i = 0; i < entry->term_count; i++) {
            int64_t product;
            sd_dim unknown = symbol;
            int missing = evaluate_term(values, &entry->terms[i], &product, &unknown);
            if (missing > 1 || (symbol != SD_DIM_FAILED && unknown != symbol)) return false;
            symbol = unknown;
            int64_t *total = missing ? &slope : &rest;
            *total = sd_number_add(*total, product);
        }
    }
    if (symbol == SD_DIM_FAILED || slope == 0 || slope == SD_DIM_FAILED || rest == SD_DIM_FAILED ||
        values->entries[sd_dim_index(symbol)]->kind != SD_DIM_SYMBOL)
        return false;
    values->numbers[sd_dim_index(symbol)] = sd_dim_clamp(sd_max(0, (extent - rest) / slope));
    return true;
}
