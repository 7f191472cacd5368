// One block plays one battle, in shared memory: batches are small, so latency is what counts.
#include <stdexcept>

#include "kernel.h"

namespace sim {
namespace {

constexpr int kThreads = 32;

// A team, as team.h describes them.
struct Block {
  template <class Body>
  __device__ void once(Body body) const {
    __syncthreads();
    if (threadIdx.x == 0) body();
    __syncthreads();
  }

  template <class Body>
  __device__ void for_each(int count, Body body) const {
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += kThreads) body(i);
    __syncthreads();
  }

  template <class Body>
  __device__ void for_each(int limit, const UnitSet& set, Body body) const {
    for_each(limit, [&](int i) {
      if (set.contains(i)) body(i);
    });
  }

  template <class T>
  __device__ void clear(T* values, size_t count) const {
    for_each(int(count), [&](int i) { values[i] = 0; });
  }
};

static_assert(sizeof(Workspace) + kMaxUnits * sizeof(Unit) <= 48 * 1024,
              "a block gets more shared memory only by asking for it");

__global__ void __launch_bounds__(kThreads) advance(const Launch launch) {
  __shared__ Workspace work;
  extern __shared__ Unit units[];
  advance_stored(Block{}, launch, blockIdx.x, work, units);
}

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // which clears it, so that no later launch is blamed
  throw std::runtime_error(cudaGetErrorString(status));
}

}  // namespace

void prepare_device(int device) {
  check(cudaSetDevice(device));
  cudaFuncAttributes attributes;
  check(cudaFuncGetAttributes(&attributes, advance));
}

void advance_on_device(const LaunchWords& words, unsigned count, size_t size, int device,
                       uintptr_t stream) {
  check(cudaSetDevice(device));
  const size_t units = size - sizeof(StoredBattle);
  advance<<<count, kThreads, units, reinterpret_cast<cudaStream_t>(stream)>>>(read_launch(words));
  check(cudaGetLastError());
}

}  // namespace sim
