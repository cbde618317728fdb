// Collects the fields of a `Graph`, as `Graph.to_record` does. See quick.py.

#include "objects.h"

namespace gnnserve {

// fields(object, names) -> a dict of the attributes in the tuple `names` that are not None
PyObject* fields(PyObject*, PyObject* arguments) {
  PyObject *object, *names;
  if (!PyArg_UnpackTuple(arguments, "fields", 2, 2, &object, &names)) return nullptr;
  const Py_ssize_t count = PyTuple_Size(names);
  if (count < 0) return nullptr;
  Object record(PyDict_New());
  for (Py_ssize_t at = 0; record && at < count; ++at) {
    PyObject* name = PyTuple_GetItem(names, at);
    const Object value(PyObject_GetAttr(object, name));
    if (!value) return nullptr;
    if (value.get() != Py_None && PyDict_SetItem(record.get(), name, value.get()) < 0) {
      return nullptr;
    }
  }
  return record.release();
}

}  // namespace gnnserve
