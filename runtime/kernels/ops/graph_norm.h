// GraphNorm: x [rows, d], graph of each row [rows], count, weights [3, d] -> [rows, d].
//
//   weights[0] · (x standardised by feature within its graph) + weights[1] · x + weights[2]
#pragma once

#include <cstdint>
#include <vector>

#include "../graph/moments.h"
#include "../graph/tasks.h"
#include "../onnxruntime/arrays.h"
#include "../onnxruntime/call.h"
#include "../simd/target.h"
#include "../simd/vector.h"

GNNSERVE_BEGIN_TARGET

template <typename Epilogue>
void graph_norm(const Call& call) {
  const auto x = call.matrix("x");
  const Indices batch = call.indices("batch", x.rows);
  const int64_t graphs = call.count("count");
  const std::vector<Span> tiles = tiles_within_graphs(batch, graphs);
  const auto weights = call.matrix("weights", 3, x.width);
  const Epilogue epilogue(call, x);
  const auto out = call.output("out", x.rows, x.width);

  GraphMoments moments(tiles.size(), x.width);
  for_each_tile(call, tiles.size(), [&](int64_t tile, Scratch&) {
    moments.measure(tile, batch[tiles[tile].first], tiles[tile],
                    [=](int64_t row) { return x[row]; });
  });
  moments.merge(graphs, weights[0]);
  for_each_tile(call, tiles.size(), [&](int64_t tile, Scratch&) {
    for_each_pack(x.width, [=, &moments, rows = tiles[tile]](auto columns) {
      const auto mean = columns.load(moments.mean(tile)), gain = columns.load(moments.gain(tile));
      const auto scale = columns.load(weights[1]), shift = columns.load(weights[2]);
      for (int64_t row : rows) {
        const auto value = columns.load(x[row]);
        columns.store(out[row],
                      epilogue(value * scale + shift + (value - mean) * gain, row, columns));
      }
    });
  });
}

GNNSERVE_END_TARGET
