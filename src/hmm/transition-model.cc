#include "hmm/transition-model.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "io/object-reader.h"
#include "io/object-writer.h"
#include "io/output.h"
#include "io/whole-input.h"

namespace doppio {
namespace {

using Topologies = std::map<int, Topology>;

/// Kaldi's files list a last state that takes no frame.
Topology WithoutEnd(Topology topology) {
  constexpr size_t kMostTransitions = 1000;
  size_t transitions = topology.size();
  for (const HmmState& state : topology) transitions += state.transitions.size();
  Require(transitions <= kMostTransitions, "a phone has over {} states and transitions",
          kMostTransitions);
  if (!topology.empty() && topology.back().transitions.empty()) topology.pop_back();
  return topology;
}

Topologies ReadBinaryTopologies(ObjectReader& reader) {
  reader.ReadIntVector();  // the phones, which the next list implies
  const std::vector<int> entry_of_phone = reader.ReadIntVector();
  int count = reader.ReadInt();
  const bool has_loop_classes = count == -1;
  if (has_loop_classes) count = reader.ReadCount("entries");
  std::vector<Topology> entries;
  for (; count > 0; --count) {
    Topology topology;
    for (int states = reader.ReadCount("states"); states > 0; --states) {
      HmmState& state = topology.emplace_back();
      state.forward_class = reader.ReadInt();
      state.loop_class = has_loop_classes ? reader.ReadInt() : state.forward_class;
      for (int left = reader.ReadCount("arcs"); left > 0; --left)
        state.transitions.push_back({reader.ReadInt(), reader.ReadFloat()});
    }
    entries.push_back(WithoutEnd(std::move(topology)));
  }
  reader.ExpectToken("</Topology>");
  Topologies topologies;
  for (int phone = 0; phone < std::ssize(entry_of_phone); ++phone) {
    const int entry = entry_of_phone[phone];
    if (entry >= 0 && entry < std::ssize(entries)) topologies[phone] = entries[entry];
  }
  return topologies;
}

void WriteBinaryTopologies(ObjectWriter& writer, const Topologies& topologies,
                           bool has_loop_classes) {
  std::vector<int> phones;
  std::vector<int> entry_of_phone(topologies.rbegin()->first + 1, -1);
  for (const auto& [phone, topology] : topologies) {
    entry_of_phone[phone] = static_cast<int>(phones.size());
    phones.push_back(phone);
  }
  writer.WriteToken("<Topology>");
  writer.WriteIntVector(phones);
  writer.WriteIntVector(entry_of_phone);
  if (has_loop_classes) writer.WriteInt(-1);
  writer.WriteInt(static_cast<int>(phones.size()));
  for (const int phone : phones) {
    Topology states = topologies.at(phone);
    states.push_back({-1, -1});  // the end
    writer.WriteInt(static_cast<int>(states.size()));
    for (const auto& [forward, loop, transitions] : states) {
      writer.WriteInt(forward);
      if (has_loop_classes) writer.WriteInt(loop);
      writer.WriteInt(static_cast<int>(transitions.size()));
      for (const auto [to, probability] : transitions) {
        writer.WriteInt(to);
        writer.WriteFloat(probability);
      }
    }
  }
  writer.WriteToken("</Topology>");
}

/// From after `<State>`.
HmmState ReadTextState(ObjectReader& reader, int number) {
  Require(reader.ReadInt() == number, "expected state {}", number);
  HmmState state{-1, -1};
  for (std::string token; (token = reader.ReadToken()) != "</State>";) {
    if (token == "<Transition>") {
      state.transitions.push_back({reader.ReadInt(), reader.ReadFloat()});
      continue;
    }
    Require(token.ends_with("PdfClass>"), "state {} has the token {}", number, Quoted(token));
    state.loop_class = reader.ReadInt();
    if (token != "<SelfLoopPdfClass>") state.forward_class = state.loop_class;
  }
  return state;
}

Topologies ReadTextTopologies(ObjectReader& reader) {
  // Takes a token, and says whether it is `more` and not `end`.
  const auto goes_on = [&](std::string_view more, std::string_view end) {
    const std::string token = reader.ReadToken();
    Require(token == more || token == end, "expected {} or {} but found {}", more, end,
            Quoted(token));
    return token == more;
  };
  Topologies topologies;
  while (goes_on("<TopologyEntry>", "</Topology>")) {
    reader.ExpectToken("<ForPhones>");
    std::vector<int> phones;
    while (reader.Peek() != '<') phones.push_back(reader.ReadInt());
    reader.ExpectToken("</ForPhones>");
    Topology topology;
    while (goes_on("<State>", "</TopologyEntry>"))
      topology.push_back(ReadTextState(reader, static_cast<int>(topology.size())));
    topology = WithoutEnd(std::move(topology));
    for (const int phone : phones) topologies[phone] = topology;
  }
  return topologies;
}

std::string FormatEntry(int phone, const Topology& topology, bool has_loop_classes) {
  std::string text = fmt::format("<TopologyEntry>\n<ForPhones> {} </ForPhones>\n", phone);
  for (size_t s = 0; s < topology.size(); ++s) {
    const auto& [forward, loop, transitions] = topology[s];
    text += has_loop_classes ? fmt::format("<State> {} <ForwardPdfClass> {} <SelfLoopPdfClass> {} ",
                                           s, forward, loop)
                             : fmt::format("<State> {} <PdfClass> {} ", s, forward);
    for (const auto [to, probability] : transitions)
      text += fmt::format("<Transition> {} {} ", to, probability);
    text += "</State>\n";
  }
  return text + fmt::format("<State> {} </State>\n</TopologyEntry>\n", topology.size());
}

}  // namespace

TransitionModel::TransitionModel(std::map<int, Topology> topologies, std::vector<Tuple> tuples)
    : topologies_(std::move(topologies)), tuples_(std::move(tuples)), log_probabilities_(1) {
  for (const auto [phone, state, forward, loop] : tuples_) {
    const auto found = topologies_.find(phone);
    Require(found != topologies_.end(), "the topology has no phone {}", phone);
    Require(state >= 0 && state < std::ssize(found->second), "phone {} has no state {}", phone,
            state);
    first_ids_.push_back(ids() + 1);
    for (const auto [to, probability] : found->second[state].transitions) {
      pdfs_.push_back(to == state ? loop : forward);
      log_probabilities_.push_back(std::log(probability));
    }
  }
}

TransitionModel TransitionModel::Read(ObjectReader& reader) {
  reader.ExpectToken("<TransitionModel>");
  reader.ExpectToken("<Topology>");
  Topologies topologies =
      reader.binary() ? ReadBinaryTopologies(reader) : ReadTextTopologies(reader);
  const std::string list = reader.ReadToken();
  Require(list == "<Triples>" || list == "<Tuples>", "expected <Triples> or <Tuples> but found {}",
          Quoted(list));
  std::vector<Tuple> tuples;
  for (int left = reader.ReadCount("states"); left > 0; --left) {
    Tuple& tuple =
        tuples.emplace_back(Tuple{reader.ReadInt(), reader.ReadInt(), reader.ReadCount("pdfs"), 0});
    tuple.loop_pdf = list == "<Tuples>" ? reader.ReadCount("pdfs") : tuple.forward_pdf;
  }
  reader.ExpectToken("</" + list.substr(1));
  TransitionModel model(std::move(topologies), std::move(tuples));
  reader.ExpectToken("<LogProbs>");
  model.log_probabilities_ = reader.ReadVector();
  Require(std::ssize(model.log_probabilities_) == model.ids() + 1,
          "there are {} transitions but {} probabilities", model.ids(),
          std::ssize(model.log_probabilities_) - 1);
  reader.ExpectToken("</LogProbs>");
  reader.ExpectToken("</TransitionModel>");
  return model;
}

bool TransitionModel::HasLoopClasses() const {
  return std::ranges::any_of(topologies_, [](const auto& entry) {
    return std::ranges::any_of(entry.second, [](const HmmState& state) {
      return state.forward_class != state.loop_class;
    });
  });
}

void TransitionModel::WriteBinary(ObjectWriter& writer) const {
  const bool has_loop_classes = HasLoopClasses();
  writer.WriteToken("<TransitionModel>");
  WriteBinaryTopologies(writer, topologies_, has_loop_classes);
  writer.WriteToken(has_loop_classes ? "<Tuples>" : "<Triples>");
  writer.WriteInt(static_cast<int>(tuples_.size()));
  for (const auto [phone, state, forward, loop] : tuples_) {
    for (const int number : {phone, state, forward}) writer.WriteInt(number);
    if (has_loop_classes) writer.WriteInt(loop);
  }
  writer.WriteToken(has_loop_classes ? "</Tuples>" : "</Triples>");
  writer.WriteToken("<LogProbs>");
  writer.WriteVector(log_probabilities_);
  writer.WriteToken("</LogProbs>");
  writer.WriteToken("</TransitionModel>");
}

void TransitionModel::Write(std::string_view wxfilename) const {
  const bool has_loop_classes = HasLoopClasses();
  const std::string_view list = has_loop_classes ? "Tuples" : "Triples";
  std::string text = "<TransitionModel>\n<Topology>\n";
  for (const auto& [phone, topology] : topologies_)
    text += FormatEntry(phone, topology, has_loop_classes);
  text += fmt::format("</Topology>\n<{}> {}\n", list, tuples_.size());
  for (const auto [phone, state, forward, loop] : tuples_) {
    text += fmt::format("{} {} {}", phone, state, forward);
    text += has_loop_classes ? fmt::format(" {}\n", loop) : "\n";
  }
  text += fmt::format("</{}>\n<LogProbs> [ {} ]\n</LogProbs>\n</TransitionModel>\n", list,
                      fmt::to_string(fmt::join(log_probabilities_, " ")));
  WriteBytes(wxfilename, text);
}

bool TransitionModel::is_chain() const {
  return std::ranges::any_of(
      tuples_, [](const Tuple& tuple) { return tuple.forward_pdf != tuple.loop_pdf; });
}

TransitionModel TransitionModel::Read(std::string_view rxfilename) {
  return ParseFile(rxfilename, [](Input& input) {
    ObjectReader reader(input);
    return Read(reader);
  });
}

int TransitionModel::TupleOf(int transition_id) const {
  return static_cast<int>(std::ranges::upper_bound(first_ids_, transition_id) -
                          first_ids_.begin()) -
         1;
}

int TransitionModel::PdfOf(int transition_id) const {
  Require(transition_id >= 1 && transition_id <= std::ssize(pdfs_),
          "{} is none of the model's transition-ids, which go from 1 to {}", transition_id,
          pdfs_.size());
  return pdfs_[transition_id - 1];
}

}  // namespace doppio
