// The kernel's host side. Both calls make `device` current, and throw std::runtime_error.
#pragma once

#include "../sim/stored.h"

namespace sim {

void prepare_device(int device);

// Enqueues one step or reset of `count` stored battles of `size` bytes each.
void advance_on_device(const LaunchWords& words, unsigned count, size_t size, int device,
                       uintptr_t stream);

}  // namespace sim
