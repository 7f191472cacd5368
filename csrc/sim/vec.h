// Plane geometry, and the mark that lets a function compile for both CPU and CUDA.
#pragma once

#include <math.h>

#ifdef __CUDACC__
#define SIM_FN __host__ __device__ inline
#else
#define SIM_FN inline
#endif

namespace sim {

// fminf and fmaxf become library calls on x86, because of their rules for NaN.
SIM_FN float lesser(float a, float b) { return a < b ? a : b; }
SIM_FN float greater(float a, float b) { return a > b ? a : b; }
SIM_FN float clamp(float v, float low, float high) { return lesser(greater(v, low), high); }
SIM_FN int clamp(int v, int low, int high) {
  const int raised = v > low ? v : low;
  return raised < high ? raised : high;
}
SIM_FN float square(float v) { return v * v; }

// As `?:`, but never a branch, for conditions that a processor cannot predict.
SIM_FN int choose(bool first, int a, int b) { return b ^ ((a ^ b) & -int(first)); }

struct Vec {
  float x, y;
};

SIM_FN Vec operator+(Vec a, Vec b) { return {a.x + b.x, a.y + b.y}; }
SIM_FN Vec operator-(Vec a, Vec b) { return {a.x - b.x, a.y - b.y}; }
SIM_FN Vec operator*(Vec a, float k) { return {a.x * k, a.y * k}; }
SIM_FN float dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y; }
SIM_FN float cross(Vec a, Vec b) { return a.x * b.y - a.y * b.x; }
SIM_FN float norm2(Vec a) { return dot(a, a); }
SIM_FN float norm(Vec a) { return sqrtf(norm2(a)); }

// `a` scaled to a length of 1, or `otherwise` if it has next to none.
SIM_FN Vec direction_of(Vec a, Vec otherwise) {
  const float length = norm(a);
  return length > 1e-6f ? a * (1 / length) : otherwise;
}

// Turns `a` anticlockwise by the angle with this cosine and sine.
SIM_FN Vec rotate(Vec a, float cos, float sin) {
  return {a.x * cos - a.y * sin, a.x * sin + a.y * cos};
}

}  // namespace sim
