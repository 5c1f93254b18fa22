/* Program: a compiled graph, with a run for each thread that is calling it. */
#include "native.h"

#include <string.h>
#include <time.h>

/* Giving up the GIL for less than this costs more than it gains: getting it back from a busy thread
 * takes 5 ms. */
enum { BRIEF_NANOSECONDS = 20000 };
/* A smaller result comes from NumPy's allocator, which is quicker for those. */
enum { LARGE_BYTES = 1 << 14 };

typedef struct {
    const char *name;
    view type;               /* an output's; its rank is -1 if only a run can tell its shape */
    PyObject *shape, *dtype; /* an output's, for NumPy; the dtype is None to get a surd.Array */
    PyObject *shape_and_dtype;
    bool is_large;
} port;

/* A run is bound to tensors that own nothing, so it keeps no argument and no result alive. Their
 * addresses are stale between calls, when nothing reads them. */
typedef struct runner {
    struct runner *next;
    surd_run *run;
    bool is_brief; /* its last execution was, and the next has the same plan */
    view bound[];  /* by port; rank -1 for nothing */
} runner;

typedef struct {
    PyObject base;
    surd_program *program;
    surd_device *device;
    PyObject *arguments; /* the constructor's; they own all that the rest borrows */
    PyObject *skeleton, *supply, *empty;
    port *ports;
    Py_ssize_t input_count, port_count;
    bool has_open_shapes;
    runner *idle;
    unsigned long long last_used;
} program_object;

static runner *take_runner(program_object *self) {
    runner *r = self->idle;
    if (r) {
        self->idle = r->next;
        return r;
    }
    r = PyMem_Calloc(1, sizeof *r + (size_t)self->port_count * sizeof *r->bound);
    if (!r) return (runner *)PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < self->port_count; i++) r->bound[i].rank = -1;
    r->run = surd_run_new(self->program);
    if (r->run) return r;
    PyMem_Free(r);
    return (runner *)raise_last_error();
}

static bool has_layout(const view *old, const view *elements) {
    if (old->rank != elements->rank || old->dtype != elements->dtype) return false;
    for (int i = 0; i < old->rank; i++)
        if (old->shape[i] != elements->shape[i] || old->strides[i] != elements->strides[i])
            return false;
    return true;
}

static bool bind(const program_object *self, runner *r, Py_ssize_t index, const view *elements) {
    view *old = &r->bound[index];
    if (!has_layout(old, elements))
        r->is_brief = false;
    else if (old->data == elements->data)
        return true;
    surd_tensor *tensor = wrap_view(elements);
    bool is_bound = tensor && (index < self->input_count ? surd_bind : surd_bind_output)(
                                  r->run, self->ports[index].name, tensor) == SURD_OK;
    surd_tensor_free(tensor);
    *old = *elements;
    if (is_bound) return true;
    old->rank = -1;
    return raise_last_error();
}

static bool move_to_device(surd_device *device, leaf *argument) {
    surd_tensor *from = wrap_view(&argument->elements);
    if (!from) return raise_last_error();
    argument->elements.device = device;
    PyObject *copy = tensor_empty(tensor_type, &argument->elements);
    surd_status status = SURD_OK;
    if (copy) {
        surd_tensor *to = ((tensor_object *)copy)->tensor;
        PyThreadState *thread = PyEval_SaveThread();
        status = surd_tensor_copy(to, from, NULL);
        PyEval_RestoreThread(thread);
        view_of_tensor(to, &argument->elements);
        if (status != SURD_OK) raise_last_error();
        Py_XDECREF(argument->owner);
        argument->owner = copy;
    }
    surd_tensor_free(from);
    return copy && status == SURD_OK;
}

static bool bind_inputs(const program_object *self, runner *r, Py_ssize_t first, leaf *leaves,
                        Py_ssize_t count) {
    for (Py_ssize_t i = 0; i < count; i++) {
        leaf *argument = &leaves[i];
        if (!argument->owner) argument->elements.data = &argument->number;
        if (argument->elements.device != self->device && !move_to_device(self->device, argument))
            return false;
        if (!bind(self, r, first + i, &argument->elements)) return false;
    }
    return true;
}

/* Binds the inputs that follow the arguments. Gives a list of what must outlast the execution. */
static PyObject *bind_supplied(const program_object *self, runner *r, PyObject *supply,
                               Py_ssize_t first) {
    PyObject *arrays = PyObject_CallNoArgs(supply ? supply : self->supply);
    for (Py_ssize_t i = first; arrays && i < self->input_count; i++) {
        leaf supplied = {.owner = Py_XNewRef(PyList_GetItem(arrays, i - first))};
        int found = supplied.owner ? view_of(supplied.owner, &supplied.elements) : -1;
        if (found == 0) PyErr_Format(PyExc_TypeError, "cannot bind %R", supplied.owner);
        if (found <= 0 || !bind_inputs(self, r, i, &supplied, 1) ||
            PyList_SetItem(arrays, i - first, Py_NewRef(supplied.owner)) != 0)
            Py_CLEAR(arrays);
        Py_XDECREF(supplied.owner);
    }
    return arrays;
}

static PyObject *new_result(const program_object *self, const port *output, void **data) {
    if (output->dtype != Py_None && !output->is_large) {
        PyObject *array = PyObject_CallObject(self->empty, output->shape_and_dtype);
        Py_buffer buffer;
        if (!array || PyObject_GetBuffer(array, &buffer, PyBUF_SIMPLE) != 0) {
            Py_XDECREF(array);
            return NULL;
        }
        *data = buffer.buf;
        PyBuffer_Release(&buffer);
        return array;
    }
    bool stays = output->dtype == Py_None;
    PyObject *memory =
        tensor_empty(stays ? (PyTypeObject *)state.array_type : memory_type, &output->type);
    if (memory) *data = surd_tensor_data(((tensor_object *)memory)->tensor);
    if (!memory || stays) return memory;
    PyObject *array =
        PyObject_CallFunctionObjArgs(state.ndarray, output->shape, output->dtype, memory, NULL);
    Py_DECREF(memory);
    return array;
}

static bool bind_outputs(const program_object *self, runner *r, PyObject *results) {
    for (Py_ssize_t i = self->input_count; i < self->port_count; i++) {
        view elements = self->ports[i].type;
        PyObject *result = elements.rank < 0 ? Py_NewRef(Py_None)
                                             : new_result(self, &self->ports[i], &elements.data);
        if (!result || PyTuple_SetItem(results, i - self->input_count, result) != 0) return false;
        if (elements.rank >= 0 && !bind(self, r, i, &elements)) return false;
    }
    return true;
}

/* The run leaves a result alone for as long as it is retained. */
static bool take_open_outputs(const program_object *self, runner *r, PyObject *results) {
    for (Py_ssize_t i = self->input_count; i < self->port_count; i++) {
        const port *output = &self->ports[i];
        if (output->type.rank >= 0) continue;
        surd_tensor *tensor = surd_tensor_retain(surd_result(r->run, output->name));
        bool stays = output->dtype == Py_None;
        PyObject *result =
            tensor_adopt(stays ? (PyTypeObject *)state.array_type : memory_type, tensor);
        if (result && !stays)
            result = PyObject_CallFunction(
                state.ndarray, "NON",
                shape_tuple(surd_tensor_rank(tensor), surd_tensor_shape(tensor)), output->dtype,
                result);
        if (!result || PyTuple_SetItem(results, i - self->input_count, result) != 0) return false;
    }
    return true;
}

static int64_t nanoseconds(void) {
    struct timespec now;
    (void)timespec_get(&now, TIME_UTC);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static bool execute(const program_object *self, runner *r) {
    PyThreadState *thread = r->is_brief ? NULL : PyEval_SaveThread();
    int64_t start = nanoseconds();
    surd_status status = surd_execute(r->run, NULL);
    r->is_brief = nanoseconds() - start < BRIEF_NANOSECONDS && !self->has_open_shapes;
    if (thread) PyEval_RestoreThread(thread);
    return status == SURD_OK || raise_last_error();
}

static PyObject *build_tree(PyObject *skeleton, PyObject *results);

static PyObject *build_sequence(PyObject *skeleton, PyObject *results) {
    bool is_tuple = PyTuple_CheckExact(skeleton);
    Py_ssize_t count = (is_tuple ? PyTuple_Size : PyList_Size)(skeleton);
    PyObject *tree = (is_tuple ? PyTuple_New : PyList_New)(count);
    for (Py_ssize_t i = 0; tree && i < count; i++) {
        PyObject *item =
            build_tree((is_tuple ? PyTuple_GetItem : PyList_GetItem)(skeleton, i), results);
        if (!item || (is_tuple ? PyTuple_SetItem : PyList_SetItem)(tree, i, item) != 0)
            Py_CLEAR(tree);
    }
    return tree;
}

static PyObject *build_dict(PyObject *skeleton, PyObject *results) {
    PyObject *tree = PyDict_New(), *key, *value;
    for (Py_ssize_t at = 0; tree && PyDict_Next(skeleton, &at, &key, &value);) {
        PyObject *item = build_tree(value, results);
        if (!item || PyDict_SetItem(tree, key, item) != 0) Py_CLEAR(tree);
        Py_XDECREF(item);
    }
    return tree;
}

/* Python's recursion built the skeleton, which bounds its depth. */
static PyObject *build_tree(PyObject *skeleton, PyObject *results) {
    if (PyLong_CheckExact(skeleton))
        return Py_XNewRef(PyTuple_GetItem(results, PyLong_AsSsize_t(skeleton)));
    if (PyTuple_CheckExact(skeleton) || PyList_CheckExact(skeleton))
        return build_sequence(skeleton, results);
    if (PyDict_CheckExact(skeleton)) return build_dict(skeleton, results);
    if (skeleton == Py_None) Py_RETURN_NONE;
    return PyObject_CallFunctionObjArgs(state.unflatten, skeleton, results, NULL);
}

PyObject *program_call(PyObject *program, PyObject *supply, leaf *leaves, Py_ssize_t count) {
    static unsigned long long calls;
    program_object *self = (program_object *)program;
    if (!PyObject_TypeCheck(program, program_type) || count > self->input_count)
        return PyErr_Format(PyExc_TypeError, "%R is no program for these arguments", program);
    self->last_used = ++calls;
    runner *r = take_runner(self);
    if (!r) return NULL;
    PyObject *supplied = NULL, *results = PyTuple_New(self->port_count - self->input_count);
    bool is_done =
        results && bind_inputs(self, r, 0, leaves, count) &&
        (count == self->input_count || (supplied = bind_supplied(self, r, supply, count))) &&
        bind_outputs(self, r, results) && execute(self, r) &&
        (!self->has_open_shapes || take_open_outputs(self, r, results));
    r->next = self->idle;
    self->idle = r;
    PyObject *tree = is_done ? build_tree(self->skeleton, results) : NULL;
    Py_XDECREF(supplied);
    Py_XDECREF(results);
    return tree;
}

static bool read_shape(port *output) {
    view *type = &output->type;
    Py_ssize_t rank = PyTuple_Size(output->shape);
    if (rank > SURD_MAX_RANK) PyErr_SetString(PyExc_ValueError, "too many axes");
    if (PyErr_Occurred()) return false;
    type->rank = (int)rank;
    int64_t count = 1;
    for (int i = type->rank - 1; i >= 0; i--) {
        type->shape[i] = PyLong_AsLongLong(PyTuple_GetItem(output->shape, i));
        type->strides[i] = count;
        count *= type->shape[i];
    }
    output->is_large = (size_t)count * surd_dtype_size(type->dtype) >= LARGE_BYTES;
    return !PyErr_Occurred();
}

static bool read_output(program_object *self, PyObject *description, port *output) {
    int code;
    if (!PyArg_ParseTuple(description, "siO", &output->name, &code, &output->shape_and_dtype) ||
        !PyArg_ParseTuple(output->shape_and_dtype, "OO", &output->shape, &output->dtype))
        return false;
    output->type = (view){.device = self->device, .dtype = (surd_dtype)code, .rank = -1};
    self->has_open_shapes |= output->shape == Py_None;
    return output->shape == Py_None || read_shape(output);
}

static bool read_ports(program_object *self, PyObject *inputs, PyObject *outputs) {
    self->input_count = PyTuple_Size(inputs);
    self->port_count = self->input_count + PyTuple_Size(outputs);
    self->ports = PyMem_Calloc((size_t)self->port_count + 1, sizeof *self->ports);
    if (!self->ports) return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < self->input_count; i++) {
        self->ports[i].name = PyUnicode_AsUTF8AndSize(PyTuple_GetItem(inputs, i), NULL);
        if (!self->ports[i].name) return false;
    }
    for (Py_ssize_t i = self->input_count; i < self->port_count; i++)
        if (!read_output(self, PyTuple_GetItem(outputs, i - self->input_count), &self->ports[i]))
            return false;
    return true;
}

static PyObject *program_new(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    (void)kwargs;
    program_object *self = (program_object *)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    PyObject *program, *device, *inputs, *outputs;
    self->arguments = Py_NewRef(args);
    if (PyArg_ParseTuple(args, "OOO!O!OOO", &program, &device, &PyTuple_Type, &inputs,
                         &PyTuple_Type, &outputs, &self->skeleton, &self->supply, &self->empty) &&
        (self->program = PyLong_AsVoidPtr(program)) && (self->device = PyLong_AsVoidPtr(device)) &&
        read_ports(self, inputs, outputs))
        return (PyObject *)self;
    Py_DECREF(self);
    return NULL;
}

static int program_traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(((program_object *)self)->arguments);
    Py_VISIT(Py_TYPE(self));
    return 0;
}

static void program_dealloc(PyObject *object) {
    program_object *self = (program_object *)object;
    PyObject_GC_UnTrack(object);
    for (runner *r = self->idle, *next; r; r = next) {
        next = r->next;
        surd_run_free(r->run);
        PyMem_Free(r);
    }
    surd_program_free(self->program);
    PyMem_Free(self->ports);
    Py_XDECREF(self->arguments);
    free_object(object);
}

static PyObject *program_last_used(PyObject *self, PyObject *unused) {
    (void)unused;
    return PyLong_FromUnsignedLongLong(((program_object *)self)->last_used);
}

static PyObject *program_run(PyObject *self, PyObject *supply) {
    return program_call(self, supply, NULL, 0);
}

static PyMethodDef program_methods[] = {
    {"last_used", program_last_used, METH_NOARGS, NULL}, {"run", program_run, METH_O, NULL}, {0}};

static PyType_Slot program_slots[] = {SLOT(Py_tp_new, program_new),
                                      SLOT(Py_tp_traverse, program_traverse),
                                      SLOT(Py_tp_dealloc, program_dealloc),
                                      {Py_tp_methods, program_methods},
                                      {0}};

PyType_Spec program_spec = {
    .name = "surd._native.Program",
    .basicsize = sizeof(program_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .slots = program_slots,
};
