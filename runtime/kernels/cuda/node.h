// One run of one node on the GPU: its inputs and outputs, its stream, and its checked indices.
#pragma once

#include <string>
#include <vector>

#include "run.h"

namespace gnnserve::cuda {

struct CheckedEdges {
  Index &source, &target;
  int64_t size;
};

class Node : public Call {
 public:
  // `value_names` are the names that the node's inputs have in the graph.
  Node(const Call& call, const std::vector<std::string>& value_names, Run& run)
      : Call(call), stream(call), value_names_(value_names), run_(run) {
    outputs_are_on_host_ = false;
  }

  // Returns an input that has `size` entries, checked against `limit`.
  Index& index(Port input, int64_t size, int64_t limit, const Index* through = nullptr) {
    return run_.checked(stream, {value_name(input), indices(input, size)}, limit, through);
  }

  // The same for an index whose negative entries count from the end.
  Index& gather_index(Port input, int64_t size, int64_t limit) {
    return run_.checked(stream, {value_name(input), indices(input, size), true}, limit);
  }

  // Returns a count among variadic inputs. Unlike one that has a name, it comes on the device.
  int64_t count_on_device(Port input) {
    return checked_count(input, run_.read_integer(stream, value_name(input), integer(input)));
  }

  // Returns the inputs `source` and `target`.
  CheckedEdges source_and_target(int64_t sources, int64_t targets) {
    const int64_t size = indices("source").size;
    return {gather_index("source", size, sources), index("target", size, targets), size};
  }

  // Returns the two rows of the input `edge_index`.
  CheckedEdges edge_index(int64_t nodes, int64_t size = kAny) {
    const Edges given = edges("edge_index", size);
    const std::string& name = value_name("edge_index");
    return {run_.checked(stream, {name, given.source}, nodes),
            run_.checked(stream, {name, given.target}, nodes), given.source.size};
  }

  // Runs a Reducer (device/reduce.h) over `width` columns of the rows that `index` groups.
  template <typename Reducer>
  void reduce(Index& index, int64_t width, const Reducer& reducer) const {
    using State = typename Reducer::State;
    const Groups groups = index.groups(stream);
    const int64_t small_size = groups.size / kSmallChunk * width;
    const int64_t large_size = groups.size / kLargeChunk * width;
    const auto small = stream.allocate<State>(small_size);
    const auto large = stream.allocate<State>(large_size);
    const auto launch = [&](Stage stage, int64_t threads) {
      stream.launch(threads,
                    Reduce<Reducer>{reducer, groups, width, small.get(), large.get(), stage});
    };
    launch(Stage::kSmallChunks, small_size);
    launch(Stage::kLargeChunks, large_size);
    launch(Stage::kSegments, groups.count * width);
  }

  const Stream stream;

 private:
  const std::string& value_name(Port input) const {
    return value_names_.at(input.position_in(inputs_));
  }

  const std::vector<std::string>& value_names_;
  Run& run_;
};

}  // namespace gnnserve::cuda
