#include "recogniser/recogniser.h"

#include <algorithm>
#include <utility>

#include "base/integers.h"
#include "recogniser/loaded-recogniser.h"
#include "recogniser/speech-finder.h"

namespace doppio {

void RecogniserOptions::RegisterSegments(CommandLine& command_line) {
  command_line.Add("min-pause", &min_pause, "Seconds of pause that end a segment");
  command_line.Add("max-segment", &max_segment,
                   "The most seconds in a segment; from half of that on, shorter pauses end it");
  command_line.Add("voiced-only", &voiced_only,
                   "Pass over sounds without any pitch, such as knocks; false for whispers");
  command_line.Add("allow-narrowband", &allow_narrowband, kNarrowbandHelp);
}

void RecogniserOptions::Register(CommandLine& command_line) {
  RegisterSegments(command_line);
  command_line.Add("speaker-stats", &speaker_stats,
                   "From compute-speaker-stats, in place of those of each recording so far");
  command_line.Add(
      "prior-frames", OrAuto{&prior_frames, -1},
      "In a speaker's statistics, those of training count as this many frames; auto: 300");
  command_line.Add(
      "beam", OrAuto{&beam},
      "Drop paths that cost this much more than the best; auto: as in decode.conf, or 16");
  command_line.Add("max-active", OrAuto{&max_active},
                   "Keep at most this many paths; auto: as in decode.conf, or 7000");
}

std::string Segment::text() const {
  std::string joined;
  for (const Word& word : words) joined.append(joined.empty() ? "" : " ").append(word.word);
  return joined;
}

/// One recording. Where the model allows it, the search follows the speech, so that little is left
/// to do when a segment ends. Other models run on whole segments.
class Recogniser::Stream {
 public:
  Stream(LoadedRecogniser& loaded, int sample_rate)
      : loaded_(loaded),
        finder_(loaded.features, sample_rate, loaded.options),
        speaker_(loaded.NewSpeaker()),
        context_(loaded.features.can_stream() ? loaded.network.FiniteContext() : std::nullopt),
        search_(loaded.words.graph()) {
    search_.Begin(loaded.words.options());
  }

  std::vector<Segment> Accept(ConstVectorView samples, bool are_last) {
    std::vector<AudioSegment> ended;
    loaded_.device.WaitForHost(kFindSpeechRow, [&] { ended = finder_.Accept(samples, are_last); });
    std::vector<Segment> segments;
    for (const AudioSegment& audio : ended) {
      SearchUpTo(audio.samples, /*is_whole=*/true);
      loaded_.device.WaitForHost(kSearchRow,
                                 [&] { segments.push_back(loaded_.SegmentOf(audio, search_)); });
      search_.Begin(loaded_.words.options());
      searched_ = 0;
    }
    if (context_) SearchUpTo(finder_.settled(), /*is_whole=*/false);
    std::erase_if(segments, [](const Segment& segment) { return segment.words.empty(); });
    return segments;
  }

 private:
  /// `samples` are the segment from its start.
  void SearchUpTo(ConstVectorView samples, bool is_whole) {
    constexpr int kLeastChunk = 200;  // frames; each chunk computes its context again
    const auto [left, right] = context_.value_or(Inference::FrameContext{0, 0});
    const int step = loaded_.network.frames_per_output();
    const int frames = loaded_.features.framer().CountFrames(static_cast<int>(samples.size()));
    const int end = is_whole ? CeilDiv(frames, step) : (frames - right) / step;  // in outputs
    if ((end - searched_) * step < (is_whole ? 1 : kLeastChunk)) return;

    const int first = std::max(searched_ - CeilDiv(left, step), 0);
    Matrix features;
    loaded_.device.WaitForHost(kFeaturesRow, [&] {
      features = loaded_.features.Compute(samples, first * step);
      speaker_.Apply(features);
    });
    const Matrix scores = loaded_.network.Run(features);
    loaded_.device.WaitForHost(kSearchRow, [&] {
      search_.Advance(scores.view().RowRange(searched_ - first, end - searched_));
    });
    searched_ = end;
  }

  LoadedRecogniser& loaded_;
  SpeechFinder finder_;
  SpeakerNormaliser speaker_;
  std::optional<Inference::FrameContext> context_;  // if the search can follow the speech
  BeamSearch search_;
  int searched_ = 0;  // outputs of the segment that has not ended
};

Recogniser::Recogniser(Device& device, const std::string& folder, const RecogniserOptions& options)
    : loaded_(std::make_unique<LoadedRecogniser>(device, RecogniserFolder(folder), options)) {
  // A wrong option should not be blamed on the first recording.
  const Stream check(*loaded_, loaded_->features.sample_rate());
}

Recogniser::~Recogniser() = default;

void Recogniser::Begin(int sample_rate) {
  stream_.reset();
  stream_ = std::make_unique<Stream>(*loaded_, sample_rate);
}

// After an error the recording is over, so the stream is taken out meanwhile.
std::vector<Segment> Recogniser::Accept(ConstVectorView samples) {
  Require(stream_ != nullptr, "Accept() needs Begin() first");
  std::unique_ptr<Stream> stream = std::move(stream_);
  std::vector<Segment> segments = stream->Accept(samples, /*are_last=*/false);
  stream_ = std::move(stream);
  return segments;
}

std::vector<Segment> Recogniser::Finish() {
  Require(stream_ != nullptr, "Finish() needs Begin() first");
  return std::exchange(stream_, nullptr)->Accept({}, /*are_last=*/true);
}

}  // namespace doppio
