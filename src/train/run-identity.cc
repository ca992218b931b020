#include "train/run-identity.h"

#include <algorithm>
#include <array>

#include "base/checksum.h"
#include "base/log.h"
#include "nnet/chain.h"

namespace doppio {
namespace {

// An option counts unless it starts like one of these, so that a new one can't be forgotten.
constexpr std::array kFreeOptions = {
    "binary",      "checkpoint-", "feature-transform", "fuse",    "gpu-",  "loss-report-frames",
    "max-skipped", "num-threads", "precision",         "profile", "trace", "randomizer-seed",
    "use-gpu",     "warn-"};
// Of a table, only that it is given; a DataDigest tells what it holds.
constexpr std::array kTableOptions = {"cv-", "frame-weights", "utt-weights"};

bool StartsLikeAny(const std::string& name, std::span<const char* const> starts) {
  return std::ranges::any_of(starts, [&](const char* start) { return name.starts_with(start); });
}

uint64_t ChecksumOf(const Nnet& nnet) {
  std::string bytes;
  Output output(&bytes);
  ObjectWriter writer(output, /*binary=*/true);
  WriteComponents(writer, nnet.components());
  output.Close();
  return Checksum(bytes);
}

/// What the checkpoint has under this name.
template <typename Value>
Value Saved(const StateExchange& state, std::string_view name, Value ours) {
  state(name, ours);
  return ours;
}

}  // namespace

RunIdentity::RunIdentity(const CommandLine& command_line, const Nnet& nnet, const Nnet& transform,
                         const Device& device, bool fuses)
    : model_(ChecksumOf(nnet)),
      transform_(ChecksumOf(transform)),
      arithmetic_(fmt::format("{} in {}{}", device.name(), ToString(device.precision()),
                              fuses ? "" : ", unfused")) {
  for (OptionValue& option : command_line.ListValues()) {
    if (StartsLikeAny(option.name, kFreeOptions)) continue;
    if (StartsLikeAny(option.name, kTableOptions) && !option.value.empty())
      option.value = "a table";
    options_.push_back(std::move(option));
  }
}

void RunIdentity::Exchange(const StateExchange& state) const {
  const std::string program = Saved(state, "program", ProgramName());
  Require(program == ProgramName(), "it was made by {}. Give another --checkpoint-dir", program);

  std::string differences;
  if (Saved(state, "model", model_) != model_) differences += "it started from another model; ";
  if (Saved(state, "transform", transform_) != transform_)
    differences += "it had another --feature-transform; ";
  const StateExchange options = state.Part("option");
  for (const auto& [name, value, usual] : options_) {
    // An earlier release may not have had the option.
    const std::string saved =
        state.restores() && !options.Has(name) ? usual : Saved(options, name, value);
    if (saved != value)
      differences += fmt::format("--{} was '{}' and is now '{}'; ", name, saved, value);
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
