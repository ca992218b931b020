#include <chrono>
#include <cmath>
#include <limits>

#include "base/command-line.h"
#include "base/cores.h"
#include "base/log.h"
#include "cumatrix/profile-output.h"
#include "io/declared-outputs.h"
#include "recogniser/loaded-recogniser.h"
#include "recogniser/transcribe.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Find the speech in recordings, and print its words. Audio is a file, scp:wav.scp, or - for a live pipe.
Usage:   transcribe-audio [options] <recogniser> <audio>...
Example: transcribe-audio --format=srt work/recogniser/tdnnf talk.mp3 >talk.srt
         arecord -f S16_LE -r 16000 | transcribe-audio work/recogniser/tdnnf -)";

int main(int argc, char** argv) {
  return RunMain("transcribe-audio", [&] {
    constexpr int kUsualAlternatives = 4;
    RecogniserOptions options{.alternatives = kUsualAlternatives};
    TranscriptOptions transcript_options;
    int channel = AudioInput::kMixChannels;
    DeviceOptions device_options{
        .use_gpu = "no", .profile = "off", .memory_flags = "--max-segment"};
    ProfileOptions profile_options;
    CommandLine command_line(kUsage);
    transcript_options.Register(command_line);
    command_line.Add("alternatives", &options.alternatives,
                     "In JSON, the most other sentences for a segment");
    RegisterChannel(command_line, channel);
    options.Register(command_line);
    device_options.Register(command_line);
    command_line.AllowAlone("profile", "sampled");
    profile_options.Register(command_line);
    const std::vector<std::string> arguments =
        command_line.Parse(argc, argv, 2, std::numeric_limits<int>::max());
    DeclareOutputs(
        {.main = transcript_options.output_dir.empty() ? "-" : "/dev/null",
         .sides = {{"--profile-json", profile_options.json}, {"--trace", profile_options.trace}}});

    const std::vector<AudioSource> sources =
        ListAudioSources(std::span(arguments).subspan(1), channel);
    TranscriptWriter writer(transcript_options, sources);
    Require(writer.shows_alternatives() || !command_line.WasGiven("alternatives"),
            "--alternatives needs --format=json");
    options.confidences = writer.shows_confidences();
    if (!writer.shows_alternatives()) options.alternatives = 0;

    Device device(device_options);
    ProfileOutput profiles(device, profile_options, {.batch_flag = "--num-threads"});
    Recogniser recogniser(device, arguments.front(), options);
    const int threads = !device.is_gpu()                 ? device.threads()
                        : device_options.num_threads > 0 ? device_options.num_threads
                                                         : UsableCores();
    device.TakeProfile();  // loading is no part of it
    const auto start = std::chrono::steady_clock::now();
    const double seconds = Transcribe(recogniser, writer.pending(), threads, writer);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;

    Log("Transcribed {:.1f} s of audio in {:.2f} s", seconds, taken.count());
    Report report = profiles.Complete(device.TakeReport("the transcription"));
    report.kind = "forward";
    report.frames = std::llround(seconds / recogniser.loaded().features.frame_seconds());
    profiles.PrintTable(report);
    profiles.WriteJson(report);
    profiles.Close();
    Require(writer.failures() == 0, "{} of the {} recording(s) could not be transcribed",
            writer.failures(), writer.pending().size());
  });
}
