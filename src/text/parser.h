/* What the parsers of expressions and of statements share. */
#ifndef SD_TEXT_PARSER_H
#define SD_TEXT_PARSER_H

#include "text/lexer.h"
#include "text/script.h"

typedef struct {
    sd_script *script;
    sd_lexer lexer;
    sd_token previous, statement_start;
    int depth;
    /* Stacks, of which each call or statement under way owns the top. */
    SD_ARRAY(const char *) names;
    SD_ARRAY(sd_instruction) targets;
} sd_parser;

#define sd_syntax_error(parser, place, ...)                                                        \
    sd_fail_at(&(parser)->script->source, place, SURD_E_SYNTAX, __VA_ARGS__)

static inline bool sd_parser_at(const sd_parser *parser, int kind) {
    return parser->lexer.token.kind == kind;
}
static inline sd_place sd_parser_place(const sd_parser *parser) {
    return parser->lexer.token.place;
}
/* The index of the next instruction. */
static inline size_t sd_parser_here(const sd_parser *parser) { return parser->script->code.count; }

surd_status sd_parser_advance(sd_parser *parser);
/* Reports that `wanted` should be where the current token is. */
void sd_parser_unexpected(const sd_parser *parser, const char *wanted);
surd_status sd_parser_expect(sd_parser *parser, int kind, const char *wanted);
surd_status sd_parser_name(sd_parser *parser, const char *wanted, sd_symbol **symbol);
/* Counts one more level of nesting, which the caller takes off `depth` again. */
surd_status sd_parser_enter(sd_parser *parser);
surd_status sd_parser_emit(sd_parser *parser, sd_instruction instruction);
surd_status sd_parser_emit_none(sd_parser *parser);
/* The name that the code from `start` on loads, if it does nothing else. */
sd_symbol *sd_parser_lone_name(const sd_parser *parser, size_t start);

surd_status sd_parse_expression(sd_parser *parser);
/* One expression, or a tuple without parentheses. */
surd_status sd_parse_expressions(sd_parser *parser);

#endif
