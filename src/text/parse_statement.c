/* Statements and blocks. The recursion follows nesting, which is limited. */
#include "text/model.h"
#include "text/parser.h"

#include <string.h>

typedef enum { IN_PROGRAM, IN_FUNCTION, IN_LOOP } context;

/* The latest statement of the program or of a block. The program's last gives its outputs. */
typedef struct {
    enum { OTHER, ASSIGNMENT, EXPRESSION, RETURN } kind;
    sd_place place;
    size_t start;
} statement;

static surd_status emit_action(sd_parser *parser, sd_action action, size_t count, sd_place place) {
    return sd_parser_emit(parser, (sd_instruction){action, (uint32_t)count, place, {0}});
}

static surd_status emit_named(sd_parser *parser, sd_action action, sd_symbol *symbol,
                              sd_place place) {
    return sd_parser_emit(parser, (sd_instruction){action, 0, place, {.symbol = symbol}});
}

/* A target is parsed as an expression. This sets its code aside, to be emitted in reverse after
 * the value's: the loads and the tuple of `a, b` become an unpacking and two stores. */
static surd_status set_aside_target(sd_parser *parser, size_t start) {
    for (size_t i = start; i < sd_parser_here(parser); i++) {
        sd_instruction step = parser->script->code.items[i];
        if (step.action != SD_DO_LOAD && step.action != SD_DO_TUPLE && step.action != SD_DO_LIST)
            return sd_syntax_error(parser, parser->statement_start.place,
                                   "only names can be assigned to; a tensor never changes, so "
                                   "build a new one, as with where()");
        step.action = step.action == SD_DO_LOAD ? SD_DO_STORE : SD_DO_UNPACK;
        if (!SD_PUSH(&parser->targets, step)) return SURD_E_MEMORY;
    }
    parser->script->code.count = start;
    return SURD_OK;
}

static surd_status emit_targets(sd_parser *parser) {
    while (parser->targets.count)
        SD_TRY(sd_parser_emit(parser, parser->targets.items[--parser->targets.count]));
    return SURD_OK;
}

static surd_status parse_assignment(sd_parser *parser, const statement *current) {
    while (sd_parser_at(parser, '=')) {
        bool chained = parser->targets.count > 0;
        SD_TRY(set_aside_target(parser, current->start));
        sd_instruction copy = {SD_DO_COPY, 0, current->place, {0}};
        if (chained && !SD_PUSH(&parser->targets, copy)) return SURD_E_MEMORY;
        SD_TRY(sd_parser_advance(parser));
        SD_TRY(sd_parse_expressions(parser));
    }
    return emit_targets(parser);
}

static surd_status parse_augmented(sd_parser *parser, const statement *current) {
    sd_instruction binary = {SD_DO_BINARY, 0, sd_parser_place(parser), {.op = parser->lexer.op}};
    sd_symbol *target = sd_parser_lone_name(parser, current->start);
    if (!target)
        return sd_syntax_error(parser, current->place, "'%s=' needs a name on its left",
                               sd_operators[binary.as.op].symbol);
    SD_TRY(sd_parser_advance(parser));
    SD_TRY(sd_parse_expressions(parser));
    SD_TRY(sd_parser_emit(parser, binary));
    return emit_named(parser, SD_DO_STORE, target, current->place);
}

static surd_status emit_finish(sd_parser *parser, size_t flags, sd_place place) {
    sd_action last = parser->script->code.items[sd_parser_here(parser) - 1].action;
    if (last == SD_DO_TUPLE || last == SD_DO_LIST) flags += SD_FINISH_SEVERAL;
    return emit_action(parser, SD_DO_FINISH, flags, place);
}

static surd_status parse_return(sd_parser *parser, context where) {
    sd_place place = sd_parser_place(parser);
    if (where == IN_LOOP) return sd_syntax_error(parser, place, "'return' cannot be inside 'for'");
    SD_TRY(sd_parser_advance(parser));
    SD_TRY(sd_parse_expressions(parser));
    if (where == IN_PROGRAM) return emit_finish(parser, SD_FINISH_NAMED, place);
    return emit_action(parser, SD_DO_RETURN, 0, place);
}

/* An expression that is not the program's last has to be a call such as update(s, value). */
static surd_status drop_unused(sd_parser *parser, const statement *unused) {
    const sd_instruction *code = parser->script->code.items, *first = &code[unused->start];
    if (first->action == SD_DO_LOAD_CALLEE && sd_has_effect(first->as.symbol->name) &&
        code[sd_parser_here(parser) - 1].action == SD_DO_CALL)
        return emit_action(parser, SD_DO_DROP, 0, unused->place);
    return sd_syntax_error(parser, unused->place,
                           "this value is never used; assign or return it, and put an expression "
                           "that spans lines in parentheses");
}

/* Makes `latest` the statement that starts here, if the one before may be followed at all. */
static surd_status begin_statement(sd_parser *parser, statement *latest) {
    if (latest->kind == EXPRESSION) SD_TRY(drop_unused(parser, latest));
    if (latest->kind == RETURN)
        return sd_syntax_error(parser, sd_parser_place(parser), "nothing may follow 'return'");
    parser->statement_start = parser->lexer.token;
    *latest = (statement){OTHER, sd_parser_place(parser), sd_parser_here(parser)};
    return SURD_OK;
}

static surd_status parse_simple(sd_parser *parser, context where, statement *current) {
    if (sd_parser_at(parser, SD_TOKEN_PASS)) return sd_parser_advance(parser);
    if (sd_parser_at(parser, SD_TOKEN_RETURN)) {
        current->kind = RETURN;
        return parse_return(parser, where);
    }
    bool docstring =
        sd_parser_at(parser, SD_TOKEN_LITERAL) && parser->lexer.literal.kind == SD_OBJECT_TEXT;
    SD_TRY(sd_parse_expressions(parser));
    current->kind = ASSIGNMENT;
    if (sd_parser_at(parser, '=')) return parse_assignment(parser, current);
    if (sd_parser_at(parser, SD_TOKEN_AUGMENT)) return parse_augmented(parser, current);
    current->kind = EXPRESSION;
    if (docstring && sd_parser_here(parser) == current->start + 1) {
        current->kind = OTHER;
        parser->script->code.count = current->start;
    }
    return SURD_OK;
}

static surd_status parse_line(sd_parser *parser, context where, statement *latest);

/* Parses the colon, and the rest of the line or the lines indented under it. */
static surd_status parse_block(sd_parser *parser, context where) {
    sd_lexer *lexer = &parser->lexer;
    sd_indent header = lexer->indent;
    statement latest = {0};
    SD_TRY(sd_parser_enter(parser));
    SD_TRY(sd_parser_expect(parser, ':', "':'"));
    if (sd_parser_at(parser, SD_TOKEN_NEWLINE)) {
        SD_TRY(sd_parser_advance(parser));
        sd_indent body = lexer->indent;
        if (sd_parser_at(parser, SD_TOKEN_END) || body.columns <= header.columns) {
            sd_parser_unexpected(parser, "an indented block");
            return SURD_E_SYNTAX;
        }
        while (!sd_parser_at(parser, SD_TOKEN_END) && lexer->indent.columns == body.columns &&
               lexer->indent.characters == body.characters)
            SD_TRY(parse_line(parser, where, &latest));
    } else {
        SD_TRY(parse_line(parser, where, &latest));
    }
    if (!sd_parser_at(parser, SD_TOKEN_END) && lexer->indent.columns > header.columns)
        return sd_syntax_error(parser, sd_parser_place(parser),
                               "this line's indentation matches no block; mind tabs and spaces");
    parser->depth--;
    return latest.kind == EXPRESSION ? drop_unused(parser, &latest) : SURD_OK;
}

/* Points the jump at `from` to the next instruction. */
static void land(sd_parser *parser, size_t from) {
    parser->script->code.items[from].count = (uint32_t)sd_parser_here(parser);
}

static surd_status parse_for(sd_parser *parser) {
    size_t start = sd_parser_here(parser);
    SD_TRY(sd_parser_advance(parser));
    SD_TRY(sd_parse_expressions(parser));
    SD_TRY(set_aside_target(parser, start));
    SD_TRY(sd_parser_expect(parser, SD_TOKEN_IN, "'in'"));
    sd_place place = sd_parser_place(parser);
    SD_TRY(sd_parse_expressions(parser));
    SD_TRY(emit_action(parser, SD_DO_LOOP, 0, place));
    size_t next = sd_parser_here(parser);
    SD_TRY(emit_action(parser, SD_DO_NEXT, 0, place));
    SD_TRY(emit_targets(parser));
    SD_TRY(parse_block(parser, IN_LOOP));
    SD_TRY(emit_action(parser, SD_DO_JUMP, next, place));
    land(parser, next);
    return SURD_OK;
}

/* Leaves the name on the stack of names, and emits the default. */
static surd_status parse_parameter(sd_parser *parser, sd_function *function) {
    enum { MAX_PARAMETERS = 1000 };
    sd_place place = sd_parser_place(parser);
    sd_symbol *symbol;
    SD_TRY(sd_parser_name(parser, "a parameter's name", &symbol));
    for (size_t i = 0; i < parser->names.count; i++)
        if (parser->names.items[i] == symbol->name)
            return sd_syntax_error(parser, place, "there are two parameters of this name");
    if (++function->count > MAX_PARAMETERS)
        return sd_fail_at(&parser->script->source, place, SURD_E_LIMIT,
                          "a function takes at most %d parameters", MAX_PARAMETERS);
    if (!SD_PUSH(&parser->names, symbol->name)) return SURD_E_MEMORY;
    if (sd_parser_at(parser, '=')) {
        SD_TRY(sd_parser_advance(parser));
        return sd_parse_expression(parser);
    }
    if (++function->required == function->count) return SURD_OK;
    return sd_syntax_error(parser, place, "a parameter without a default follows one with");
}

static surd_status parse_parameters(sd_parser *parser, sd_function *function) {
    SD_TRY(sd_parser_expect(parser, '(', "'('"));
    while (!sd_parser_at(parser, ')')) {
        SD_TRY(parse_parameter(parser, function));
        if (!sd_parser_at(parser, ')')) SD_TRY(sd_parser_expect(parser, ',', "',' or ')'"));
    }
    sd_arena *arena = &parser->script->arena;
    function->parameters = sd_arena_alloc(arena, function->count, sizeof(sd_symbol *));
    function->defaults = sd_arena_alloc(arena, function->count, sizeof(sd_object));
    function->parameter_names =
        sd_arena_copy(arena, parser->names.items, function->count, sizeof(char *));
    if (!function->parameters || !function->defaults || !function->parameter_names)
        return SURD_E_MEMORY;
    for (size_t i = 0; i < function->count; i++)
        function->parameters[i] = sd_script_find(parser->script, function->parameter_names[i]);
    parser->names.count = 0;
    return sd_parser_advance(parser);
}

static surd_status parse_def(sd_parser *parser, context where) {
    sd_place place = sd_parser_place(parser);
    if (where != IN_PROGRAM)
        return sd_syntax_error(parser, place, "'def' cannot be inside 'def' or 'for'");
    sd_symbol *symbol;
    SD_TRY(sd_parser_advance(parser));
    SD_TRY(sd_parser_name(parser, "the function's name", &symbol));
    sd_function *function = sd_arena_alloc(&parser->script->arena, 1, sizeof *function);
    if (!function) return SURD_E_MEMORY;
    *function = (sd_function){.name = symbol->name, .script = parser->script};
    SD_TRY(parse_parameters(parser, function));
    size_t define = sd_parser_here(parser);
    function->entry = define + 1;
    SD_TRY(
        sd_parser_emit(parser, (sd_instruction){SD_DO_DEFINE, 0, place, {.function = function}}));
    SD_TRY(parse_block(parser, IN_FUNCTION));
    if (parser->script->code.items[sd_parser_here(parser) - 1].action != SD_DO_RETURN)
        return sd_syntax_error(parser, place, "this function does not end with 'return'");
    land(parser, define);
    return emit_named(parser, SD_DO_STORE, symbol, place);
}

/* Unlike in Python, `def` and `for` may follow a ';', so that a program fits in an argument. */
static surd_status parse_line(sd_parser *parser, context where, statement *latest) {
    for (;;) {
        SD_TRY(begin_statement(parser, latest));
        if (sd_parser_at(parser, SD_TOKEN_DEF)) return parse_def(parser, where);
        if (sd_parser_at(parser, SD_TOKEN_FOR)) return parse_for(parser);
        SD_TRY(parse_simple(parser, where, latest));
        if (!sd_parser_at(parser, ';')) break;
        SD_TRY(sd_parser_advance(parser));
        if (sd_parser_at(parser, SD_TOKEN_NEWLINE)) break;
    }
    return sd_parser_expect(parser, SD_TOKEN_NEWLINE, "an operator or the end of the statement");
}

/* A program that ends with an assignment returns what that assigns, except for `_`. */
static surd_status return_assigned(sd_parser *parser, const statement *last) {
    size_t count = 0;
    for (size_t i = sd_parser_here(parser); i-- > last->start;) {
        sd_instruction step = parser->script->code.items[i];
        if (step.action != SD_DO_STORE || strcmp(step.as.symbol->name, "_") == 0) continue;
        SD_TRY(emit_named(parser, SD_DO_LOAD, step.as.symbol, step.place));
        count++;
    }
    SD_TRY(emit_action(parser, SD_DO_TUPLE, count, last->place));
    return count ? emit_finish(parser, 0, last->place) : SURD_OK;
}

/* Lines outside blocks may be indented freely, as they are in a quoted argument. */
static surd_status parse_program(sd_parser *parser) {
    sd_lexer *lexer = &parser->lexer;
    statement last = {0};
    SD_TRY(sd_lexer_start(lexer, &parser->script->source, &parser->script->arena));
    for (size_t columns = SIZE_MAX; !sd_parser_at(parser, SD_TOKEN_END);) {
        if (sd_parser_at(parser, SD_TOKEN_OPERATOR) && lexer->indent.columns > columns)
            return sd_syntax_error(parser, sd_parser_place(parser),
                                   "put an expression that spans lines in parentheses");
        columns = lexer->indent.columns;
        SD_TRY(parse_line(parser, IN_PROGRAM, &last));
    }
    if (last.kind == ASSIGNMENT) return return_assigned(parser, &last);
    return last.kind == EXPRESSION ? emit_finish(parser, 0, last.place) : SURD_OK;
}

surd_status sd_script_parse(sd_script *script) {
    sd_parser parser = {.script = script};
    surd_status status = parse_program(&parser);
    sd_free((void *)parser.names.items);
    sd_free(parser.targets.items);
    return status;
}
