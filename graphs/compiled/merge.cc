// Copies one array of each graph into the merged one, in one pass. See quick.py.
//
// An array is seen as [blocks, length, width]: the dimensions before the one that is joined, that
// dimension, and those after it. Each block of a part is one contiguous run in the merged array.

#include "objects.h"

namespace gnnserve {
namespace {

// Returns whether `part` is like `merged`, but for the length of dimension `dim`.
bool fits(const View& part, const View& merged, int dim) {
  if (part.rank() != merged.rank() || !(part.type() == merged.type())) return false;
  for (int at = 0; at < part.rank(); ++at) {
    if (at != dim && part.shape()[at] != merged.shape()[at]) return false;
  }
  return true;
}

// Returns whether `shifts` is int64 [1 or merged.shape[0], graphs], and `merged` is an index.
bool can_shift(const View& shifts, const View& merged, int dim, Py_ssize_t graphs) {
  if (!(merged.type() == kInt32 || merged.type() == kInt64)) return false;
  if (!(shifts.type() == kInt64) || shifts.rank() != 2 || shifts.shape()[1] != graphs) return false;
  return shifts.shape()[0] == 1 || (dim > 0 && shifts.shape()[0] == merged.shape()[0]);
}

Py_ssize_t product(const Py_ssize_t* first, const Py_ssize_t* last) {
  Py_ssize_t result = 1;
  for (; first != last; ++first) result *= *first;
  return result;
}

// `Unsigned` wraps around where a signed type's overflow would be undefined.
template <typename Unsigned>
void copy_shifted(const char* from, Py_ssize_t count, char* to, Unsigned shift) {
  const auto* source = reinterpret_cast<const Unsigned*>(from);
  auto* target = reinterpret_cast<Unsigned*>(to);
  for (Py_ssize_t at = 0; at < count; ++at) target[at] = source[at] + shift;
}

// Copies graph number `graph` into `merged`, from position `filled` of dimension `dim` on.
void append(const View& part, const View& merged, int dim, Py_ssize_t filled, const View* shifts,
            Py_ssize_t graph) {
  const Py_ssize_t* shape = merged.shape();
  const Py_ssize_t blocks = product(shape, shape + dim);
  const Py_ssize_t width = product(shape + dim + 1, shape + merged.rank());
  const Py_ssize_t count = part.shape()[dim] * width, bytes = merged.type().bytes;
  for (Py_ssize_t block = 0; block < blocks; ++block) {
    const char* from = part.data<char>() + block * count * bytes;
    char* to = merged.data<char>() + (block * shape[dim] + filled) * width * bytes;
    if (!shifts) {
      std::copy_n(from, count * bytes, to);
      continue;
    }
    const Py_ssize_t row = block / (blocks / shifts->shape()[0]);
    const int64_t shift = shifts->data<int64_t>()[row * shifts->shape()[1] + graph];
    if (bytes == 4) {
      copy_shifted<uint32_t>(from, count, to, shift);
    } else {
      copy_shifted<uint64_t>(from, count, to, shift);
    }
  }
}

}  // namespace

// merge(graphs, name, merged, dim, shifts) -> whether it could fill `merged`
//
// `graphs` is a list of dicts. The other arguments are those of quick.py's `concatenate`.
PyObject* merge(PyObject*, PyObject* arguments) {
  PyObject *graphs, *name, *merged_array, *shifts_array;
  int dim;
  if (!PyArg_ParseTuple(arguments, "O!UOiO", &PyList_Type, &graphs, &name, &merged_array, &dim,
                        &shifts_array)) {
    return nullptr;
  }
  View merged, part, shifts;
  const Py_ssize_t count = PyList_Size(graphs);
  const bool is_index = shifts_array != Py_None;
  if (!merged.open(merged_array) || dim < 0 || dim >= merged.rank()) Py_RETURN_FALSE;
  if (is_index && !(shifts.open(shifts_array) && can_shift(shifts, merged, dim, count))) {
    Py_RETURN_FALSE;
  }
  Py_ssize_t filled = 0;
  for (Py_ssize_t graph = 0; graph < count; ++graph) {
    PyObject* arrays = PyList_GetItem(graphs, graph);
    const Object array(arrays ? PyObject_GetItem(arrays, name) : nullptr);
    if (!array) return nullptr;
    if (!part.open(array.get()) || !fits(part, merged, dim) ||
        part.shape()[dim] > merged.shape()[dim] - filled) {
      Py_RETURN_FALSE;
    }
    over_values(part.size(),
                [&] { append(part, merged, dim, filled, is_index ? &shifts : nullptr, graph); });
    filled += part.shape()[dim];
  }
  return PyBool_FromLong(filled == merged.shape()[dim]);
}

}  // namespace gnnserve
