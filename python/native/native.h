/* surd._native: the part of the package that a compiled call goes through. What happens once for
 * each trace is in Python, over ctypes. Unless it says otherwise, everything here needs the GIL,
 * and a function that fails has set an exception. */
#ifndef SURD_PYTHON_NATIVE_H
#define SURD_PYTHON_NATIVE_H

#include <Python.h>
#include <surd/program.h>

/* A slot's function as the `void *` that Python wants, which ISO C has no cast for. */
#define SLOT(id, function)                                                                         \
    { id, __extension__(void *)(function) }

/* What the package's Python modules provide, through `configure`. */
typedef struct {
    PyObject *error;      /* (status, message) -> an exception */
    PyObject *ndarray;    /* NumPy's */
    PyObject *codes;      /* {NumPy dtype: surd_dtype} */
    PyObject *array_type; /* surd.Array, which derives from Tensor */
    PyObject *unflatten;  /* (skeleton, leaves) -> a tree */
    PyObject *thread;     /* its attribute `trace` is None unless this thread is tracing */
    PyObject *dtype_name, *trace_name, *convert_name, *compile_name, *inline_name; /* attributes */
    surd_device *cpu;
} native_state;

extern native_state state;
extern PyTypeObject *tensor_type, *memory_type, *program_type;
extern PyType_Spec tensor_spec, memory_spec, program_spec, dispatcher_spec;

/* Raises the library's last error, and returns NULL. */
PyObject *raise_last_error(void);
/* The end of a heap type's tp_dealloc. */
void free_object(PyObject *object);

/* Elements in memory. */
typedef struct {
    surd_device *device;
    void *data;
    surd_dtype dtype;
    int rank;
    int64_t shape[SURD_MAX_RANK], strides[SURD_MAX_RANK];
} view;

/* Describes an ndarray or a Tensor. 1 if it can be used where it lies, 0 if not, -1 on failure. */
int view_of(PyObject *object, view *out);
void view_of_tensor(const surd_tensor *tensor, view *out);
/* A tensor that does not own the memory. It needs no GIL, and fails as the library does. */
surd_tensor *wrap_view(const view *elements);
PyObject *shape_tuple(int rank, const int64_t *shape);

/* Tensor, and Memory, which lends a dense host tensor's bytes to an ndarray. */
typedef struct {
    PyObject base;
    surd_tensor *tensor;
    bool is_recycled; /* nothing else refers to the tensor, so its memory may serve again */
} tensor_object;

/* Takes over the reference to `tensor`, even on failure. NULL raises the library's error. */
PyObject *tensor_adopt(PyTypeObject *type, surd_tensor *tensor);
/* A dense tensor with any contents, for all of `like` but its data and strides. */
PyObject *tensor_empty(PyTypeObject *type, const view *like);

PyObject *native_adopt(PyObject *module, PyObject *address);
PyObject *native_can_bind(PyObject *module, PyObject *array);
PyObject *native_wrap(PyObject *module, PyObject *array);
PyObject *native_from_capsule(PyObject *module, PyObject *capsule);

/* spares.c. The first gives NULL, which is no error, if there is none. */
surd_tensor *spare_take(const view *like);
void spare_keep(surd_tensor *tensor);
void spares_trim(size_t bytes);

/* An argument of a call that is an input of the program. */
typedef struct {
    view elements;
    PyObject *owner; /* NULL for a Python number, which is in `number` */
    union {
        bool flag;
        int64_t integer;
        uint64_t unsigned_integer;
        double real;
    } number;
    Py_ssize_t position; /* among all the leaves, static ones too */
} leaf;

/* Runs a Program, and gives the tree of its results. It may replace leaves by copies. `supply`,
 * unless it is NULL, stands in for the program's own. */
PyObject *program_call(PyObject *program, PyObject *supply, leaf *leaves, Py_ssize_t count);

#endif
