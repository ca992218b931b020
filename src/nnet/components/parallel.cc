#include "nnet/components/parallel.h"

namespace doppio {
namespace {

constexpr std::string_view kCount = "<NestedNnetCount>";
constexpr std::string_view kEach = "<NestedNnet>";
constexpr std::string_view kEnd = "</ParallelComponent>";

}  // namespace

void ParallelComponent::Initialize(PrototypeLine& line, InitialValues& values) {
  std::vector<std::string_view> files;
  std::vector<std::string_view> prototypes;
  const auto accept = [&](std::string_view name, std::vector<std::string_view>& list) {
    if (!line.Accept(fmt::format("<{}>", name))) return false;
    std::ranges::copy(line.TakeUntil(fmt::format("</{}>", name)), std::back_inserter(list));
    return true;
  };
  line.ReadOptions({}, {}, [&] {
    return accept("NestedNnetFilename", files) || accept("NestedNnet", files) ||
           accept("NestedNnetProto", prototypes);
  });
  for (const std::string_view file : files) Nest(Load(file, /*is_prototype=*/false, values));
  for (const std::string_view file : prototypes) Nest(Load(file, /*is_prototype=*/true, values));
  CheckDims();
}

void ParallelComponent::Read(ModelReader& reader) {
  ReadList(reader, kCount, kEach);
  reader.Expect(kEnd);
  CheckDims();
}

void ParallelComponent::Write(ObjectWriter& writer) const {
  WriteList(writer, kCount, kEach, 0);
  writer.WriteToken(kEnd);
}

void ParallelComponent::CheckDims() const {
  int64_t inputs = 0;
  int64_t outputs = 0;
  for (const NestedModel& model : nested()) {
    inputs += model.input_dim();
    outputs += model.output_dim();
  }
  Require(inputs == input_dim() && outputs == output_dim(),
          "its {} models lead from {} values to {}, not from {} to {}", nested().size(), inputs,
          outputs, input_dim(), output_dim());
}

Components ParallelComponent::TakeNested(int index) && {
  Require(index >= 0 && index < std::ssize(nested()), "there is no nested model {} among the {}",
          index + 1, nested().size());
  return std::move(models()[index]).TakeComponents();
}

template <typename Body>
void ParallelComponent::ForEachModel(const Body& body) {
  int input = 0;
  int output = 0;
  for (NestedModel& model : models()) {
    body(model, input, output);
    input += model.input_dim();
    output += model.output_dim();
  }
}

void ParallelComponent::Propagate(const Pass& pass) {
  ForEachModel([&](NestedModel& model, int input, int output) {
    const MatrixView result = model.Propagate(pass, pass.in.ColRange(input, model.input_dim()));
    pass.device.Run(
        AddMat{.x = result, .beta = 0, .y = pass.out.ColRange(output, model.output_dim())});
  });
}

void ParallelComponent::BeginBackward(const Pass& pass) {
  const bool to_input = !pass.in_diff.empty();
  ForEachModel([&](NestedModel& model, int /*input*/, int output) {
    if (!to_input && !model.is_trainable()) return;
    pass.device.Run(AddMat{.x = pass.out_diff.ColRange(output, model.output_dim()),
                           .beta = 0,
                           .y = model.OutputDiff()});
    model.Backward();
  });
}

void ParallelComponent::Backpropagate(const Pass& pass) {
  ForEachModel([&](NestedModel& model, int input, int /*output*/) {
    pass.device.Run(AddMat{
        .x = model.InputDiff(), .beta = 0, .y = pass.in_diff.ColRange(input, model.input_dim())});
  });
}

}  // namespace doppio
