// Adds timings up to a Profile. Nothing here knows about devices.
#pragma once

#include <string_view>
#include <vector>

#include "profile/profile.h"

namespace doppio {

class Ledger {
 public:
  /// Later calls of Row() are for this phase of this layer, or for none if `layer` is empty.
  /// Returns the place before, for GoBackTo().
  int GoTo(std::string_view layer, Phase phase);
  void GoBackTo(int place) { place_ = place; }

  /// The row for ops of this name in the present place. It stays valid for the ledger's life.
  int Row(std::string_view name);
  const std::string& OpOf(int row) const { return rows_[row].record.name; }
  std::string LayerOf(int row) const { return places_[rows_[row].place].layer.label(); }

  void AddCalls(int row, OpCost cost, int64_t calls);
  /// `hidden_s` is the part of them that is off the critical path.
  void AddSeconds(int row, double seconds, double hidden_s = 0);
  /// Since the last Close().
  const OpRecord& RecordOf(int row) const { return rows_[row].record; }

  void AddOverlap(double seconds) { totals_.overlap_s += seconds; }
  void AddReplays(int64_t all, int64_t timed);

  /// Balances the books against `wall_s` and starts afresh.
  Profile Close(double wall_s);

 private:
  struct Entry {
    OpRecord record;
    int place;
  };
  struct LayerRows {
    OpRecord layer;  // its name and phase alone
    std::vector<int> rows;
  };

  std::vector<OpRecord> ByLayer() const;

  std::vector<Entry> rows_;
  std::vector<LayerRows> places_ = {{}};  // the first is for ops of no layer
  int place_ = 0;
  Profile totals_;
};

}  // namespace doppio
