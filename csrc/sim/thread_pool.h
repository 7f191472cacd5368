// Spreads a loop over sleeping threads and the caller.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace sim {

class ThreadPool {
 public:
  // `threads` counts the caller.
  explicit ThreadPool(int threads) {
    try {
      for (int i = 1; i < threads; ++i) crew_->threads.emplace_back([this] { serve(); });
    } catch (...) {
      stop();
      throw;
    }
  }

  ~ThreadPool() { stop(); }

  // Calls `body`, which must not throw, for 0 .. count - 1.
  void for_each(size_t count, const std::function<void(size_t)>& body) {
    body_ = &body;
    count_ = count;
    next_ = 0;
    if (crew_->threads.empty() || forked()) return work();
    {
      std::lock_guard lock(crew_->mutex);
      vacancies_ = crew_->threads.size();
    }
    crew_->wake.notify_all();
    work();
    // A thread that has not woken yet is not waited for: on a busy machine that can take long.
    std::unique_lock lock(crew_->mutex);
    vacancies_ = 0;
    lock.unlock();
    // The others are within a chunk of the end, which is sooner than a sleeper would wake.
    for (int spins = 0; spins < kSpins && working_ > 0; ++spins) {
    }
    lock.lock();
    crew_->done.wait(lock, [this] { return working_ == 0; });
  }

 private:
  static constexpr size_t kChunk = 4;
  static constexpr int kSpins = 50000;

  struct Crew {
    std::mutex mutex;
    std::condition_variable wake, done;
    std::vector<std::thread> threads;
  };

  bool forked() const { return getpid() != owner_; }

  void work() {
    for (size_t first; (first = next_.fetch_add(kChunk)) < count_;) {
      for (size_t i = first; i < std::min(first + kChunk, count_); ++i) (*body_)(i);
    }
  }

  void serve() {
    std::unique_lock lock(crew_->mutex);
    while (true) {
      crew_->wake.wait(lock, [this] { return stopping_ || vacancies_ > 0; });
      if (stopping_) return;
      --vacancies_;
      ++working_;
      lock.unlock();
      work();
      lock.lock();
      if (--working_ == 0) crew_->done.notify_one();
    }
  }

  void stop() {
    if (forked()) {
      // A forked child has none of the threads, and would wait for them for ever.
      static_cast<void>(crew_.release());
      return;
    }
    {
      std::lock_guard lock(crew_->mutex);
      stopping_ = true;
    }
    crew_->wake.notify_all();
    for (std::thread& thread : crew_->threads) thread.join();
  }

  const pid_t owner_ = getpid();
  std::unique_ptr<Crew> crew_ = std::make_unique<Crew>();
  const std::function<void(size_t)>* body_ = nullptr;
  size_t count_ = 0, vacancies_ = 0;
  std::atomic<size_t> next_{0};
  std::atomic<int> working_{0};
  bool stopping_ = false;
};

}  // namespace sim
