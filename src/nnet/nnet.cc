#include "nnet/nnet.h"

#include <cstdint>
#include <utility>

#include "base/text.h"
#include "io/input.h"
#include "io/output.h"
#include "nnet/component.h"
#include "nnet/components/dropout.h"
#include "nnet/components/shift-and-scale.h"
#include "nnet/components/softmax.h"

namespace doppio {
namespace {

constexpr std::string_view kBegin = "<Nnet>";
constexpr std::string_view kEnd = "</Nnet>";
constexpr std::string_view kEndOfComponent = "<!EndOfComponent>";

/// A model that has lost its end would read as a shorter one. So the markers may all be absent,
/// as in models that scripts write, but a model that opens must close.
bool AtEndOfModel(ModelReader& reader, bool has_begin) {
  if (reader.Accept(kEnd)) return true;
  Require(!has_begin || !reader.AtEnd(), "the file ends before {}; was it cut short?", kEnd);
  return reader.AtEnd();
}

std::unique_ptr<Component> ReadComponent(ModelReader& reader) {
  const bool is_token = !reader.PeekToken().empty();
  const std::string type = reader.TakeToken();
  Require(is_token, "expected a component, such as <AffineTransform>, but found {}", Quoted(type));
  return InContext(Quoted(type), [&] {
    const int output_dim = reader.objects().ReadInt();
    const int input_dim = reader.objects().ReadInt();
    auto component = MakeComponent(type, {.input = input_dim, .output = output_dim});
    component->Read(reader);
    reader.Accept(kEndOfComponent);
    return component;
  });
}

std::unique_ptr<Component> InitializeComponent(PrototypeLine& line, InitialValues& values) {
  const std::string_view type = line.Take();
  const int input_dim = line.TakeInt("<InputDim>");
  const int output_dim = line.TakeInt("<OutputDim>");
  auto component = MakeComponent(type, {.input = input_dim, .output = output_dim});
  component->Initialize(line, values);
  return component;
}

template <typename Column>
std::unique_ptr<Component> MakeColumnComponent(ConstVectorView values, float learn_rate_coef) {
  const int dim = static_cast<int>(values.size());
  auto component = std::make_unique<Column>(Dims{dim, dim});
  component->values().Assign(Matrix(AsRow(values)));
  component->values().learning().rate_coef = learn_rate_coef;
  return component;
}

}  // namespace

Nnet::Nnet() = default;
Nnet::Nnet(Nnet&&) noexcept = default;
Nnet& Nnet::operator=(Nnet&&) noexcept = default;
Nnet::~Nnet() = default;

Nnet Nnet::Read(std::string_view rxfilename) {
  Input input(rxfilename);
  Nnet nnet;
  try {
    ModelReader reader(input);
    Require(!reader.AtEnd(), "expected a model but found nothing");
    const bool has_begin = reader.Accept(kBegin);
    while (!AtEndOfModel(reader, has_begin)) {
      InContext(fmt::format("component {}", nnet.size() + 1),
                [&] { nnet.Append(ReadComponent(reader)); });
    }
  } catch (const Error& error) {
    throw Error(input.Diagnose(input.name(), error));
  }
  input.Close();
  return nnet;
}

Nnet Nnet::FromPrototype(std::string_view prototype, int seed) {
  InitialValues values(seed);
  Nnet nnet;
  prototype = WithoutByteOrderMark(prototype);
  for (int number = 1; !prototype.empty(); ++number) {
    const size_t end = std::min(prototype.find('\n'), prototype.size() - 1) + 1;
    PrototypeLine line(prototype.substr(0, end));
    prototype.remove_prefix(end);
    if (line.AtEnd() || line.Accept("<NnetProto>") || line.Accept("</NnetProto>")) continue;
    InContext(fmt::format("line {}", number),
              [&] { nnet.Append(InitializeComponent(line, values)); });
  }
  Require(!nnet.empty(), "the prototype has no components");
  return nnet;
}

Nnet Nnet::FromShiftAndScale(ConstVectorView shift, ConstVectorView scale, float learn_rate_coef) {
  Nnet nnet;
  nnet.Append(MakeColumnComponent<AddShift>(shift, learn_rate_coef));
  nnet.Append(MakeColumnComponent<Rescale>(scale, learn_rate_coef));
  return nnet;
}

void Nnet::Write(std::string_view wxfilename, bool binary) const {
  Output output(wxfilename);
  ObjectWriter writer(output, binary);
  const auto write_line = [&](std::string_view token) {
    writer.WriteToken(token);
    writer.EndLine();
  };
  write_line(kBegin);
  for (int i = 0; i < size(); ++i) {
    const Component& component = *components_[i];
    writer.WriteToken(component.type());
    writer.WriteInt(component.output_dim());
    writer.WriteInt(component.input_dim());
    writer.EndLine();
    InContext(fmt::format("writing component {} of {}", i + 1, output.name()),
              [&] { component.Write(writer); });
    write_line(kEndOfComponent);
  }
  write_line(kEnd);
  output.Close();
}

std::string Nnet::Describe() const {
  std::string text = fmt::format("num-components {}\n", size());
  if (empty()) return text;
  int64_t values = 0;
  for (const Parameter* parameter : Parameters()) {
    values += int64_t{parameter->rows()} * parameter->cols();
  }
  text += fmt::format("input-dim {}\noutput-dim {}\nnumber-of-parameters {:g} millions\n",
                      input_dim(), output_dim(), 1e-6 * values);
  for (int i = 0; i < size(); ++i) {
    const Component& component = *components_[i];
    text +=
        fmt::format("component {} : {}, input-dim {}, output-dim {}, {}\n", i + 1, component.type(),
                    component.input_dim(), component.output_dim(), component.Describe());
  }
  return text;
}

int Nnet::input_dim() const { return empty() ? 0 : components_.front()->input_dim(); }

int Nnet::output_dim() const { return empty() ? 0 : components_.back()->output_dim(); }

void Nnet::Append(Nnet other) {
  for (auto& component : other.components_) Append(std::move(component));
}

void Nnet::Append(std::unique_ptr<Component> component) {
  Require(empty() || component->input_dim() == output_dim(),
          "{} takes {} values, but the component before it gives {}", component->type(),
          component->input_dim(), output_dim());
  components_.push_back(std::move(component));
}

void Nnet::RemoveFirst(int count) {
  Require(count >= 0 && count <= size(), "can't remove {} of {} components", count, size());
  components_.erase(components_.begin(), components_.begin() + count);
}

void Nnet::RemoveLast(int count) {
  Require(count >= 0 && count <= size(), "can't remove {} of {} components", count, size());
  components_.resize(size() - count);
}

bool Nnet::RemoveFinalSoftmax() {
  if (empty() || components_.back()->type() != SoftmaxComponent::kType) return false;
  RemoveLast(1);
  return true;
}

void Nnet::SetDropoutRate(float rate) {
  for (const auto& component : components_) {
    if (auto* dropout = dynamic_cast<DropoutComponent*>(component.get())) dropout->SetRate(rate);
  }
}

ComponentList Nnet::components() const { return components_; }

std::vector<Parameter*> Nnet::Parameters() const {
  std::vector<Parameter*> all;
  for (const auto& component : components_) {
    all.insert(all.end(), component->parameters().begin(), component->parameters().end());
  }
  return all;
}

}  // namespace doppio
