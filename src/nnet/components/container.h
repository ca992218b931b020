// What the components that hold whole models share.
#pragma once

#include <deque>
#include <optional>

#include "nnet/model/network-io.h"
#include "nnet/plan/plan-runner.h"

namespace doppio {

/// A model inside a component. It has buffers of its own, to and from which its container copies.
class NestedModel {
 public:
  /// `number` tells its random choices from those of its container's other models.
  NestedModel(Components components, int number);
  NestedModel(const NestedModel&) = delete;
  NestedModel& operator=(const NestedModel&) = delete;

  ComponentList components() const { return components_; }
  Components TakeComponents() && { return std::move(components_); }
  int input_dim() const { return components_.front()->input_dim(); }
  int output_dim() const { return components_.back()->output_dim(); }
  bool is_trainable() const;
  void SetLearnRateCoefs(float of_weights, float of_biases);

  void MoveTo(Device& device, PlanOptions options);
  void Reserve(const Capacity& capacity) { runner_->Reserve(capacity.rows, capacity.streams); }
  void Exchange(const StateExchange& state) { runner_->Exchange(state); }

  /// Takes the container's pass, and begins a batch. The results last until the next one.
  MatrixView Propagate(const Pass& pass, ConstMatrixView in);
  MatrixView Output() { return runner_->Output(); }
  /// To be written before Backward(), with its rounded copy.
  MixedView OutputDiff() { return runner_->OutputDiff(); }
  void Backward() { runner_->RunDerivatives(); }
  MatrixView InputDiff() { return runner_->InputDiff(); }
  void Update(Optimizer& optimizer) { runner_->RunUpdates(optimizer); }

 private:
  Components components_;
  int number_;
  std::unique_ptr<PlanRunner> runner_;  // after MoveTo()
};

/// Its parameters are those of its models, and each of those trains as it would alone.
class Container : public Component {
 public:
  const std::deque<NestedModel>& nested() const { return nested_; }

  std::string Describe() const override;
  void SetLearnRateCoefs(float of_weights, float of_biases) override;
  Context context() const override;
  bool is_random() const override;
  void MoveTo(Device& device, const Setting& setting) override;
  void Reserve(Device& device, const Capacity& capacity) override;
  void ExchangeCarried(Device& device, const StateExchange& state) override;
  void Gradient(const Pass& pass, Optimizer& optimizer) override;

 protected:
  using Component::Component;

  NestedModel& Nest(Components components);
  std::deque<NestedModel>& models() { return nested_; }
  /// From a model's file, or from a prototype's.
  static Components Load(std::string_view rxfilename, bool is_prototype, InitialValues& values);

  /// `count_token` int, and then for each model `each_token` int and the model.
  void ReadList(ModelReader& reader, std::string_view count_token, std::string_view each_token);
  /// Those from nested()[first] on.
  void WriteList(ObjectWriter& writer, std::string_view count_token, std::string_view each_token,
                 int first) const;

 private:
  std::deque<NestedModel> nested_;
};

}  // namespace doppio
