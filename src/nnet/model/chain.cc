#include "nnet/model/chain.h"

#include <cstdint>
#include <utility>

#include "base/scope-exit.h"
#include "base/text.h"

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

/// Runs `body` one level deeper. A prototype that names itself would otherwise fill the stack.
template <typename Body>
void Nest(const Body& body) {
  constexpr int kDeepest = 32;
  thread_local int depth = 0;
  Require(depth < kDeepest, "models can be nested at most {} deep", kDeepest);
  ++depth;
  const ScopeExit leave([] { --depth; });
  body();
}

}  // namespace

void AppendComponent(Components& components, std::unique_ptr<Component> component) {
  if (!components.empty() && component->input_dim() != components.back()->output_dim()) {
    Fail("{} takes {} values, but the component before it gives {}", component->type(),
         component->input_dim(), components.back()->output_dim());
  }
  components.push_back(std::move(component));
}

Components ReadComponents(ModelReader& reader) {
  Require(!reader.AtEnd(), "expected a model but found nothing");
  Components components;
  Nest([&] {
    const bool has_begin = reader.Accept(kBegin);
    while (!AtEndOfModel(reader, has_begin)) {
      InContext(fmt::format("component {}", components.size() + 1),
                [&] { AppendComponent(components, ReadComponent(reader)); });
    }
  });
  return components;
}

void WriteComponents(ObjectWriter& writer, ComponentList components) {
  const auto write_line = [&](std::string_view token) {
    writer.WriteToken(token);
    writer.EndLine();
  };
  write_line(kBegin);
  for (size_t i = 0; i < components.size(); ++i) {
    const Component& component = *components[i];
    writer.WriteToken(component.type());
    writer.WriteInt(component.output_dim());
    writer.WriteInt(component.input_dim());
    writer.EndLine();
    InContext(fmt::format("writing component {}", i + 1), [&] { component.Write(writer); });
    write_line(kEndOfComponent);
  }
  write_line(kEnd);
}

Components InitializeComponents(std::string_view prototype, InitialValues& values) {
  Components components;
  prototype = WithoutByteOrderMark(prototype);
  Nest([&] {
    for (int number = 1; !prototype.empty(); ++number) {
      const size_t end = std::min(prototype.find('\n'), prototype.size() - 1) + 1;
      PrototypeLine line(prototype.substr(0, end));
      prototype.remove_prefix(end);
      if (line.AtEnd() || line.Accept("<NnetProto>") || line.Accept("</NnetProto>")) continue;
      InContext(fmt::format("line {}", number),
                [&] { AppendComponent(components, InitializeComponent(line, values)); });
    }
  });
  Require(!components.empty(), "the prototype has no components");
  return components;
}

std::string DescribeComponents(ComponentList components) {
  std::string text = fmt::format("num-components {}\n", components.size());
  if (components.empty()) return text;
  int64_t values = 0;
  for (const Parameter* parameter : ParametersOf(components)) {
    values += parameter->size();
  }
  text +=
      fmt::format("input-dim {}\noutput-dim {}\nnumber-of-parameters {:g} millions\n",
                  components.front()->input_dim(), components.back()->output_dim(), 1e-6 * values);
  for (size_t i = 0; i < components.size(); ++i) {
    const Component& component = *components[i];
    text +=
        fmt::format("component {} : {}, input-dim {}, output-dim {}, {}\n", i + 1, component.type(),
                    component.input_dim(), component.output_dim(), component.Describe());
  }
  return text;
}

std::vector<Parameter*> ParametersOf(ComponentList components) {
  std::vector<Parameter*> all;
  for (const auto& component : components) {
    all.insert(all.end(), component->parameters().begin(), component->parameters().end());
  }
  return all;
}

}  // namespace doppio
