#include "nnet/components/container.h"

#include <algorithm>

#include "base/text.h"
#include "io/state-exchange.h"
#include "nnet/components/embedding.h"
#include "nnet/description.h"
#include "nnet/model/model-file.h"

namespace doppio {

NestedModel::NestedModel(Components components, int number)
    : components_(std::move(components)), number_(number) {
  Require(!components_.empty(), "a nested model can't be empty");
  // Ids are checked as the features are read, where only the first component is known to see them.
  Require(std::ranges::count(components_, Embedding::kType, &Component::type) == 0,
          "an {} can't be nested", Embedding::kType);
}

bool NestedModel::is_trainable() const {
  return std::ranges::any_of(components_, &Component::is_trainable);
}

void NestedModel::SetLearnRateCoefs(float of_weights, float of_biases) {
  for (const auto& component : components_) component->SetLearnRateCoefs(of_weights, of_biases);
}

void NestedModel::MoveTo(Device& device, PlanOptions options) {
  options.id = number_;
  runner_ = std::make_unique<PlanRunner>(device, components_, options);
}

MatrixView NestedModel::Propagate(const Pass& pass, ConstMatrixView in) {
  runner_->Begin(in.rows(),
                 {pass.sequences, pass.is_training, pass.reducer, pass.step, pass.random_key});
  pass.device.Run(AddMat{.x = in, .beta = 0, .y = runner_->Input()});
  runner_->Forward();
  return Output();
}

std::string Container::Describe() const {
  std::string text;
  for (size_t i = 0; i < nested_.size(); ++i) {
    text += fmt::format("\n  nested network {}:", i + 1);
    // Indented, so that scripts take no line of it for one of the outer model.
    const std::string description = DescribeComponents(nested_[i].components());
    for (const std::string_view line : Split(description, "\n"))
      text += fmt::format("\n    {}", line);
  }
  return text;
}

void Container::SetLearnRateCoefs(float of_weights, float of_biases) {
  for (NestedModel& model : nested_) model.SetLearnRateCoefs(of_weights, of_biases);
}

Context Container::context() const {
  Context all = Context::kFrame;
  for (const NestedModel& model : nested_) {
    for (const auto& component : model.components()) {
      const Context one = component->context();
      if (one != Context::kFrame && one != all)
        all = all == Context::kFrame ? one : Context::kWholeSequence;
    }
  }
  return all;
}

bool Container::is_random() const {
  return std::ranges::any_of(nested_, [](const NestedModel& model) {
    return std::ranges::any_of(model.components(), &Component::is_random);
  });
}

void Container::MoveTo(Device& device, const Setting& setting) {
  for (NestedModel& model : nested_) model.MoveTo(device, setting.nested);
}

void Container::Reserve(Device& /*device*/, const Capacity& capacity) {
  for (NestedModel& model : nested_) model.Reserve(capacity);
}

void Container::ExchangeCarried(Device& /*device*/, const StateExchange& state) {
  for (size_t i = 0; i < nested_.size(); ++i) nested_[i].Exchange(state.Part(std::to_string(i)));
}

void Container::Gradient(const Pass& /*pass*/, Optimizer& optimizer) {
  for (NestedModel& model : nested_) model.Update(optimizer);
}

NestedModel& Container::Nest(Components components) {
  NestedModel& model =
      nested_.emplace_back(std::move(components), static_cast<int>(nested_.size()));
  for (Parameter* parameter : ParametersOf(model.components())) Declare(*parameter);
  return model;
}

Components Container::Load(std::string_view rxfilename, bool is_prototype, InitialValues& values) {
  const std::string prototype = is_prototype ? LoadPrototype(rxfilename) : "";
  Network network =
      is_prototype ? InContext(rxfilename, [&] { return InitializeNetwork(prototype, values); })
                   : ReadModelFile(rxfilename).network;
  InContext(rxfilename, [&] { network.RequirePlainChain("a nested model"); });
  return std::move(network).TakeComponents();
}

void Container::ReadList(ModelReader& reader, std::string_view count_token,
                         std::string_view each_token) {
  reader.Expect(count_token);
  const int count = reader.objects().ReadCount("nested models");
  for (int number = 1; number <= count; ++number) {
    InContext(fmt::format("{} {}", each_token, number), [&] {
      reader.Expect(each_token);
      const int found = reader.objects().ReadInt();
      Require(found == number, "it has the number {}", found);
      Nest(ReadComponents(reader));
    });
  }
}

void Container::WriteList(ObjectWriter& writer, std::string_view count_token,
                          std::string_view each_token, int first) const {
  const auto write_line = [&](std::string_view token, int value) {
    writer.WriteToken(token);
    writer.WriteInt(value);
    writer.EndLine();
  };
  write_line(count_token, static_cast<int>(nested_.size()) - first);
  for (int i = first; i < std::ssize(nested_); ++i) {
    write_line(each_token, i - first + 1);
    WriteComponents(writer, nested_[i].components());
  }
}

}  // namespace doppio
