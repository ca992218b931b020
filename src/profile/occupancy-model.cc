#include "profile/occupancy-model.h"

#include <algorithm>
#include <utility>

namespace doppio {
namespace {

/// The multiprocessors on which `holder` leaves no room for a block of `guest`. A card deals blocks
/// out evenly.
int Closed(Footprint holder, Footprint guest, int multiprocessors) {
  const double taken = std::max(holder.blocks / multiprocessors, 1);
  const bool can_share =
      taken / holder.blocks_per_multiprocessor + 1.0 / guest.blocks_per_multiprocessor <= 1;
  return can_share ? 0 : std::min(holder.blocks, multiprocessors);
}

/// Follows the card through a step, from one beginning or end of an op to the next.
class Card {
 public:
  Card(std::span<const QueuedOp> ops, int multiprocessors)
      : ops_(ops), multiprocessors_(multiprocessors) {
    for (const QueuedOp& op : ops) starts_.push_back(op.ran.begin);
  }

  void Queue(int op) {
    if (!ops_[op].is_foreign) return running_.push_back(op);
    // Stamps can't order kernels that were queued together, but the first in ends first.
    const auto rank = [&](int i) { return std::pair(!ops_[i].is_urgent, ops_[i].ran.end); };
    waiting_.insert(std::ranges::upper_bound(waiting_, rank(op), {}, rank), op);
  }

  /// An op that ends while it is thought to be waiting keeps all of its time.
  void AdvanceTo(double now) {
    const auto has_ended = [&](int op) { return ops_[op].ran.end <= now; };
    std::erase_if(running_, has_ended);
    std::erase_if(waiting_, has_ended);
    for (auto op = waiting_.begin(); op != waiting_.end();) {
      if (HasRoomFor(ops_[*op])) {
        starts_[*op] = now;
        running_.push_back(*op);
        op = waiting_.erase(op);
      } else {
        ++op;
      }
    }
  }

  const std::vector<double>& starts() const { return starts_; }

 private:
  bool HasRoomFor(const QueuedOp& guest) const {
    int closed = 0;
    for (const int op : running_) {
      const Footprint holder = ops_[op].footprint;
      // A kernel of several waves gives way to a more urgent one as its blocks end.
      const bool gives_way = guest.is_urgent && !ops_[op].is_urgent &&
                             holder.blocks > holder.blocks_per_multiprocessor * multiprocessors_;
      if (!gives_way) closed += Closed(holder, guest.footprint, multiprocessors_);
    }
    return closed < multiprocessors_;
  }

  std::span<const QueuedOp> ops_;
  int multiprocessors_;
  std::vector<double> starts_;
  std::vector<int> running_;
  std::vector<int> waiting_;  // in the order in which they get room
};

}  // namespace

std::vector<double> FindStarts(std::span<const QueuedOp> ops, int multiprocessors) {
  constexpr int kEnd = -1;
  std::vector<std::pair<double, int>> events;  // when, and the op that was queued then
  for (int op = 0; op < std::ssize(ops); ++op) {
    if (ops[op].footprint.blocks == 0) continue;
    events.emplace_back(ops[op].ran.begin, op);
    events.emplace_back(ops[op].ran.end, kEnd);
  }
  std::ranges::sort(events);
  Card card(ops, multiprocessors);
  for (size_t i = 0; i < events.size(); ++i) {
    const auto [now, op] = events[i];
    if (op != kEnd) card.Queue(op);
    if (i + 1 == events.size() || events[i + 1].first > now) card.AdvanceTo(now);
  }
  return card.starts();
}

}  // namespace doppio
