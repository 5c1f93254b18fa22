/* Dispatcher: finds the program for a call's arguments. One walk over them gives the key of the
 * cache, and the arrays to bind. It visits leaves in the order of surd._tree. */
#include "native.h"

#include <string.h>

/* Which Python numbers are inputs of the program; the others are a part of the key. */
enum { TRACES_FLOATS = 1, TRACES_INTEGERS = 2 };

typedef struct {
    PyObject base;
    PyObject *programs;                        /* a dict, by key */
    PyObject *static_positions, *static_names; /* frozensets */
    int traced_numbers;
    Py_ssize_t ignored; /* how many leading arguments are the same in every call */
} dispatcher;

enum { FEW_LEAVES = 12, FEW_TOKENS = 96 };

typedef struct {
    dispatcher *function;
    int64_t *tokens; /* the structure, dtypes and shapes */
    Py_ssize_t token_count, token_capacity;
    leaf *leaves;
    Py_ssize_t leaf_count, leaf_capacity, position;
    PyObject *objects; /* the rest of the key; NULL or a list */
    bool has_no_key;
    int64_t few_tokens[FEW_TOKENS];
    leaf few_leaves[FEW_LEAVES];
} walk;

typedef enum { NONE, TUPLE, LIST, DICT, SUBCLASS, ARRAY, NUMBER, STATIC_FLOAT, STATIC } token_kind;

/* Doubles an array that starts out as `few`. */
static void *grow(void *items, const void *few, Py_ssize_t *capacity, size_t size) {
    void *grown = PyMem_Calloc(2 * (size_t)*capacity, size);
    if (!grown) return PyErr_NoMemory();
    memcpy(grown, items, (size_t)*capacity * size);
    if (items != few) PyMem_Free(items);
    *capacity *= 2;
    return grown;
}

static bool add_number(walk *w, int64_t number) {
    if (w->token_count == w->token_capacity) {
        int64_t *grown = grow(w->tokens, w->few_tokens, &w->token_capacity, sizeof *grown);
        if (!grown) return false;
        w->tokens = grown;
    }
    w->tokens[w->token_count++] = number;
    return true;
}

static bool add_token(walk *w, token_kind kind, int64_t detail) {
    return add_number(w, detail * 16 + kind);
}

static bool add_object(walk *w, PyObject *object) {
    if (!w->objects) w->objects = PyList_New(0);
    return w->objects && PyList_Append(w->objects, object) == 0;
}

/* Room for a leaf, which counts once add_leaf is called. */
static leaf *next_leaf(walk *w) {
    if (w->leaf_count == w->leaf_capacity) {
        leaf *grown = grow(w->leaves, w->few_leaves, &w->leaf_capacity, sizeof *grown);
        if (!grown) return NULL;
        w->leaves = grown;
    }
    return &w->leaves[w->leaf_count];
}

static bool add_leaf(walk *w, PyObject *owner) {
    leaf *added = &w->leaves[w->leaf_count++];
    const view *v = &added->elements;
    added->owner = Py_XNewRef(owner);
    added->position = w->position++;
    bool is_elsewhere = v->device != state.cpu;
    if (!add_token(w, owner ? ARRAY : NUMBER, (v->dtype * 16 + v->rank) * 2 + is_elsewhere))
        return false;
    for (int i = 0; i < v->rank; i++)
        if (!add_number(w, v->shape[i])) return false;
    return !is_elsewhere || add_number(w, (int64_t)(intptr_t)v->device);
}

/* The type tells 1 from True, and a float's bits tell 0.0 from -0.0. */
static bool add_static(walk *w, PyObject *object) {
    w->position++;
    if (!PyFloat_CheckExact(object))
        return add_token(w, STATIC, 0) && add_object(w, (PyObject *)Py_TYPE(object)) &&
               add_object(w, object);
    double real = PyFloat_AsDouble(object);
    int64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return add_token(w, STATIC_FLOAT, 0) && add_number(w, bits);
}

static bool read_integer(PyObject *object, leaf *out) {
    int overflow;
    out->elements.dtype = SURD_I64;
    out->number.integer = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (!overflow) return true;
    out->elements.dtype = SURD_U64;
    out->number.unsigned_integer = PyLong_AsUnsignedLongLong(object);
    if (!PyErr_Occurred()) return true;
    PyErr_SetString(PyExc_OverflowError, "an integer argument does not fit in 64 bits");
    return false;
}

static bool walk_number(walk *w, PyObject *object) {
    bool is_float = PyFloat_CheckExact(object);
    if (!(w->function->traced_numbers & (is_float ? TRACES_FLOATS : TRACES_INTEGERS)))
        return add_static(w, object);
    leaf *number = next_leaf(w);
    if (!number) return false;
    number->elements = (view){.device = state.cpu, .dtype = is_float ? SURD_F64 : SURD_BOOL};
    if (is_float)
        number->number.real = PyFloat_AsDouble(object);
    else if (PyBool_Check(object))
        number->number.flag = object == Py_True;
    else if (!read_integer(object, number))
        return false;
    return add_leaf(w, NULL);
}

/* 1 if it was an array that can be used where it lies, 0 if not, -1 on failure. */
static int try_array(walk *w, PyObject *object) {
    leaf *array = next_leaf(w);
    int found = array ? view_of(object, &array->elements) : -1;
    return found > 0 && !add_leaf(w, object) ? -1 : found;
}

/* Python decides: it gives an array, None for a static value, or NotImplemented for a value that
 * no key can stand for. */
static bool walk_other(walk *w, PyObject *object, bool is_static) {
    PyObject *array = PyObject_CallMethodObjArgs((PyObject *)w->function, state.convert_name,
                                                 object, is_static ? Py_True : Py_False, NULL);
    if (!array) return false;
    w->has_no_key |= array == Py_NotImplemented;
    int found = array == Py_None || array == Py_NotImplemented ? (add_static(w, object) ? 1 : -1)
                                                               : try_array(w, array);
    if (found == 0) PyErr_Format(PyExc_TypeError, "cannot bind %R", array);
    Py_DECREF(array);
    return found > 0;
}

static bool walk_tree(walk *w, PyObject *object, bool is_static);

static bool walk_sequence(walk *w, PyObject *sequence, bool is_static) {
    bool is_tuple = PyTuple_Check(sequence);
    Py_ssize_t count = (is_tuple ? PyTuple_Size : PyList_Size)(sequence);
    bool is_done = add_token(w, is_tuple ? TUPLE : LIST, count);
    for (Py_ssize_t i = 0; is_done && i < count; i++) {
        PyObject *item = Py_XNewRef((is_tuple ? PyTuple_GetItem : PyList_GetItem)(sequence, i));
        is_done = item && walk_tree(w, item, is_static);
        Py_XDECREF(item);
    }
    return is_done;
}

/* 1, 1.0 and True are equal, but the function may give its keys back. */
static bool add_key(walk *w, PyObject *key) {
    return (PyUnicode_CheckExact(key) || add_object(w, (PyObject *)Py_TYPE(key))) &&
           add_object(w, key);
}

/* The values whose keys are in `static_keys`, unless that is NULL, are static too. */
static bool walk_dict(walk *w, PyObject *dict, bool is_static, PyObject *static_keys) {
    bool is_done = add_token(w, DICT, PyDict_Size(dict));
    PyObject *key, *value;
    for (Py_ssize_t at = 0; is_done && PyDict_Next(dict, &at, &key, &value);) {
        Py_INCREF(value);
        int is_named = static_keys ? PySet_Contains(static_keys, key) : 0;
        is_done = is_named >= 0 && add_key(w, key) && walk_tree(w, value, is_static || is_named);
        Py_DECREF(value);
    }
    return is_done;
}

static bool walk_container(walk *w, PyObject *object, bool is_static) {
    if (PyTuple_CheckExact(object) || PyList_CheckExact(object))
        return walk_sequence(w, object, is_static);
    if (PyDict_CheckExact(object)) return walk_dict(w, object, is_static, NULL);
    if (!add_token(w, SUBCLASS, 0) || !add_object(w, (PyObject *)Py_TYPE(object))) return false;
    /* A plain copy has the order that the subclass gives its items. */
    PyObject *plain = PyObject_CallFunctionObjArgs(
        (PyObject *)(PyDict_Check(object) ? &PyDict_Type : &PyTuple_Type), object, NULL);
    bool is_done = plain && walk_container(w, plain, is_static);
    Py_XDECREF(plain);
    return is_done;
}

static bool walk_tree(walk *w, PyObject *object, bool is_static) {
    int found = is_static ? 0 : try_array(w, object);
    if (found) return found > 0;
    if (object == Py_None) return add_token(w, NONE, 0);
    if (PyFloat_CheckExact(object) || PyLong_CheckExact(object) || PyBool_Check(object))
        return is_static ? add_static(w, object) : walk_number(w, object);
    if (PyUnicode_CheckExact(object)) return add_static(w, object);
    if (!PyTuple_Check(object) && !PyList_Check(object) && !PyDict_Check(object))
        return walk_other(w, object, is_static);
    if (Py_EnterRecursiveCall(" in the arguments of a compiled function") != 0) return false;
    bool is_done = walk_container(w, object, is_static);
    Py_LeaveRecursiveCall();
    return is_done;
}

static int has_position(PyObject *positions, Py_ssize_t position) {
    PyObject *number = PyLong_FromSsize_t(position);
    int found = number ? PySet_Contains(positions, number) : -1;
    Py_XDECREF(number);
    return found;
}

static bool walk_call(walk *w, PyObject *args, PyObject *kwargs) {
    const dispatcher *function = w->function;
    Py_ssize_t count = PyTuple_Size(args);
    bool has_statics = PySet_Size(function->static_positions) > 0;
    if (!add_token(w, TUPLE, count)) return false;
    for (Py_ssize_t i = function->ignored; i < count; i++) {
        int is_static = has_statics ? has_position(function->static_positions, i) : 0;
        if (has_statics && !is_static)
            is_static = has_position(function->static_positions, i - count);
        if (is_static < 0 || !walk_tree(w, PyTuple_GetItem(args, i), is_static)) return false;
    }
    return !kwargs || !PyDict_Size(kwargs) || walk_dict(w, kwargs, false, function->static_names);
}

static PyObject *key_of(walk *w) {
    if (w->has_no_key) Py_RETURN_NONE;
    PyObject *tokens = PyBytes_FromStringAndSize((const char *)w->tokens,
                                                 w->token_count * (Py_ssize_t)sizeof *w->tokens);
    if (!tokens || !w->objects) return tokens;
    PyObject *key = add_object(w, tokens) ? PyList_AsTuple(w->objects) : NULL;
    Py_DECREF(tokens);
    return key;
}

static PyObject *describe_leaves(const walk *w) {
    PyObject *list = PyList_New(w->leaf_count);
    for (Py_ssize_t i = 0; list && i < w->leaf_count; i++) {
        const leaf *at = &w->leaves[i];
        const view *v = &at->elements;
        PyObject *item =
            Py_BuildValue("niNsO", at->position, (int)v->dtype, shape_tuple(v->rank, v->shape),
                          surd_device_name(v->device), at->owner ? Py_False : Py_True);
        if (!item || PyList_SetItem(list, i, item) != 0) Py_CLEAR(list);
    }
    return list;
}

/* self.name(first, args, kwargs, last), where `kwargs` and `last` may be NULL. */
static PyObject *hand_over(PyObject *self, PyObject *name, PyObject *first, PyObject *args,
                           PyObject *kwargs, PyObject *last) {
    PyObject *dict = kwargs ? Py_NewRef(kwargs) : PyDict_New();
    PyObject *result =
        dict ? PyObject_CallMethodObjArgs(self, name, first, args, dict, last, NULL) : NULL;
    Py_XDECREF(dict);
    return result;
}

static PyObject *find_program(walk *w, PyObject *args, PyObject *kwargs) {
    PyObject *key = key_of(w);
    if (!key) return NULL;
    PyObject *program = Py_XNewRef(PyDict_GetItemWithError(w->function->programs, key));
    if (!program && !PyErr_Occurred()) {
        PyObject *leaves = describe_leaves(w);
        if (leaves)
            program =
                hand_over((PyObject *)w->function, state.compile_name, key, args, kwargs, leaves);
        Py_XDECREF(leaves);
    }
    Py_DECREF(key);
    return program;
}

/* `found` is a program, or a pair of one and its supply for this call. */
static PyObject *call_found(PyObject *found, walk *w) {
    PyObject *program = found, *supply = NULL;
    if (PyTuple_CheckExact(found) && !PyArg_ParseTuple(found, "OO", &program, &supply)) return NULL;
    return program_call(program, supply, w->leaves, w->leaf_count);
}

static PyObject *run_compiled(dispatcher *self, PyObject *args, PyObject *kwargs) {
    walk w; /* its arrays are left uninitialised, to save the time */
    w.function = self;
    w.tokens = w.few_tokens, w.token_capacity = FEW_TOKENS;
    w.leaves = w.few_leaves, w.leaf_capacity = FEW_LEAVES;
    w.token_count = w.leaf_count = w.position = 0;
    w.objects = NULL;
    w.has_no_key = false;
    PyObject *program = walk_call(&w, args, kwargs) ? find_program(&w, args, kwargs) : NULL;
    PyObject *result = program ? call_found(program, &w) : NULL;
    Py_XDECREF(program);
    Py_XDECREF(w.objects);
    for (Py_ssize_t i = 0; i < w.leaf_count; i++) Py_XDECREF(w.leaves[i].owner);
    if (w.tokens != w.few_tokens) PyMem_Free(w.tokens);
    if (w.leaves != w.few_leaves) PyMem_Free(w.leaves);
    return result;
}

static PyObject *dispatcher_call(PyObject *object, PyObject *args, PyObject *kwargs) {
    dispatcher *self = (dispatcher *)object;
    if (!self->programs) return PyErr_Format(PyExc_TypeError, "the function is not initialised");
    PyObject *trace = PyObject_GetAttr(state.thread, state.trace_name);
    if (!trace) return NULL;
    PyObject *result = trace == Py_None
                           ? run_compiled(self, args, kwargs)
                           : hand_over(object, state.inline_name, trace, args, kwargs, NULL);
    Py_DECREF(trace);
    return result;
}

static int dispatcher_clear(PyObject *object) {
    dispatcher *self = (dispatcher *)object;
    Py_CLEAR(self->programs);
    Py_CLEAR(self->static_positions);
    Py_CLEAR(self->static_names);
    return 0;
}

static int dispatcher_init(PyObject *object, PyObject *args, PyObject *kwargs) {
    (void)kwargs;
    dispatcher *self = (dispatcher *)object;
    PyObject *programs, *positions, *names;
    if (!PyArg_ParseTuple(args, "O!O!O!in", &PyDict_Type, &programs, &PyFrozenSet_Type, &positions,
                          &PyFrozenSet_Type, &names, &self->traced_numbers, &self->ignored))
        return -1;
    (void)dispatcher_clear(object);
    self->programs = Py_NewRef(programs);
    self->static_positions = Py_NewRef(positions);
    self->static_names = Py_NewRef(names);
    return 0;
}

static int dispatcher_traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(((dispatcher *)self)->programs);
    Py_VISIT(Py_TYPE(self));
    return 0;
}

static void dispatcher_dealloc(PyObject *self) {
    PyObject_GC_UnTrack(self);
    (void)dispatcher_clear(self);
    free_object(self);
}

static PyType_Slot dispatcher_slots[] = {
    SLOT(Py_tp_new, PyType_GenericNew),
    SLOT(Py_tp_init, dispatcher_init),
    SLOT(Py_tp_call, dispatcher_call),
    SLOT(Py_tp_traverse, dispatcher_traverse),
    SLOT(Py_tp_clear, dispatcher_clear),
    SLOT(Py_tp_dealloc, dispatcher_dealloc),
    {0},
};

PyType_Spec dispatcher_spec = {
    .name = "surd._native.Dispatcher",
    .basicsize = sizeof(dispatcher),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .slots = dispatcher_slots,
};
