// What the kernels of every instruction set share with Python. Nothing here is checked: the
// callers in twgq_kernels vouch for shapes, dtypes and strides.
#pragma once

// Every standard header that the kernels use, so that none is compiled for a newer processor.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>
#if defined(__x86_64__)
#include <immintrin.h>
#endif
#if defined(_OPENMP)
#include <omp.h>
#endif

namespace cpu {

// A torch tensor's memory, or None's if `data` is null.
struct Tensor {
  void* data = nullptr;
  int dims = 0;
  int64_t size[4] = {}, stride[4] = {};
  int64_t rows = 1;  // the product of all sizes but the last
};

using In = const Tensor&;
using Out = const Tensor&;
using Ints = const std::vector<int>&;

// Each kernel is described where it is defined. The last argument is the most threads to use.
struct Kernels {
  const char* name;
  void (*dense)(In x, In weight, In bias, bool relu, Out out, int);
  void (*dense_backward)(In x, In weight, In out, In grad, Out d_x, Out d_layer, int);
  void (*temporal)(In x, In position, In conv, In conv_bias, In res, In res_bias, Ints dilations,
                   Out saved, Out out, int);
  void (*temporal_backward)(In x, In position, In conv, In res, Ints dilations, In saved, In grad,
                            Out d_hidden, Out d_x, Out d_conv, Out d_res, int);
  void (*temporal_step)(In x, In slots, Out ring, Out count, In conv, In conv_bias, In res,
                        In res_bias, Ints dilations, Out out, int);
  void (*graph)(In x, In adjacency, In weight, Out saved, Out out, int);
  void (*graph_backward)(In x, In adjacency, In weight, In saved, In out, In grad, Out d_x,
                         Out d_adjacency, Out d_weight, int);
  void (*gru)(In gates, Ints lengths, In weight, In bias, In initial, Out saved, Out out, int);
  void (*gru_backward)(Ints lengths, In weight, In saved, In grad, Out d_gates, Out d_layer, int);
  void (*pair_gru)(In shares, In weight, In bias, In readout, bool reverse, Out out, int);
  void (*pair_gru_backward)(In shares, In weight, In bias, In readout, bool reverse, In grad,
                            Out d_shares, Out d_layer, Out d_readout, int);
  void (*mix)(In q, In w1, In b1, In w2, Out out, int);
  void (*mix_backward)(In q, In w1, In b1, In w2, In grad, Out d_q, Out d_w1, Out d_b1, Out d_w2,
                       int);
  void (*pick_best)(In scores, In mask, In values, Out out, int);
  void (*attention)(In q, In k, In v, Ints lengths, int heads, float scale, In bias, In gate,
                    Out out, int);
  void (*attention_backward)(In q, In k, In v, Ints lengths, int heads, float scale, In bias,
                             In gate, In grad, Out d_q, Out d_k, Out d_v, Out d_gate, int);
  void (*attention_step)(In q, In k, In v, Ints slots, Ints lengths, int heads, float scale, Out out,
                         int);
};

extern const Kernels kPortable;
#if defined(__x86_64__)
extern const Kernels kAvx2, kAvx512, kAvx512Bf16;
#endif

}  // namespace cpu
