#include "base/thread-pool.h"

#include <chrono>
#include <utility>

namespace doppio {
namespace {

using Clock = std::chrono::steady_clock;

// Longer than the gaps between a step's ops, and far shorter than a scheduler's time slice.
constexpr std::chrono::microseconds kSpin{200};

void Relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

template <typename Condition>
void ThreadPool::Signal::WaitUntil(const Condition& holds) {
  if (holds()) return;
  for (const auto end = Clock::now() + kSpin; Clock::now() < end; Relax()) {
    if (holds()) return;
  }
  std::unique_lock lock(mutex_);
  sleeps_ = true;
  woken_.wait(lock, holds);
  sleeps_ = false;
}

void ThreadPool::Signal::Notify() {
  if (!sleeps_) return;
  // The sleeper holds the lock from its last look at the condition until it sleeps.
  std::unique_lock(mutex_).unlock();
  woken_.notify_one();
}

ThreadPool::~ThreadPool() {
  must_stop_ = true;
  for (Helper& helper : helpers_) helper.signal.Notify();
  for (Helper& helper : helpers_) {
    if (helper.thread.joinable()) helper.thread.join();
  }
}

void ThreadPool::RunJob(const Job& job) {
  const int offers = job.shares - 1;
  while (std::ssize(helpers_) < offers) {
    Helper& helper = helpers_.emplace_back();
    helper.thread = std::thread(&ThreadPool::Help, this, std::ref(helper), helpers_.size());
  }
  job_ = job;
  unfinished_ = offers;
  for (int i = 0; i < offers; ++i) {
    helpers_[i].has_offer = true;
    helpers_[i].signal.Notify();
  }
  RunShare(0);
  for (int i = offers - 1; i >= 0; --i) {
    if (!helpers_[i].has_offer || !helpers_[i].has_offer.exchange(false)) continue;
    RunShare(i + 1);
    --unfinished_;
  }
  finished_.WaitUntil([&] { return unfinished_ <= 0; });
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void ThreadPool::Help(Helper& helper, int share) {
  while (!must_stop_) {
    helper.signal.WaitUntil([&] { return helper.has_offer || must_stop_; });
    if (!helper.has_offer.exchange(false)) continue;
    RunShare(share);
    if (--unfinished_ == 0) finished_.Notify();
  }
}

void ThreadPool::RunShare(int share) {
  try {
    for (int part = share; part < job_.parts; part += job_.shares) job_.call(job_.body, part);
  } catch (...) {
    const std::scoped_lock lock(error_mutex_);
    error_ = std::current_exception();
  }
}

}  // namespace doppio
