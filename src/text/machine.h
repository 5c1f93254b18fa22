/* The evaluator, which runs a script and so builds a graph. A function here reports a failure
 * without a place; the machine adds that of the instruction. */
#ifndef SD_TEXT_MACHINE_H
#define SD_TEXT_MACHINE_H

#include "text/script.h"

#include <surd/text.h>

struct surd_scope {
    surd_graph *graph;
    sd_script *latest;
    sd_arena arena;
    sd_table stems; /* of the names of state */
};

/* Where a program first used an input that was left out. */
typedef struct sd_missing {
    const sd_script *script;
    const char *name;
    sd_place place;
} sd_missing;

/* The program, or a call in progress. */
typedef struct {
    const char *function;
    const char *path; /* as in "block.0.dense.1", once it is needed */
    size_t loops;     /* in progress within it */
} sd_nesting;

typedef struct {
    surd_scope *scope;
    surd_graph *graph;
    sd_arena *arena;
    bool partial;
    size_t steps, items; /* spent so far */
    /* Where the machine is, for naming state. */
    SD_ARRAY(sd_nesting) nesting;
    const sd_script *running;
    size_t next;
} sd_evaluator;

/* The last `keyword_count` of the arguments have keywords. */
typedef struct {
    const sd_object *items;
    size_t count;
    const char *const *keywords;
    size_t keyword_count;
} sd_arguments;

enum { SD_MAX_BUILTIN_PARAMETERS = 3 };

typedef struct sd_builtin {
    const char *name;
    /* `args` has an object for each parameter; it is unset if that was not given. */
    surd_status (*call)(sd_evaluator *evaluator, const sd_object *args, sd_object *result);
    size_t required, count;
    const char *parameters[SD_MAX_BUILTIN_PARAMETERS];
} sd_builtin;

/* machine.c */
surd_status sd_run_script(sd_evaluator *evaluator, sd_script *script);

/* names.c */
/* Looks up a name that `script` has not bound. Unset if it is unknown. */
sd_object sd_outer_name(const sd_evaluator *evaluator, const sd_script *script, const char *name);
/* Any named value of the scope, as value("name") finds it. Unset if there is none. */
sd_object sd_named_value(const surd_scope *scope, const char *name);
/* These suggest a near name, if there is one. */
surd_status sd_fail_unknown_name(const surd_scope *scope, const char *name);
surd_status sd_fail_unknown_function(const surd_scope *scope, const char *name);
/* Records what a script returns. `flags` are those of SD_DO_FINISH. */
surd_status sd_record_returned(sd_script *script, const sd_object *object, unsigned flags);

/* sequence.c */
surd_status sd_spend_steps(sd_evaluator *evaluator, size_t steps);
/* For a name or a string that is about to be copied or gone through. */
surd_status sd_spend_on_text(sd_evaluator *evaluator, const char *text);
/* The caller fills in the items, and then seals it. */
sd_sequence *sd_sequence_new(sd_evaluator *evaluator, sd_integer count);
surd_status sd_sequence_seal(sd_sequence *sequence, sd_object_kind kind, sd_object *result);
surd_status sd_sequence_of(sd_evaluator *evaluator, sd_object_kind kind, const sd_object *items,
                           size_t count, sd_object *result);
/* The items of a tuple or list, or the rows of a tensor. */
surd_status sd_items_of(sd_evaluator *evaluator, const sd_object *object,
                        const sd_sequence **items);
surd_status sd_sequence_index(sd_evaluator *evaluator, const sd_object *sequence,
                              const sd_object *index, sd_object *result);
/* The items of `a` and then those of `b`, which may be NULL, `times` over. */
surd_status sd_sequence_join(sd_evaluator *evaluator, const sd_object *a, const sd_object *b,
                             sd_integer times, sd_object *result);
/* How many of start, start + step, ... come before `stop`. */
sd_integer sd_range_length(sd_integer start, sd_integer stop, sd_integer step);

/* array.c */
/* A constant from a numeric object. With `dtype` NULL it is chosen as NumPy does. */
surd_status sd_array_from(surd_graph *graph, const sd_object *object, const surd_dtype *dtype,
                          sd_object *result);
/* A plain number as the table of operators takes it. */
surd_status sd_number_arg(const sd_object *number, surd_arg *arg);

/* operations.c */
/* Reports that `wanted`, as in "a tensor", was expected in place of the object. */
surd_status sd_fail_kind(const char *call, const char *wanted, const sd_object *object);
surd_status sd_eval_apply(sd_evaluator *evaluator, const char *name, const sd_arguments *arguments,
                          sd_object *result);
surd_status sd_eval_apply_pair(sd_evaluator *evaluator, const char *name, sd_object a, sd_object b,
                               sd_object *result);
surd_status sd_eval_unary(sd_evaluator *evaluator, sd_operator op, const sd_object *x,
                          sd_object *result);
surd_status sd_eval_binary(sd_evaluator *evaluator, sd_operator op, sd_object a, sd_object b,
                           sd_object *result);
surd_status sd_eval_index(sd_evaluator *evaluator, const sd_object *x, const sd_object *index,
                          sd_object *result);
surd_status sd_eval_attribute(sd_evaluator *evaluator, const sd_object *x, const char *name,
                              sd_object *result);
/* A plain integer if the extent is known, else a symbolic one. */
surd_status sd_extent(surd_value *tensor, int axis, sd_object *result);

/* builtins.c */
/* A constant, dtype, built-in function or operator of the table. Unset if there is none. */
sd_object sd_builtin_name(const char *name);
/* A string, or the name of a dtype, which may be Python's float or int. NULL for anything else. */
const char *sd_object_text(const sd_object *object);
/* Matches arguments to parameters, leaving in `bound`, which starts unset, those given. */
surd_status sd_bind_arguments(const char *call, const char *const *parameters, size_t count,
                              size_t required, const sd_arguments *arguments, sd_object *bound);
/* Calls anything but a function of the user's. */
surd_status sd_eval_call(sd_evaluator *evaluator, const sd_object *callee,
                         const sd_arguments *arguments, sd_object *result);
/* The first of the arguments is the object whose method it is. */
surd_status sd_eval_call_method(sd_evaluator *evaluator, const char *name,
                                const sd_arguments *arguments, sd_object *result);

#endif
