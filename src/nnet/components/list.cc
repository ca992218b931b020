// Every type of component that a model may hold.
#include <array>

#include "base/text.h"
#include "nnet/component.h"
#include "nnet/components/activation.h"
#include "nnet/components/affine-transform.h"
#include "nnet/components/batch-norm.h"
#include "nnet/components/copy.h"
#include "nnet/components/dropout.h"
#include "nnet/components/embedding.h"
#include "nnet/components/layer-norm.h"
#include "nnet/components/legacy/convolution.h"
#include "nnet/components/legacy/frame-pooling.h"
#include "nnet/components/legacy/kl-hmm.h"
#include "nnet/components/legacy/length-norm.h"
#include "nnet/components/legacy/multi-basis.h"
#include "nnet/components/legacy/pooling.h"
#include "nnet/components/legacy/recurrent.h"
#include "nnet/components/legacy/sentence-averaging.h"
#include "nnet/components/linear-transform.h"
#include "nnet/components/lstm.h"
#include "nnet/components/parallel.h"
#include "nnet/components/parametric-relu.h"
#include "nnet/components/rbm.h"
#include "nnet/components/routing.h"
#include "nnet/components/shift-and-scale.h"
#include "nnet/components/softmax.h"
#include "nnet/components/splice.h"
#include "nnet/components/tdnn.h"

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
    EntryFor<AppendComponent>(),
    EntryFor<AveragePooling>(),
    EntryFor<BatchNormComponent>(),
    EntryFor<BlockSoftmax>(),
    EntryFor<BlstmProjected>("<BlstmProjectedStreams>"),
    EntryFor<BlstmProjected>(),
    EntryFor<Convolution>(),
    EntryFor<CopyComponent>(),
    EntryFor<DimRange>(),
    EntryFor<DropoutComponent>(),
    EntryFor<Embedding>(),
    EntryFor<FramePooling>(),
    EntryFor<HiddenSoftmax>(),
    EntryFor<KlHmm>(),
    EntryFor<LayerNormComponent>(),
    EntryFor<LengthNorm>(),
    EntryFor<LinearTransform>(),
    EntryFor<LogSoftmaxComponent>(),
    EntryFor<LstmProjected>("<LstmProjectedStreams>"),
    EntryFor<LstmProjected>(),
    EntryFor<MaxPooling>(),
    EntryFor<MultiBasis>(),
    EntryFor<ParallelComponent>(),
    EntryFor<ParametricReluComponent>(),
    EntryFor<PlainBlstm>(),
    EntryFor<PlainLstm>(),
    EntryFor<Rbm>(),
    EntryFor<Recurrent>(),
    EntryFor<Rescale>(),
    EntryFor<SentenceAveraging>(),
    EntryFor<SigmoidComponent>(),
    EntryFor<SimpleSentenceAveraging>(),
    EntryFor<SoftmaxComponent>(),
    EntryFor<SpliceComponent>(),
    EntryFor<Subsample>(),
    EntryFor<SumComponent>(),
    EntryFor<TanhComponent>(),
    EntryFor<Tdnn>(),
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
