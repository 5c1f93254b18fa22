/* A parsed program: postfix instructions for a stack machine. Being flat, a program of any length
 * runs without recursion. */
#ifndef SD_TEXT_SCRIPT_H
#define SD_TEXT_SCRIPT_H

#include "base/table.h"
#include "text/object.h"
#include "text/source.h"

/* A name that occurs in a script, and what it is bound to. Each binding may be unset. */
typedef struct {
    const char *name;
    sd_object global;
    sd_object outer;    /* what the name means outside the script, once looked up */
    sd_object returned; /* set if the script returned a value under this name */
    sd_object local;
    size_t local_depth; /* the depth of the call that bound `local` */
} sd_symbol;

typedef struct sd_function {
    const char *name;
    struct sd_script *script;
    size_t entry;
    size_t count, required;
    sd_symbol **parameters;
    const char **parameter_names;
    sd_object *defaults; /* one for each parameter; unset for those required */
    bool running;
} sd_function;

/* A call's last `count` arguments have these names. */
typedef struct {
    const char *method; /* of SD_DO_METHOD */
    size_t count;
    const char *names[];
} sd_call_site;

typedef enum {
    SD_DO_LITERAL,
    SD_DO_LOAD,
    SD_DO_LOAD_CALLEE, /* a name that is about to be called */
    SD_DO_STORE,
    SD_DO_COPY,
    SD_DO_DROP,
    SD_DO_UNARY,
    SD_DO_BINARY,
    SD_DO_TUPLE, /* these three gather `count` objects */
    SD_DO_LIST,
    SD_DO_SLICE,
    SD_DO_UNPACK, /* leaves `count` items, the last on top */
    SD_DO_INDEX,
    SD_DO_ATTRIBUTE,
    SD_DO_CALL, /* the callee lies under `count` arguments */
    SD_DO_METHOD,
    SD_DO_DEFINE, /* takes the defaults, leaves the function and goes to `count` */
    SD_DO_RETURN,
    SD_DO_LOOP, /* leaves a sequence and a position in it */
    SD_DO_NEXT, /* leaves the next item, or drops those two and goes to `count` */
    SD_DO_JUMP,
    SD_DO_FINISH /* takes what the program returns; `count` is a sum of the flags below */
} sd_action;

enum {
    SD_FINISH_NAMED = 1,  /* a lone variable keeps its name */
    SD_FINISH_SEVERAL = 2 /* written as a tuple or list, whose variables keep their names */
};

typedef struct {
    sd_action action;
    uint32_t count;
    sd_place place;
    union {
        const sd_object *literal;
        sd_symbol *symbol;
        sd_operator op;
        const sd_call_site *site;
        sd_function *function;
    } as;
} sd_instruction;

typedef struct sd_script {
    struct sd_script *earlier; /* the script that this one continues */
    sd_source_text source;
    sd_arena arena;
    sd_table symbols;
    SD_ARRAY(sd_instruction) code;
    SD_ARRAY(const char *) returned;
} sd_script;

/* Copies the text. */
sd_script *sd_script_new(const char *text, const char *origin);
void sd_script_free(sd_script *script);
/* Finds or adds a symbol. */
sd_symbol *sd_script_symbol(sd_script *script, const char *name, size_t length);
/* NULL, which is no error, if the script has no such name. */
sd_symbol *sd_script_find(const sd_script *script, const char *name);
/* Fills in `code`. */
surd_status sd_script_parse(sd_script *script);

#endif
