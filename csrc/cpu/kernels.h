// The kernels, written once in the compiler's vector types. Each instruction set's file defines
// kLanes, and a tile of kTileRows by kTileVectors that fills its registers, then includes this.
#pragma once

// clang-format off
#include "vectors.h"
#include "matrix.h"
#include "prefetch.h"
#include "team.h"
#include "product.h"
#include "dense.h"
#include "temporal.h"
#include "graph.h"
#include "gru_cell.h"
#include "gru.h"
#include "pair_gru.h"
#include "mix.h"
#include "pick_best.h"
#include "lanes.h"
#include "attention.h"

#define CPU_KERNELS(name) \
  {name, dense, dense_backward, temporal, temporal_backward, temporal_step, graph, graph_backward, \
   gru, gru_backward, pair_gru, pair_gru_backward, mix, mix_backward, pick_best, attention, \
   attention_backward, attention_step}
