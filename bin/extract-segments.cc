#include <cmath>

#include "base/command-line.h"
#include "base/log.h"
#include "base/text.h"
#include "feat/wave.h"
#include "io/declared-outputs.h"
#include "io/key-index.h"
#include "io/lines.h"
#include "io/table-reader.h"
#include "io/table-writer.h"

using namespace doppio;

namespace {

constexpr std::string_view kUsage =
    R"(Cut recordings into utterances, which are written as 16-bit WAV.
A segment's line is: utterance recording start end [channel], in seconds. An end of -1 is the recording's.
Usage:   extract-segments [options] <wav-rspecifier> <segments> <wav-wspecifier>
Example: extract-segments scp:wav.scp segments ark:- | compute-fbank-feats ark:- ark:feats.ark)";

Wave Cut(const Wave& recording, Fields segment, float max_overshoot) {
  const double rate = recording.sample_rate;
  const double duration = recording.samples.cols() / rate;
  const auto start = ParseNumber<double>(segment[2]);
  auto end = ParseNumber<double>(segment[3]);
  if (end == -1) end = duration;
  Require(start >= 0 && start < end, "a segment can't go from {} to {} s", start, end);
  Require(start < duration && end <= duration + max_overshoot,
          "it goes from {} to {} s, but the recording lasts {:g} s; --max-overshoot is {}", start,
          end, duration, max_overshoot);

  const int channels = recording.samples.rows();
  Require(segment.size() == 5 || channels == 1, "the recording has {} channels, so name one",
          channels);
  const int channel =
      segment.size() < 5
          ? 0
          : InContext("the channel, counted from 0", [&] { return ParseNumber<int>(segment[4]); });
  Require(channel >= 0 && channel < channels, "the recording has the channels 0 to {}, not {}",
          channels - 1, channel);

  const auto first = static_cast<int>(std::lround(start * rate));
  const auto count = static_cast<int>(std::lround(std::min(end, duration) * rate)) - first;
  return {recording.sample_rate,
          Matrix(recording.samples.view().RowRange(channel, 1).ColRange(first, count))};
}

}  // namespace

int main(int argc, char** argv) {
  return RunMain("extract-segments", [&] {
    float min_length = 0.1;
    float max_overshoot = 0.5;
    CommandLine command_line(kUsage);
    command_line.Add("min-segment-length", &min_length, "Skip shorter segments, in seconds");
    command_line.Add("max-overshoot", &max_overshoot,
                     "Seconds by which a segment may end after its recording; it is cut there");
    const auto [input, segments, output] = command_line.Parse<3>(argc, argv);
    DeclareOutputs({.main = output});

    RandomAccessReader<Wave> recordings(input);
    TableWriter<Wave> writer(output);
    KeyIndex keys;
    int64_t skipped = 0;
    std::string last_name;
    const Wave* recording = nullptr;  // of that name: neighbouring lines mostly share one
    const std::string name = ForEachLine(segments, [&](Fields fields) {
      Require(fields.size() == 4 || fields.size() == 5,
              "expected 'utterance recording start end [channel]' but found {} fields",
              fields.size());
      if (const std::optional<size_t> first = keys.Add(fields[0]))
        Fail("the utterance {} occurs twice, here and as segment {}", fields[0], *first + 1);
      if (fields[1] != last_name) recording = recordings.Find(last_name = fields[1]);
      if (recording == nullptr) Fail("{} has no recording {}", recordings.name(), fields[1]);
      const Wave piece = Cut(*recording, fields, max_overshoot);
      if (piece.duration() >= min_length) return writer.Write(fields[0], piece);
      ++skipped;
      Warn("Skipped {}: it is shorter than --min-segment-length={}", fields[0], min_length);
    });
    Require(std::ssize(keys) > skipped, "{} has no segment to write", name);
    recordings.Close();
    writer.Close();
    Log("Wrote {} segments; skipped {}", std::ssize(keys) - skipped, skipped);
  });
}
