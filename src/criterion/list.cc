// Every criterion that --objective-function may name.
#include <array>

#include "base/text.h"
#include "criterion/cross-entropy.h"
#include "criterion/ctc.h"
#include "criterion/lattice-loss.h"
#include "criterion/lfmmi.h"
#include "criterion/squared-error.h"

namespace doppio {
namespace {

struct Entry {
  std::string_view name;
  std::unique_ptr<Criterion> (*make)(const CriterionSetup& setup);
};

template <typename T>
constexpr Entry EntryFor() {
  return {T::kName, [](const CriterionSetup& setup) -> std::unique_ptr<Criterion> {
            return std::make_unique<T>(setup);
          }};
}

// clang-format off
constexpr std::array kEntries = {
    EntryFor<CrossEntropy>(),
    EntryFor<SquaredError>(),
    EntryFor<Ctc>(),
    EntryFor<LfMmi>(),
    EntryFor<FlatStartLfMmi>(),
    EntryFor<Mmi>(),
    EntryFor<Mpe>(),
};
// clang-format on

}  // namespace

std::unique_ptr<Criterion> MakeCriterion(std::string_view name, const CriterionSetup& setup) {
  std::string known;
  for (const Entry& entry : kEntries) {
    if (entry.name == name) return entry.make(setup);
    known += fmt::format("{}{}", known.empty() ? "" : ", ", entry.name);
  }
  Fail("expected {} or multitask,<criterion>,<width>,<scale>,... but found {}", known,
       Quoted(name));
}

}  // namespace doppio
