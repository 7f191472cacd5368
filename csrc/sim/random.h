// A battle's own random stream: Steele, Lea and Flood's SplitMix64.
#pragma once

#include <stdint.h>

#include "vec.h"

namespace sim {

class Random {
 public:
  Random() = default;
  // The seed is hashed first, so that seed s in slot 1 is unrelated to seed s + 1 in slot 0.
  SIM_FN Random(uint64_t seed, uint64_t slot) : state_(mix(mix(seed + kStride) + slot)) {}

  SIM_FN uint64_t state() const { return state_; }
  SIM_FN void set_state(uint64_t state) { state_ = state; }

  // Uniform over 0 .. n - 1.
  SIM_FN int below(int n) { return int((next() >> 32) * uint64_t(n) >> 32); }

  SIM_FN float between(float low, float high) {
    return low + (high - low) * (float(int(next() >> 40)) * 0x1p-24f);
  }

 private:
  static constexpr uint64_t kStride = 0x9e3779b97f4a7c15;

  SIM_FN static uint64_t mix(uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  SIM_FN uint64_t next() { return mix(state_ += kStride); }

  uint64_t state_;
};

}  // namespace sim
