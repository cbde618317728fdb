// Accepts a graph that `Schema.check` would accept, in one pass over it. See quick.py.
//
// It never says what is wrong with a graph: whatever it is not sure of, it leaves to that method.

#include "objects.h"

namespace gnnserve {
namespace {

// These two have no branch in their loops, and so run at memory speed.

bool are_finite(const View& view) {
  const float* values = view.data<float>();
  uint32_t carries = 0;
  for (Py_ssize_t at = 0, size = view.size(); at < size; ++at) {
    uint32_t bits;
    std::memcpy(&bits, values + at, sizeof bits);
    carries |= (bits & 0x7f800000) + 0x00800000;  // Only an exponent of all ones overflows.
  }
  return !(carries >> 31);
}

bool are_below(const View& view, uint64_t limit) {
  const int64_t* values = view.data<int64_t>();
  uint64_t signs = 0;
  for (Py_ssize_t at = 0, size = view.size(); at < size; ++at) {
    signs |= uint64_t(values[at]) | (limit - 1 - values[at]);
  }
  return !(signs >> 63);
}

// One input of the model, less its first axis, which counts nodes or edges.
struct Input {
  PyObject* name;
  bool whole, by_edge;
  std::vector<Py_ssize_t> row;
  std::vector<std::pair<Py_ssize_t, std::vector<int64_t>>> categories;  // Sorted, by column.

  bool has_shape(const View& view, Py_ssize_t rows) const {
    return view.rank() && view.shape()[0] == rows &&
           std::equal(row.begin(), row.end(), view.shape() + 1, view.shape() + view.rank());
  }

  bool has_values(const View& view) const {
    return whole ? has_categories<int64_t>(view) : are_finite(view) && has_categories<float>(view);
  }

  template <typename T>
  bool has_categories(const View& view) const {
    using Exact = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
    for (const auto& [column, allowed] : categories) {
      for (Py_ssize_t at = column; at < view.size(); at += row[0]) {
        const Exact value = view.data<T>()[at];
        if (!std::binary_search(allowed.begin(), allowed.end(), value)) return false;
      }
    }
    return true;
  }
};

struct Checker {
  Object arguments;  // It keeps alive every object that is pointed to below.
  PyObject *graph_type, *array_type, *convert, *ends_name;
  Py_ssize_t most_nodes;
  std::vector<Input> inputs;  // x comes first.

  // Puts the graph's attribute `name` in `arrays`, converted if it has to be, and opens it.
  bool take(PyObject* graph, PyObject* name, bool whole, PyObject* arrays, View& view) const {
    Object value(PyObject_GetAttr(graph, name));
    auto opens = [&] {
      return value && is_a(value.get(), array_type) && view.open(value.get(), whole);
    };
    if (value && !opens()) {
      value.reset(
          PyObject_CallFunctionObjArgs(convert, value.get(), whole ? Py_True : Py_False, nullptr));
      if (!opens()) return false;
    }
    return value && PyDict_SetItem(arrays, name, value.get()) == 0;
  }

  bool accepts(PyObject* graph, PyObject* arrays) const {
    View ends, view;
    if (!is_a(graph, graph_type) || !take(graph, ends_name, true, arrays, ends)) return false;
    if (ends.rank() != 2 || ends.shape()[0] != 2) return false;
    Py_ssize_t nodes = 0;
    for (const Input& input : inputs) {
      if (!take(graph, input.name, input.whole, arrays, view) || !view.rank()) return false;
      if (!nodes) nodes = view.shape()[0];
      if (!nodes || !input.has_shape(view, input.by_edge ? ends.shape()[1] : nodes)) return false;
      if (!over_values(view.size(), [&] { return input.has_values(view); })) return false;
    }
    return nodes <= most_nodes && over_values(ends.size(), [&] { return are_below(ends, nodes); });
  }

  static bool is_a(PyObject* object, PyObject* type) {
    return reinterpret_cast<PyObject*>(Py_TYPE(object)) == type;
  }
};

Checker* checker_in(PyObject* capsule) {
  return static_cast<Checker*>(PyCapsule_GetPointer(capsule, nullptr));
}

PyObject* check(PyObject* capsule, PyObject* graph) {
  Object arrays(PyDict_New());
  if (arrays && checker_in(capsule)->accepts(graph, arrays.get())) return arrays.release();
  return PyErr_Occurred() ? nullptr : Py_NewRef(Py_None);
}

template <typename T>
std::vector<T> numbers(PyObject* tuple) {
  std::vector<T> found;
  for (Py_ssize_t at = 0; at < PyTuple_Size(tuple); ++at) {
    found.push_back(PyLong_AsLongLong(PyTuple_GetItem(tuple, at)));
  }
  return found;
}

}  // namespace

// checker(Graph, ndarray, convert, "edge_index", most_nodes, inputs) -> check(graph)
//
// An input is (name, whole, by_edge, row, ((column, allowed), ...)). All sequences are tuples.
PyObject* checker(PyObject*, PyObject* arguments) {
  auto made = std::make_unique<Checker>();
  made->arguments.reset(Py_NewRef(arguments));
  PyObject *inputs, *row, *categories, *allowed;
  if (!PyArg_ParseTuple(arguments, "OOOUnO", &made->graph_type, &made->array_type, &made->convert,
                        &made->ends_name, &made->most_nodes, &inputs)) {
    return nullptr;
  }
  for (Py_ssize_t at = 0; at < PyTuple_Size(inputs); ++at) {
    Input& input = made->inputs.emplace_back();
    int whole, by_edge;
    if (!PyArg_ParseTuple(PyTuple_GetItem(inputs, at), "UppOO", &input.name, &whole, &by_edge, &row,
                          &categories)) {
      return nullptr;
    }
    input.whole = whole, input.by_edge = by_edge, input.row = numbers<Py_ssize_t>(row);
    for (Py_ssize_t number = 0, column; number < PyTuple_Size(categories); ++number) {
      if (!PyArg_ParseTuple(PyTuple_GetItem(categories, number), "nO", &column, &allowed))
        return nullptr;
      if (input.row.size() != 1 || column < 0 || column >= input.row[0]) {
        return PyErr_Format(PyExc_ValueError, "%U has no column %zd", input.name, column);
      }
      input.categories.emplace_back(column, numbers<int64_t>(allowed));
    }
  }
  if (PyErr_Occurred()) return nullptr;
  static PyMethodDef method{"check", check, METH_O, nullptr};
  const Object capsule(
      PyCapsule_New(made.release(), nullptr, [](PyObject* own) { delete checker_in(own); }));
  return capsule ? PyCFunction_NewEx(&method, capsule.get(), nullptr) : nullptr;
}

}  // namespace gnnserve
