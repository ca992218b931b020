#include "profile/ledger.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace doppio {
namespace {

// Times from a sample are estimates, and may add up to more than the clock allows. Such an excess
// comes off every op in proportion, and is reported.
void Balance(Profile& profile) {
  profile.data_wait_s = std::min(profile.data_wait_s, profile.wall_s);
  const double available_s = profile.wall_s - profile.data_wait_s;
  double busy_s = -profile.overlap_s;
  for (const OpRecord& op : profile.ops) busy_s += op.seconds;

  profile.between_ops_s = std::max(0.0, available_s - busy_s);
  profile.excess_s = std::max(0.0, busy_s - available_s);
  if (profile.excess_s == 0) return;
  for (std::vector<OpRecord>* rows : {&profile.ops, &profile.layers}) {
    for (OpRecord& row : *rows) {
      row.seconds *= available_s / busy_s;
      row.hidden_s *= available_s / busy_s;
    }
  }
  profile.overlap_s *= available_s / busy_s;
}

/// Adds `record` to the row of its name.
void Merge(const OpRecord& record, std::vector<OpRecord>& rows) {
  const auto found = std::ranges::find(rows, record.name, &OpRecord::name);
  if (found == rows.end()) return rows.push_back(record);
  *found += record;
}

bool IsShown(const OpRecord& record) { return record.calls > 0 && record.name != kDataWaitRow; }

}  // namespace

int Ledger::GoTo(std::string_view layer, Phase phase) {
  if (layer.empty()) return std::exchange(place_, 0);
  const auto found = std::ranges::find_if(places_, [&](const LayerRows& place) {
    return place.layer.phase == phase && place.layer.name == layer;
  });
  const int place = static_cast<int>(found - places_.begin());
  if (found == places_.end()) places_.push_back({{.name = std::string(layer), .phase = phase}});
  return std::exchange(place_, place);
}

int Ledger::Row(std::string_view name) {
  std::vector<int>& rows = places_[place_].rows;
  for (const int row : rows) {
    if (OpOf(row) == name) return row;
  }
  rows_.push_back({{.name = std::string(name)}, place_});
  return rows.emplace_back(static_cast<int>(rows_.size()) - 1);
}

void Ledger::AddCalls(int row, OpCost cost, int64_t calls) {
  rows_[row].record += {.calls = calls,
                        .flops = static_cast<double>(cost.flops) * calls,
                        .bytes = static_cast<double>(cost.bytes) * calls};
}

void Ledger::AddSeconds(int row, double seconds, double hidden_s) {
  rows_[row].record += {.seconds = seconds, .hidden_s = hidden_s};
}

void Ledger::AddReplays(int64_t all, int64_t timed) {
  totals_.replays += all;
  totals_.timed_replays += timed;
}

std::vector<OpRecord> Ledger::ByLayer() const {
  std::vector<OpRecord> layers;
  std::vector<OpRecord> others;
  for (const LayerRows& place : places_) {
    OpRecord layer = place.layer;
    for (const int row : place.rows) {
      const OpRecord& record = rows_[row].record;
      if (!IsShown(record)) continue;
      if (layer.name.empty() || record.is_wait()) {
        Merge(record, others);
      } else {
        layer += record;
      }
    }
    if (layer.calls > 0) layers.push_back(layer);
  }
  // The forward pass meets the layers first, and in their order.
  std::ranges::sort(layers, {}, [&](const OpRecord& layer) {
    const auto has_name = [&](const LayerRows& place) { return place.layer.name == layer.name; };
    return std::pair(std::ranges::find_if(places_, has_name), layer.phase);
  });
  std::ranges::stable_sort(others, std::greater(), &OpRecord::seconds);
  layers.insert(layers.end(), others.begin(), others.end());
  return layers;
}

Profile Ledger::Close(double wall_s) {
  Profile profile = std::exchange(totals_, {});
  profile.wall_s = wall_s;
  profile.layers = ByLayer();
  for (auto& [record, place] : rows_) {
    if (record.name == kDataWaitRow) profile.data_wait_s += record.seconds;
    if (IsShown(record)) Merge(record, profile.ops);
    record = {.name = record.name};
  }
  std::ranges::stable_sort(profile.ops, std::greater(), &OpRecord::seconds);
  Balance(profile);
  return profile;
}

}  // namespace doppio
