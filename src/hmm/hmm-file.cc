// The text file of an HmmSet. Plain HMMs have version 1, and those with other topologies version 2.
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "hmm/hmm-set.h"
#include "io/lines.h"
#include "io/output.h"

namespace doppio {
namespace {

constexpr std::string_view kMagic = "doppio-hmms";
constexpr std::string_view kEdge = "<eps>";

int ParseVersion(Fields fields) {
  Require(fields.size() == 2 && fields[0] == kMagic,
          "expected '{} 1', as hmm-init writes, but found {}", kMagic, Quoted(fields[0]));
  const int version = ParseNumber<int>(fields[1]);
  Require(version == 1 || version == 2, "the format's version is {}, but this doppio reads 1 and 2",
          version);
  return version;
}

void AddPhone(std::string_view phone, SymbolTable& phones) {
  Require(!phones.Find(phone), "the phone {} occurs twice", Quoted(phone));
  phones.Add(phone);
}

/// `states N phones NAME...` or `ctc phones NAME...`
HmmSet ParsePlainPhones(Fields fields) {
  const bool is_ctc = fields[0] == "ctc";
  const size_t head = is_ctc ? 2 : 3;
  Require(fields.size() > head && (is_ctc || fields[0] == "states") && fields[head - 1] == "phones",
          "expected 'states N phones NAME...' or 'ctc phones NAME...'");
  SymbolTable phones;
  for (const std::string_view phone : fields.subspan(head)) AddPhone(phone, phones);
  if (is_ctc) return HmmSet::ForCtc(phones);
  return {phones, ParseNumber<int>(fields[1])};
}

/// `FORWARD_CLASS,LOOP_CLASS,TO:PROBABILITY,...`
HmmState ParseState(std::string_view text) {
  const std::vector<std::string_view> parts = Split(text, ",:");
  Require(parts.size() >= 4 && parts.size() % 2 == 0,
          "expected a state such as 0,1,0:0.5,1:0.5 but found {}", Quoted(text));
  HmmState state{ParseNumber<int>(parts[0]), ParseNumber<int>(parts[1])};
  for (size_t i = 2; i < parts.size(); i += 2)
    state.transitions.push_back({ParseNumber<int>(parts[i]), ParseNumber<float>(parts[i + 1])});
  return state;
}

class HmmParser {
 public:
  void Take(Fields fields) {
    Require(!has_ended_, "there is more after 'end'");
    if (version_ == 0) {
      version_ = ParseVersion(fields);
    } else if (version_ == 1 && !hmms_) {
      hmms_ = ParsePlainPhones(fields);
    } else if (!hmms_ && fields[0] == "phone" && fields.size() > 2) {
      AddPhone(fields[1], phones_);
      std::ranges::transform(fields.subspan(2), std::back_inserter(topologies_.emplace_back()),
                             ParseState);
    } else {
      if (!hmms_) hmms_.emplace(std::move(phones_), std::move(topologies_));
      TakeAfterPhones(fields, *hmms_);
    }
  }

  HmmSet Finish(std::string_view name) {
    if (!hmms_ || !has_ended_) Fail("{}: the HMMs are cut short, before the line 'end'", name);
    return std::move(*hmms_);
  }

 private:
  void TakeAfterPhones(Fields fields, HmmSet& hmms) {
    if (fields[0] == "end") {
      Require(hmms.pdfs() > 0, "expected a line 'pdfs' before 'end'");
      has_ended_ = true;
    } else if (fields[0] == "pdfs" && version_ == 2) {
      std::vector<int> pdfs(fields.size() - 1);
      std::ranges::transform(fields.subspan(1), pdfs.begin(), ParseNumber<int>);
      hmms.SetPdfs(std::move(pdfs));
    } else {
      TakeSplit(fields, hmms);
    }
  }

  static void TakeSplit(Fields fields, HmmSet& hmms) {
    Require(
        fields.size() > 3 && fields[0] == "split" && (fields[2] == "left" || fields[2] == "right"),
        "expected 'split PDF left|right PHONE...' or 'end'");
    Question question{.is_left = fields[2] == "left"};
    for (const std::string_view name : fields.subspan(3)) {
      const std::optional<int> phone = hmms.phones().Find(name);
      Require(phone || (name == kEdge && !hmms.is_plain()), "there is no phone {}", Quoted(name));
      question.phones.push_back(phone.value_or(hmms.edge()));
    }
    std::ranges::sort(question.phones);
    hmms.Split(ParseNumber<int>(fields[1]), std::move(question));
  }

  int version_ = 0;
  SymbolTable phones_;
  std::vector<Topology> topologies_;
  std::optional<HmmSet> hmms_;
  bool has_ended_ = false;
};

std::string FormatPhones(const HmmSet& hmms) {
  if (hmms.is_plain()) {
    return fmt::format("{} phones {}\n",
                       hmms.is_ctc() ? "ctc" : fmt::format("states {}", hmms.states()),
                       fmt::to_string(fmt::join(hmms.phones().names(), " ")));
  }
  std::string text;
  for (int phone = 0; phone < hmms.phones().size(); ++phone) {
    text += "phone " + hmms.phones()[phone];
    for (const HmmState& state : hmms.TopologyOf(phone)) {
      text += fmt::format(" {},{}", state.forward_class, state.loop_class);
      for (const auto [to, probability] : state.transitions)
        text += fmt::format(",{}:{}", to, probability);
    }
    text += "\n";
  }
  return text;
}

}  // namespace

HmmSet HmmSet::Read(std::string_view rxfilename) {
  HmmParser parser;
  return parser.Finish(ForEachLine(rxfilename, [&](Fields fields) { parser.Take(fields); }));
}

HmmSet HmmSet::ReadCtc(std::string_view rxfilename) {
  HmmSet hmms = Read(rxfilename);
  Require(hmms.is_ctc(), "{} has HMMs of {} states; those for CTC come from hmm-init --ctc",
          rxfilename, hmms.states());
  return hmms;
}

void HmmSet::Write(std::string_view wxfilename) const {
  std::vector<std::string> splits(leaves());  // the line that makes each leaf
  for (int leaf = 0; leaf < leaves(); ++leaf) {
    for (const Branch& branch : branches_[leaf]) {
      std::string& line = splits[branch.leaf];
      line = fmt::format("split {} {}", leaf, branch.question.is_left ? "left" : "right");
      for (const int phone : branch.question.phones)
        line += fmt::format(" {}", phone < phones_.size() ? phones_[phone] : kEdge);
      line += "\n";
    }
  }
  Output output(wxfilename);
  output.Write(fmt::format("{} {}\n{}", kMagic, is_plain() ? 1 : 2, FormatPhones(*this)));
  for (const std::string& line : splits) output.Write(line);
  if (!is_plain())
    output.Write(fmt::format("pdfs {}\n", fmt::to_string(fmt::join(pdf_of_leaf_, " "))));
  output.Write("end\n");
  output.Close();
}

}  // namespace doppio
