// The whole step in a kernel, one battle per thread.
#include "step.h"

__global__ void step(sim::Scenario scenario, sim::Battle* battles, const int64_t* actions,
                     sim::Outputs out) {
  const size_t slot = blockIdx.x * blockDim.x + threadIdx.x;
  sim::Battle& battle = battles[slot];
  const sim::Outcome outcome = sim::play(scenario, battle, actions + slot * scenario.n_allies);
  sim::report(scenario, battle, outcome, out, slot);
}
