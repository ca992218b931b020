#include "nnet/model/network-io.h"

#include <cstdint>
#include <utility>

#include "base/scope-exit.h"
#include "base/text.h"
#include "nnet/model/timing.h"

namespace doppio {
namespace {

constexpr std::string_view kBegin = "<Nnet>";
constexpr std::string_view kEnd = "</Nnet>";
constexpr std::string_view kEndOfComponent = "<!EndOfComponent>";

// What any network but a chain has beside its components.
constexpr std::string_view kGraph = "<Graph>";
constexpr std::string_view kVersionToken = "<Version>";
constexpr std::string_view kInput = "<Input>";
constexpr std::string_view kNode = "<Node>";
constexpr std::string_view kFrom = "<From>";
constexpr std::string_view kOutput = "<Output>";
constexpr int kVersion = 1;

/// From a list such as "a,b@-1".
std::vector<Edge> ParseEdges(const Network& network, std::string_view list) {
  std::vector<Edge> edges;
  for (const std::string_view item : Split(list, ",")) {
    const size_t at = item.find('@');
    edges.push_back({network.FindSignal(item.substr(0, at)),
                     at == std::string_view::npos ? 0 : ParseNumber<int>(item.substr(at + 1))});
  }
  Require(!edges.empty(), "{} names no signal", kFrom);
  return edges;
}

std::string FormatEdges(const Wiring& wiring, int node) {
  std::string list;
  for (const auto [signal, offset] : wiring.nodes[node].from) {
    list += fmt::format("{}{}", list.empty() ? "" : ",", wiring.NameOf(signal));
    if (offset != 0) list += fmt::format("@{}", offset);
  }
  return list;
}

/// Adds an input, an output or a node. Files and prototypes word these alike: `words` is a
/// PrototypeLine, or the same for a file, and `make` gives the component that follows.
template <typename Words, typename Make>
void AddItem(Network& network, Words& words, const Make& make) {
  if (words.Accept(kInput)) {
    const std::string name(words.Take());
    network.AddInput(name, ParseNumber<int>(words.Take()));
  } else if (words.Accept(kOutput)) {
    const std::string name(words.Take());
    Require(words.Accept(kFrom), "expected {} after the output's name", kFrom);
    network.AddOutput(name, network.FindSignal(words.Take()));
  } else {
    const std::string name(words.Accept(kNode) ? words.Take() : "");
    const std::string from(words.Accept(kFrom) ? words.Take() : "");
    std::unique_ptr<Component> component = make();
    if (network.wiring().inputs.empty())
      network.AddInput(std::string(kMainInput), component->input_dim());
    network.AddNode(std::move(component), name,
                    from.empty() ? std::vector<Edge>() : ParseEdges(network, from));
  }
}

struct WordsOfFile {
  ModelReader& reader;

  bool Accept(std::string_view token) const { return reader.Accept(token); }
  std::string Take() const { return reader.TakeToken(); }
};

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

void WriteLine(ObjectWriter& writer, std::initializer_list<std::string_view> words) {
  for (const std::string_view word : words) writer.WriteToken(word);
  writer.EndLine();
}

/// `graph` is null for a chain.
void Write(ObjectWriter& writer, ComponentList components, const Wiring* graph) {
  WriteLine(writer, {kBegin});
  if (graph != nullptr) {
    writer.WriteToken(kGraph);
    writer.WriteToken(kVersionToken);
    writer.WriteInt(kVersion);
    writer.EndLine();
    for (const auto& [name, dim] : graph->inputs)
      WriteLine(writer, {kInput, name, std::to_string(dim)});
  }
  for (int i = 0; i < std::ssize(components); ++i) {
    if (graph != nullptr) {
      const std::string& name = graph->nodes[i].name;
      if (!name.empty()) {
        writer.WriteToken(kNode);
        writer.WriteToken(name);
      }
      WriteLine(writer, {kFrom, FormatEdges(*graph, i)});
    }
    const Component& component = *components[i];
    writer.WriteToken(component.type());
    writer.WriteInt(component.output_dim());
    writer.WriteInt(component.input_dim());
    writer.EndLine();
    InContext(fmt::format("writing component {}", i + 1), [&] { component.Write(writer); });
    WriteLine(writer, {kEndOfComponent});
  }
  if (graph != nullptr) {
    for (const auto& [name, signal] : graph->outputs)
      WriteLine(writer, {kOutput, name, kFrom, graph->NameOf(signal)});
  }
  WriteLine(writer, {kEnd});
}

/// `network` is null for a chain without time structure.
std::string Describe(ComponentList components, const Network* network) {
  std::string text = fmt::format("num-components {}\n", components.size());
  if (components.empty()) return text;
  int64_t values = 0;
  for (const Parameter* parameter : ParametersOf(components)) values += parameter->size();
  text += fmt::format("input-dim {}\noutput-dim {}\nnumber-of-parameters {:g} millions\n",
                      network != nullptr ? network->input_dim() : components.front()->input_dim(),
                      network != nullptr ? network->output_dim() : components.back()->output_dim(),
                      1e-6 * values);
  if (network != nullptr) {
    const Wiring& wiring = network->wiring();
    const FrameSpan input = Timing(components, wiring).input();
    text += fmt::format("left-context {}\nright-context {}\n", -input.first, input.last);
    for (const auto& [name, dim] : wiring.inputs)
      text += fmt::format("input {} : dim {}\n", name, dim);
    for (const auto& [name, signal] : wiring.outputs) {
      text += fmt::format("output {} : dim {}, from {}\n", name, network->DimOf(signal),
                          wiring.NameOf(signal));
    }
  }
  for (int i = 0; i < std::ssize(components); ++i) {
    const Component& component = *components[i];
    text += fmt::format("component {} : {}, input-dim {}, output-dim {}, ", i + 1, component.type(),
                        component.input_dim(), component.output_dim());
    if (network != nullptr) {
      const std::string& name = network->wiring().nodes[i].name;
      if (!name.empty()) text += fmt::format("name {}, ", name);
      text += fmt::format("from {} ", FormatEdges(network->wiring(), i));
    }
    text += component.Describe() + '\n';
  }
  return text;
}

}  // namespace

Network ReadNetwork(ModelReader& reader) {
  Require(!reader.AtEnd(), "expected a model but found nothing");
  Require(reader.PeekToken() != "<TransitionModel>" && reader.PeekToken() != "<Nnet3>",
          "this is no nnet1 model. If it is one of Kaldi's nnet3, nnet3-to-nnet imports it");
  Network network;
  Nest([&] {
    const bool has_begin = reader.Accept(kBegin);
    if (reader.Accept(kGraph)) {
      reader.Expect(kVersionToken);
      const int version = reader.objects().ReadInt();
      Require(version == kVersion, "this doppio reads {} {} {}, not {}", kGraph, kVersionToken,
              kVersion, version);
    }
    const WordsOfFile words{reader};
    while (!AtEndOfModel(reader, has_begin)) {
      InContext(fmt::format("component {}", network.size() + 1),
                [&] { AddItem(network, words, [&] { return ReadComponent(reader); }); });
    }
  });
  network.Finish();
  return network;
}

void WriteNetwork(ObjectWriter& writer, const Network& network) {
  Write(writer, network.components(), network.is_chain() ? nullptr : &network.wiring());
}

Components ReadComponents(ModelReader& reader) {
  Network network = ReadNetwork(reader);
  network.RequirePlainChain("a nested model");
  return std::move(network).TakeComponents();
}

void WriteComponents(ObjectWriter& writer, ComponentList components) {
  Write(writer, components, nullptr);
}

Network InitializeNetwork(std::string_view prototype, InitialValues& values) {
  Network network;
  prototype = WithoutByteOrderMark(prototype);
  Nest([&] {
    for (int number = 1; !prototype.empty(); ++number) {
      const size_t end = std::min(prototype.find('\n'), prototype.size() - 1) + 1;
      PrototypeLine line(prototype.substr(0, end));
      prototype.remove_prefix(end);
      if (line.AtEnd() || line.Accept("<NnetProto>") || line.Accept("</NnetProto>")) continue;
      InContext(fmt::format("line {}", number), [&] {
        const int size = network.size();
        AddItem(network, line, [&] { return InitializeComponent(line, values); });
        if (network.size() == size && !line.AtEnd())
          Fail("expected the end of the line but found {}", Quoted(line.Take()));
      });
    }
  });
  Require(!network.empty(), "the prototype has no components");
  network.Finish();
  return network;
}

std::string DescribeNetwork(const Network& network) {
  const bool is_plain =
      network.is_chain() && !HasTimeStructure(network.components(), network.wiring());
  return Describe(network.components(), is_plain ? nullptr : &network);
}

std::string DescribeComponents(ComponentList components) { return Describe(components, nullptr); }

}  // namespace doppio
