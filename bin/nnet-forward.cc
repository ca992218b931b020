#include <cstdlib>

#include "base/command-line.h"
#include "base/log.h"
#include "cumatrix/profile-output.h"
#include "io/declared-outputs.h"
#include "nnet/inference.h"

using namespace doppio;

constexpr std::string_view kUsage = R"(Run a network over features.
Usage:   nnet-forward [options] <model> <features-in> <outputs-out>
Example: nnet-forward final.nnet scp:feats.scp ark:-)";

int main(int argc, char** argv) {
  return RunMain("nnet-forward", [&] {
    // Recipes run many of these at once.
    DeviceOptions device_options{.use_gpu = "no",
                                 .num_threads = std::getenv("OMP_NUM_THREADS") == nullptr ? 1 : 0,
                                 .memory_flags = "--num-streams or --chunk-size"};
    InferenceOptions options;
    ProfileOptions profile_options;
    CommandLine command_line(kUsage);
    options.Register(command_line);
    device_options.Register(command_line);
    profile_options.Register(command_line);
    const auto [model, features, outputs] = command_line.Parse<3>(argc, argv);
    DeclareOutputs(
        {.main = outputs,
         .sides = {{"--profile-json", profile_options.json}, {"--trace", profile_options.trace}}});

    Device device(device_options);
    ProfileOutput profiles(device, profile_options,
                           {.batch_flag = "--num-streams", .is_fused = options.fuse});
    Inference inference(device, Nnet::Read(model), options);
    device.TakeProfile();  // loading the model is no part of it
    const auto [utterances, frames] = inference.RunTable(features, outputs);

    Log("Done {} files, {} frames", utterances, frames);
    Report report = profiles.Complete(device.TakeReport("the forward pass"));
    report.kind = "forward";
    report.frames = frames;
    profiles.PrintTable(report);
    profiles.WriteJson(report);
    profiles.Close();
  });
}
