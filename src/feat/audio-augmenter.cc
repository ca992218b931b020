#include "feat/audio-augmenter.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>
#include <random>

#include "base/checksum.h"
#include "base/error.h"
#include "base/text.h"
#include "feat/convolve.h"
#include "feat/resample.h"
#include "feat/wave.h"
#include "io/input.h"

namespace doppio {
namespace {

namespace fs = std::filesystem;

/// Collections of noises come with lists and licences among their audio.
std::vector<std::string> AudioFilesIn(std::string_view flag, const std::string& folder) {
  constexpr std::string_view kExtensions = ".wav .flac .ogg .opus .mp3 .sph .aif .aiff";
  std::vector<std::string> files;
  if (folder.empty()) return files;
  Require(fs::is_directory(folder), "--{}: {} is not a folder", flag, folder);
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(
           fs::absolute(folder), fs::directory_options::follow_directory_symlink)) {
    if (entry.is_regular_file() && !entry.path().filename().string().starts_with('.') &&
        std::ranges::count(Split(kExtensions), ToLower(entry.path().extension().string())) > 0)
      files.push_back(entry.path());
  }
  Require(!files.empty(), "--{}: no file in {} ends in one of {}", flag, folder, kExtensions);
  std::ranges::sort(files);
  return files;
}

double EnergyOf(ConstVectorView samples) {
  return std::inner_product(samples.begin(), samples.end(), samples.begin(), 0.0);
}

void Scale(Vector& samples, double gain) {
  for (float& sample : samples) sample *= static_cast<float>(gain);
}

/// Does nothing to silence.
void SetEnergy(Vector& samples, double energy) {
  if (const double own = EnergyOf(samples); own > 0) Scale(samples, std::sqrt(energy / own));
}

/// The response's peak is the direct sound, and is moved to time 0.
Vector Reverberate(ConstVectorView samples, ConstVectorView response) {
  const auto peak = std::ranges::max_element(response, {}, [](float x) { return std::abs(x); }) -
                    response.begin();
  Vector wet = Convolve(samples, response);
  wet.erase(wet.begin(), wet.begin() + peak);
  wet.resize(samples.size());
  SetEnergy(wet, EnergyOf(samples));
  return wet;
}

/// The noise starts at sample `first`, and repeats.
void AddNoise(Vector& samples, ConstVectorView noise, size_t first, double snr_db) {
  Vector stretch(samples.size());
  for (size_t i = 0; i < samples.size(); ++i) stretch[i] = noise[(first + i) % noise.size()];
  SetEnergy(stretch, EnergyOf(samples) / std::pow(10, snr_db / 10));
  for (size_t i = 0; i < samples.size(); ++i) samples[i] += stretch[i];
}

}  // namespace

void AudioAugmentOptions::Register(CommandLine& command_line) {
  command_line.Add("reverb-dir", &reverb_dir,
                   "Convolve each utterance with one of this folder's impulse responses");
  command_line.Add("noise-dir", &noise_dir,
                   "Add a stretch of one of this folder's recordings to each utterance");
  command_line.Add("min-snr", &min_snr, "The lowest ratio of signal to that noise, in dB");
  command_line.Add("max-snr", &max_snr, "The highest");
  command_line.Add("random-volume", &random_volume,
                   "Multiply each utterance by a factor from 1/8 to 2");
}

AudioAugmenter::AudioAugmenter(const AudioAugmentOptions& options, int rate)
    : options_(options),
      rate_(rate),
      responses_(AudioFilesIn("reverb-dir", options.reverb_dir)),
      noises_(AudioFilesIn("noise-dir", options.noise_dir)) {
  const AudioAugmentOptions usual;
  Require(
      !noises_.empty() || (options.min_snr == usual.min_snr && options.max_snr == usual.max_snr),
      "--min-snr and --max-snr need --noise-dir");
  Require(-100 <= options.min_snr && options.min_snr <= options.max_snr && options.max_snr <= 100,
          "--min-snr is {} and --max-snr {}, but they must be in that order, from -100 to 100",
          options.min_snr, options.max_snr);
}

/// Its first channel.
Vector AudioAugmenter::Read(const std::string& file) const {
  Input input(file);
  const Wave wave = InContext(file, [&] { return Codec<Wave>::Read(input); });
  input.Close();
  const ConstVectorView samples = wave.samples.Row(0);
  Require(EnergyOf(samples) > 0, "{} is silent", file);
  return wave.sample_rate == rate_ ? Vector(samples.begin(), samples.end())
                                   : Resample(samples, wave.sample_rate, rate_);
}

Vector AudioAugmenter::Run(std::string_view key, ConstVectorView samples) const {
  // No std::uniform_real_distribution, whose values differ between standard libraries.
  std::mt19937_64 random(Checksum(key));
  const auto between = [&](double low, double high) {
    return std::lerp(low, high, std::ldexp(random(), -64));
  };
  const auto read_one = [&](const std::vector<std::string>& files) {
    return Read(files[random() % files.size()]);
  };
  Vector result = responses_.empty() ? Vector(samples.begin(), samples.end())
                                     : Reverberate(samples, read_one(responses_));
  if (!noises_.empty()) {
    const Vector noise = read_one(noises_);
    const size_t first = random() % noise.size();
    AddNoise(result, noise, first, between(options_.min_snr, options_.max_snr));
  }
  if (options_.random_volume) Scale(result, between(0.125, 2));  // as in Kaldi's recipes
  return result;
}

}  // namespace doppio
