#include "graph/parse.h"

#include "base/characters.h"

#include <inttypes.h>
#include <string.h>

enum { DEEPEST = 32, LONGEST_NAME = 127 };

typedef struct {
    surd_graph *graph;
    const char *call, *text, *next;
    sd_symbol_rule symbols;
    int depth;
} parser;

sd_dim sd_input_element(const surd_value *input, int64_t index) {
    const sd_attrs *attrs = &input->node->attrs;
    sd_dim count = sd_rank(input) ? input->shape->dims[0] : 1;
    if (sd_rank(input) <= 1 && sd_dim_is_known(count) && index < count)
        return sd_dim_element(&sd_graph(input)->dims, attrs->data, attrs->param[1],
                              sd_rank(input) ? index : -1);
    surd_internal_set_error(SURD_E_SHAPE,
                            "element %" PRId64 " of '%s', of shape %s, cannot decide a shape: it "
                            "must be a scalar, or lie in a vector of fixed length",
                            index, (const char *)attrs->data, sd_value_text(input).s);
    return SD_DIM_FAILED;
}

static bool starts_name(char c) { return sd_is_letter(c) || c == '_' || (unsigned char)c > 127; }

static char peek(parser *p) {
    p->next += strspn(p->next, " \t\r\n");
    return *p->next;
}

static bool accept(parser *p, const char *word) {
    peek(p);
    size_t length = strlen(word);
    if (strncmp(p->next, word, length) != 0) return false;
    if (starts_name(*word) && (starts_name(p->next[length]) || sd_is_digit(p->next[length])))
        return false;
    p->next += length;
    return true;
}

static sd_dim expected(parser *p, const char *what) {
    surd_internal_set_error(SURD_E_SYNTAX, "%s: expected %s at character %d of \"%.200s\"", p->call,
                            what, (int)(p->next - p->text) + 1, p->text);
    return SD_DIM_FAILED;
}

static sd_dim parse_number(parser *p) {
    if (!sd_is_digit(peek(p))) return expected(p, "a number or a name");
    int64_t number = 0;
    for (; sd_is_digit(*p->next); p->next++)
        number = number > SD_DIM_LIMIT / 10 ? SD_DIM_LIMIT : number * 10 + (*p->next - '0');
    return sd_dim_clamp(number);
}

static sd_dim parse_name(parser *p) {
    char name[LONGEST_NAME + 1] = {0};
    for (int length = 0; starts_name(*p->next) || sd_is_digit(*p->next); length++) {
        if (length == LONGEST_NAME) return expected(p, "a shorter name");
        name[length] = *p->next++;
    }
    sd_dims *dims = &p->graph->dims;
    const surd_value *input = surd_graph_find(p->graph, name);
    bool decides = input && sd_is_integer(input->dtype);
    if (decides && accept(p, "[")) {
        sd_dim index = parse_number(p);
        if (index == SD_DIM_FAILED) return index;
        return accept(p, "]") ? sd_input_element(input, index) : expected(p, "']'");
    }
    if (sd_dims_have_symbol(dims, name)) return sd_dim_symbol(dims, name);
    if (decides && sd_rank(input) == 0) return sd_input_element(input, 0);
    if (p->symbols == SD_NEW_SYMBOLS) return sd_dim_symbol(dims, name);
    surd_internal_set_error(SURD_E_NAME,
                            "%s: '%s' in \"%.200s\" is neither a dimension of an input nor an "
                            "integer scalar input",
                            p->call, name, p->text);
    return SD_DIM_FAILED;
}

static sd_dim parse_sum(parser *p);

static sd_dim parse_factor(parser *p) {
    if (p->depth == DEEPEST) return expected(p, "less nesting");
    p->depth++;
    sd_dim dim;
    if (accept(p, "-")) {
        dim = sd_dim_mul(&p->graph->dims, parse_factor(p), -1);
    } else if (accept(p, "(")) {
        dim = parse_sum(p);
        if (dim != SD_DIM_FAILED && !accept(p, ")")) dim = expected(p, "')'");
    } else {
        dim = starts_name(peek(p)) ? parse_name(p) : parse_number(p);
    }
    p->depth--;
    return dim;
}

static sd_dim parse_product(parser *p) {
    sd_dim dim = parse_factor(p);
    while (dim != SD_DIM_FAILED) {
        if (accept(p, "*")) {
            dim = sd_dim_mul(&p->graph->dims, dim, parse_factor(p));
        } else if (accept(p, "//")) {
            sd_dim divisor = parse_factor(p);
            dim = divisor ? sd_dim_apply(&p->graph->dims, SD_DIM_FLOOR_DIV, dim, divisor)
                          : expected(p, "a divisor other than 0");
        } else {
            break;
        }
    }
    return dim;
}

static sd_dim parse_sum(parser *p) {
    sd_dim dim = parse_product(p);
    while (dim != SD_DIM_FAILED) {
        if (accept(p, "+"))
            dim = sd_dim_add(&p->graph->dims, dim, parse_product(p));
        else if (accept(p, "-"))
            dim = sd_dim_sub(&p->graph->dims, dim, parse_product(p));
        else
            break;
    }
    return dim;
}

static surd_status expect_end(parser *p, const char *closing) {
    if (!accept(p, closing))
        expected(p, "',' or a closing bracket");
    else if (peek(p))
        expected(p, "the end");
    else
        return SURD_OK;
    return SURD_E_SYNTAX;
}

surd_status sd_parse_shape(surd_graph *graph, const char *call, const char *text,
                           sd_symbol_rule symbols, sd_shape *shape) {
    if (!text) return sd_fail(SURD_E_ARGUMENT, "%s: the shape is NULL; a scalar's is \"()\"", call);
    parser p = {.graph = graph, .call = call, .text = text, .next = text, .symbols = symbols};
    const char *closing = accept(&p, "(") ? ")" : accept(&p, "[") ? "]" : "";
    *shape = (sd_shape){0};
    while (peek(&p) != *closing) {
        if (shape->rank == SURD_MAX_RANK)
            return sd_fail(SURD_E_SHAPE, "%s: \"%.200s\" has more than %d dimensions", call, text,
                           SURD_MAX_RANK);
        sd_dim dim = parse_sum(&p);
        if (dim == SD_DIM_FAILED) return sd_failure();
        shape->dims[shape->rank++] = dim;
        if (!accept(&p, ",")) break;
    }
    return expect_end(&p, closing);
}

static surd_status parse_item(parser *p, sd_index_item *item) {
    *item = (sd_index_item){.kind = SD_INDEX_AT};
    if (accept(p, "..."))
        item->kind = SD_INDEX_ELLIPSIS;
    else if (accept(p, "None"))
        item->kind = SD_INDEX_NEW_AXIS;
    if (item->kind != SD_INDEX_AT) return SURD_OK;
    for (int part = 0; part < 3; part++) {
        if (part && !accept(p, ":")) break;
        if (part) item->kind = SD_INDEX_RANGE;
        item->given[part] = part ? !strchr(":,]", peek(p)) : peek(p) != ':';
        if (item->given[part]) item->parts[part] = parse_sum(p);
        if (item->parts[part] == SD_DIM_FAILED) return sd_failure();
    }
    return SURD_OK;
}

surd_status sd_parse_index(surd_graph *graph, const char *call, const char *text, sd_index *index) {
    if (!text) return sd_fail(SURD_E_ARGUMENT, "%s: the index is NULL", call);
    parser p = {.graph = graph, .call = call, .text = text, .next = text};
    const char *closing = accept(&p, "[") ? "]" : "";
    index->count = 0;
    while (peek(&p) != *closing) {
        if (index->count == SD_MAX_INDEX_ITEMS)
            return sd_fail(SURD_E_SHAPE, "%s: \"%.200s\" has too many indices", call, text);
        SD_TRY(parse_item(&p, &index->items[index->count++]));
        if (!accept(&p, ",")) break;
    }
    return expect_end(&p, closing);
}
