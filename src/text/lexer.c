#include "text/lexer.h"

#include "base/characters.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TAB_WIDTH = 8 };

static sd_place place_of(const sd_lexer *lexer, const char *at) {
    return (sd_place){(uint32_t)(at - lexer->source->text), lexer->line};
}

static surd_status fail_token(const sd_lexer *lexer, const char *message) {
    return sd_fail_at(lexer->source, lexer->token.place, SURD_E_SYNTAX, "%s", message);
}

bool sd_token_is(const sd_source_text *source, const sd_token *token, const char *text) {
    return strlen(text) == token->length &&
           memcmp(source->text + token->place.offset, text, token->length) == 0;
}

/* The bytes of the character at `at` if a name may hold it, else 0. Beyond ASCII that is all but
 * the blocks of spaces, signs and punctuation that arrive with pasted text. */
static int name_character(const char *at) {
    if (sd_is_letter(*at) || sd_is_digit(*at) || *at == '_') return 1;
    uint32_t code;
    int length = sd_utf8_decode(at, &code);
    bool sign = (code < 0xC0 && code != 0xB5) || code == 0xD7 || code == 0xF7 ||
                (code >= 0x2000 && code <= 0x303F) || (code >= 0xFE00 && code <= 0xFFFF);
    return sign ? 0 : length;
}

static void skip_line_break(sd_lexer *lexer) {
    lexer->next += lexer->next[0] == '\r' && lexer->next[1] == '\n' ? 2 : 1;
    lexer->line++;
}

/* Skips blanks, comments and continuations, up to a token or a line break that counts. */
static void skip_space(sd_lexer *lexer) {
    for (;;) {
        char c = *lexer->next;
        if (c == ' ' || c == '\t' || c == '\f') {
            lexer->next++;
        } else if (c == '#') {
            lexer->next += strcspn(lexer->next, "\r\n");
        } else if (c == '\\') {
            const char *after = lexer->next + 1 + strspn(lexer->next + 1, " \t");
            if (!sd_is_line_break(*after)) return;
            lexer->next = after;
            skip_line_break(lexer);
        } else if (sd_is_line_break(c) && lexer->open_brackets) {
            skip_line_break(lexer);
        } else {
            return;
        }
    }
}

/* Skips empty lines, and measures the indentation of the next. */
static void start_line(sd_lexer *lexer) {
    for (;; skip_line_break(lexer)) {
        sd_indent indent = {0};
        for (; *lexer->next == ' ' || *lexer->next == '\t'; lexer->next++, indent.characters++)
            indent.columns += *lexer->next == ' ' ? 1 : TAB_WIDTH - indent.columns % TAB_WIDTH;
        lexer->indent = indent;
        skip_space(lexer);
        if (!sd_is_line_break(*lexer->next)) return;
    }
}

static int digit_value(char c) {
    if (sd_is_digit(c)) return c - '0';
    return sd_is_letter(c) ? (c | 0x20) - 'a' + 10 : 99;
}

/* Digits, with single underscores between them. */
static const char *skip_digits(const char *at, int base) {
    while (digit_value(*at) < base) at += at[1] == '_' && digit_value(at[2]) < base ? 2 : 1;
    return at;
}

/* Saturates at SD_INTEGER_LIMIT. */
static sd_integer digits_value(const char *at, const char *end, int base) {
    sd_integer value = 0;
    for (; at < end; at++) {
        if (*at == '_') continue;
        if (value >= SD_INTEGER_LIMIT / 16) return SD_INTEGER_LIMIT;
        value = value * base + digit_value(*at);
    }
    return value;
}

/* strtod takes its decimal point from the locale, so it is given none: 1.25e3 goes as 125e1. */
static surd_status read_real(sd_lexer *lexer, const char *at, const char *end, long long exponent) {
    enum { EXPONENT_ROOM = 24 };
    char *digits = sd_calloc((size_t)(end - at) + EXPONENT_ROOM, 1), *to = digits;
    if (!digits) return SURD_E_MEMORY;
    for (bool fraction = false; at < end; at++) {
        fraction |= *at == '.';
        if (!sd_is_digit(*at)) continue;
        *to++ = *at;
        exponent -= fraction;
    }
    (void)snprintf(to, EXPONENT_ROOM, "e%lld", exponent);
    lexer->literal = sd_float_object(strtod(digits, NULL));
    sd_free(digits);
    return SURD_OK;
}

/* Reads "e-3" if it comes next. */
static bool read_exponent(sd_lexer *lexer, long long *exponent) {
    const char *at = lexer->next;
    if ((*at | 0x20) != 'e') return false;
    const char *digits = at + 1 + (at[1] == '+' || at[1] == '-');
    if (!sd_is_digit(*digits)) return false;
    lexer->next = skip_digits(digits, 10);
    sd_integer value = digits_value(digits, lexer->next, 10);
    *exponent = (value > INT32_MAX ? INT32_MAX : (long long)value) * (at[1] == '-' ? -1 : 1);
    return true;
}

static int base_of_prefix(const char *at) {
    if (at[0] != '0') return 10;
    switch (at[1] | 0x20) {
    case 'x': return 16;
    case 'o': return 8;
    case 'b': return 2;
    default: return 10;
    }
}

static surd_status read_number(sd_lexer *lexer) {
    int base = base_of_prefix(lexer->next);
    const char *start = lexer->next + (base == 10 ? 0 : 2), *end = skip_digits(start, base);
    bool real = base == 10 && *end == '.';
    if (real) end = skip_digits(end + 1, 10);
    lexer->next = end;
    long long exponent = 0;
    real |= base == 10 && read_exponent(lexer, &exponent);
    if (start == end || name_character(lexer->next) || (real && *lexer->next == '.'))
        return fail_token(lexer, "malformed number; a product needs its '*', as in 2 * x");
    lexer->token.kind = SD_TOKEN_LITERAL;
    if (real) return read_real(lexer, start, end, exponent);
    lexer->literal = sd_int_object(digits_value(start, end, base));
    if (lexer->literal.as.integer == SD_INTEGER_LIMIT)
        return fail_token(lexer, "this integer is too large; write a float, as in 1e40");
    return SURD_OK;
}

/* Keeps a backslash unless it is before a quote or another backslash. */
static void drop_escapes(char *text) {
    char *to = text;
    for (; *text; text++) {
        if (text[0] == '\\' && text[1] && strchr("\\'\"", text[1])) text++;
        *to++ = *text;
    }
    *to = '\0';
}

static surd_status read_string(sd_lexer *lexer) {
    const char *opening = lexer->next;
    size_t quotes = opening[1] == opening[0] && opening[2] == opening[0] ? 3 : 1;
    lexer->next += quotes;
    while (strncmp(lexer->next, opening, quotes) != 0) {
        const char *at = lexer->next;
        if (!*at || (quotes == 1 && sd_is_line_break(*at)))
            return fail_token(lexer, "this string is never closed");
        if (sd_is_line_break(*at))
            skip_line_break(lexer);
        else
            lexer->next += at[0] == '\\' && at[1] && !sd_is_line_break(at[1]) ? 2 : 1;
    }
    const char *start = opening + quotes;
    char *text = sd_arena_string(lexer->arena, start, (size_t)(lexer->next - start));
    if (!text) return SURD_E_MEMORY;
    drop_escapes(text);
    lexer->next += quotes;
    lexer->token.kind = SD_TOKEN_LITERAL;
    lexer->literal = (sd_object){.kind = SD_OBJECT_TEXT, .as.text = text};
    return SURD_OK;
}

static void read_word(sd_lexer *lexer) {
    static const struct {
        const char *text;
        int kind;
        sd_object literal;
    } keywords[] = {
        {"def", SD_TOKEN_DEF, {0}},
        {"for", SD_TOKEN_FOR, {0}},
        {"in", SD_TOKEN_IN, {0}},
        {"pass", SD_TOKEN_PASS, {0}},
        {"return", SD_TOKEN_RETURN, {0}},
        {"True", SD_TOKEN_LITERAL, {.kind = SD_OBJECT_BOOL, .as.integer = 1}},
        {"False", SD_TOKEN_LITERAL, {.kind = SD_OBJECT_BOOL}},
        {"None", SD_TOKEN_LITERAL, {.kind = SD_OBJECT_NONE}},
    };
    const char *start = lexer->next;
    for (int bytes; (bytes = name_character(lexer->next)) != 0;) lexer->next += bytes;
    lexer->token.kind = SD_TOKEN_NAME;
    lexer->token.length = (uint32_t)(lexer->next - start);
    for (size_t i = 0; i < SD_COUNT(keywords); i++) {
        if (*start != *keywords[i].text) continue;
        if (!sd_token_is(lexer->source, &lexer->token, keywords[i].text)) continue;
        lexer->token.kind = keywords[i].kind;
        lexer->literal = keywords[i].literal;
    }
}

static bool read_operator(sd_lexer *lexer) {
    for (int op = 0; op < SD_OPERATOR_COUNT; op++) {
        const char *symbol = sd_operators[op].symbol;
        if (lexer->next[0] != symbol[0] || (symbol[1] && lexer->next[1] != symbol[1])) continue;
        lexer->next += symbol[1] ? 2 : 1;
        bool augments = *lexer->next == '=' && op != SD_OPERATOR_INVERT &&
                        sd_operators[op].precedence != SD_COMPARISON;
        lexer->next += augments;
        lexer->token.kind = augments ? SD_TOKEN_AUGMENT : SD_TOKEN_OPERATOR;
        lexer->op = (sd_operator)op;
        return true;
    }
    return false;
}

static surd_status fail_character(const sd_lexer *lexer) {
    const char *at = lexer->next;
    uint32_t code;
    if (*at == '^') return fail_token(lexer, "unexpected '^'; a power is written x ** y");
    if (!sd_utf8_decode(at, &code)) return fail_token(lexer, "the text is not UTF-8");
    if (code > ' ' && code < 0x7F)
        return sd_fail_at(lexer->source, lexer->token.place, SURD_E_SYNTAX, "unexpected '%c'", *at);
    return sd_fail_at(lexer->source, lexer->token.place, SURD_E_SYNTAX,
                      "unexpected character U+%04X; spaces, quotes and signs must be plain ASCII",
                      (unsigned)code);
}

static surd_status read_token(sd_lexer *lexer) {
    const char *at = lexer->next;
    if (sd_is_digit(at[0]) || (at[0] == '.' && sd_is_digit(at[1]))) return read_number(lexer);
    if (*at == '"' || *at == '\'') return read_string(lexer);
    if (name_character(at)) {
        read_word(lexer);
    } else if (strncmp(at, "...", 3) == 0) {
        lexer->next += 3;
        lexer->token.kind = SD_TOKEN_LITERAL;
        lexer->literal = (sd_object){.kind = SD_OBJECT_ELLIPSIS};
    } else if (!read_operator(lexer)) {
        if (!strchr("()[],:;.=", *at)) return fail_character(lexer);
        lexer->token.kind = (unsigned char)*lexer->next++;
        if (*at == '(' || *at == '[') lexer->open_brackets++;
        if ((*at == ')' || *at == ']') && lexer->open_brackets) lexer->open_brackets--;
    }
    return SURD_OK;
}

surd_status sd_lexer_advance(sd_lexer *lexer) {
    bool at_line_start = lexer->token.kind == SD_TOKEN_NEWLINE;
    if (at_line_start)
        start_line(lexer);
    else
        skip_space(lexer);
    const char *start = lexer->next;
    lexer->token = (sd_token){.place = place_of(lexer, start)};
    if (!*start || sd_is_line_break(*start)) {
        bool ends_line = !at_line_start && !lexer->open_brackets;
        lexer->token.kind = ends_line ? SD_TOKEN_NEWLINE : SD_TOKEN_END;
        return SURD_OK;
    }
    SD_TRY(read_token(lexer));
    lexer->token.length = (uint32_t)(lexer->next - start);
    return SURD_OK;
}

surd_status sd_lexer_start(sd_lexer *lexer, const sd_source_text *source, sd_arena *arena) {
    *lexer = (sd_lexer){.source = source, .arena = arena, .next = source->text, .line = 1};
    lexer->token.kind = SD_TOKEN_NEWLINE;
    return sd_lexer_advance(lexer);
}
