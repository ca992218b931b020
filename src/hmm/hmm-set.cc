#include "hmm/hmm-set.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "io/lines.h"
#include "io/output.h"

namespace doppio {
namespace {

constexpr std::string_view kMagic = "doppio-hmms";
constexpr int kFormatVersion = 1;

void CheckHead(Fields fields) {
  Require(fields.size() == 2 && fields[0] == kMagic,
          "expected '{} {}', as hmm-init writes, but found {}", kMagic, kFormatVersion,
          Quoted(fields[0]));
  Require(ParseNumber<int>(fields[1]) == kFormatVersion,
          "the format's version is {}, but this doppio reads {}", fields[1], kFormatVersion);
}

/// `states N phones NAME...` or `ctc phones NAME...`
HmmSet ParsePhones(Fields fields) {
  const bool is_ctc = fields[0] == "ctc";
  const size_t head = is_ctc ? 2 : 3;
  Require(fields.size() > head && (is_ctc || fields[0] == "states") && fields[head - 1] == "phones",
          "expected 'states N phones NAME...' or 'ctc phones NAME...'");
  SymbolTable phones;
  for (const std::string_view phone : fields.subspan(head)) {
    Require(!phones.Find(phone), "the phone {} occurs twice", Quoted(phone));
    phones.Add(phone);
  }
  if (is_ctc) return HmmSet::ForCtc(std::move(phones));
  return {std::move(phones), ParseNumber<int>(fields[1])};
}

/// `split PDF left|right NAME...`
void ParseSplit(Fields fields, HmmSet& hmms) {
  Require(
      fields.size() > 3 && fields[0] == "split" && (fields[2] == "left" || fields[2] == "right"),
      "expected 'split PDF left|right PHONE...' or 'end'");
  Question question{.is_left = fields[2] == "left"};
  for (const std::string_view name : fields.subspan(3)) {
    const std::optional<int> phone = hmms.phones().Find(name);
    if (!phone) Fail("there is no phone {}", Quoted(name));
    question.phones.push_back(*phone);
  }
  std::ranges::sort(question.phones);
  hmms.Split(ParseNumber<int>(fields[1]), std::move(question));
}

}  // namespace

bool Question::Holds(Neighbours neighbours) const {
  return std::ranges::binary_search(phones, is_left ? neighbours.left : neighbours.right);
}

HmmSet::HmmSet(SymbolTable phones, int states) {
  // With one state, an alignment would not show where a phone follows itself.
  Require(states >= 2 && states <= kMostStates, "a phone needs 2 to {} states, not {}", kMostStates,
          states);
  AddPhones(std::move(phones), states);
}

HmmSet HmmSet::ForCtc(SymbolTable phones) {
  HmmSet hmms;
  hmms.AddPhones(std::move(phones), 1);
  return hmms;
}

HmmSet HmmSet::ReadCtc(std::string_view rxfilename) {
  HmmSet hmms = Read(rxfilename);
  Require(hmms.is_ctc(), "{} has HMMs of {} states; those for CTC come from hmm-init --ctc",
          rxfilename, hmms.states());
  return hmms;
}

void HmmSet::AddPhones(SymbolTable phones, int states) {
  phones_ = std::move(phones);
  states_ = states;
  for (int phone = 0; phone < phones_.size(); ++phone) {
    for (int state = 0; state < states; ++state) owners_.push_back({phone, state});
  }
  branches_.resize(owners_.size());
}

HmmSet HmmSet::Read(std::string_view rxfilename) {
  std::optional<HmmSet> hmms;
  bool has_head = false;
  bool has_ended = false;
  const std::string name = ForEachLine(rxfilename, [&](Fields fields) {
    Require(!has_ended, "there is more after 'end'");
    if (!std::exchange(has_head, true)) {
      CheckHead(fields);
    } else if (!hmms) {
      hmms = ParsePhones(fields);
    } else if (fields[0] == "end") {
      has_ended = true;
    } else {
      ParseSplit(fields, *hmms);
    }
  });
  if (!hmms || !has_ended) Fail("{}: the HMMs are cut short, before the line 'end'", name);
  return std::move(*hmms);
}

void HmmSet::Write(std::string_view wxfilename) const {
  std::vector<std::string> splits(pdfs());  // the line that makes each pdf
  for (int pdf = 0; pdf < pdfs(); ++pdf) {
    for (const Branch& branch : branches_[pdf]) {
      std::string& line = splits[branch.pdf];
      line = fmt::format("split {} {}", pdf, branch.question.is_left ? "left" : "right");
      for (const int phone : branch.question.phones) line += " " + phones_[phone];
      line += "\n";
    }
  }
  Output output(wxfilename);
  output.Write(fmt::format("{} {}\n{} phones", kMagic, kFormatVersion,
                           is_ctc() ? "ctc" : fmt::format("states {}", states_)));
  for (const std::string& phone : phones_.names()) output.Write(" " + phone);
  output.Write("\n");
  for (const std::string& line : splits) output.Write(line);
  output.Write("end\n");
  output.Close();
}

int HmmSet::PdfOf(PhoneState state, Neighbours neighbours) const {
  const auto holds = [&](const Branch& branch) { return branch.question.Holds(neighbours); };
  for (int pdf = state.phone * states_ + state.state;;) {
    const auto branch = std::ranges::find_if(branches_[pdf], holds);
    if (branch == branches_[pdf].end()) return pdf;
    pdf = branch->pdf;
  }
}

void HmmSet::CheckPdf(int pdf) const {
  Require(pdf >= 0 && pdf < pdfs(), "{} is none of the HMMs' pdfs, which go from 0 to {}", pdf,
          pdfs() - 1);
}

PhoneState HmmSet::OwnerOf(int pdf) const {
  CheckPdf(pdf);
  return owners_[pdf];
}

int HmmSet::Split(int pdf, Question question) {
  Require(!is_ctc(), "CTC's phones don't depend on their neighbours");
  const int fresh = pdfs();
  owners_.push_back(OwnerOf(pdf));
  branches_[pdf].push_back({std::move(question), fresh});
  branches_.emplace_back();
  return fresh;
}

std::vector<StateInContext> StatesInContext(const HmmSet& hmms, std::span<const int> alignment) {
  Require(!hmms.is_ctc(), "HMMs for CTC have no states to tie");
  const int last_state = hmms.states() - 1;
  std::vector<StateInContext> frames;
  PhoneState last{kSilence, last_state};
  int left = kSilence;
  size_t begin = 0;  // of the current phone
  for (const int pdf : alignment) {
    const PhoneState now = hmms.OwnerOf(pdf);
    if (last.state == last_state && now.state == 0) {
      for (; begin < frames.size(); ++begin) frames[begin].neighbours.right = now.phone;
      left = last.phone;
    } else {
      const int step = now.state - last.state;
      Require(!frames.empty() && now.phone == last.phone && (step == 0 || step == 1),
              "frame {} jumps to state {} of {}; is this an alignment for other HMMs?",
              frames.size(), now.state, Quoted(hmms.phones()[now.phone]));
    }
    frames.push_back({now, {left, kSilence}});
    last = now;
  }
  Require(last.state == last_state, "the alignment ends within {}",
          Quoted(hmms.phones()[last.phone]));
  return frames;
}

}  // namespace doppio
