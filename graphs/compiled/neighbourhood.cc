// Finds the nodes and edges within some hops of a few nodes. See neighbourhood.py.
//
// The search is breadth-first. It touches only what it finds, so its time does not depend on the
// size of the graph.

#include <new>

#include "objects.h"

namespace gnnserve {
namespace {

// Numbers distinct values from 0, in the order in which they are first seen.
class Numbering {
 public:
  // Returns the number of `value`. A value that is new gets the next one.
  int64_t number_of(int64_t value) {
    if (2 * values_.size() >= slots_.size()) grow();
    int64_t& slot = find(value);
    if (slot == kEmpty) {
      slot = size();
      values_.push_back(value);
    }
    return slot;
  }

  int64_t size() const { return static_cast<int64_t>(values_.size()); }
  const std::vector<int64_t>& values() const { return values_; }

  static uint64_t hash(int64_t value) {
    return (static_cast<uint64_t>(value) * 0x9E3779B97F4A7C15u) >> 32;
  }

 private:
  static constexpr int64_t kEmpty = -1;

  int64_t& find(int64_t value) {
    const size_t mask = slots_.size() - 1;
    size_t at = hash(value) & mask;
    while (slots_[at] != kEmpty && values_[slots_[at]] != value) at = (at + 1) & mask;
    return slots_[at];
  }

  void grow() {
    slots_.assign(std::max<size_t>(4 * slots_.size(), 64), kEmpty);
    for (int64_t number = 0; number < size(); ++number) find(values_[number]) = number;
  }

  std::vector<int64_t> values_;
  std::vector<int64_t> slots_;  // A hash table of numbers, whose size is a power of two.
};

// One edge type in one direction. It mirrors `Adjacency`.
struct Adjacency {
  Py_ssize_t edge_type, near_type, far_type;
  View offsets, edges, neighbours, added;
  bool has_twin = false;       // Whether its edges can also be found from their other end.
  std::vector<int64_t> found;  // For each edge: its row, and the numbers of its two ends.
};

enum class Outcome { kComplete, kTooLarge, kDamaged, kNoMemory };

struct Search {
  std::vector<Numbering> nodes;       // For each node type.
  std::vector<Numbering> seen_edges;  // For each edge type. Only twins use it.
  std::vector<Adjacency> adjacencies;
  long long hops, fanout, max_nodes, max_edges;

  int64_t node_count = 0, edge_count = 0;
  bool is_sampled = false;
  long long hub_type = 0, hub_row = 0, hub_degree = 0;

  Outcome run() {
    std::vector<int64_t> begins(nodes.size(), 0), ends(nodes.size(), 0);
    for (long long hop = 0; hop < hops && node_count <= max_nodes; ++hop) {
      begins = ends;
      for (size_t type = 0; type < nodes.size(); ++type) ends[type] = nodes[type].size();
      for (Adjacency& adjacency : adjacencies) {
        const Py_ssize_t type = adjacency.near_type;
        for (int64_t number = begins[type]; number < ends[type]; ++number) {
          const Outcome outcome = expand(adjacency, number);
          if (outcome != Outcome::kComplete) return outcome;
        }
      }
    }
    return node_count <= max_nodes ? Outcome::kComplete : Outcome::kTooLarge;
  }

  // Takes the edges of one node: first the stored ones, and then the added ones.
  Outcome expand(Adjacency& adjacency, int64_t number) {
    const int64_t row = nodes[adjacency.near_type].values()[number];
    if (row < 0) return Outcome::kDamaged;
    int64_t start = 0, stop = 0;
    if (row < adjacency.offsets.size() - 1) {
      start = adjacency.offsets.data<int64_t>()[row];
      stop = adjacency.offsets.data<int64_t>()[row + 1];
    }
    if (start < 0 || stop < start || stop > adjacency.edges.size()) return Outcome::kDamaged;

    const int64_t added_count = adjacency.added.shape()[1];
    const int64_t* added_near = adjacency.added.data<int64_t>();
    const auto [first_added, last_added] =
        std::equal_range(added_near, added_near + added_count, row);

    const int64_t stored = stop - start;
    const int64_t degree = stored + (last_added - first_added);
    if (degree > hub_degree) {
      hub_type = adjacency.near_type;
      hub_row = row;
      hub_degree = degree;
    }
    const int64_t taken = std::min<int64_t>(degree, fanout);
    const bool samples = taken < degree;
    const int64_t phase = samples ? Numbering::hash(row) % degree : 0;
    is_sampled |= samples;

    for (int64_t step = 0; step < taken; ++step) {
      const int64_t at = samples ? (step * degree + phase) / taken : step;
      if (at < stored) {
        take(adjacency, adjacency.edges.data<int32_t>()[start + at], number,
             adjacency.neighbours.data<int32_t>()[start + at]);
      } else {
        const int64_t* column = first_added + (at - stored);
        take(adjacency, column[2 * added_count], number, column[added_count]);
      }
      if (node_count > max_nodes || edge_count > max_edges) return Outcome::kTooLarge;
    }
    return Outcome::kComplete;
  }

  void take(Adjacency& adjacency, int64_t edge, int64_t near_number, int64_t far_row) {
    if (adjacency.has_twin) {
      Numbering& seen = seen_edges[adjacency.edge_type];
      const int64_t next = seen.size();
      if (seen.number_of(edge) != next) return;
    }
    Numbering& far_nodes = nodes[adjacency.far_type];
    const int64_t next = far_nodes.size();
    const int64_t far_number = far_nodes.number_of(far_row);
    node_count += far_number == next;
    edge_count += 1;
    adjacency.found.insert(adjacency.found.end(), {edge, near_number, far_number});
  }
};

bool open_as(View& view, PyObject* array, Type type, int rank) {
  return view.open(array) && view.type() == type && view.rank() == rank;
}

bool read_seeds(PyObject* seeds, Search& search) {
  search.nodes.resize(PyList_Size(seeds));
  for (size_t type = 0; type < search.nodes.size(); ++type) {
    View rows;
    if (!open_as(rows, PyList_GetItem(seeds, type), kInt64, 1)) return false;
    for (Py_ssize_t at = 0; at < rows.size(); ++at) {
      search.nodes[type].number_of(rows.data<int64_t>()[at]);
    }
    search.node_count += search.nodes[type].size();
  }
  return true;
}

bool read_adjacencies(PyObject* list, Search& search) {
  const Py_ssize_t count = PyList_Size(list);
  const Py_ssize_t node_types = static_cast<Py_ssize_t>(search.nodes.size());
  const auto is_below = [](Py_ssize_t value, Py_ssize_t end) { return 0 <= value && value < end; };
  search.adjacencies = std::vector<Adjacency>(count);
  search.seen_edges.resize(count);
  for (Py_ssize_t at = 0; at < count; ++at) {
    Adjacency& adjacency = search.adjacencies[at];
    PyObject *offsets, *edges, *neighbours, *added;
    const bool is_sound =
        PyArg_ParseTuple(PyList_GetItem(list, at), "nnnOOOO", &adjacency.edge_type,
                         &adjacency.near_type, &adjacency.far_type, &offsets, &edges, &neighbours,
                         &added) &&
        is_below(adjacency.edge_type, count) && is_below(adjacency.near_type, node_types) &&
        is_below(adjacency.far_type, node_types) &&
        open_as(adjacency.offsets, offsets, kInt64, 1) &&
        open_as(adjacency.edges, edges, kInt32, 1) &&
        open_as(adjacency.neighbours, neighbours, kInt32, 1) &&
        open_as(adjacency.added, added, kInt64, 2) && adjacency.added.shape()[0] == 3 &&
        adjacency.edges.size() == adjacency.neighbours.size();
    if (!is_sound) return false;
    for (Py_ssize_t earlier = 0; earlier < at; ++earlier) {
      if (search.adjacencies[earlier].edge_type == adjacency.edge_type) {
        adjacency.has_twin = search.adjacencies[earlier].has_twin = true;
      }
    }
  }
  return true;
}

Outcome run_without_gil(Search& search) {
  const std::unique_ptr<PyThreadState, decltype(&PyEval_RestoreThread)> gil_released(
      PyEval_SaveThread(), PyEval_RestoreThread);
  try {
    return search.run();
  } catch (const std::bad_alloc&) {
    return Outcome::kNoMemory;
  }
}

bool append_as_bytes(PyObject* list, const std::vector<int64_t>& values) {
  const Object bytes(PyBytes_FromStringAndSize(reinterpret_cast<const char*>(values.data()),
                                               values.size() * sizeof(int64_t)));
  return bytes && PyList_Append(list, bytes.get()) == 0;
}

}  // namespace

// neighbourhood(seeds, adjacencies, hops, fanout, max_nodes, max_edges)
//     -> (nodes, edges, is_complete, is_sampled, hub)
//
// These are the arguments of `find_neighbourhood` and the fields of its result, with each int64
// array of the result as bytes.
PyObject* neighbourhood(PyObject*, PyObject* arguments) {
  PyObject *seeds, *adjacencies;
  Search search;
  if (!PyArg_ParseTuple(arguments, "O!O!LLLL", &PyList_Type, &seeds, &PyList_Type, &adjacencies,
                        &search.hops, &search.fanout, &search.max_nodes, &search.max_edges)) {
    return nullptr;
  }
  const bool is_sound = read_seeds(seeds, search) && read_adjacencies(adjacencies, search);
  const Outcome outcome = is_sound ? run_without_gil(search) : Outcome::kDamaged;
  if (outcome == Outcome::kNoMemory) return PyErr_NoMemory();
  if (outcome == Outcome::kDamaged) {
    PyErr_SetString(PyExc_IndexError, "the adjacency's arrays do not fit together");
    return nullptr;
  }

  const Object nodes(PyList_New(0)), edges(PyList_New(0));
  if (!nodes || !edges) return nullptr;
  for (const Numbering& numbering : search.nodes) {
    if (!append_as_bytes(nodes.get(), numbering.values())) return nullptr;
  }
  for (const Adjacency& adjacency : search.adjacencies) {
    if (!append_as_bytes(edges.get(), adjacency.found)) return nullptr;
  }
  const auto as_bool = [](bool value) { return value ? Py_True : Py_False; };
  return Py_BuildValue("OOOO(LLL)", nodes.get(), edges.get(),
                       as_bool(outcome == Outcome::kComplete), as_bool(search.is_sampled),
                       search.hub_type, search.hub_row, search.hub_degree);
}

}  // namespace gnnserve
