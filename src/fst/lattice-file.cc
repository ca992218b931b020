#include "fst/lattice-file.h"

#include <fmt/ranges.h>

#include <array>
#include <cmath>
#include <utility>

#include "base/hash-index.h"
#include "base/text.h"

namespace doppio {
namespace {

// The binary form is OpenFst's vector FST. Its library lacks Kaldi's types of arc.
constexpr uint32_t kFstMagic = 0x7eb2fdd6;
constexpr std::string_view kVectorFst = "vector";
constexpr std::string_view kCompactArcs = "compactlattice44";
constexpr std::string_view kFrameArcs = "lattice4";
constexpr int32_t kFstVersion = 2;
constexpr uint64_t kExpandedAndMutable = 3;  // the only properties that it claims

/// An arc of infinite cost is none, as in OpenFst.
void AddArc(std::vector<LatticeArc>& arcs, LatticeArc arc) {
  if (arc.graph_cost == kNever) return;
  Require(std::isfinite(arc.graph_cost + arc.acoustic_cost), "an arc has the costs {} and {}",
          arc.graph_cost, arc.acoustic_cost);
  Require(arc.word >= 0, "an arc has the word {}", arc.word);
  arcs.push_back(std::move(arc));
}

class BinaryReader {
 public:
  explicit BinaryReader(Input& input) : input_(input) {}

  Lattice Read() {
    Require(Take<uint32_t>() == kFstMagic && TakeName() == kVectorFst, "expected a lattice");
    const std::string arcs = TakeName();
    is_compact_ = arcs == kCompactArcs;
    Require(is_compact_ || arcs == kFrameArcs, "expected a lattice but found an FST of {} arcs",
            Quoted(arcs));
    Require(Take<int32_t>() == kFstVersion && Take<int32_t>() == 0,
            "the lattice has another version, or symbols");
    Take<uint64_t>();  // its properties
    const auto start = Take<int64_t>();
    states_ = Take<int64_t>();
    Take<int64_t>();  // its arcs, which Kaldi doesn't count
    Require(start >= -1 && start < states_ && states_ < INT32_MAX,
            "the lattice has {} states, and starts in {}", states_, start);

    Lattice lattice;
    while (lattice.size() < states_) ReadState(lattice.arcs.emplace_back());
    if (start < 0) return {};
    lattice.Sort(static_cast<int>(start));
    return lattice;
  }

 private:
  template <typename T>
  T Take() {
    T value;
    input_.Read(&value, sizeof(value));
    return value;
  }
  size_t TakeCount() {
    const auto count = Take<int32_t>();
    Require(count >= 0, "the lattice has a count of {}", count);
    return count;
  }
  std::string TakeName() {
    const std::vector<char> name = input_.ReadArray<char>(TakeCount());
    return {name.begin(), name.end()};
  }
  LatticeArc TakeWeight() {
    LatticeArc arc{kEpsilon, Lattice::kEnd, Take<float>(), Take<float>()};
    if (is_compact_) arc.transition_ids = input_.ReadArray<int>(TakeCount());
    return arc;
  }

  void ReadState(std::vector<LatticeArc>& arcs) {
    AddArc(arcs, TakeWeight());
    const auto count = Take<int64_t>();
    Require(count >= 0, "a state has {} arcs", count);
    for (int64_t i = 0; i < count; ++i) {
      const auto [input, word] = Take<std::array<int32_t, 2>>();
      LatticeArc arc = TakeWeight();
      arc.word = word;
      arc.next = Take<int32_t>();
      Require(arc.next >= 0 && arc.next < states_, "an arc leads to state {} of {}", arc.next,
              states_);
      if (!is_compact_ && input != kEpsilon) arc.transition_ids = {input};
      AddArc(arcs, std::move(arc));
    }
  }

  Input& input_;
  bool is_compact_ = true;
  int64_t states_ = 0;
};

/// `GRAPH,ACOUSTIC` or `GRAPH,ACOUSTIC,ID_ID_...`
void ParseWeight(std::string_view text, LatticeArc& arc) {
  const std::vector<std::string_view> parts = Split(text, ",");
  Require(parts.size() == 2 || parts.size() == 3, "expected a lattice's two costs but found {}",
          Quoted(text));
  arc.graph_cost = ParseNumber<float>(parts[0]);
  arc.acoustic_cost = ParseNumber<float>(parts[1]);
  if (parts.size() == 2) return;
  for (const std::string_view id : Split(parts[2], "_"))
    arc.transition_ids.push_back(ParseNumber<int>(id));
}

/// A line is `FROM TO [TRANSITION_ID] WORD [WEIGHT]` or `STATE [WEIGHT]`, and an empty one ends it.
Lattice ReadText(Input& input) {
  Lattice lattice;
  Numbering<std::array<int, 1>> states;
  std::vector<bool> is_final;
  const auto state_of = [&](std::string_view field) {
    const auto [state, is_new] = states.Add({ParseNumber<int>(field)});
    if (is_new) is_final.resize(lattice.AddState() + 1);
    return state;
  };
  std::string line;
  const bool has_line = input.ReadLine(line);
  Require(has_line && Trim(line).empty(), "expected a lattice but found {}", Quoted(line));
  while (true) {
    Require(input.ReadLine(line), "the lattice is cut short, before the empty line that ends it");
    std::vector<std::string_view> fields = Split(line);
    if (fields.empty()) break;
    LatticeArc arc{kEpsilon, Lattice::kEnd, 0, 0};
    if (fields.size() > 1 && fields.back().find(',') != std::string_view::npos) {
      ParseWeight(fields.back(), arc);
      fields.pop_back();
    }
    Require(fields.size() != 2 && fields.size() <= 4,
            "expected an arc or a final state but found {}", Quoted(line));
    const int from = state_of(fields[0]);
    if (fields.size() == 1) {
      Require(!is_final[from], "state {} is final twice", fields[0]);
      is_final[from] = true;
    } else {
      arc.next = state_of(fields[1]);
      arc.word = ParseNumber<int>(fields.back());
      if (fields.size() == 4 && fields[2] != "0")
        arc.transition_ids = {ParseNumber<int>(fields[2])};
    }
    AddArc(lattice.arcs[from], std::move(arc));
  }
  lattice.Sort();
  return lattice;
}

void WriteText(Output& output, const Lattice& lattice) {
  output.Write("\n");
  for (int state = 0; state < lattice.last(); ++state) {
    for (const auto& [word, next, graph_cost, acoustic_cost, ids] : lattice.arcs[state]) {
      output.Write(next == lattice.last() ? fmt::format("{}", state)
                                          : fmt::format("{}\t{}\t{}", state, next, word));
      // Without to_string, GCC 12 warns of an overflow inside fmt 9.
      output.Write(fmt::format("\t{},{},{}\n", graph_cost, acoustic_cost,
                               fmt::to_string(fmt::join(ids, "_"))));
    }
  }
  output.Write("\n");
}

void WriteBinary(Output& output, const Lattice& lattice) {
  const auto put = [&](const auto... values) {
    (output.Write({reinterpret_cast<const char*>(&values), sizeof(values)}), ...);
  };
  const auto put_array = [&](const auto& array) {
    put(static_cast<int32_t>(array.size()));
    if (!array.empty())
      output.Write({reinterpret_cast<const char*>(array.data()), array.size() * sizeof(array[0])});
  };
  const auto put_weight = [&](const LatticeArc& arc) {
    put(arc.graph_cost, arc.acoustic_cost);
    put_array(arc.transition_ids);
  };
  put(kFstMagic);
  put_array(kVectorFst);
  put_array(kCompactArcs);
  put(kFstVersion, int32_t{0}, kExpandedAndMutable, int64_t{lattice.empty() ? -1 : 0},
      int64_t{std::max(lattice.last(), 0)}, int64_t{0});
  for (int state = 0; state < lattice.last(); ++state) {
    const std::vector<LatticeArc>& arcs = lattice.arcs[state];
    const auto end = std::ranges::find(arcs, lattice.last(), &LatticeArc::next);
    put_weight(end != arcs.end() ? *end : LatticeArc{kEpsilon, 0, kNever, kNever});
    put(int64_t{std::ssize(arcs) - (end != arcs.end() ? 1 : 0)});
    for (const LatticeArc& arc : arcs) {
      if (arc.next == lattice.last()) continue;
      put(arc.word, arc.word);
      put_weight(arc);
      put(arc.next);
    }
  }
}

}  // namespace

Lattice Codec<Lattice>::Read(Input& input) {
  return input.Peek() == (kFstMagic & 0xff) ? BinaryReader(input).Read() : ReadText(input);
}

void Codec<Lattice>::Write(Output& output, const Lattice& lattice, bool binary) {
  (binary ? WriteBinary : WriteText)(output, lattice);
}

}  // namespace doppio
