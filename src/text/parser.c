#include "text/parser.h"

surd_status sd_parser_advance(sd_parser *parser) {
    parser->previous = parser->lexer.token;
    return sd_lexer_advance(&parser->lexer);
}

/* Python's other keywords are ordinary names here, so that an input may be called `lambda`. They
 * show up as the cause of a syntax error, and this explains it. */
static bool explain_keyword(const sd_parser *parser, const sd_token *token) {
    static const struct {
        const char *word, *advice;
    } keywords[] = {
        {"if", "use where(condition, a, b)"},
        {"else", "use where(condition, a, b)"},
        {"while", "use 'for' over a range"},
        {"and", "use '&', with comparisons in parentheses"},
        {"or", "use '|', with comparisons in parentheses"},
        {"not", "use '~'"},
        {"lambda", "use 'def'"},
        {"import", "NumPy's names are built in"},
        {"from", "NumPy's names are built in"},
    };
    for (size_t i = 0; i < SD_COUNT(keywords); i++) {
        if (!sd_token_is(&parser->script->source, token, keywords[i].word)) continue;
        (void)sd_syntax_error(parser, token->place, "the language has no '%s'; %s",
                              keywords[i].word, keywords[i].advice);
        return true;
    }
    return false;
}

void sd_parser_unexpected(const sd_parser *parser, const char *wanted) {
    enum { SHOWN = 40 };
    const sd_token *token = &parser->lexer.token;
    const char *text = parser->script->source.text + token->place.offset;
    if (explain_keyword(parser, token) || explain_keyword(parser, &parser->previous) ||
        (token->kind == ':' && explain_keyword(parser, &parser->statement_start)))
        return;
    if (token->kind == SD_TOKEN_NEWLINE)
        (void)sd_syntax_error(parser, token->place, "expected %s, found the end of the line",
                              wanted);
    else if (token->kind == SD_TOKEN_END)
        (void)sd_syntax_error(parser, parser->previous.place,
                              "expected %s, found the end of the program", wanted);
    else if (*text == '"' || *text == '\'')
        (void)sd_syntax_error(parser, token->place, "expected %s, found a string", wanted);
    else
        (void)sd_syntax_error(parser, token->place, "expected %s, found '%.*s'", wanted,
                              sd_utf8_clip(text, token->length, SHOWN), text);
}

surd_status sd_parser_expect(sd_parser *parser, int kind, const char *wanted) {
    if (sd_parser_at(parser, kind)) return sd_parser_advance(parser);
    sd_parser_unexpected(parser, wanted);
    return SURD_E_SYNTAX;
}

surd_status sd_parser_name(sd_parser *parser, const char *wanted, sd_symbol **symbol) {
    SD_TRY(sd_parser_expect(parser, SD_TOKEN_NAME, wanted));
    const char *name = parser->script->source.text + parser->previous.place.offset;
    *symbol = sd_script_symbol(parser->script, name, parser->previous.length);
    return *symbol ? SURD_OK : SURD_E_MEMORY;
}

surd_status sd_parser_enter(sd_parser *parser) {
    if (++parser->depth <= SD_TEXT_MAX_NESTING) return SURD_OK;
    return sd_fail_at(&parser->script->source, sd_parser_place(parser), SURD_E_LIMIT,
                      "this is nested more than %d deep; give its parts names",
                      SD_TEXT_MAX_NESTING);
}

surd_status sd_parser_emit(sd_parser *parser, sd_instruction instruction) {
    if (parser->script->code.count == SD_TEXT_MAX_INSTRUCTIONS)
        return sd_fail_at(&parser->script->source, instruction.place, SURD_E_LIMIT,
                          "the program has more than %d names, numbers and operators",
                          SD_TEXT_MAX_INSTRUCTIONS);
    return SD_PUSH(&parser->script->code, instruction) ? SURD_OK : SURD_E_MEMORY;
}

surd_status sd_parser_emit_none(sd_parser *parser) {
    static const sd_object none = {.kind = SD_OBJECT_NONE};
    return sd_parser_emit(
        parser, (sd_instruction){SD_DO_LITERAL, 0, sd_parser_place(parser), {.literal = &none}});
}

sd_symbol *sd_parser_lone_name(const sd_parser *parser, size_t start) {
    if (sd_parser_here(parser) != start + 1) return NULL;
    const sd_instruction *only = &parser->script->code.items[start];
    return only->action == SD_DO_LOAD ? only->as.symbol : NULL;
}
