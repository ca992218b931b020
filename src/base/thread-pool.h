// Threads that share short jobs, and stay quick when other work competes for the cores.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

namespace doppio {

/// The caller offers a share of each job to each helper, and does one itself. It then takes back
/// any share that has not been started, so no job waits for a helper that has no core. Every wait
/// is a short spin and then a sleep.
class ThreadPool {
 public:
  ~ThreadPool();

  /// Calls body(part) for each of `parts` on up to `threads` threads, which include this one. Part
  /// p usually goes to the same thread each time, whose cache has its data. Rethrows a part's
  /// error.
  template <typename Body>
  void Run(int parts, int threads, const Body& body) {
    RunJob(
        {.parts = parts,
         .shares = parts < threads ? parts : threads,
         .body = &body,
         .call = [](const void* erased, int part) { (*static_cast<const Body*>(erased))(part); }});
  }

 private:
  static constexpr int kCacheLine = 64;

  struct Job {
    int parts;
    int shares;
    const void* body;
    void (*call)(const void* body, int part);
  };

  /// Where one thread waits for another.
  class Signal {
   public:
    template <typename Condition>
    void WaitUntil(const Condition& holds);
    /// To be called after making the condition hold.
    void Notify();

   private:
    std::atomic<bool> sleeps_ = false;
    std::mutex mutex_;
    std::condition_variable woken_;
  };

  struct alignas(kCacheLine) Helper {
    std::atomic<bool> has_offer = false;
    Signal signal;
    std::thread thread;
  };

  void RunJob(const Job& job);
  void Help(Helper& helper, int share);
  void RunShare(int share);

  std::deque<Helper> helpers_;  // of the shares 1, 2, ...; each starts when it is first needed
  std::atomic<bool> must_stop_ = false;
  alignas(kCacheLine) Job job_{};
  std::atomic<int> unfinished_ = 0;  // of the helpers' shares
  Signal finished_;
  std::mutex error_mutex_;
  std::exception_ptr error_;
};

}  // namespace doppio
