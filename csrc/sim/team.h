// The threads that play one battle together.
//
// Code that takes a team is run by every one of its threads, and writes only inside the bodies
// that it gives to the team. Each of the team's calls ends when all threads have finished it, and
// the turns of one `for_each` must not read or write what another of them writes.
#pragma once

#include <stddef.h>
#include <string.h>

#include "unit_set.h"

namespace sim {

// A team of one host thread. Backwards, it shows up turns that depend on each other.
template <bool kBackwards = false>
struct Solo {
  template <class Body>
  void once(Body body) const {
    body();
  }

  template <class Body>
  void for_each(int count, Body body) const {
    for (int i = 0; i < count; ++i) body(kBackwards ? count - 1 - i : i);
  }

  template <class Body>
  void for_each(int limit, const UnitSet& set, Body body) const {
    if (!kBackwards) return set.for_each(limit, body);
    for_each(limit, [&](int i) {
      if (set.contains(i)) body(i);
    });
  }

  template <class T>
  void clear(T* values, size_t count) const {
    memset(values, 0, count * sizeof(T));
  }
};

}  // namespace sim
