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

// The memory of a dense, aligned array of float32 or of int64, for as long as this lives.
class View {
 public:
  View() = default;
  View(const View&) = delete;
  ~View() { PyBuffer_Release(&buffer_); }

  bool open(PyObject* array, bool whole) {
    PyBuffer_Release(&buffer_);
    if (PyObject_GetBuffer(array, &buffer_, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) < 0) {
      PyErr_Clear();
      return false;
    }
    // Another byte order or alignment puts a sign before the letter.
    const char letter = buffer_.format[0];
    return whole ? (letter == 'l' || letter == 'q') && buffer_.itemsize == 8 : letter == 'f';
  }

  int rank() const { return buffer_.ndim; }
  const Py_ssize_t* shape() const { return buffer_.shape; }
  Py_ssize_t bytes() const { return buffer_.len; }
  Py_ssize_t size() const { return buffer_.len / buffer_.itemsize; }
  template <typename T>
  T* data() const {
    return static_cast<T*>(buffer_.buf);
  }

 private:
  Py_buffer buffer_{};
};

// Other threads may run during work on many values.
template <typename Work>
auto over_values(Py_ssize_t count, Work work) {
  constexpr Py_ssize_t kMany = 1 << 18;
  const std::unique_ptr<PyThreadState, decltype(&PyEval_RestoreThread)> away(
      count > kMany ? PyEval_SaveThread() : nullptr, PyEval_RestoreThread);
  return work();
}

PyObject* checker(PyObject*, PyObject* arguments);
PyObject* merge(PyObject*, PyObject* arguments);

}  // namespace gnnserve
