// Plans the way from every cell to every other, once, so that a walker only has to look it up.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <queue>
#include <utility>
#include <vector>

#include "terrain.h"

namespace sim {

// Whether the line between two cells' centres stays on the ground. It may graze a corner.
inline bool in_sight(const Grid& grid, int from, int to) {
  int x = from % grid.width, y = from / grid.width;
  const int dx = to % grid.width - x, dy = to / grid.width - y;
  const int across = std::abs(dx), along = std::abs(dy), sx = dx < 0 ? -1 : 1, sy = dy < 0 ? -1 : 1;
  for (int i = 0, j = 0; i < across || j < along;) {
    const int lead = (2 * i + 1) * along - (2 * j + 1) * across;
    if (lead == 0 && grid.blocked(x + sx, y) && grid.blocked(x, y + sy)) return false;
    if (lead <= 0) x += sx, i += 1;
    if (lead >= 0) y += sy, j += 1;
    if (grid.blocked(x, y)) return false;
  }
  return true;
}

class RoutePlanner {
 public:
  explicit RoutePlanner(Grid grid) : grid_(grid), size_(grid.width * grid.height) {
    for (int cell = 0; cell < size_; ++cell) {
      centres_.push_back(grid.centre(cell));
      if (!is_blocked(grid.cells[cell])) open_.push_back(cell);
    }
  }

  // As Ground::routes; empty if every way is straight.
  std::vector<Waypoint> plan() {
    if (is_rectangle() || !find_hidden()) return {};
    std::vector<Waypoint> routes(size_t(size_) * size_, kStraight);
    for (int to : open_) spread_from(to, &routes[size_t(to) * size_]);
    // The way to a flier, or to a tall unit on a cliff, is the way to the nearest ground.
    for (int to = 0; to < size_; ++to) {
      if (!is_blocked(grid_.cells[to])) continue;
      const int nearest = *std::min_element(open_.begin(), open_.end(), [&](int a, int b) {
        return distance(a, to) < distance(b, to);
      });
      std::copy_n(&routes[size_t(nearest) * size_], size_, &routes[size_t(to) * size_]);
    }
    return routes;
  }

 private:
  float distance(int a, int b) const { return norm(centres_[a] - centres_[b]); }

  bool is_rectangle() const {
    if (open_.empty()) return true;
    const Vec low = grid_.centre(open_.front()), high = grid_.centre(open_.back());
    return (high.x - low.x + 1) * (high.y - low.y + 1) == open_.size() &&
           std::all_of(open_.begin(), open_.end(), [&](int cell) {
             return grid_.centre(cell).x >= low.x && grid_.centre(cell).x <= high.x;
           });
  }

  // Fills `hidden_`, and says whether any cell is hidden from another.
  bool find_hidden() {
    hidden_.assign(size_t(size_) * size_, false);
    bool any = false;
    for (int a : open_) {
      for (int b : open_) {
        if (b >= a) break;
        if (in_sight(grid_, a, b)) continue;
        hidden_[a * size_ + b] = hidden_[b * size_ + a] = any = true;
      }
    }
    return any;
  }

  // Nash and others' Theta*, outwards from `to`. A cell with no way to it stays straight.
  void spread_from(int to, Waypoint* next) const {
    std::vector<float> length(size_, INFINITY);
    using Entry = std::pair<float, int>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
    const auto reach = [&](int cell, int via) {
      const float total = length[via] + distance(via, cell);
      if (total >= length[cell] - 1e-3f) return false;
      length[cell] = total;
      next[cell] = via == to ? kStraight : Waypoint(via);
      return true;
    };
    length[to] = 0;
    for (int cell : open_) {
      if (!hidden_[to * size_ + cell]) reach(cell, to);
    }
    for (int cell : open_) {
      if (hidden_[to * size_ + cell]) continue;
      bool at_edge = false;
      for_neighbours(cell, [&](int other) { at_edge |= hidden_[to * size_ + other]; });
      if (at_edge) queue.push({length[cell], cell});
    }
    while (!queue.empty()) {
      const auto [total, cell] = queue.top();
      queue.pop();
      if (total > length[cell]) continue;
      const int parent = next[cell] == kStraight ? to : next[cell];
      for_neighbours(cell, [&, cell = cell](int other) {
        const int via = hidden_[parent * size_ + other] ? cell : parent;
        if (reach(other, via)) queue.push({length[other], other});
      });
    }
  }

  template <class Visit>
  void for_neighbours(int cell, Visit visit) const {
    const int x = cell % grid_.width, y = cell / grid_.width;
    for (int k = 0; k < 9; ++k) {
      const int dx = k % 3 - 1, dy = k / 3 - 1, other = cell + dy * grid_.width + dx;
      if (k == 4 || grid_.blocked(x + dx, y + dy) || hidden_[cell * size_ + other]) continue;
      visit(other);
    }
  }

  const Grid grid_;
  const int size_;
  std::vector<int> open_;
  std::vector<Vec> centres_;
  std::vector<bool> hidden_;  // [cell, cell]
};

}  // namespace sim
