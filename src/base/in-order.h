// Works on a stream of items on several threads, and keeps the order of the results.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace doppio {

/// `read` and `write` are each called by one thread at a time. A result is written as soon as those
/// before it are, even while `read` waits.
template <typename Item, typename Result>
class InOrder {
 public:
  struct Steps {
    std::function<std::optional<Item>()> read;  // nothing at the end
    std::function<Result(int thread, Item& item)> work;
    std::function<void(Result& result)> write;
    std::function<void()> cancel_read;  // after an error
  };

  /// Throws the error that one thread would have met first.
  static void Run(int threads, Steps steps) {
    InOrder order(threads, std::move(steps));
    {
      std::vector<std::jthread> helpers;
      helpers.reserve(threads);
      for (int thread = 1; thread < threads; ++thread)
        helpers.emplace_back([&order, thread] { order.Serve(thread); });
      order.Serve(0);
    }
    if (order.error_) std::rethrow_exception(order.error_);
  }

 private:
  struct Slot {
    bool is_done = false;
    std::optional<Result> result;
    std::exception_ptr error;
  };

  InOrder(int threads, Steps steps) : most_slots_(size_t{8} * threads), steps_(std::move(steps)) {}

  void Serve(int thread) {
    while (true) {
      std::unique_lock reading(read_mutex_);
      Slot* slot = has_ended_ ? nullptr : TakeSlot();
      if (slot == nullptr) return;
      Slot own{.is_done = true};
      try {
        has_ended_ = true;  // if it throws
        if (std::optional<Item> item = steps_.read()) {
          has_ended_ = false;
          reading.unlock();
          own.result = steps_.work(thread, *item);
        }
      } catch (...) {
        own.error = std::current_exception();
      }
      if (reading) reading.unlock();
      Deliver(*slot, std::move(own));
    }
  }

  /// Waits while too many results are held back by a slow one. Null after an error.
  Slot* TakeSlot() {
    std::unique_lock lock(mutex_);
    has_room_.wait(lock, [&] { return error_ || slots_.size() < most_slots_; });
    return error_ ? nullptr : &slots_.emplace_back();
  }

  void Deliver(Slot& slot, Slot done) {
    const std::scoped_lock lock(mutex_);
    slot = std::move(done);
    try {
      for (; !error_ && !slots_.empty() && slots_.front().is_done; slots_.pop_front()) {
        Slot& first = slots_.front();
        if (first.error) std::rethrow_exception(first.error);
        if (first.result) steps_.write(*first.result);
      }
    } catch (...) {
      error_ = std::current_exception();
      steps_.cancel_read();
    }
    has_room_.notify_all();
  }

  size_t most_slots_;
  Steps steps_;
  std::mutex read_mutex_;
  bool has_ended_ = false;
  std::mutex mutex_;  // guards the rest
  std::condition_variable has_room_;
  std::deque<Slot> slots_;
  std::exception_ptr error_;
};

}  // namespace doppio
