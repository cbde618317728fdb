// SortEdges: source [E], target [E], count -> source[order], target[order], order [E].
//
// `order` is whatever permutation suits the runtime, so the results may only go where the order of
// edges does not matter. Here it is by target, which spares each later op a sort of its own.
#pragma once

#include <algorithm>
#include <cstdint>

#include "../graph/incoming.h"
#include "../graph/tasks.h"
#include "../onnxruntime/arrays.h"
#include "../onnxruntime/call.h"
#include "../simd/target.h"

GNNSERVE_BEGIN_TARGET

inline void sort_edges(const Call& call) {
  const Indices source = call.indices("source");
  const Indices target = call.indices("target", source.size);
  const int64_t count = call.count("count");
  int64_t* sources = call.output_indices("sorted_source", {source.size});
  int64_t* targets = call.output_indices("sorted_target", {source.size});
  int64_t* order = call.output_indices("order", {source.size});
  const IncomingEdges incoming(call, {source, target}, count, count, -count, targets);
  for_each_chunk(call, source.size, [&](Span positions) {
    for (int64_t position : positions) sources[position] = incoming.source(position);
    for (int64_t position : positions) order[position] = incoming.edge(position);
  });
  for_each_chunk(call, count, [&](Span nodes) {
    for (int64_t v : nodes)
      std::fill_n(targets + incoming.positions_into(v).first, incoming.positions_into(v).size(), v);
  });
}

GNNSERVE_END_TARGET
