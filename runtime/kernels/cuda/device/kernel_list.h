// Every kernel: the name under which it is compiled, and its struct.
#pragma once

#include "attention.h"
#include "combine.h"
#include "fused.h"
#include "gated.h"
#include "indices.h"
#include "norms.h"
#include "reduce.h"

// In these, no thread waits for another.
#define GNNSERVE_THREAD_KERNELS(EACH)                 \
  EACH(check_index, CheckIndex)                       \
  EACH(finish_groups, FinishGroups)                   \
  EACH(write_sorted_edges, WriteSortedEdges)          \
  EACH(combine, Reduce<Combine>)                      \
  EACH(sum_exps, Reduce<SumExps>)                     \
  EACH(gate, Reduce<Gate>)                            \
  EACH(column_moments, Reduce<ColumnMoments>)         \
  EACH(pool_moments, Reduce<PoolMoments>)             \
  EACH(combine_expression, Reduce<CombineExpression>) \
  EACH(evaluate, Evaluate)                            \
  EACH(pick_columns, PickColumns)                     \
  EACH(sum_columns, SumColumns)                       \
  EACH(softmax, Softmax)                              \
  EACH(logits, Logits)                                \
  EACH(normalise, Normalise)

// In these, the threads of a warp work together. They must be launched on whole warps.
#define GNNSERVE_WARP_KERNELS(EACH) \
  EACH(count_digits, CountDigits)   \
  EACH(sum_counts, SumCounts)       \
  EACH(place_keys, PlaceKeys)       \
  EACH(layer_norm, LayerNorm)       \
  EACH(row_moments, RowMoments)
