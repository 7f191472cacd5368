// Sets of units as bits. A pass picks its units into one without branching, since what a unit does
// next is too irregular for a processor to predict.
#pragma once

#include <stdint.h>

#include "vec.h"

namespace sim {

constexpr int kMaxSide = 128, kMaxUnits = 2 * kMaxSide;

// `limit` is above every member. Words that lie past it are neither read nor written.
struct UnitSet {
  using Word = uint64_t;
  static constexpr int kBits = 64;

  Word words[kMaxUnits / kBits];

  SIM_FN bool contains(unsigned i) const { return words[i / kBits] >> (i % kBits) & 1; }
  SIM_FN void insert(unsigned i) { insert_if(true, i); }
  SIM_FN void insert_if(bool wanted, unsigned i) { words[i / kBits] |= Word(wanted) << i % kBits; }

  SIM_FN bool empty(int limit) const {
    Word any = 0;
    for (int first = 0; first < limit; first += kBits) any |= words[unsigned(first) / kBits];
    return any == 0;
  }

  // Removes the lowest member and returns it, or -1 if there is none.
  SIM_FN int take(int limit) {
    for (int first = 0; first < limit; first += kBits) {
      Word& word = words[unsigned(first) / kBits];
      if (word == 0) continue;
      const int member = first + lowest(word);
      word &= word - 1;
      return member;
    }
    return -1;
  }

  // Becomes 0 to `count` - 1.
  SIM_FN void fill(int limit, int count) {
    for (int first = 0; first < limit; first += kBits) {
      const int rest = count > first ? count - first : 0;
      words[unsigned(first) / kBits] = rest < kBits ? (Word(1) << rest) - 1 : ~Word(0);
    }
  }

  // Becomes the members of `from` that pass `test`, which is called for each in order.
  template <class Test>
  SIM_FN void select(int limit, const UnitSet& from, Test test) {
    for (int first = 0; first < limit; first += kBits) {
      Word word = 0;
      for (Word rest = from.words[unsigned(first) / kBits]; rest != 0; rest &= rest - 1) {
        word |= Word(bool(test(first + lowest(rest)))) << lowest(rest);
      }
      words[unsigned(first) / kBits] = word;
    }
  }

  template <class Visit>
  SIM_FN void for_each(int limit, Visit visit) const {
    for (int first = 0; first < limit; first += kBits) {
      for (Word rest = words[unsigned(first) / kBits]; rest != 0; rest &= rest - 1) {
        visit(first + lowest(rest));
      }
    }
  }

 private:
  SIM_FN static int lowest(Word word) {
#ifdef __CUDA_ARCH__
    return __ffsll(word) - 1;
#else
    return __builtin_ctzll(word);
#endif
  }
};

}  // namespace sim
