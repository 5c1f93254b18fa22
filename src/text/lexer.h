/* Splits a program into tokens, one at a time. */
#ifndef SD_TEXT_LEXER_H
#define SD_TEXT_LEXER_H

#include "base/memory.h"
#include "text/object.h"
#include "text/source.h"

/* One of ( ) [ ] , : ; . = is a token whose kind is that character. */
enum {
    SD_TOKEN_END = 256,
    SD_TOKEN_NEWLINE, /* ends a line that has tokens, outside brackets */
    SD_TOKEN_NAME,
    SD_TOKEN_LITERAL,
    SD_TOKEN_OPERATOR,
    SD_TOKEN_AUGMENT, /* as in += */
    SD_TOKEN_DEF,
    SD_TOKEN_FOR,
    SD_TOKEN_IN,
    SD_TOKEN_PASS,
    SD_TOKEN_RETURN
};

typedef struct {
    int kind;
    sd_place place;
    uint32_t length;
} sd_token;

/* Two lines are indented alike only if both measures agree, whatever a tab's width. */
typedef struct {
    size_t columns, characters;
} sd_indent;

typedef struct {
    const sd_source_text *source;
    sd_arena *arena; /* takes the strings */
    const char *next;
    uint32_t line;
    size_t open_brackets;

    sd_token token;
    sd_indent indent;  /* of the token's statement line */
    sd_object literal; /* of SD_TOKEN_LITERAL */
    sd_operator op;    /* of SD_TOKEN_OPERATOR and SD_TOKEN_AUGMENT */
} sd_lexer;

/* Reads the first token. */
surd_status sd_lexer_start(sd_lexer *lexer, const sd_source_text *source, sd_arena *arena);
surd_status sd_lexer_advance(sd_lexer *lexer);
bool sd_token_is(const sd_source_text *source, const sd_token *token, const char *text);

#endif
