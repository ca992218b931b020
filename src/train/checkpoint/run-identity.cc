#include "train/checkpoint/run-identity.h"

#include <algorithm>

#include "base/checksum.h"
#include "base/log.h"
#include "io/input.h"
#include "io/whole-input.h"
#include "nnet/model/network-io.h"

namespace doppio {
namespace {

// An option counts unless it is one of these, so that a new one can't be forgotten.
constexpr std::string_view kFreeOptions =
    "binary cache-size require-same-data checkpoint-dir checkpoint-seconds continue-from "
    "rank-timeout feature-transform fuse gpu-id "
    "gpu-memory-limit gpu-priority loss-report-frames max-skipped num-threads precision profile "
    "profile-by profile-json profile-kernels randomizer-seed trace use-gpu warn-power "
    "warn-temperature";
// Of a table, only that it is given; a DataDigest tells what it holds.
constexpr std::string_view kTableOptions =
    "cv-features cv-targets cv-frame-weights cv-utt-weights frame-weights utt-weights";

bool IsAmong(std::string_view name, std::string_view names) {
  return std::ranges::count(Split(names), name) > 0;
}

uint64_t ChecksumOf(const Nnet& nnet) {
  std::string bytes;
  Output output(&bytes);
  ObjectWriter writer(output, /*binary=*/true);
  WriteNetwork(writer, nnet.network());
  output.Close();
  return Checksum(bytes);
}

uint64_t ChecksumOfFile(std::string_view rxfilename) {
  Input input(rxfilename);
  const uint64_t checksum = Checksum(ReadRest(input));
  input.Close();
  return checksum;
}

/// What the checkpoint has under this name.
template <typename Value>
Value Saved(const StateExchange& state, std::string_view name, Value ours) {
  state(name, ours);
  return ours;
}

}  // namespace

RunIdentity::RunIdentity(const CommandLine& command_line, const IterationLimit& limit,
                         const Nnet& nnet, const Nnet& transform, const Device& device, bool fuses,
                         int ranks)
    : limit_(limit),
      model_(ChecksumOf(nnet)),
      transform_(ChecksumOf(transform)),
      ranks_(ranks),
      arithmetic_(fmt::format("{} in {}{}", device.name(), ToString(device.precision()),
                              fuses ? "" : ", unfused")) {
  for (OptionValue& option : command_line.ListValues()) {
    if (IsAmong(option.name, kFreeOptions)) continue;
    if (IsAmong(option.name, kTableOptions) && !option.value.empty()) option.value = "a table";
    if (option.name == "denominator" && !option.value.empty())
      option.value = fmt::format("a graph with the checksum {:x}", ChecksumOfFile(option.value));
    if (option.name == limit.option) option.value = std::to_string(limit.value);
    options_.push_back(std::move(option));
  }
}

std::string RunIdentity::Describe() const {
  std::string text = fmt::format("model {:x}, transform {:x}", model_, transform_);
  for (const auto& [name, value, usual] : options_) {
    if (value != usual) text += fmt::format(", --{}={}", name, value);
  }
  return text;
}

std::optional<std::string> RunIdentity::SavedOption(const StateExchange& saved,
                                                    std::string_view name) {
  const StateExchange options = saved.Part("run").Part("option");
  return options.Has(name) ? std::optional(Saved(options, name, std::string())) : std::nullopt;
}

bool RunIdentity::Outlasts(const StateExchange& saved) const {
  const int earlier = ParseNumber<int>(SavedOption(saved, limit_.option).value_or("0"));
  return limit_.value > (earlier > 0 ? earlier : limit_.usual);
}

bool RunIdentity::RoundsAlike(const StateExchange& saved) const {
  return Saved(saved.Part("run"), "arithmetic", arithmetic_) == arithmetic_;
}

void RunIdentity::Exchange(const StateExchange& whole) const {
  const StateExchange state = whole.Part("run");
  const std::string program = Saved(state, "program", ProgramName());
  Require(program == ProgramName(), "it was made by {}. Give another --checkpoint-dir", program);

  std::string differences;
  if (Saved(state, "model", model_) != model_) differences += "it started from another model; ";
  if (Saved(state, "transform", transform_) != transform_)
    differences += "it had another --feature-transform; ";
  if (const int saved = Saved(state, "ranks", ranks_); saved != ranks_)
    differences += fmt::format("it had {} rank(s), and there are now {}; ", saved, ranks_);
  const StateExchange options = state.Part("option");
  for (const auto& [name, value, usual] : options_) {
    // An earlier release may not have had the option.
    std::string saved =
        state.restores() && !options.Has(name) ? usual : Saved(options, name, value);
    // Release 0.1.0 saved 0 or -1 for what is now "auto".
    if (usual == "auto" && saved == (name == "block-momentum" ? "-1" : "0") && name != "learn-rate")
      saved = name == limit_.option ? std::to_string(limit_.usual) : usual;
    if (saved == value) continue;
    const bool is_raised = name == limit_.option && Outlasts(whole);
    if (is_raised && limit_.may_rise) continue;
    differences += fmt::format("--{} was '{}' and is now '{}'{}; ", name, saved, value,
                               is_raised ? ", which changes every rate of its schedule" : "");
  }
  Require(differences.empty(),
          "it belongs to another run: {}restore that, or give another --checkpoint-dir",
          differences);

  if (const std::string saved = Saved(state, "arithmetic", arithmetic_); saved != arithmetic_) {
    Warn("The checkpoint was made on {}, and this is {}: the model may differ by rounding", saved,
         arithmetic_);
  }
}

}  // namespace doppio
