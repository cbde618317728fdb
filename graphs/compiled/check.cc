// Accepts a graph that `GraphCheck` would accept, in one pass over it. See quick.py.
//
// It never says what is wrong with a graph: whatever it is not sure of, it leaves to that class.

#include <map>
#include <string>

#include "input.h"
#include "objects.h"

namespace gnnserve {
namespace {

struct Checker {
  Object arguments;  // It keeps alive every object that is pointed to here and in `inputs`.
  PyObject* array_type;
  std::vector<int64_t> fixed_lengths;
  std::vector<size_t> node_slots;
  Py_ssize_t max_nodes;
  std::vector<Input> inputs;

  // Returns whether the dict `given` holds a good graph, and puts its arrays in `arrays`.
  bool accepts(PyObject* given, PyObject* arrays) const {
    Lengths lengths(fixed_lengths);
    std::vector<View> views(inputs.size());
    std::vector<size_t> present;
    present.reserve(inputs.size());
    for (size_t at = 0; at < inputs.size(); ++at) {
      const Input& input = inputs[at];
      PyObject* value = PyDict_GetItemWithError(given, input.name);
      if (!value && !input.is_required && !PyErr_Occurred()) continue;
      const Object array(value ? open(input, value, views[at]) : nullptr);
      if (!array || !input.has_lengths(views[at], lengths)) return false;
      if (input.is_required && PyDict_SetItem(arrays, input.name, array.get()) < 0) return false;
      present.push_back(at);
    }
    int64_t nodes = 0;
    for (const size_t slot : node_slots) nodes += lengths[slot];
    if (nodes > max_nodes || (nodes == 0 && !node_slots.empty())) return false;
    return std::all_of(present.begin(), present.end(), [&](size_t at) {
      const View& view = views[at];
      return over_values(view.size(), [&] { return inputs[at].has_values(view, lengths); });
    });
  }

  // Opens `value` in `view`, converted if it has to be. Returns a new reference to it, or null.
  PyObject* open(const Input& input, PyObject* value, View& view) const {
    const auto opens = [&](PyObject* array) {
      return array && reinterpret_cast<PyObject*>(Py_TYPE(array)) == array_type &&
             view.open(array) && view.type() == input.type &&
             size_t(view.rank()) == input.shape.size();
    };
    Object array(Py_NewRef(value));
    if (opens(array.get())) return array.release();
    array.reset(PyObject_CallFunctionObjArgs(input.convert, value, nullptr));
    return opens(array.get()) ? array.release() : nullptr;
  }
};

Checker* checker_in(PyObject* capsule) {
  return static_cast<Checker*>(PyCapsule_GetPointer(capsule, nullptr));
}

PyObject* check(PyObject* capsule, PyObject* given) {
  if (!PyDict_Check(given)) return PyErr_Format(PyExc_TypeError, "expected a dict");
  Object arrays(PyDict_New());
  if (arrays && checker_in(capsule)->accepts(given, arrays.get())) return arrays.release();
  return PyErr_Occurred() ? nullptr : Py_NewRef(Py_None);
}

std::vector<PyObject*> items(PyObject* tuple) {
  std::vector<PyObject*> found;
  for (Py_ssize_t at = 0; at < PyTuple_Size(tuple); ++at) {
    found.push_back(PyTuple_GetItem(tuple, at));
  }
  return found;
}

template <typename T>
std::vector<T> numbers(PyObject* tuple) {
  std::vector<T> found;
  for (PyObject* number : items(tuple)) found.push_back(PyLong_AsLongLong(number));
  return found;
}

// Fills `input` from the tuple that quick.py's `describe` makes. Returns false on an error.
bool read_input(PyObject* description, Input& input) {
  static const std::map<std::string, Role> kRoles{
      {"values", Role::kValues}, {"index", Role::kIndex}, {"offsets", Role::kOffsets},
      {"size", Role::kSize},     {"batch", Role::kBatch}, {"ptr", Role::kPtr},
      {"counts", Role::kCounts}};
  const char* role;
  int is_required, allow_nan;
  PyObject *shape, *targets, *categories, *limits;
  if (!PyArg_ParseTuple(description, "UOCnsppnOOOO", &input.name, &input.convert, &input.type.kind,
                        &input.type.bytes, &role, &is_required, &allow_nan, &input.columns, &shape,
                        &targets, &categories, &limits)) {
    return false;
  }
  input.role = kRoles.at(role);
  input.is_required = is_required;
  input.allow_nan = allow_nan;
  input.targets = numbers<size_t>(targets);
  for (PyObject* dimension : items(shape)) {
    Py_ssize_t slot, extra;
    if (!PyArg_ParseTuple(dimension, "nn", &slot, &extra)) return false;
    input.shape.push_back({size_t(slot), extra});
  }
  for (PyObject* entry : items(categories)) {
    Py_ssize_t column;
    PyObject* allowed;
    if (!PyArg_ParseTuple(entry, "nO", &column, &allowed)) return false;
    input.categories.emplace_back(column, numbers<int64_t>(allowed));
  }
  for (PyObject* entry : items(limits)) {
    Py_ssize_t column;
    long long size;
    if (!PyArg_ParseTuple(entry, "nL", &column, &size)) return false;
    input.limits.emplace_back(column, size);
  }
  return !PyErr_Occurred();
}

}  // namespace

// checker(ndarray, lengths, node_slots, max_nodes, inputs) -> check(given)
//
// All sequences are tuples. The inputs must have passed `TensorSpec.contradiction`.
PyObject* checker(PyObject*, PyObject* arguments) {
  auto made = std::make_unique<Checker>();
  made->arguments.reset(Py_NewRef(arguments));
  PyObject *lengths, *node_slots, *inputs;
  if (!PyArg_ParseTuple(arguments, "OOOnO", &made->array_type, &lengths, &node_slots,
                        &made->max_nodes, &inputs)) {
    return nullptr;
  }
  made->fixed_lengths = numbers<int64_t>(lengths);
  made->node_slots = numbers<size_t>(node_slots);
  for (PyObject* description : items(inputs)) {
    if (!read_input(description, made->inputs.emplace_back())) return nullptr;
  }
  if (PyErr_Occurred()) return nullptr;
  static PyMethodDef method{"check", check, METH_O, nullptr};
  const Object capsule(
      PyCapsule_New(made.release(), nullptr, [](PyObject* own) { delete checker_in(own); }));
  return capsule ? PyCFunction_NewEx(&method, capsule.get(), nullptr) : nullptr;
}

}  // namespace gnnserve
