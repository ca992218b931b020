// Public header. Speech recognition: samples of audio in, words out.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/command-line.h"
#include "cumatrix/device.h"
#include "matrix/matrix.h"

namespace doppio {

struct RecogniserOptions {
  float min_pause = 0.6F;   // seconds that end a segment
  float max_segment = 30;   // seconds
  bool voiced_only = true;  // a sound without any pitch is no speech
  bool allow_narrowband = false;

  // For models that are normalised by speaker.
  std::string speaker_stats;  // an rxfilename; empty: those of the recording so far
  int prior_frames = -1;      // the training set's statistics count as so many frames; -1: 300

  float beam = 0;  // for these two, 0 means the recogniser's own
  int max_active = 0;
  bool confidences = true;  // these two need a lattice, which takes longer
  int alternatives = 0;     // the most

  /// All but `confidences` and `alternatives`.
  void Register(CommandLine& command_line);
  /// Those that decide what counts as speech.
  void RegisterSegments(CommandLine& command_line);
};

/// Speech between two pauses. Times are in seconds from the recording's start.
struct Segment {
  struct Word {
    std::string word;
    double start;
    double end;
    float confidence;  // the probability that it is right; 0 unless the options ask for it
  };
  struct Alternative {
    std::string text;
    float cost;  // the natural logarithm of how many times less likely it is
  };

  double start = 0;
  double end = 0;
  std::vector<Word> words;
  std::vector<Alternative> alternatives;  // other sentences, the likeliest first

  /// The words, with spaces between.
  std::string text() const;
};

struct LoadedRecogniser;

/// Takes one recording at a time, on the thread that made the device.
class Recogniser {
 public:
  /// `folder` is the one that a recipe ends with. The device must outlive this.
  Recogniser(Device& device, const std::string& folder, const RecogniserOptions& options = {});
  ~Recogniser();

  /// Starts a recording, and drops what is left of any other. Throws if the rate, in Hz, is too low
  /// for the model.
  void Begin(int sample_rate);
  /// Takes the next samples of one channel, on a scale of +-32768. Returns the segments that they
  /// end, each with at least one word.
  std::vector<Segment> Accept(ConstVectorView samples);
  /// Ends the recording, and returns its last segments.
  std::vector<Segment> Finish();

  // Internal from here on.

  LoadedRecogniser& loaded() { return *loaded_; }

 private:
  class Stream;

  std::unique_ptr<LoadedRecogniser> loaded_;
  std::unique_ptr<Stream> stream_;
};

}  // namespace doppio
