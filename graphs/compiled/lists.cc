// Reads nested Python lists, as parsed JSON holds them, straight into an array. See quick.py.

#include <cmath>
#include <limits>
#include <type_traits>

#include "objects.h"

namespace gnnserve {
namespace {

constexpr size_t kMaxRank = 8;
constexpr long long kMaxExactInteger = 1LL << 53;  // A double holds every integer up to this.

// Returns whether the lists in `value` have `shape`. The values in the innermost are not read.
bool has_shape(PyObject* value, const Py_ssize_t* shape, size_t rank) {
  if (!PyList_CheckExact(value) || PyList_Size(value) != shape[0]) return false;
  for (Py_ssize_t at = 0; rank > 1 && at < shape[0]; ++at) {
    if (!has_shape(PyList_GetItem(value, at), shape + 1, rank - 1)) return false;
  }
  return true;
}

// Reads one value, and returns false for any that needs a closer look.
template <typename T>
bool read(PyObject* value, bool allow_nan, T& out) {
  if constexpr (std::is_same_v<T, bool>) {
    out = value == Py_True;
    return out || value == Py_False;
  } else if (PyLong_CheckExact(value)) {
    int overflow;
    const long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
    out = T(number);
    if constexpr (std::is_integral_v<T>) return !overflow && out == number;
    return !overflow && -kMaxExactInteger <= number && number <= kMaxExactInteger;
  } else if constexpr (std::is_floating_point_v<T>) {
    if (!PyFloat_CheckExact(value)) {
      out = std::numeric_limits<T>::quiet_NaN();
      return allow_nan && value == Py_None;
    }
    const double number = PyFloat_AsDouble(value);
    if (std::abs(number) > std::numeric_limits<T>::max()) return false;
    out = T(number);
    return true;
  }
  return false;
}

// Writes the values in `value` from `out` on, and moves `out` past them.
template <typename T>
bool read_all(PyObject* value, const Py_ssize_t* shape, int rank, bool allow_nan, T*& out) {
  if (rank == 0) return read(value, allow_nan, *out++);
  if (!PyList_CheckExact(value) || PyList_Size(value) != shape[0]) return false;
  for (Py_ssize_t at = 0; at < shape[0]; ++at) {
    PyObject* item = PyList_GetItem(value, at);
    const bool is_read = rank == 1 ? read(item, allow_nan, *out++)
                                   : read_all(item, shape + 1, rank - 1, allow_nan, out);
    if (!is_read) return false;
  }
  return true;
}

template <typename T>
PyObject* fill_as(const View& array, PyObject* value, bool allow_nan) {
  T* out = array.data<T>();
  return PyBool_FromLong(read_all(value, array.shape(), array.rank(), allow_nan, out));
}

}  // namespace

// list_shape(value) -> the shape of nested lists, or None if they are not rectangular
PyObject* list_shape(PyObject*, PyObject* value) {
  std::vector<Py_ssize_t> shape;
  for (PyObject* first = value; PyList_CheckExact(first); first = PyList_GetItem(first, 0)) {
    shape.push_back(PyList_Size(first));
    if (shape.size() > kMaxRank) Py_RETURN_NONE;
    if (shape.back() == 0) break;
  }
  if (!shape.empty() && !has_shape(value, shape.data(), shape.size())) Py_RETURN_NONE;
  Object tuple(PyTuple_New(shape.size()));
  for (size_t dim = 0; tuple && dim < shape.size(); ++dim) {
    PyObject* length = PyLong_FromSsize_t(shape[dim]);
    if (!length || PyTuple_SetItem(tuple.get(), dim, length) < 0) return nullptr;
  }
  return tuple.release();
}

// fill(array, value, allow_nan) -> whether it could fill `array` with the nested lists `value`
PyObject* fill(PyObject*, PyObject* arguments) {
  PyObject *target, *value;
  int allow_nan;
  if (!PyArg_ParseTuple(arguments, "OOp", &target, &value, &allow_nan)) return nullptr;
  View array;
  if (!array.open(target)) Py_RETURN_FALSE;
  if (array.type() == kFloat32) return fill_as<float>(array, value, allow_nan);
  if (array.type() == kFloat64) return fill_as<double>(array, value, allow_nan);
  if (array.type() == kInt32) return fill_as<int32_t>(array, value, allow_nan);
  if (array.type() == kInt64) return fill_as<int64_t>(array, value, allow_nan);
  if (array.type().kind == 'b') return fill_as<bool>(array, value, allow_nan);
  Py_RETURN_FALSE;
}

}  // namespace gnnserve
