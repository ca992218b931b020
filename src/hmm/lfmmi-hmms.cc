#include "hmm/lfmmi-hmms.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "base/words.h"
#include "hmm/lexicon.h"
#include "io/table-reader.h"

namespace doppio {
namespace {

Topology TwoPdfs() { return {{0, 1, {{0, 0.5F}, {1, 0.5F}}}}; }

}  // namespace

HmmSet LfMmiHmmsOf(std::string_view silence, const SymbolTable& spoken_phones) {
  SymbolTable phones;
  phones.Add(silence);
  for (const std::string& phone : spoken_phones.names()) {
    for (const std::string_view mark : kWordPositionMarks) phones.Add(phone + std::string(mark));
  }
  HmmSet hmms(phones, std::vector(phones.size(), TwoPdfs()));
  std::vector<int> pdfs(hmms.leaves());
  std::iota(pdfs.begin(), pdfs.end(), 0);
  hmms.SetPdfs(pdfs);
  return hmms;
}

bool IsForLfMmi(const HmmSet& hmms) {
  for (int phone = 0; phone < hmms.phones().size(); ++phone) {
    const Topology& topology = hmms.TopologyOf(phone);
    if (topology.size() != 1 || topology[0].forward_class != 0 || topology[0].loop_class != 1 ||
        std::ranges::max(hmms.ContextClasses(phone, /*is_left=*/false)) > 0)
      return false;
  }
  return true;
}

HmmSet ReadLfMmiHmms(std::string_view rxfilename) {
  HmmSet hmms = HmmSet::Read(rxfilename);
  Require(IsForLfMmi(hmms),
          "{} is not for LF-MMI, which needs two pdfs for a phone and no right context; see "
          "hmm-init --lfmmi",
          rxfilename);
  return hmms;
}

std::vector<PhoneSegment> SegmentsOf(std::span<const int> phone_alignment, const HmmSet& hmms) {
  std::vector<PhoneSegment> segments;
  for (int t = 0; const int id : phone_alignment) {
    if (id % 2 == 0) segments.push_back({id / 2, 0});
    Require(id >= 0 && id / 2 < hmms.phones().size() && !segments.empty() &&
                segments.back().phone == id / 2,
            "frame {} has the label {}, so this is no phone alignment for these HMMs; align-words "
            "--lfmmi-hmms writes one",
            t++, id);
    ++segments.back().frames;
  }
  return segments;
}

std::vector<int> PhonesOf(std::span<const PhoneSegment> segments) {
  std::vector<int> phones(segments.size());
  std::ranges::transform(segments, phones.begin(), &PhoneSegment::phone);
  return phones;
}

void ForEachPhoneAlignment(
    std::string_view rspecifier, const HmmSet& hmms,
    const std::function<void(const std::string&, std::span<const PhoneSegment>)>& visit) {
  SequentialReader<std::vector<int>> alignments(rspecifier);
  for (const auto& entry : alignments) {
    if (entry.value.empty()) continue;
    InContext(UtterancePlace(alignments.name(), entry.key),
              [&] { visit(entry.key, SegmentsOf(entry.value, hmms)); });
  }
}

std::vector<int> PhoneAlignmentOf(std::span<const int> pdfs, std::span<const AlignedWord> words,
                                  const HmmSet& plain, const HmmSet& lfmmi) {
  const std::vector<StateInContext> frames = StatesInContext(plain, pdfs);
  std::vector<int> alignment;
  for (const auto [is_pause, end] : words) {
    std::vector<PhoneSegment> segments;
    for (int t = static_cast<int>(alignment.size()); t < end; ++t) {
      if (segments.empty() || frames[t].state.state < frames[t - 1].state.state)
        segments.push_back({frames[t].state.phone, 0});
      ++segments.back().frames;
    }
    for (size_t i = 0; i < segments.size(); ++i) {
      const std::string name = NormalisedIfUtf8(plain.phones()[segments[i].phone]) +
                               std::string(MarkFor(i, segments.size()));
      const std::optional<int> phone = is_pause ? kSilence : lfmmi.phones().Find(name);
      if (!phone) Fail("--lfmmi-hmms lacks the phone {}", Quoted(name));
      alignment.push_back(2 * *phone);
      alignment.insert(alignment.end(), segments[i].frames - 1, 2 * *phone + 1);
    }
  }
  return alignment;
}

std::vector<int> PhoneAlignmentOf(std::span<const int> transition_ids,
                                  const TransitionModel& model) {
  std::vector<int> alignment;
  for (const int id : transition_ids) {
    const int tuple = model.TupleOf(id);
    const int phone = model.tuples()[tuple].phone - 1;
    const bool is_loop =
        model.topologies().at(phone + 1)[0].transitions[id - model.FirstIdOf(tuple)].to == 0;
    if (!alignment.empty())
      alignment.insert(alignment.end(), kFramesInFirstPdf - 1, alignment.back() | 1);
    alignment.push_back(2 * phone + (is_loop ? 1 : 0));
  }
  return alignment;
}

PhonePdfs PdfsOf(const HmmSet& hmms, int left, int phone) {
  const Neighbours neighbours{left, hmms.edge()};
  return {hmms.PdfOf({phone, 0}, neighbours), hmms.PdfOf({phone, 1}, neighbours)};
}

std::vector<int> PdfsOfFrames(std::span<const PhoneSegment> segments, const HmmSet& hmms) {
  std::vector<int> pdfs;
  for (int left = hmms.edge(); const auto [phone, frames] : segments) {
    const auto [first, loop] = PdfsOf(hmms, std::exchange(left, phone), phone);
    for (int t = 0; t < frames; ++t) pdfs.push_back(t < kFramesInFirstPdf ? first : loop);
  }
  return pdfs;
}

}  // namespace doppio
