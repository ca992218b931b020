#include "hmm/transition-model.h"

#include <map>
#include <string>

#include "base/error.h"
#include "base/text.h"
#include "io/object-reader.h"

namespace doppio {
namespace {

/// For each state of a phone, where its arcs lead.
using PhoneTopology = std::vector<std::vector<int>>;

struct Topology {
  std::vector<PhoneTopology> entries;
  std::map<int, int> entry_of_phone;

  const std::vector<int>& Arcs(int phone, int state) const {
    const auto found = entry_of_phone.find(phone);
    Require(found != entry_of_phone.end() && found->second < std::ssize(entries),
            "the topology has no phone {}", phone);
    const PhoneTopology& states = entries[found->second];
    Require(state >= 0 && state < std::ssize(states), "phone {} has no state {}", phone, state);
    return states[state];
  }
};

Topology ReadBinaryTopology(ObjectReader& reader) {
  Topology topology;
  reader.ReadIntVector();  // the phones, which the next list implies
  int phone = 0;
  for (const int entry : reader.ReadIntVector()) {
    if (entry >= 0) topology.entry_of_phone[phone] = entry;
    ++phone;
  }
  int entries = reader.ReadInt();
  const bool has_loop_classes = entries == -1;
  if (has_loop_classes) entries = reader.ReadCount("entries");
  for (; entries > 0; --entries) {
    PhoneTopology& states = topology.entries.emplace_back();
    for (int count = reader.ReadCount("states"); count > 0; --count) {
      for (int classes = has_loop_classes ? 2 : 1; classes > 0; --classes) reader.ReadInt();
      std::vector<int>& arcs = states.emplace_back();
      for (int left = reader.ReadCount("arcs"); left > 0; --left) {
        arcs.push_back(reader.ReadInt());
        reader.ReadFloat();
      }
    }
  }
  reader.ExpectToken("</Topology>");
  return topology;
}

/// From after `<State>`.
std::vector<int> ReadTextState(ObjectReader& reader, int number) {
  Require(reader.ReadInt() == number, "expected state {}", number);
  std::vector<int> arcs;
  for (std::string token; (token = reader.ReadToken()) != "</State>";) {
    const bool is_arc = token == "<Transition>";
    Require(is_arc || token.ends_with("PdfClass>"), "state {} has the token {}", number,
            Quoted(token));
    const int value = reader.ReadInt();
    if (!is_arc) continue;
    arcs.push_back(value);
    reader.ReadFloat();
  }
  return arcs;
}

Topology ReadTextTopology(ObjectReader& reader) {
  Topology topology;
  // Takes a token, and says whether it is `more` and not `end`.
  const auto goes_on = [&](std::string_view more, std::string_view end) {
    const std::string token = reader.ReadToken();
    Require(token == more || token == end, "expected {} or {} but found {}", more, end,
            Quoted(token));
    return token == more;
  };
  while (goes_on("<TopologyEntry>", "</Topology>")) {
    reader.ExpectToken("<ForPhones>");
    while (reader.Peek() != '<') {
      topology.entry_of_phone[reader.ReadInt()] = static_cast<int>(topology.entries.size());
    }
    reader.ExpectToken("</ForPhones>");
    PhoneTopology& states = topology.entries.emplace_back();
    while (goes_on("<State>", "</TopologyEntry>")) {
      states.push_back(ReadTextState(reader, static_cast<int>(states.size())));
    }
  }
  return topology;
}

/// Each state that is listed takes an id for each of its arcs.
std::vector<int> ReadPdfs(ObjectReader& reader, bool& is_chain) {
  reader.ExpectToken("<TransitionModel>");
  reader.ExpectToken("<Topology>");
  const Topology topology = reader.binary() ? ReadBinaryTopology(reader) : ReadTextTopology(reader);
  const std::string list = reader.ReadToken();
  Require(list == "<Triples>" || list == "<Tuples>", "expected <Triples> or <Tuples> but found {}",
          Quoted(list));
  std::vector<int> pdfs;
  for (int left = reader.ReadCount("states"); left > 0; --left) {
    const int phone = reader.ReadInt();
    const int state = reader.ReadInt();
    const int forward = reader.ReadCount("pdfs");
    const int loop = list == "<Tuples>" ? reader.ReadCount("pdfs") : forward;
    is_chain = is_chain || loop != forward;
    for (const int next : topology.Arcs(phone, state))
      pdfs.push_back(next == state ? loop : forward);
  }
  reader.ExpectToken("</" + list.substr(1));
  reader.ExpectToken("<LogProbs>");
  const size_t count = reader.ReadVector().size();
  Require(count == pdfs.size() + 1, "there are {} transitions but {} probabilities", pdfs.size(),
          count - 1);
  reader.ExpectToken("</LogProbs>");
  reader.ExpectToken("</TransitionModel>");
  return pdfs;
}

}  // namespace

TransitionModel TransitionModel::Read(ObjectReader& reader) {
  TransitionModel model;
  model.pdfs_ = ReadPdfs(reader, model.is_chain_);
  return model;
}

TransitionModel TransitionModel::Read(std::string_view rxfilename) {
  Input input(rxfilename);
  TransitionModel model;
  try {
    ObjectReader reader(input);
    model = Read(reader);
  } catch (const Error& error) {
    throw Error(input.Diagnose(input.name(), error));
  }
  input.Close();
  return model;
}

int TransitionModel::PdfOf(int transition_id) const {
  Require(transition_id >= 1 && transition_id <= std::ssize(pdfs_),
          "{} is none of the model's transition-ids, which go from 1 to {}", transition_id,
          pdfs_.size());
  return pdfs_[transition_id - 1];
}

}  // namespace doppio
