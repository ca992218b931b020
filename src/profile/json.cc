#include "profile/json.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "profile/report.h"
#include "profile/verdict.h"

namespace doppio {
namespace {

// Rises only if a field changes its meaning; new fields may come at any time.
constexpr int kFormatVersion = 1;

Json RowsToJson(const std::vector<OpRecord>& rows, const Report& report) {
  Json list = Json::array();
  for (const OpRecord& row : rows) {
    Json& entry = list.emplace_back(Json{{"name", row.name}});
    if (row.phase != Phase::kNone) entry["phase"] = ToString(row.phase);
    entry.update({{"calls", row.calls},
                  {"seconds", row.seconds},
                  {"flops", row.flops},
                  {"bytes", row.bytes}});
    if (report.profile.has_critical_path) entry["critical_s"] = row.critical_s();
    if (const Standing standing = report.StandingOf(row); standing.bound != Bound::kNone) {
      entry.update({{"of_peak", standing.share}, {"bound_by", ToString(standing.bound)}});
    }
  }
  return list;
}

const Json& Field(const Json& object, const char* name, bool (Json::*is_right)() const noexcept,
                  std::string_view kind) {
  Require(object.is_object() && object.contains(name), "the field '{}' is missing", name);
  Require((object[name].*is_right)(), "'{}' must be {}, but is {}", name, kind,
          Quoted(OneLine(object[name])));
  return object[name];
}

std::string Text(const Json& object, const char* name) {
  return Field(object, name, &Json::is_string, "a string");
}

const Json& List(const Json& object, const char* name) {
  return Field(object, name, &Json::is_array, "a list");
}

double Amount(const Json& object, const char* name) {
  const double value = Field(object, name, &Json::is_number, "a number");
  Require(value >= 0, "'{}' can't be negative", name);
  return value;
}

int64_t Count(const Json& object, const char* name) {
  const double value = Amount(object, name);
  Require(value < 0x1p62, "'{}' is too large", name);
  return static_cast<int64_t>(value);
}

int SmallCount(const Json& object, const char* name) {
  return static_cast<int>(std::min<int64_t>(Count(object, name), INT32_MAX));
}

bool Flag(const Json& object, const char* name) {
  return Field(object, name, &Json::is_boolean, "true or false");
}

bool Has(const Json& object, const char* name) {
  return object.contains(name) && !object[name].is_null();
}

std::optional<double> NumberIfAny(const Json& object, const char* name) {
  if (!Has(object, name)) return std::nullopt;
  return Field(object, name, &Json::is_number, "a number").get<double>();
}

Phase PhaseOf(const Json& row) {
  if (!Has(row, "phase")) return Phase::kNone;
  const auto found = std::ranges::find(kPhaseWords, Text(row, "phase"));
  Require(found != kPhaseWords.end(), "{} is no phase", Quoted(Text(row, "phase")));
  return static_cast<Phase>(found - kPhaseWords.begin());
}

double HiddenOf(const Json& row) {
  if (!Has(row, "critical_s")) return 0;
  const double hidden_s = Amount(row, "seconds") - Amount(row, "critical_s");
  Require(hidden_s >= 0, "'critical_s' can't be more than 'seconds'");
  return hidden_s;
}

std::vector<OpRecord> RowsFromJson(const Json& line, const char* name) {
  std::vector<OpRecord> rows;
  for (const Json& row : List(line, name)) {
    InContext(fmt::format("entry {} of '{}'", rows.size() + 1, name), [&] {
      rows.push_back({Text(row, "name"), Count(row, "calls"), Amount(row, "seconds"),
                      Amount(row, "flops"), Amount(row, "bytes"), PhaseOf(row), HiddenOf(row)});
    });
  }
  return rows;
}

CardState CardFromJson(const Json& json) {
  const auto amount = [&](const char* name) {
    if (!Has(json, name)) return std::optional<double>();
    const double value = Amount(json, name);
    Require(value < 1e15, "'{}' is too large", name);
    return std::optional(value);
  };
  CardState state{.peak_celsius = amount("peak_celsius"),
                  .peak_watts = amount("peak_watts"),
                  .watts = amount("watts"),
                  .clock_mhz = amount("clock_mhz"),
                  .utilization = amount("utilization"),
                  .joules = amount("joules"),
                  .shared_s = Amount(json, "shared_s"),
                  .throttled_s = Amount(json, "throttled_s"),
                  .throttled_by = Has(json, "throttled_by") ? Text(json, "throttled_by") : ""};
  if (const std::optional<double> others = amount("other_processes")) {
    state.other_processes = static_cast<int>(std::min<double>(*others, INT32_MAX));
  }
  return state;
}

Json BestToJson(const IterationLosses& best) {
  return {{"iteration", best.iteration}, {"loss", best.loss}, {"cv_loss", best.cv_loss}};
}

IterationLosses BestFromJson(const Json& json) {
  return {SmallCount(json, "iteration"), NumberIfAny(json, "loss").value_or(0),
          NumberIfAny(json, "cv_loss").value_or(0)};
}

Json ParseObject(std::string_view text) {
  // The library's dump() recurses, so the depth must be bounded.
  const auto check_depth = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    Require(depth < 32, "it is nested too deeply to be a profile");
    return true;
  };
  Json json = Json::parse(text, check_depth, /*allow_exceptions=*/false);
  Require(json.is_object() && json.contains("format_version"),
          "expected a line that --profile-json wrote, but found {}", Quoted(text));
  return json;
}

}  // namespace

Json ToJson(const CardState& state) {
  return {{"peak_celsius", OrNull(state.peak_celsius)},
          {"peak_watts", OrNull(state.peak_watts)},
          {"watts", OrNull(state.watts)},
          {"joules", OrNull(state.joules)},
          {"clock_mhz", OrNull(state.clock_mhz)},
          {"utilization", OrNull(state.utilization)},
          {"other_processes", state.other_processes ? Json(*state.other_processes) : Json()},
          {"shared_s", state.shared_s},
          {"throttled_s", state.throttled_s},
          {"throttled_by", state.throttled_by.empty() ? Json() : Json(state.throttled_by)}};
}

Json ToJson(const Peaks& peaks) {
  return {{"flops_per_s", peaks.flops_per_s},
          {"memory_bytes_per_s", peaks.memory_bytes_per_s},
          {"cache_bytes_per_s", peaks.cache_bytes_per_s},
          {"bus_bytes_per_s", peaks.bus_bytes_per_s},
          {"op_s", peaks.op_seconds}};
}

Peaks PeaksFromJson(const Json& json) {
  const Peaks peaks{Amount(json, "flops_per_s"), Amount(json, "memory_bytes_per_s"),
                    Amount(json, "cache_bytes_per_s"), Amount(json, "bus_bytes_per_s"),
                    Amount(json, "op_s")};
  Require(std::min({peaks.flops_per_s, peaks.memory_bytes_per_s, peaks.cache_bytes_per_s}) >= 1,
          "the peaks of arithmetic, memory and cache must be positive");
  return peaks;
}

std::string FormatJson(const Report& report) {
  const Profile& profile = report.profile;
  Json verdict = Json::array();
  for (const Finding& finding : Verdict(report)) {
    verdict.push_back({{"cause", finding.cause}, {"sentence", finding.sentence}});
  }
  const RunFacts& facts = report.facts;
  const Json critical_between_ops_s =
      profile.has_critical_path ? Json(profile.ClosingRows().back().critical_s()) : Json();
  return OneLine({{"format_version", kFormatVersion},
                  {"title", report.title},
                  {"kind", report.kind},
                  {"iteration", report.iteration},
                  {"device", report.device},
                  {"precision", report.precision},
                  {"frames", report.frames},
                  {"padding", OrNull(report.padding)},
                  {"notes", report.notes},
                  {"verdict", verdict},
                  {"wall_s", profile.wall_s},
                  {"loss", OrNull(report.loss)},
                  {"cv_loss", OrNull(report.cv_loss)},
                  {"best", report.best ? BestToJson(*report.best) : Json()},
                  {"data_wait_s", profile.data_wait_s},
                  {"overlap_s", profile.overlap_s},
                  {"between_ops_s", profile.between_ops_s},
                  {"critical_between_ops_s", critical_between_ops_s},
                  {"preempted_s", profile.preempted_s},
                  {"excess_s", profile.excess_s},
                  {"replays", profile.replays},
                  {"timed_replays", profile.timed_replays},
                  {"busy_share", profile.busy_share()},
                  {"peak_device_bytes", report.peak_device_bytes},
                  {"peak_host_bytes", report.peak_host_bytes},
                  {"peaks", report.peaks ? ToJson(*report.peaks) : Json()},
                  {"card", report.card ? ToJson(*report.card) : Json()},
                  {"facts",
                   {{"batch_flag", facts.batch_flag},
                    {"is_fused", facts.is_fused},
                    {"carries_state", facts.carries_state},
                    {"mixed_is_faster", facts.mixed_is_faster},
                    {"has_threads", facts.has_threads},
                    {"ranks", facts.ranks},
                    {"block_steps", facts.block_steps},
                    {"shuffles_chunks", facts.shuffles_chunks}}},
                  {"ops", RowsToJson(profile.ops, report)},
                  {"layers", RowsToJson(profile.layers, report)}}) +
         "\n";
}

Report ParseReport(std::string_view text) {
  const Json line = ParseObject(text);
  Require(Count(line, "format_version") == kFormatVersion,
          "this doppio reads format_version {}, not {}", kFormatVersion,
          Count(line, "format_version"));
  Report report{
      .title = Text(line, "title"),
      .kind = Text(line, "kind"),
      .iteration = static_cast<int>(std::min<int64_t>(Count(line, "iteration"), INT32_MAX)),
      .device = Text(line, "device"),
      .precision = Text(line, "precision"),
      .frames = Count(line, "frames"),
      .padding = NumberIfAny(line, "padding"),
      .loss = NumberIfAny(line, "loss"),
      .cv_loss = NumberIfAny(line, "cv_loss"),
      .peak_device_bytes = Count(line, "peak_device_bytes"),
      .peak_host_bytes = Count(line, "peak_host_bytes"),
      .profile = {.ops = RowsFromJson(line, "ops"),
                  .layers = RowsFromJson(line, "layers"),
                  .wall_s = Amount(line, "wall_s"),
                  .overlap_s = Amount(line, "overlap_s"),
                  .data_wait_s = Amount(line, "data_wait_s"),
                  .between_ops_s = Amount(line, "between_ops_s"),
                  .preempted_s = Amount(line, "preempted_s"),
                  .excess_s = Amount(line, "excess_s"),
                  .replays = Count(line, "replays"),
                  .timed_replays = Count(line, "timed_replays")}};
  report.profile.has_critical_path = Has(line, "critical_between_ops_s");
  Require(report.padding.value_or(0) >= 0 && report.padding.value_or(0) < 1,
          "'padding' must be in [0, 1)");
  Require(report.profile.wall_s > 0, "'wall_s' must be positive");
  for (const Json& note : List(line, "notes")) {
    Require(note.is_string(), "'notes' must hold strings");
    report.notes.push_back(note);
  }
  if (Has(line, "peaks")) report.peaks = PeaksFromJson(line["peaks"]);
  if (Has(line, "card"))
    report.card = InContext("'card'", [&] { return CardFromJson(line["card"]); });
  if (Has(line, "best"))
    report.best = InContext("'best'", [&] { return BestFromJson(line["best"]); });
  const Json& facts = Field(line, "facts", &Json::is_object, "an object");
  report.facts = {Text(facts, "batch_flag"),       Flag(facts, "is_fused"),
                  Flag(facts, "carries_state"),    Flag(facts, "mixed_is_faster"),
                  Flag(facts, "has_threads"),      SmallCount(facts, "ranks"),
                  SmallCount(facts, "block_steps")};
  report.facts.shuffles_chunks = Has(facts, "shuffles_chunks") && Flag(facts, "shuffles_chunks");
  return report;
}

}  // namespace doppio
