/* The library's tensors as Python objects, and the other way round. */
#include "native.h"

#include <string.h>
#include <surd/dlpack.h>

static const char legacy_name[] = "dltensor", versioned_name[] = "dltensor_versioned";

/* How DLPack's versioned structure starts. */
struct DLManagedTensorVersioned {
    uint32_t major, minor;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
};

void view_of_tensor(const surd_tensor *tensor, view *out) {
    out->device = surd_tensor_device(tensor);
    out->data = surd_tensor_data(tensor);
    out->dtype = surd_tensor_dtype(tensor);
    out->rank = surd_tensor_rank(tensor);
    for (int i = 0; i < out->rank; i++) {
        out->shape[i] = surd_tensor_shape(tensor)[i];
        out->strides[i] = surd_tensor_strides(tensor)[i];
    }
}

static bool view_of_buffer(const Py_buffer *buffer, view *out) {
    if (buffer->ndim > SURD_MAX_RANK) return false;
    out->device = state.cpu;
    out->data = buffer->buf;
    out->rank = buffer->ndim;
    uintptr_t offsets = (uintptr_t)buffer->buf;
    for (int i = 0; i < out->rank; i++) {
        out->shape[i] = buffer->shape[i];
        out->strides[i] = buffer->strides[i] / buffer->itemsize;
        if (out->shape[i] > 1) offsets |= (uintptr_t)buffer->strides[i];
    }
    return (offsets & (uintptr_t)(buffer->itemsize - 1)) == 0 || buffer->len == 0;
}

/* The bits that any element has, among those from `axis` on. */
static uint64_t bits_of_bools(const view *v, const uint8_t *at, int axis) {
    if (axis == v->rank) return *at;
    int64_t stride = v->strides[axis], count = v->shape[axis], i = 0;
    uint64_t bits = 0, eight;
    if (stride == 0 && count > 1) count = 1;
    for (; axis == v->rank - 1 && stride == 1 && i + 8 <= count; i += 8) {
        memcpy(&eight, at + i, sizeof eight);
        bits |= eight;
    }
    for (; i < count; i++) bits |= bits_of_bools(v, at + i * stride, axis + 1);
    return bits;
}

/* To NumPy any byte but 0 is true, and Pillow's masks hold 255. The library needs 0 or 1. */
static bool has_plain_bools(const Py_buffer *buffer, const view *v) {
    const view flat = {.rank = 1, .shape = {buffer->len}, .strides = {1}};
    bool is_dense = PyBuffer_IsContiguous(buffer, 'A');
    return !(bits_of_bools(is_dense ? &flat : v, buffer->buf, 0) & ~UINT64_C(0x0101010101010101));
}

/* No format is asked for: it takes time, and bfloat16 has none. */
static int view_of_ndarray(PyObject *array, view *out) {
    PyObject *dtype = PyObject_GetAttr(array, state.dtype_name);
    PyObject *code = dtype ? PyDict_GetItemWithError(state.codes, dtype) : NULL;
    Py_XDECREF(dtype);
    if (!code) return PyErr_Occurred() ? -1 : 0;
    out->dtype = (surd_dtype)PyLong_AsLong(code);
    Py_buffer buffer;
    if (PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES) != 0) return -1;
    bool is_usable =
        view_of_buffer(&buffer, out) && (out->dtype != SURD_BOOL || has_plain_bools(&buffer, out));
    PyBuffer_Release(&buffer);
    return is_usable;
}

int view_of(PyObject *object, view *out) {
    if ((PyObject *)Py_TYPE(object) == state.ndarray) return view_of_ndarray(object, out);
    if (!PyObject_TypeCheck(object, tensor_type)) return 0;
    view_of_tensor(((tensor_object *)object)->tensor, out);
    return 1;
}

surd_tensor *wrap_view(const view *elements) {
    return surd_tensor_wrap(elements->device, elements->data, elements->dtype, elements->rank,
                            elements->shape, elements->strides);
}

PyObject *shape_tuple(int rank, const int64_t *shape) {
    PyObject *tuple = PyTuple_New(rank);
    for (int i = 0; tuple && i < rank; i++) {
        PyObject *extent = PyLong_FromLongLong(shape[i]);
        if (!extent || PyTuple_SetItem(tuple, i, extent) != 0) Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *tensor_adopt(PyTypeObject *type, surd_tensor *tensor) {
    if (!tensor) return raise_last_error();
    tensor_object *self = (tensor_object *)PyType_GenericAlloc(type, 0);
    if (self)
        self->tensor = tensor;
    else
        surd_tensor_free(tensor);
    return (PyObject *)self;
}

PyObject *tensor_empty(PyTypeObject *type, const view *like) {
    surd_tensor *tensor = spare_take(like);
    if (!tensor) tensor = surd_tensor_new(like->device, like->dtype, like->rank, like->shape);
    if (!tensor) {
        spares_trim(0);
        tensor = surd_tensor_new(like->device, like->dtype, like->rank, like->shape);
    }
    PyObject *self = tensor_adopt(type, tensor);
    if (self) ((tensor_object *)self)->is_recycled = true;
    return self;
}

static void tensor_dealloc(PyObject *object) {
    tensor_object *self = (tensor_object *)object;
    (self->is_recycled ? spare_keep : surd_tensor_free)(self->tensor);
    free_object(object);
}

PyObject *native_adopt(PyObject *module, PyObject *address) {
    (void)module;
    surd_tensor *tensor = PyLong_AsVoidPtr(address);
    return PyErr_Occurred() ? NULL : tensor_adopt((PyTypeObject *)state.array_type, tensor);
}

/* Any thread may drop the last reference to a tensor, even once Python has ended. */
static void release_owner(void *owner) {
    if (!Py_IsInitialized()) return;
    PyGILState_STATE gil = PyGILState_Ensure();
    Py_DECREF((PyObject *)owner);
    PyGILState_Release(gil);
}

PyObject *native_can_bind(PyObject *module, PyObject *array) {
    (void)module;
    view elements;
    int found = view_of(array, &elements);
    return found < 0 ? NULL : PyBool_FromLong(found);
}

PyObject *native_wrap(PyObject *module, PyObject *array) {
    (void)module;
    view elements;
    int found = view_of(array, &elements);
    if (found <= 0) return found ? NULL : PyErr_Format(PyExc_TypeError, "cannot wrap %R", array);
    surd_tensor *tensor = wrap_view(&elements);
    if (tensor) (void)surd_tensor_on_free(tensor, release_owner, Py_NewRef(array));
    return tensor_adopt((PyTypeObject *)state.array_type, tensor);
}

PyObject *native_from_capsule(PyObject *module, PyObject *capsule) {
    (void)module;
    bool is_versioned = PyCapsule_IsValid(capsule, versioned_name);
    void *managed = PyCapsule_GetPointer(capsule, is_versioned ? versioned_name : legacy_name);
    if (!managed) return NULL;
    surd_tensor *tensor = is_versioned ? surd_tensor_from_dlpack_versioned(managed)
                                       : surd_tensor_from_dlpack(managed);
    if (tensor)
        (void)PyCapsule_SetName(capsule,
                                is_versioned ? "used_dltensor_versioned" : "used_dltensor");
    return tensor_adopt((PyTypeObject *)state.array_type, tensor);
}

/* Whoever gets the tensor may retain it. */
static surd_tensor *share(PyObject *object) {
    tensor_object *self = (tensor_object *)object;
    self->is_recycled = false;
    return self->tensor;
}

/* The structure is opaque here, so the library is the one to call its deleter. */
static void delete_legacy(struct DLManagedTensor *managed) {
    surd_tensor_free(surd_tensor_from_dlpack(managed));
}

/* Whoever has used the capsule has renamed it. */
static void delete_capsule(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, legacy_name)) {
        delete_legacy(PyCapsule_GetPointer(capsule, legacy_name));
    } else if (PyCapsule_IsValid(capsule, versioned_name)) {
        struct DLManagedTensorVersioned *managed = PyCapsule_GetPointer(capsule, versioned_name);
        managed->deleter(managed);
    }
}

static PyObject *tensor_legacy_capsule(PyObject *self, PyObject *unused) {
    (void)unused;
    struct DLManagedTensor *managed = surd_tensor_to_dlpack(share(self));
    if (!managed) return raise_last_error();
    PyObject *capsule = PyCapsule_New(managed, legacy_name, delete_capsule);
    if (!capsule) delete_legacy(managed);
    return capsule;
}

static PyObject *tensor_capsule(PyObject *self, PyObject *flags) {
    uint64_t added = PyLong_AsUnsignedLongLong(flags);
    if (PyErr_Occurred()) return NULL;
    struct DLManagedTensorVersioned *managed = surd_tensor_to_dlpack_versioned(share(self));
    if (!managed) return raise_last_error();
    managed->flags |= added;
    PyObject *capsule = PyCapsule_New(managed, versioned_name, delete_capsule);
    if (!capsule) managed->deleter(managed);
    return capsule;
}

static PyObject *tensor_address(PyObject *self, PyObject *unused) {
    (void)unused;
    return PyLong_FromVoidPtr(share(self));
}

static PyObject *tensor_describe(PyObject *self, PyObject *unused) {
    (void)unused;
    view v;
    view_of_tensor(((tensor_object *)self)->tensor, &v);
    return Py_BuildValue("iNsNN", (int)v.dtype, shape_tuple(v.rank, v.shape),
                         surd_device_name(v.device), PyLong_FromVoidPtr(v.data),
                         shape_tuple(v.rank, v.strides));
}

static PyMethodDef tensor_methods[] = {
    {"_capsule", tensor_capsule, METH_O, NULL},
    {"_legacy_capsule", tensor_legacy_capsule, METH_NOARGS, NULL},
    {"_address", tensor_address, METH_NOARGS, NULL},
    {"_describe", tensor_describe, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot tensor_slots[] = {
    SLOT(Py_tp_dealloc, tensor_dealloc), {Py_tp_methods, tensor_methods}, {0}};

PyType_Spec tensor_spec = {
    .name = "surd._native.Tensor",
    .basicsize = sizeof(tensor_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = tensor_slots,
};

static int memory_buffer(PyObject *self, Py_buffer *buffer, int flags) {
    const surd_tensor *tensor = ((tensor_object *)self)->tensor;
    Py_ssize_t size = (Py_ssize_t)surd_dtype_size(surd_tensor_dtype(tensor));
    return PyBuffer_FillInfo(buffer, self, surd_tensor_data(tensor),
                             surd_tensor_count(tensor) * size, 0, flags);
}

static PyType_Slot memory_slots[] = {
    SLOT(Py_tp_dealloc, tensor_dealloc), SLOT(Py_bf_getbuffer, memory_buffer), {0}};

PyType_Spec memory_spec = {
    .name = "surd._native.Memory",
    .basicsize = sizeof(tensor_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = memory_slots,
};
