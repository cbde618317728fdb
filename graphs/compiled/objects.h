// Python's objects and arrays, owned in C++. Only the stable ABI is used, and nothing of NumPy's.

#pragma once

#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <vector>

namespace gnnserve {

struct Release {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Object = std::unique_ptr<PyObject, Release>;

// An element type, as NumPy's dtype.kind and dtype.itemsize give it.
struct Type {
  int kind;  // 'f', 'i', 'u' or 'b'; 0 for any type that this module leaves to NumPy.
  Py_ssize_t bytes;

  bool operator==(const Type& other) const { return kind == other.kind && bytes == other.bytes; }
};
constexpr Type kFloat32{'f', 4}, kFloat64{'f', 8}, kInt32{'i', 4}, kInt64{'i', 8};

// The memory of a contiguous, aligned array of numbers, for as long as this lives.
class View {
 public:
  View() = default;
  View(const View&) = delete;
  ~View() { PyBuffer_Release(&buffer_); }

  // Returns whether `array` is such an array.
  bool open(PyObject* array) {
    PyBuffer_Release(&buffer_);
    if (PyObject_GetBuffer(array, &buffer_, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) < 0) {
      PyErr_Clear();
      return false;
    }
    return type().kind != 0;
  }

  Type type() const {
    // Another byte order or alignment puts a sign before the letter.
    switch (buffer_.format[0]) {
      case 'e':
      case 'f':
      case 'd':
        return {'f', buffer_.itemsize};
      case 'b':
      case 'h':
      case 'i':
      case 'l':
      case 'q':
        return {'i', buffer_.itemsize};
      case 'B':
      case 'H':
      case 'I':
      case 'L':
      case 'Q':
        return {'u', buffer_.itemsize};
      case '?':
        return {'b', buffer_.itemsize};
      default:
        return {0, buffer_.itemsize};
    }
  }

  int rank() const { return buffer_.ndim; }
  const Py_ssize_t* shape() const { return buffer_.shape; }
  Py_ssize_t size() const { return buffer_.len / buffer_.itemsize; }
  template <typename T>
  T* data() const {
    return static_cast<T*>(buffer_.buf);
  }

 private:
  Py_buffer buffer_{};
};

// Runs `work` on `count` values. If they are many, other Python threads may run meanwhile.
template <typename Work>
auto over_values(Py_ssize_t count, Work work) {
  constexpr Py_ssize_t kMany = 1 << 18;
  const std::unique_ptr<PyThreadState, decltype(&PyEval_RestoreThread)> gil_released(
      count > kMany ? PyEval_SaveThread() : nullptr, PyEval_RestoreThread);
  return work();
}

PyObject* checker(PyObject*, PyObject* arguments);
PyObject* list_shape(PyObject*, PyObject* value);
PyObject* fill(PyObject*, PyObject* arguments);
PyObject* fields(PyObject*, PyObject* arguments);
PyObject* merge(PyObject*, PyObject* arguments);
PyObject* neighbourhood(PyObject*, PyObject* arguments);

}  // namespace gnnserve
