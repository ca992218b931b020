#include "nnet/components/embedding.h"

namespace doppio {
namespace {

constexpr int kMostIds = 1 << 24;  // above this, floats skip whole numbers

}  // namespace

Embedding::Embedding(Dims dims)
    : Component(kType, dims),
      table_(Parameter::OfMatrix("table", 0, 0, {.has_momentum = false, .is_sparse = true})) {
  Require(dims.input == 1, "an embedding takes one column of ids, but its input has {}",
          dims.input);
  DeclareVersion();
  Declare(
      {{"<VocabularySize>", &vocabulary_size_}, {"<LearnRateCoef>", &table_.learning().rate_coef}});
  Declare(table_);
}

void Embedding::ShapeTable() {
  CheckVersion();
  Require(vocabulary_size_ > 0 && vocabulary_size_ <= kMostIds,
          "<VocabularySize> must be from 1 to {}, but is {}", kMostIds, vocabulary_size_);
  table_ = Parameter::OfMatrix(table_.name(), vocabulary_size_, output_dim(), table_.learning());
}

void Embedding::Initialize(PrototypeLine& line, InitialValues& values) {
  float stddev = 1;  // as of normalised features, which the layers above are made for
  line.ReadOptions(options(), {{"<ParamStddev>", &stddev}});
  ShapeTable();
  values.Normal(table_, stddev);
}

void Embedding::Read(ModelReader& reader) {
  reader.ReadOptions(options());
  ShapeTable();
  reader.ReadParameter(table_);
}

std::string Embedding::Describe() const {
  return fmt::format("vocabulary-size {}", vocabulary_size_) + Component::Describe();
}

void Embedding::Reserve(Device& device, const Capacity& capacity) {
  if (!capacity.learns || !is_trainable()) return;
  leaders_ = CuArray<int>(device, vocabulary_size_);
  sums_ = BasicCuMatrix<int64_t>(device, capacity.rows, output_dim());
}

void Embedding::Propagate(const Pass& pass) {
  pass.device.Run(
      CopyRows{.table = table_.value().floats(), .ids = {pass.in, pass.sequences}, .y = pass.out});
}

void Embedding::Backpropagate(const Pass& /*pass*/) {
  Fail("ids have no derivative, so nothing before an {} can be trained", kType);
}

void Embedding::Gradient(const Pass& pass, Optimizer& optimizer) {
  optimizer.StepAlongRows(table_, {pass.in, pass.sequences}, pass.out_diff,
                          {.leaders = leaders_, .sums = sums_.view().RowRange(0, pass.in.rows())});
}

}  // namespace doppio
