// Spreads a loop over other threads and the caller.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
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
  explicit ThreadPool(int threads) : shares_(threads) {
    try {
      for (int i = 1; i < threads; ++i) crew_->threads.emplace_back([this, i] { serve(i); });
    } catch (...) {
      stop();
      throw;
    }
  }

  ~ThreadPool() { stop(); }

  // Calls `body`, which must not throw, for 0 .. count - 1.
  void for_each(size_t count, const std::function<void(size_t)>& body) {
    body_ = &body;
    for (size_t i = 0; i < shares_.size(); ++i) {
      shares_[i].next = count * i / shares_.size();
      shares_[i].end = count * (i + 1) / shares_.size();
    }
    if (crew_->threads.empty() || forked()) return work(0);
    {
      std::lock_guard lock(crew_->mutex);
      vacancies_ = crew_->threads.size();
    }
    ++calls_;
    crew_->wake.notify_all();
    work(0);
    // A thread that has not woken yet is not waited for: on a busy machine that can take long.
    std::unique_lock lock(crew_->mutex);
    vacancies_ = 0;
    lock.unlock();
    // The others are within a chunk of the end, which is sooner than a sleeper would wake.
    if (spin_until([this] { return working_ == 0; })) return;
    lock.lock();
    crew_->done.wait(lock, [this] { return working_ == 0; });
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr size_t kChunk = 4;
  static constexpr std::chrono::microseconds kSpin{150};

  // The part of the loop that one thread begins with, so that the same data stays in its cache.
  struct alignas(64) Share {
    std::atomic<size_t> next;
    size_t end;
  };

  struct Crew {
    std::mutex mutex;
    std::condition_variable wake, done;
    std::vector<std::thread> threads;
  };

  bool forked() const { return getpid() != owner_; }

  template <class Condition>
  static bool spin_until(Condition condition) {
    const auto end = Clock::now() + kSpin;
    while (!condition()) {
      if (Clock::now() > end) return false;
      std::this_thread::yield();
    }
    return true;
  }

  void work(size_t thread) {
    for (size_t k = 0; k < shares_.size(); ++k) {
      Share& share = shares_[(thread + k) % shares_.size()];
      for (size_t first; (first = share.next.fetch_add(kChunk)) < share.end;) {
        for (size_t i = first; i < std::min(first + kChunk, share.end); ++i) (*body_)(i);
      }
    }
  }

  void serve(size_t thread) {
    // Waking takes as long as a small batch does, so it stays up while the calls come quickly.
    bool hurried = false;
    for (size_t seen = 0;;) {
      const auto idle_from = Clock::now();
      if (hurried) spin_until([&] { return calls_ != seen; });
      std::unique_lock lock(crew_->mutex);
      crew_->wake.wait(lock, [this] { return stopping_ || vacancies_ > 0; });
      if (stopping_) return;
      --vacancies_;
      ++working_;
      lock.unlock();
      hurried = Clock::now() - idle_from < kSpin;
      work(thread);
      seen = calls_;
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
  std::vector<Share> shares_;
  size_t vacancies_ = 0;
  std::atomic<size_t> calls_{0};
  std::atomic<int> working_{0};
  bool stopping_ = false;
};

}  // namespace sim
