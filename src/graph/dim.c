#include "graph/dim.h"

#include "base/string.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Eight of these fit in an sd_text. */
enum { LONGEST_TEXT = 29 };

typedef struct {
    int count;
    sd_dim_term terms[SD_DIM_MAX_TERMS];
} polynomial;

void sd_dims_free(sd_dims *dims) {
    sd_arena_free(&dims->arena);
    sd_free(dims->entries.items);
    sd_table_free(&dims->index);
}

static const sd_dim_entry *entry_of(const sd_dims *dims, sd_dim dim) {
    return dims->entries.items[sd_dim_index(dim)];
}

bool sd_dim_is_nonnegative(const sd_dims *dims, sd_dim dim) {
    if (dim == SD_DIM_FAILED) return false;
    return sd_dim_is_known(dim) ? dim >= 0 : entry_of(dims, dim)->nonnegative;
}

sd_text sd_dim_text(const sd_dims *dims, sd_dim dim) {
    sd_text text = {"?"};
    if (sd_dim_is_known(dim)) {
        (void)snprintf(text.s, sizeof text.s, "%" PRId64, dim);
    } else if (dim != SD_DIM_FAILED) {
        const char *whole = entry_of(dims, dim)->text;
        bool clip = strlen(whole) > LONGEST_TEXT;
        (void)snprintf(text.s, sizeof text.s, "%.*s%s", LONGEST_TEXT - (clip ? 3 : 0), whole,
                       clip ? "..." : "");
    }
    return text;
}

sd_text sd_dims_text(const sd_dims *dims, const sd_shape *shape) {
    sd_text text = {"("};
    size_t used = 1;
    for (int i = 0; i < shape->rank; i++)
        used += (size_t)snprintf(text.s + used, sizeof text.s - used, "%s%.*s", i ? ", " : "",
                                 LONGEST_TEXT, sd_dim_text(dims, shape->dims[i]).s);
    (void)snprintf(text.s + used, sizeof text.s - used, shape->rank == 1 ? ",)" : ")");
    return text;
}

static uint64_t hash_entry(const sd_dim_entry *entry) {
    if (entry->kind == SD_DIM_SYMBOL) return sd_hash(0, entry->text, strlen(entry->text));
    int64_t head[] = {entry->kind, entry->a, entry->b};
    return sd_hash(sd_hash(0, head, sizeof head), entry->terms,
                   (size_t)entry->term_count * sizeof *entry->terms);
}

static bool same_entry(const void *item, const void *key) {
    const sd_dim_entry *a = item, *b = key;
    if (a->kind != b->kind) return false;
    if (a->kind == SD_DIM_SYMBOL) return strcmp(a->text, b->text) == 0;
    return a->a == b->a && a->b == b->b && a->term_count == b->term_count &&
           (!a->term_count ||
            memcmp(a->terms, b->terms, (size_t)a->term_count * sizeof *a->terms) == 0);
}

static sd_dim intern(sd_dims *dims, const sd_dim_entry *draft) {
    uint64_t hash = hash_entry(draft);
    sd_dim_entry *entry = sd_table_find(&dims->index, hash, same_entry, draft);
    if (entry) return entry->self;
    entry = sd_arena_copy(&dims->arena, draft, 1, sizeof *draft);
    if (!entry) return SD_DIM_FAILED;
    entry->self = sd_dim_at(dims->entries.count);
    entry->text = sd_arena_string(&dims->arena, draft->text, strlen(draft->text));
    entry->terms =
        sd_arena_copy(&dims->arena, draft->terms, (size_t)draft->term_count, sizeof *draft->terms);
    bool added = entry->text && entry->terms && SD_PUSH(&dims->entries, entry) &&
                 sd_table_add(&dims->index, hash, entry);
    return added ? entry->self : SD_DIM_FAILED;
}

/* Takes over `text`. */
static sd_dim intern_with_text(sd_dims *dims, sd_dim_entry draft, sd_string *text) {
    char *finished = sd_string_finish(text);
    draft.text = finished;
    sd_dim dim = finished ? intern(dims, &draft) : SD_DIM_FAILED;
    sd_free(finished);
    return dim;
}

sd_dim sd_dim_symbol(sd_dims *dims, const char *name) {
    return intern(dims, &(sd_dim_entry){.kind = SD_DIM_SYMBOL, .text = name, .nonnegative = true});
}

bool sd_dims_have_symbol(const sd_dims *dims, const char *name) {
    sd_dim_entry key = {.kind = SD_DIM_SYMBOL, .text = name};
    return sd_table_find(&dims->index, hash_entry(&key), same_entry, &key) != NULL;
}

sd_dim sd_dim_element(sd_dims *dims, const char *name, int slot, int64_t index) {
    sd_string text = {0};
    sd_string_printf(&text, "%s", name);
    if (index >= 0) sd_string_printf(&text, "[%" PRId64 "]", index);
    sd_dim_entry draft = {.kind = SD_DIM_ELEMENT, .a = slot, .b = sd_max(index, 0)};
    return intern_with_text(dims, draft, &text);
}

static sd_dim too_complex(void) {
    surd_internal_set_error(SURD_E_LIMIT, "a dimension is too large, or has too many terms");
    return SD_DIM_FAILED;
}

static void expand(const sd_dims *dims, sd_dim dim, polynomial *p) {
    p->count = dim != 0;
    if (sd_dim_is_known(dim)) {
        p->terms[0] = (sd_dim_term){.coefficient = dim};
    } else if (entry_of(dims, dim)->kind != SD_DIM_POLYNOMIAL) {
        p->terms[0] = (sd_dim_term){.coefficient = 1, .count = 1, .factors = {dim}};
    } else {
        p->count = entry_of(dims, dim)->term_count;
        memcpy(p->terms, entry_of(dims, dim)->terms, (size_t)p->count * sizeof *p->terms);
    }
}

/* Higher degrees come first. */
static int compare_terms(const sd_dim_term *a, const sd_dim_term *b) {
    if (a->count != b->count) return a->count > b->count ? -1 : 1;
    for (int i = 0; i < a->count; i++)
        if (a->factors[i] != b->factors[i]) return a->factors[i] < b->factors[i] ? -1 : 1;
    return 0;
}

static bool add_term(polynomial *p, const sd_dim_term *term) {
    int at = 0;
    while (at < p->count && compare_terms(&p->terms[at], term) < 0) at++;
    sd_dim_term *place = &p->terms[at];
    if (at < p->count && compare_terms(place, term) == 0) {
        place->coefficient = sd_number_add(place->coefficient, term->coefficient);
        if (place->coefficient == SD_DIM_FAILED) return false;
        if (!place->coefficient)
            memmove(place, place + 1, (size_t)(--p->count - at) * sizeof *term);
        return true;
    }
    if (p->count == SD_DIM_MAX_TERMS || term->coefficient == SD_DIM_FAILED) return false;
    memmove(place + 1, place, (size_t)(p->count++ - at) * sizeof *term);
    *place = *term;
    return true;
}

static void write_operand(const sd_dims *dims, sd_string *text, sd_dim dim) {
    sd_text inner = sd_dim_text(dims, dim);
    bool call = inner.s[strlen(inner.s) - 1] == ')' && entry_of(dims, dim)->kind > SD_DIM_FLOOR_DIV;
    sd_string_printf(text, strchr(inner.s, ' ') && !call ? "(%s)" : "%s", inner.s);
}

static sd_dim collect(sd_dims *dims, const polynomial *p) {
    if (p->count == 0) return 0;
    const sd_dim_term *first = &p->terms[0];
    if (first->count == 0) return first->coefficient;
    if (p->count == 1 && first->count == 1 && first->coefficient == 1) return first->factors[0];

    sd_dim_entry draft = {
        .kind = SD_DIM_POLYNOMIAL, .nonnegative = true, .term_count = p->count, .terms = p->terms};
    sd_string text = {0};
    for (int t = 0; t < p->count; t++) {
        const sd_dim_term *term = &p->terms[t];
        bool negative = term->coefficient < 0;
        bool plain = term->count && llabs(term->coefficient) == 1;
        draft.nonnegative &= !negative;
        if (t || negative) sd_string_printf(&text, t ? " %c " : "%c", negative ? '-' : '+');
        if (!plain) sd_string_printf(&text, "%lld", llabs(term->coefficient));
        for (int i = 0; i < term->count; i++) {
            draft.nonnegative &= sd_dim_is_nonnegative(dims, term->factors[i]);
            if (i || !plain) sd_string_printf(&text, " * ");
            write_operand(dims, &text, term->factors[i]);
        }
    }
    return intern_with_text(dims, draft, &text);
}

sd_dim sd_dim_add(sd_dims *dims, sd_dim a, sd_dim b) {
    if (a == SD_DIM_FAILED || b == SD_DIM_FAILED) return SD_DIM_FAILED;
    polynomial sum, other;
    expand(dims, a, &sum);
    expand(dims, b, &other);
    for (int i = 0; i < other.count; i++)
        if (!add_term(&sum, &other.terms[i])) return too_complex();
    return collect(dims, &sum);
}

sd_dim sd_dim_sub(sd_dims *dims, sd_dim a, sd_dim b) {
    return sd_dim_add(dims, a, sd_dim_mul(dims, b, -1));
}

static bool multiply_terms(const sd_dim_term *a, const sd_dim_term *b, sd_dim_term *product) {
    if (a->count + b->count > SD_DIM_MAX_FACTORS) return false;
    *product = (sd_dim_term){.coefficient = sd_number_mul(a->coefficient, b->coefficient)};
    for (int i = 0, j = 0; i < a->count || j < b->count;) {
        bool take_a = j == b->count || (i < a->count && a->factors[i] < b->factors[j]);
        product->factors[product->count++] = take_a ? a->factors[i++] : b->factors[j++];
    }
    return true;
}

sd_dim sd_dim_mul(sd_dims *dims, sd_dim a, sd_dim b) {
    if (a == SD_DIM_FAILED || b == SD_DIM_FAILED) return SD_DIM_FAILED;
    polynomial left, right, product;
    expand(dims, a, &left);
    expand(dims, b, &right);
    product.count = 0;
    for (int i = 0; i < left.count; i++) {
        for (int j = 0; j < right.count; j++) {
            sd_dim_term term;
            if (!multiply_terms(&left.terms[i], &right.terms[j], &term) ||
                !add_term(&product, &term))
                return too_complex();
        }
    }
    return collect(dims, &product);
}

sd_dim sd_dim_product(sd_dims *dims, const sd_shape *shape, sd_axes axes) {
    sd_dim product = 1;
    for (int i = 0; i < shape->rank; i++)
        if (sd_has_axis(axes, i)) product = sd_dim_mul(dims, product, shape->dims[i]);
    return product;
}

static bool divide_term(const sd_dim_term *term, const sd_dim_term *by, sd_dim_term *quotient) {
    *quotient = (sd_dim_term){.coefficient = term->coefficient / by->coefficient};
    int cancelled = 0;
    for (int i = 0; i < term->count; i++) {
        if (cancelled < by->count && term->factors[i] == by->factors[cancelled])
            cancelled++;
        else
            quotient->factors[quotient->count++] = term->factors[i];
    }
    return cancelled == by->count && term->coefficient % by->coefficient == 0;
}

/* Succeeds if b is a single term that divides every term of a. */
static bool divide_exactly(sd_dims *dims, sd_dim a, sd_dim b, sd_dim *result) {
    polynomial dividend, divisor, quotient;
    expand(dims, a, &dividend);
    expand(dims, b, &divisor);
    if (divisor.count != 1) return false;
    quotient.count = 0;
    for (int i = 0; i < dividend.count; i++) {
        sd_dim_term term;
        if (!divide_term(&dividend.terms[i], divisor.terms, &term) || !add_term(&quotient, &term))
            return false;
    }
    *result = collect(dims, &quotient);
    return true;
}

static bool is_at_least(sd_dims *dims, sd_dim a, sd_dim b) {
    if (a == SD_DIM_LIMIT || b == -SD_DIM_LIMIT) return true;
    if (b == SD_DIM_LIMIT || a == -SD_DIM_LIMIT) return false;
    return sd_dim_is_nonnegative(dims, sd_dim_sub(dims, a, b));
}

static bool simplify(sd_dims *dims, sd_dim_kind kind, sd_dim a, sd_dim b, sd_dim *result) {
    switch (kind) {
    case SD_DIM_FLOOR_DIV: return divide_exactly(dims, a, b, result);
    case SD_DIM_BROADCAST:
        /* A number other than 1 is the result, or else the shapes will not match. */
        *result = a == 1 || (sd_dim_is_known(b) && b != 1) ? b : a;
        return a == b || sd_dim_is_known(a) || sd_dim_is_known(b);
    case SD_DIM_OR_ELSE:
        *result = sd_dim_is_nonnegative(dims, a) ? a : b;
        return sd_dim_is_known(a) || *result == a;
    default: {
        bool descending = is_at_least(dims, a, b);
        *result = descending == (kind == SD_DIM_MAX) ? a : b;
        return descending || is_at_least(dims, b, a);
    }
    }
}

sd_dim sd_dim_apply(sd_dims *dims, sd_dim_kind kind, sd_dim a, sd_dim b) {
    if (a == SD_DIM_FAILED || b == SD_DIM_FAILED) return SD_DIM_FAILED;
    if (sd_dim_is_known(a) && sd_dim_is_known(b)) return sd_number_apply(kind, a, b);
    sd_dim result;
    if (simplify(dims, kind, a, b, &result)) return result;

    sd_dim_entry draft = {.kind = kind, .a = a, .b = b};
    bool sure_of_a = sd_dim_is_nonnegative(dims, a), sure_of_b = sd_dim_is_nonnegative(dims, b);
    bool one_suffices = kind == SD_DIM_MAX || kind == SD_DIM_OR_ELSE;
    draft.nonnegative = one_suffices ? sure_of_a || sure_of_b : sure_of_a && sure_of_b;
    sd_string text = {0};
    if (kind == SD_DIM_FLOOR_DIV) {
        write_operand(dims, &text, a);
        sd_string_printf(&text, " // ");
        write_operand(dims, &text, b);
    } else if (kind == SD_DIM_OR_ELSE) {
        sd_string_printf(&text, "%s", sd_dim_text(dims, a).s);
    } else {
        const char *name = kind == SD_DIM_MIN ? "min" : kind == SD_DIM_MAX ? "max" : "broadcast";
        sd_string_printf(&text, "%s(%s, %s)", name, sd_dim_text(dims, a).s, sd_dim_text(dims, b).s);
    }
    return intern_with_text(dims, draft, &text);
}
