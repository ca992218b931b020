#include "recogniser/transcribe.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <numeric>

#include "base/stop-signal.h"
#include "base/thread-pool.h"
#include "recogniser/loaded-recogniser.h"
#include "recogniser/speech-finder.h"

namespace doppio {
namespace {

/// Ctrl-C is how a live recording ends, so a stop signal counts as the end of the audio.
std::optional<Vector> ReadUnlessStopped(AudioStream& audio) {
  try {
    return StopSignal() == 0 ? audio.Read() : std::nullopt;
  } catch (const Error&) {
    if (StopSignal() == 0) throw;
    return std::nullopt;
  }
}

void ThrowIfStopped() {
  if (StopSignal() != 0) throw Stopped(StopSignal());
}

double TranscribeLive(Recogniser& recogniser, const AudioSource& source, TranscriptWriter& writer) {
  Device& device = recogniser.loaded().device;
  double seconds = 0;
  std::optional<AudioStream> audio;
  writer.Begin(source);
  for (bool has_ended = false; !has_ended;) {
    std::vector<Segment> segments;
    try {
      if (!audio) {
        recogniser.Begin(audio.emplace(source.input, &StopFlag()).sample_rate());
        CatchStopSignals();
      }
      std::optional<Vector> samples;
      device.WaitForData([&] { samples = ReadUnlessStopped(*audio); });
      has_ended = !samples;
      segments = samples ? recogniser.Accept(*samples) : recogniser.Finish();
      if (samples) seconds += 1.0 * std::ssize(*samples) / audio->sample_rate();
    } catch (const Error& error) {
      writer.Abandon(error.what());
      return seconds;
    }
    for (const Segment& segment : segments) writer.Write(segment);
  }
  writer.End();
  return seconds;
}

/// Works in rounds. In each, all threads find speech, then all compute features, then the device
/// runs the network, and then all search. So the profile's rows add up to the time.
class BatchTranscriber {
 public:
  BatchTranscriber(LoadedRecogniser& loaded, std::span<const AudioSource> sources, int threads)
      : loaded_(loaded),
        unopened_(sources),
        threads_(threads),
        searches_(threads, BeamSearch(loaded.words.graph())) {}

  double Run(TranscriptWriter& writer) {
    Device& device = loaded_.device;
    while (!unopened_.empty() || !recordings_.empty()) {
      ThrowIfStopped();
      device.WaitForHost(kFindSpeechRow, [&] { FindSpeech(); });
      std::vector<Matrix> features;
      device.WaitForHost(kFeaturesRow, [&] { features = ComputeFeatures(); });
      const std::span<const ConstMatrixView> scores = loaded_.network.RunAll(features);
      device.WaitForHost(kSearchRow, [&] { Search(scores); });
      device.WaitForHost(kOutputWaitRow, [&] { Write(writer); });
    }
    return seconds_;
  }

 private:
  struct Reader {
    Reader(const AudioSource& source, const LoadedRecogniser& loaded)
        : audio(source.input), finder(loaded.features, audio.sample_rate(), loaded.options) {}

    AudioStream audio;
    SpeechFinder finder;
  };

  struct Recording {
    const AudioSource& source;
    SpeakerNormaliser speaker;
    std::unique_ptr<Reader> reader;  // while it is open
    bool has_ended = false;
    double seconds = 0;
    std::optional<std::string> error;
    std::vector<AudioSegment> speech;  // of this round
    std::vector<Segment> segments;     // that wait for those of earlier recordings
  };

  struct Piece {
    Recording& recording;
    const AudioSegment& audio;
  };

  /// Calls body(thread, i) for each i below `count`, on whichever thread is free.
  void ForEach(size_t count, const std::function<void(int, size_t)>& body) {
    std::atomic<size_t> next = 0;
    pool_.Run(threads_, threads_, [&](int thread) {
      for (size_t i = next++; i < count; i = next++) body(thread, i);
    });
  }

  /// Each thread goes on with a recording of its own, until the round has enough audio.
  void FindSpeech() {
    constexpr double kSecondsForEachThread = 60;
    std::atomic<double> seconds_left = kSecondsForEachThread * threads_;
    std::mutex mutex;
    size_t next = 0;
    const auto take = [&]() -> Recording* {
      const std::scoped_lock lock(mutex);
      while (next < recordings_.size() && recordings_[next].has_ended) ++next;
      if (next == recordings_.size()) {
        if (unopened_.empty()) return nullptr;
        recordings_.push_back({unopened_.front(), loaded_.NewSpeaker()});
        unopened_ = unopened_.subspan(1);
      }
      return &recordings_[next++];
    };
    pool_.Run(threads_, threads_, [&](int /*thread*/) {
      for (Recording* own = nullptr; seconds_left > 0;) {
        if (own == nullptr || own->has_ended) own = take();
        if (own == nullptr) return;
        const double before = own->seconds;
        ReadMore(*own);
        seconds_left -= own->seconds - before;
      }
    });
  }

  void ReadMore(Recording& recording) const {
    try {
      if (!recording.reader) recording.reader = std::make_unique<Reader>(recording.source, loaded_);
      auto& [audio, finder] = *recording.reader;
      const std::optional<Vector> samples = audio.Read();
      recording.has_ended = !samples;
      std::ranges::move(finder.Accept(samples.value_or(Vector()), recording.has_ended),
                        std::back_inserter(recording.speech));
      recording.seconds = finder.seconds();
    } catch (const Error& error) {
      recording.error = error.what();
      recording.has_ended = true;
    }
    if (recording.has_ended) recording.reader.reset();
  }

  std::vector<Matrix> ComputeFeatures() {
    pieces_.clear();
    for (Recording& recording : recordings_) {
      for (const AudioSegment& audio : recording.speech) pieces_.push_back({recording, audio});
    }
    std::vector<Matrix> features(pieces_.size());
    ForEach(pieces_.size(), [&](int /*thread*/, size_t i) {
      features[i] = loaded_.features.Compute(pieces_[i].audio.samples);
    });
    for (size_t i = 0; i < pieces_.size(); ++i) pieces_[i].recording.speaker.Apply(features[i]);
    return features;
  }

  void Search(std::span<const ConstMatrixView> scores) {
    // The longest go first, so that the threads end together.
    std::vector<size_t> order(pieces_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, std::greater(), [&](size_t i) { return scores[i].rows(); });
    std::vector<Segment> segments(pieces_.size());
    ForEach(order.size(), [&](int thread, size_t place) {
      const size_t i = order[place];
      searches_[thread].Begin(loaded_.words.options());
      searches_[thread].Advance(scores[i]);
      segments[i] = loaded_.SegmentOf(pieces_[i].audio, searches_[thread]);
    });
    for (size_t i = 0; i < pieces_.size(); ++i) {
      if (!segments[i].words.empty())
        pieces_[i].recording.segments.push_back(std::move(segments[i]));
    }
    for (Recording& recording : recordings_) recording.speech.clear();
  }

  void Write(TranscriptWriter& writer) {
    for (; !recordings_.empty(); recordings_.pop_front()) {
      Recording& first = recordings_.front();
      if (!std::exchange(is_writing_, true)) writer.Begin(first.source);
      for (const Segment& segment : std::exchange(first.segments, {})) writer.Write(segment);
      if (!first.has_ended) return;
      if (first.error) {
        writer.Abandon(*first.error);
      } else {
        writer.End();
      }
      is_writing_ = false;
      seconds_ += first.seconds;
    }
  }

  LoadedRecogniser& loaded_;
  std::span<const AudioSource> unopened_;
  std::deque<Recording> recordings_;  // opened, and not all written
  bool is_writing_ = false;           // the first of them
  std::vector<Piece> pieces_;         // this round's speech
  double seconds_ = 0;
  int threads_;
  std::vector<BeamSearch> searches_;  // of each thread
  ThreadPool pool_;
};

}  // namespace

double Transcribe(Recogniser& recogniser, std::span<const AudioSource> sources, int threads,
                  TranscriptWriter& writer) {
  double seconds = 0;
  while (!sources.empty()) {
    const size_t files = std::ranges::find_if(sources, &AudioSource::is_live) - sources.begin();
    seconds +=
        files == 0
            ? TranscribeLive(recogniser, sources.front(), writer)
            : BatchTranscriber(recogniser.loaded(), sources.first(files), threads).Run(writer);
    ThrowIfStopped();
    sources = sources.subspan(std::max<size_t>(files, 1));
  }
  return seconds;
}

}  // namespace doppio
