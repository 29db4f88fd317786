// Binary and Symbols, for Python.

#include "module.h"

static PyObject *
name_of(const Symbols *symbols, const Symbol *symbol)
{
    return PyUnicode_DecodeUTF8(symbols->text + symbol->name,
                                symbol->name_size, "backslashreplace");
}

static PyObject *
new_binary(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    int descriptor;
    if (!PyArg_ParseTuple(arguments, "i", &descriptor)) {
        return NULL;
    }
    BinaryObject *self = (BinaryObject *)type->tp_alloc(type, 0);
    if (self != NULL && !binary_open(&self->binary, descriptor)) {
        Py_CLEAR(self);
        PyErr_SetString(PyExc_ValueError, "not an ELF file for this machine");
    }
    return (PyObject *)self;
}

static void
free_binary(BinaryObject *self)
{
    binary_close(&self->binary);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *
read_symbols(BinaryObject *self, PyObject *file)
{
    int descriptor = PyObject_AsFileDescriptor(file);
    if (descriptor < 0) {
        return NULL;
    }
    binary_read_symbols(&self->binary, descriptor);
    Py_RETURN_NONE;
}

static PyObject *
build_id(BinaryObject *self, PyObject *ignored)
{
    Bytes id = binary_build_id(&self->binary);
    return PyBytes_FromStringAndSize((const char *)id.data,
                                     (Py_ssize_t)id.size);
}

static PyObject *
debug_link(BinaryObject *self, PyObject *ignored)
{
    const char *name = binary_debug_link(&self->binary);
    return PyUnicode_DecodeFSDefault(name ? name : "");
}

static PyObject *
function_at(BinaryObject *self, PyObject *arguments)
{
    unsigned long long offset;
    uint64_t address;
    if (!PyArg_ParseTuple(arguments, "K", &offset)) {
        return NULL;
    }
    const Symbol *symbol = binary_address(&self->binary, offset, &address)
                               ? symbols_find(&self->binary.symbols, address)
                               : NULL;
    return symbol ? name_of(&self->binary.symbols, symbol)
                  : Py_NewRef(Py_None);
}

static PyObject *
control_offset(BinaryObject *self, PyObject *ignored)
{
    const Binary *binary = &self->binary;
    for (size_t i = 0; binary->control != 0 && i < binary->segment_count;
         i++) {
        const GElf_Phdr *code = &binary->segments[i];
        if (code->p_flags & PF_X) {
            return PyLong_FromUnsignedLongLong(binary->control -
                                               code->p_vaddr + code->p_offset);
        }
    }
    Py_RETURN_NONE;
}

static PyObject *
lacks_frame_pointers(BinaryObject *self, PyObject *ignored)
{
    return PyBool_FromLong(binary_lacks_frame_pointers(&self->binary));
}

PyTypeObject BinaryType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "_perfprof.Binary",
    .tp_basicsize = sizeof(BinaryObject),
    .tp_new = new_binary,
    .tp_dealloc = (destructor)free_binary,
    .tp_methods = (PyMethodDef[]){METHOD(read_symbols, METH_O),
                                  METHOD(build_id, METH_NOARGS),
                                  METHOD(debug_link, METH_NOARGS),
                                  METHOD(function_at, METH_VARARGS),
                                  METHOD(control_offset, METH_NOARGS),
                                  METHOD(lacks_frame_pointers, METH_NOARGS),
                                  {0}},
};

typedef struct {
    PyObject_HEAD
    Symbols symbols;
} SymbolsObject;

static void
free_symbols(SymbolsObject *self)
{
    symbols_clear(&self->symbols);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *
feed(SymbolsObject *self, PyObject *arguments)
{
    int format;
    Py_buffer data;
    if (!PyArg_ParseTuple(arguments, "iy*", &format, &data)) {
        return NULL;
    }
    size_t taken = symbols_read(&self->symbols, format, bytes_of(&data));
    PyBuffer_Release(&data);
    return taken == SIZE_MAX ? PyErr_NoMemory() : PyLong_FromSize_t(taken);
}

static PyObject *
find(SymbolsObject *self, PyObject *arguments)
{
    unsigned long long address;
    if (!PyArg_ParseTuple(arguments, "K", &address)) {
        return NULL;
    }
    Symbols *symbols = &self->symbols;
    const Symbol *symbol = symbols_find(symbols, address);
    if (symbol == NULL) {
        Py_RETURN_NONE;
    }
    PyObject *name = name_of(symbols, symbol);
    bool is_python = symbol->name_size > 4 &&
                     memcmp(symbols->text + symbol->name, "py::", 4) == 0;
    const Symbol *first =
        is_python ? symbols_first_line(symbols, symbol) : NULL;
    return Py_BuildValue("(NKINI)", name, (unsigned long long)symbol->start,
                         symbol->line,
                         first ? name_of(symbols, first) : Py_NewRef(Py_None),
                         (first ? first : symbol)->line);
}

PyTypeObject SymbolsType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "_perfprof.Symbols",
    .tp_basicsize = sizeof(SymbolsObject),
    .tp_new = PyType_GenericNew,
    .tp_dealloc = (destructor)free_symbols,
    .tp_methods = (PyMethodDef[]){METHOD(feed, METH_VARARGS),
                                  METHOD(find, METH_VARARGS),
                                  {0}},
};
