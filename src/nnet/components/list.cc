// Every type of component that a model may hold.
#include <array>

#include "base/text.h"
#include "nnet/component.h"
#include "nnet/components/activation.h"
#include "nnet/components/affine-transform.h"
#include "nnet/components/dropout.h"
#include "nnet/components/embedding.h"
#include "nnet/components/lstm.h"
#include "nnet/components/parametric-relu.h"
#include "nnet/components/shift-and-scale.h"
#include "nnet/components/softmax.h"
#include "nnet/components/splice.h"

namespace doppio {
namespace {

struct Entry {
  std::string_view type;
  std::unique_ptr<Component> (*make)(Dims dims);
};

template <typename T>
constexpr Entry EntryFor(std::string_view type = T::kType) {
  return {type, [](Dims dims) -> std::unique_ptr<Component> { return std::make_unique<T>(dims); }};
}

// clang-format off
constexpr std::array kEntries = {
    EntryFor<AddShift>(),
    EntryFor<AffineTransform>(),
    EntryFor<BlstmProjected>(),
    EntryFor<BlstmProjected>("<BlstmProjectedStreams>"),
    EntryFor<DropoutComponent>(),
    EntryFor<Embedding>(),
    EntryFor<LstmProjected>(),
    EntryFor<LstmProjected>("<LstmProjectedStreams>"),
    EntryFor<ParametricReluComponent>(),
    EntryFor<PlainBlstm>(),
    EntryFor<PlainLstm>(),
    EntryFor<Rescale>(),
    EntryFor<SigmoidComponent>(),
    EntryFor<SoftmaxComponent>(),
    EntryFor<SpliceComponent>(),
    EntryFor<TanhComponent>(),
};
// clang-format on

}  // namespace

std::unique_ptr<Component> MakeComponent(std::string_view type, Dims dims) {
  std::vector<std::string> known;
  for (const Entry& entry : kEntries) {
    if (ToLower(entry.type) == ToLower(type)) {
      Require(dims.input > 0 && dims.output > 0,
              "the dimensions must be positive but are {} and {}", dims.input, dims.output);
      return entry.make(dims);
    }
    known.emplace_back(entry.type);
  }
  Fail("doppio has no component {}{}", Quoted(type), Suggestion(type, known));
}

}  // namespace doppio
