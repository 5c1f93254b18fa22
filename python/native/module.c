#include "native.h"

native_state state;
PyTypeObject *tensor_type, *memory_type, *program_type;

PyObject *raise_last_error(void) {
    PyObject *error =
        PyObject_CallFunction(state.error, "iy", (int)surd_last_status(), surd_last_error());
    if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return NULL;
}

void free_object(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    freefunc release = __extension__(freefunc) PyType_GetSlot(type, Py_tp_free);
    release(object);
    Py_DECREF(type);
}

static PyObject *configure(PyObject *module, PyObject *args) {
    (void)module;
    native_state given = state;
    if (!PyArg_ParseTuple(args, "OO!O!O!OO", &given.error, &PyType_Type, &given.ndarray,
                          &PyDict_Type, &given.codes, &PyType_Type, &given.array_type,
                          &given.unflatten, &given.thread))
        return NULL;
    Py_INCREF(args); /* they last as long as the process */
    state = given;
    Py_RETURN_NONE;
}

static PyObject *drop_spares(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    spares_trim(0);
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"configure", configure, METH_VARARGS, NULL},
    {"adopt", native_adopt, METH_O, NULL},
    {"can_bind", native_can_bind, METH_O, NULL},
    {"wrap", native_wrap, METH_O, NULL},
    {"from_capsule", native_from_capsule, METH_O, NULL},
    {"drop_spares", drop_spares, METH_NOARGS, NULL},
    {0},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "surd._native",
    .m_doc = "The path of a compiled call. _native.pyi describes it.",
    .m_size = -1,
    .m_methods = functions,
};

static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec) {
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
    return type && PyModule_AddType(module, type) == 0 ? type : NULL;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
    PyObject *module = PyModule_Create(&definition);
    (void)surd_device_find("cpu", &state.cpu);
    if (module && (state.dtype_name = PyUnicode_InternFromString("dtype")) &&
        (state.trace_name = PyUnicode_InternFromString("trace")) &&
        (state.convert_name = PyUnicode_InternFromString("_convert")) &&
        (state.compile_name = PyUnicode_InternFromString("_compile")) &&
        (state.inline_name = PyUnicode_InternFromString("_inline")) &&
        (tensor_type = add_type(module, &tensor_spec)) &&
        (memory_type = add_type(module, &memory_spec)) &&
        (program_type = add_type(module, &program_spec)) && add_type(module, &dispatcher_spec))
        return module;
    Py_XDECREF(module);
    return NULL;
}
