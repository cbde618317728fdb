// SortEdges: source [E], target [E], count -> source[order], target[order], order [E].
//
// `order` is whatever permutation suits the runtime, so the results may only go where the order of
// edges does not matter. Here it is by target, which spares each later op a sort of its own.

inline void sort_edges(Call& call) {
  const Indices source = call.indices("source"), target = call.indices("target", source.size);
  const int64_t count = call.count("count");
  int64_t *sources = call.output_indices({source.size}),
          *targets = call.output_indices({source.size}),
          *order = call.output_indices({source.size});
  const Incoming incoming(call, {source, target}, count, count, -count, targets);
  in_parts(call, source.size, [&](Span places) {
    for (int64_t place : places) sources[place] = incoming.source(place);
    for (int64_t place : places) order[place] = incoming.edge(place);
  });
  in_parts(call, count, [&](Span nodes) {
    for (int64_t v : nodes)
      std::fill_n(targets + incoming.into(v).first, incoming.into(v).size(), v);
  });
}
