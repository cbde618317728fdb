// Copies one array of each graph into the merged one, in one pass. See quick.py.

#include "objects.h"

namespace gnnserve {
namespace {

// Whether `part` is shaped like `merged`, but for the length of one axis.
bool fits(const View& part, const View& merged, int axis) {
  if (part.rank() != merged.rank()) return false;
  for (int at = 0; at < part.rank(); ++at) {
    if (at != axis && part.shape()[at] != merged.shape()[at]) return false;
  }
  return true;
}

void append_rows(const View& part, const View& merged, Py_ssize_t filled) {
  const Py_ssize_t row = merged.bytes() / std::max<Py_ssize_t>(merged.shape()[0], 1);
  std::copy_n(part.data<char>(), part.bytes(), merged.data<char>() + filled * row);
}

void append_ends(const View& part, const View& merged, Py_ssize_t filled, uint64_t first_node) {
  const Py_ssize_t edges = part.shape()[1];
  for (Py_ssize_t end = 0; end < part.shape()[0]; ++end) {
    const uint64_t* from = part.data<uint64_t>() + end * edges;
    uint64_t* to = merged.data<uint64_t>() + end * merged.shape()[1] + filled;
    for (Py_ssize_t at = 0; at < edges; ++at) to[at] = from[at] + first_node;
  }
}

}  // namespace

// merge(graphs, name, merged, first_nodes) -> whether it could fill `merged`
//
// `graphs` is a list of dicts. With `first_nodes`, a list, the arrays are node indices: they go
// side by side, each shifted by its graph's first node. With None, they go one under another.
PyObject* merge(PyObject*, PyObject* arguments) {
  PyObject *graphs, *name, *array, *first_nodes;
  if (!PyArg_ParseTuple(arguments, "O!UOO", &PyList_Type, &graphs, &name, &array, &first_nodes)) {
    return nullptr;
  }
  View merged, part;
  const int axis = first_nodes != Py_None;
  const bool whole = merged.open(array, true);
  if (!(whole || (!axis && merged.open(array, false))) ||
      (axis ? merged.rank() != 2 : !merged.rank()))
    Py_RETURN_FALSE;
  Py_ssize_t filled = 0;
  for (Py_ssize_t number = 0; number < PyList_Size(graphs); ++number) {
    const Object own(PyObject_GetItem(PyList_GetItem(graphs, number), name));
    if (!own) return nullptr;
    if (!part.open(own.get(), whole) || !fits(part, merged, axis) ||
        part.shape()[axis] > merged.shape()[axis] - filled) {
      Py_RETURN_FALSE;
    }
    if (axis) {
      const Object first(PySequence_GetItem(first_nodes, number));
      const int64_t shift = first ? PyLong_AsLongLong(first.get()) : 0;
      if (PyErr_Occurred()) return nullptr;
      append_ends(part, merged, filled, shift);
    } else {
      over_values(part.size(), [&] { append_rows(part, merged, filled); });
    }
    filled += part.shape()[axis];
  }
  return PyBool_FromLong(filled == merged.shape()[axis]);
}

}  // namespace gnnserve
