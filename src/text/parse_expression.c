/* Expressions, with Python's precedence. The recursion follows nesting, which is limited; a run of
 * operators, calls or items is a loop. */
#include "text/parser.h"

typedef surd_status (*item_parser)(sd_parser *parser);

static surd_status emit_counted(sd_parser *parser, sd_action action, uint32_t count,
                                sd_place place) {
    return sd_parser_emit(parser, (sd_instruction){action, count, place, {0}});
}

static bool at_operator(const sd_parser *parser, sd_operator op) {
    return sd_parser_at(parser, SD_TOKEN_OPERATOR) && parser->lexer.op == op;
}

static bool at_prefix(const sd_parser *parser) {
    return at_operator(parser, SD_OPERATOR_SUB) || at_operator(parser, SD_OPERATOR_ADD) ||
           at_operator(parser, SD_OPERATOR_INVERT);
}

static bool at_expression(const sd_parser *parser) {
    return sd_parser_at(parser, SD_TOKEN_NAME) || sd_parser_at(parser, SD_TOKEN_LITERAL) ||
           sd_parser_at(parser, '(') || sd_parser_at(parser, '[') || at_prefix(parser);
}

/* Parses a bracket, items with commas between them, and the bracket that closes it. */
static surd_status parse_bracketed(sd_parser *parser, item_parser parse_item, uint32_t *count,
                                   bool *has_comma) {
    sd_token opening = parser->lexer.token;
    int closing = opening.kind == '(' ? ')' : ']';
    *count = 0;
    *has_comma = false;
    SD_TRY(sd_parser_advance(parser));
    while (!sd_parser_at(parser, closing) && !sd_parser_at(parser, SD_TOKEN_END)) {
        SD_TRY(parse_item(parser));
        ++*count;
        if (!sd_parser_at(parser, ',')) break;
        *has_comma = true;
        SD_TRY(sd_parser_advance(parser));
    }
    if (sd_parser_at(parser, SD_TOKEN_FOR))
        return sd_syntax_error(parser, sd_parser_place(parser),
                               "the language has no comprehensions; write a 'for' statement");
    bool new_line = sd_parser_place(parser).line != parser->previous.place.line;
    if (sd_parser_at(parser, SD_TOKEN_END) || sd_parser_at(parser, ';'))
        return sd_syntax_error(parser, opening.place, "this '%c' is never closed", opening.kind);
    if (new_line && !sd_parser_at(parser, closing))
        return sd_syntax_error(parser, opening.place,
                               "this '%c' is never closed, or line %u lacks a ',' at its end",
                               opening.kind, (unsigned)parser->previous.place.line);
    return sd_parser_expect(parser, closing, closing == ')' ? "',' or ')'" : "',' or ']'");
}

/* Leaves the argument's keyword, or NULL, on the stack of names. */
static surd_status parse_argument(sd_parser *parser) {
    size_t start = sd_parser_here(parser);
    SD_TRY(sd_parse_expression(parser));
    const sd_symbol *keyword =
        sd_parser_at(parser, '=') ? sd_parser_lone_name(parser, start) : NULL;
    if (keyword) {
        parser->script->code.count = start;
        SD_TRY(sd_parser_advance(parser));
        SD_TRY(sd_parse_expression(parser));
    }
    return SD_PUSH(&parser->names, keyword ? keyword->name : NULL) ? SURD_OK : SURD_E_MEMORY;
}

/* `method` is NULL for the call of a function. */
static surd_status parse_call(sd_parser *parser, sd_place place, const char *method) {
    static const sd_call_site positional_call;
    uint32_t count;
    bool has_comma;
    SD_TRY(parse_bracketed(parser, parse_argument, &count, &has_comma));
    size_t end = parser->names.count, first = end - count;
    parser->names.count = first;
    while (first < end && !parser->names.items[first]) first++;

    sd_instruction call = {method ? SD_DO_METHOD : SD_DO_CALL, count, place, {0}};
    call.as.site = &positional_call;
    if (first == end && !method) return sd_parser_emit(parser, call);
    sd_call_site *site =
        sd_arena_alloc(&parser->script->arena, 1, sizeof *site + (end - first) * sizeof(char *));
    if (!site) return SURD_E_MEMORY;
    site->method = method;
    for (; first < end; first++) {
        if (!parser->names.items[first])
            return sd_syntax_error(parser, place, "a positional argument follows a keyword");
        site->names[site->count++] = parser->names.items[first];
    }
    call.as.site = site;
    return sd_parser_emit(parser, call);
}

static surd_status parse_bound(sd_parser *parser) {
    return at_expression(parser) ? sd_parse_expression(parser) : sd_parser_emit_none(parser);
}

static surd_status parse_subscript(sd_parser *parser) {
    sd_place place = sd_parser_place(parser);
    SD_TRY(sd_parser_at(parser, ':') ? sd_parser_emit_none(parser) : sd_parse_expression(parser));
    if (!sd_parser_at(parser, ':')) return SURD_OK;
    for (int part = 1; part < 3; part++) {
        bool given = sd_parser_at(parser, ':');
        if (given) SD_TRY(sd_parser_advance(parser));
        SD_TRY(given ? parse_bound(parser) : sd_parser_emit_none(parser));
    }
    return emit_counted(parser, SD_DO_SLICE, 3, place);
}

static surd_status parse_index(sd_parser *parser) {
    sd_place place = sd_parser_place(parser);
    uint32_t count;
    bool has_comma;
    SD_TRY(parse_bracketed(parser, parse_subscript, &count, &has_comma));
    if (!count) return sd_syntax_error(parser, place, "these brackets need an index");
    if (has_comma) SD_TRY(emit_counted(parser, SD_DO_TUPLE, count, place));
    return emit_counted(parser, SD_DO_INDEX, 0, place);
}

static surd_status parse_attribute(sd_parser *parser) {
    SD_TRY(sd_parser_advance(parser));
    sd_instruction attribute = {SD_DO_ATTRIBUTE, 0, sd_parser_place(parser), {0}};
    SD_TRY(sd_parser_name(parser, "a name after '.'", &attribute.as.symbol));
    if (sd_parser_at(parser, '('))
        return parse_call(parser, attribute.place, attribute.as.symbol->name);
    return sd_parser_emit(parser, attribute);
}

static surd_status parse_atom(sd_parser *parser) {
    sd_instruction atom = {.place = sd_parser_place(parser)};
    if (sd_parser_at(parser, '(') || sd_parser_at(parser, '[')) {
        atom.action = sd_parser_at(parser, '(') ? SD_DO_TUPLE : SD_DO_LIST;
        bool has_comma;
        SD_TRY(parse_bracketed(parser, sd_parse_expression, &atom.count, &has_comma));
        if (atom.action == SD_DO_TUPLE && atom.count == 1 && !has_comma) return SURD_OK;
    } else if (sd_parser_at(parser, SD_TOKEN_LITERAL)) {
        atom.action = SD_DO_LITERAL;
        atom.as.literal =
            sd_arena_copy(&parser->script->arena, &parser->lexer.literal, 1, sizeof(sd_object));
        if (!atom.as.literal) return SURD_E_MEMORY;
        SD_TRY(sd_parser_advance(parser));
    } else {
        SD_TRY(sd_parser_name(parser, "an expression", &atom.as.symbol));
        atom.action = sd_parser_at(parser, '(') ? SD_DO_LOAD_CALLEE : SD_DO_LOAD;
    }
    return sd_parser_emit(parser, atom);
}

static surd_status parse_postfix(sd_parser *parser) {
    sd_place start = sd_parser_place(parser);
    SD_TRY(parse_atom(parser));
    for (;;) {
        switch (parser->lexer.token.kind) {
        case '(': SD_TRY(parse_call(parser, start, NULL)); break;
        case '[': SD_TRY(parse_index(parser)); break;
        case '.': SD_TRY(parse_attribute(parser)); break;
        default: return SURD_OK;
        }
    }
}

/* Prefixes and powers, which both group from the right: -a ** -b is -(a ** (-b)). */
static surd_status parse_unary(sd_parser *parser) {
    SD_TRY(sd_parser_enter(parser));
    bool prefix = at_prefix(parser);
    if (!prefix) SD_TRY(parse_postfix(parser));
    if (prefix || at_operator(parser, SD_OPERATOR_POW)) {
        sd_instruction operation = {prefix ? SD_DO_UNARY : SD_DO_BINARY,
                                    0,
                                    sd_parser_place(parser),
                                    {.op = parser->lexer.op}};
        SD_TRY(sd_parser_advance(parser));
        SD_TRY(parse_unary(parser));
        SD_TRY(sd_parser_emit(parser, operation));
    }
    parser->depth--;
    return SURD_OK;
}

static surd_status parse_binary(sd_parser *parser, int weakest) {
    SD_TRY(parse_unary(parser));
    for (bool compared = false; sd_parser_at(parser, SD_TOKEN_OPERATOR);) {
        sd_instruction binary = {
            SD_DO_BINARY, 0, sd_parser_place(parser), {.op = parser->lexer.op}};
        int precedence = sd_operators[binary.as.op].precedence;
        if (precedence < weakest) break;
        if (compared)
            return sd_syntax_error(parser, binary.place,
                                   "comparisons cannot be chained; write (a < b) & (b < c)");
        compared = precedence == SD_COMPARISON;
        SD_TRY(sd_parser_advance(parser));
        SD_TRY(parse_binary(parser, precedence + 1));
        SD_TRY(sd_parser_emit(parser, binary));
    }
    return SURD_OK;
}

surd_status sd_parse_expression(sd_parser *parser) { return parse_binary(parser, SD_COMPARISON); }

surd_status sd_parse_expressions(sd_parser *parser) {
    sd_place place = sd_parser_place(parser);
    SD_TRY(sd_parse_expression(parser));
    if (!sd_parser_at(parser, ',')) return SURD_OK;
    uint32_t count = 1;
    for (; sd_parser_at(parser, ','); count++) {
        SD_TRY(sd_parser_advance(parser));
        if (!at_expression(parser)) break;
        SD_TRY(sd_parse_expression(parser));
    }
    return emit_counted(parser, SD_DO_TUPLE, count, place);
}
