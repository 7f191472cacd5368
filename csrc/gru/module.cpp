// Python's entry to the GRU scan: splits the episodes into blocks and shares them among threads.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "scan.h"

namespace py = pybind11;

namespace gru {
namespace {

// Fastest first.
std::vector<const Kernels*> supported() {
  std::vector<const Kernels*> found;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl"))
    found.push_back(&kAvx512);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) found.push_back(&kAvx2);
#endif
  found.push_back(&kPortable);
  return found;
}

const Kernels& find_kernels(const std::string& name) {
  for (const Kernels* kernels : supported())
    if (name == kernels->name) return *kernels;
  throw py::value_error("this processor lacks the instruction set " + name);
}

// Longest first, so that threads finish together.
std::vector<Block> split(const std::vector<int>& lengths, int agents, int max_rows) {
  std::vector<Block> blocks;
  const int parts = (agents + max_rows - 1) / max_rows;
  int64_t step = 0;
  for (int length : lengths) {
    for (int part = 0; part < parts; ++part) {
      const int begin = agents * part / parts, end = agents * (part + 1) / parts;
      blocks.push_back({step * agents + begin, length, end - begin});
    }
    step += length;
  }
  std::sort(blocks.begin(), blocks.end(), [](Block a, Block b) { return a.steps > b.steps; });
  return blocks;
}

// Floats that start on a cache line, since a vector load across two lines costs double.
class Floats {
  struct alignas(64) Line {
    float values[16];
  };
  std::unique_ptr<Line[]> lines_;

 public:
  explicit Floats(size_t count) : lines_(new Line[(count + 15) / 16]) {}
  float* data() { return reinterpret_cast<float*>(lines_.get()); }
};

void run(const Kernels& kernels, bool backward, Scan scan, const std::vector<int>& lengths,
         [[maybe_unused]] int threads) {
  const int H = scan.width, lanes = kernels.lanes;
  Floats weight(3 * H * H);
  float* to = weight.data();
  if (backward) {
    std::copy_n(scan.weight, 3 * H * H, to);
  } else {
    for (int j = 0; j < H; j += lanes)
      for (int k = 0; k < H; ++k)
        for (int g = 0; g < 3; ++g)
          for (int lane = 0; lane < lanes; ++lane) *to++ = scan.weight[(g * H + j + lane) * H + k];
  }
  scan.weight = weight.data();
  const std::vector<Block> blocks = split(lengths, scan.agents, kernels.max_rows);
  const auto kernel = backward ? kernels.backward : kernels.forward;
#pragma omp parallel num_threads(threads)
  {
    Floats scratch(kernels.max_rows * 4 * H);
#pragma omp for schedule(dynamic)
    for (size_t i = 0; i < blocks.size(); ++i) kernel(scan, blocks[i], scratch.data());
  }
}

}  // namespace
}  // namespace gru

PYBIND11_MODULE(_gru, module) {
  module.attr("WIDTH_MULTIPLE") = gru::kWidthMultiple;
  module.def("instruction_sets", [] {
    std::vector<std::string> names;
    for (const gru::Kernels* kernels : gru::supported()) names.push_back(kernels->name);
    return names;
  });
  module.def(
      "scan",
      [](const std::string& instruction_set, bool backward, const std::vector<int>& lengths,
         int agents, int width, bool bf16, int threads, uintptr_t weight, uintptr_t bias,
         uintptr_t gates, uintptr_t hidden, uintptr_t saved, uintptr_t previous,
         uintptr_t state_gates) {
        const gru::Kernels& kernels = gru::find_kernels(instruction_set);
        py::gil_scoped_release released;
        gru::run(kernels, backward,
                 {agents, width, bf16, (const float*)weight, (const float*)bias, (void*)gates,
                  (float*)hidden, (void*)saved, (void*)previous, (void*)state_gates},
                 lengths, threads);
      });
}
