#include "io/targets.h"

#include "io/object-reader.h"
#include "io/targets-reader.h"

namespace doppio {
namespace {

// After the count of n frames, an alignment is n int cells, and a posterior is at least n cells.
// No key and no object starts with the byte 4 or 8, so one more cell means a posterior, as does a
// double. Consumes nothing, and leaves damage for the reader proper to describe.
bool IsBinaryPosterior(Input& input) {
  constexpr size_t kCellBytes = ObjectReader::kCellBytes;
  std::string_view ahead = input.Lookahead(kCellBytes);
  if (ahead.size() < kCellBytes) return false;
  int frames = 0;
  std::memcpy(&frames, ahead.data() + 1, sizeof(frames));
  if (frames <= 0) return false;

  const size_t alignment_end = (size_t{1} + frames) * kCellBytes;
  for (size_t cell = kCellBytes; cell <= alignment_end; cell += kCellBytes) {
    if (cell >= ahead.size()) ahead = input.Lookahead(cell + 1);
    if (cell >= ahead.size()) return false;
    if (ahead[cell] != sizeof(int)) return ahead[cell] == sizeof(double);
  }
  return true;
}

bool HasOneLabelEach(const Posterior& posterior) {
  for (int t = 0; t < posterior.frames(); ++t) {
    if (posterior.Frame(t).size() != 1 || posterior.Frame(t)[0].weight != 1) return false;
  }
  return true;
}

}  // namespace

Targets::Targets(Form form, std::vector<int> labels) : form_(form), labels_(std::move(labels)) {
  labels_.shrink_to_fit();
}

Targets::Targets(Posterior posterior) : form_(Form::kPosterior) {
  if (HasOneLabelEach(posterior)) {
    labels_.resize(posterior.frames());
    std::ranges::transform(posterior.entries(), labels_.begin(), &PosteriorEntry::id);
  } else {
    posterior_ = std::move(posterior);
  }
}

Posterior Targets::ToPosterior() const& {
  return labels_.empty() ? posterior_ : Posterior::OfAlignment(labels_);
}

Posterior Targets::ToPosterior() && {
  return labels_.empty() ? std::move(posterior_) : Posterior::OfAlignment(labels_);
}

Targets Codec<Targets>::Read(Input& input) {
  Require(input.Peek() != Input::kEnd, "expected targets but found the end of the input");
  ObjectReader reader(input);
  if (reader.binary() ? IsBinaryPosterior(input) : PeekInLine(input) == '[') {
    return Targets(ReadPosterior(reader));
  }

  std::vector<int> labels = ReadAlignment(reader);
  const bool all_zero = std::ranges::all_of(labels, [](int label) { return label == 0; });
  const bool is_ambiguous = reader.binary() ? all_zero : labels.empty();
  return {is_ambiguous ? Targets::Form::kEither : Targets::Form::kAlignment, std::move(labels)};
}

}  // namespace doppio
