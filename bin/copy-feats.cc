#include <optional>

#include "base/command-line.h"
#include "base/error.h"
#include "base/log.h"
#include "io/compressed-matrix.h"
#include "io/declared-outputs.h"
#include "io/foreign-features.h"
#include "io/table-reader.h"
#include "io/table-writer.h"

using namespace doppio;

namespace {

constexpr std::string_view kUsage = R"(Copy features, and perhaps change their format.
Usage:   copy-feats [options] <features-rspecifier> <features-wspecifier>
   or:   copy-feats [options] <matrix-rxfilename> <matrix-wxfilename>
Example: copy-feats --compress=true ark:- ark,scp:feats.ark,feats.scp)";

struct Options {
  bool binary = true;
  bool compress = false;
  int compression_method = 1;
  bool htk_in = false;
  bool sphinx_in = false;
  std::string write_num_frames;
};

Matrix Frames(Matrix features) { return features; }
Matrix Frames(auto foreign_features) { return std::move(foreign_features.frames); }

// Reads values of type In, and writes what `convert` makes of their frames.
template <typename In, typename Convert>
void Copy(const std::string& in, const std::string& out, const Options& options, Convert convert) {
  if (!IsTableSpecifier(in) && !IsTableSpecifier(out)) {
    Require(options.write_num_frames.empty(), "--write-num-frames needs tables, not single files");
    WriteObject(out, convert(Frames(ReadObject<In>(in))), options.binary);
    return;
  }

  SequentialReader<In> reader(in);
  TableWriter<std::decay_t<std::invoke_result_t<Convert, Matrix>>> writer(out);
  std::optional<TableWriter<int>> lengths;
  if (!options.write_num_frames.empty()) lengths.emplace(options.write_num_frames);
  int64_t copied = 0;
  for (auto& entry : reader) {
    const Matrix frames = Frames(std::move(entry.value));
    const std::string place = UtterancePlace(reader.name(), entry.key);
    writer.Write(entry.key, InContext(place, [&]() -> decltype(auto) { return convert(frames); }));
    if (lengths) lengths->Write(entry.key, frames.rows());
    ++copied;
  }
  Require(copied > 0, "{} has no features", reader.name());
  writer.Finish();
  if (lengths) lengths->Close();
  writer.Close();
  Log("Copied {} feature matrices.", copied);
}

template <typename In>
void Copy(const std::string& in, const std::string& out, const Options& options) {
  if (options.compress) {
    const CompressionMethod method = ToCompressionMethod(options.compression_method);
    Copy<In>(in, out, options, [&](const Matrix& m) { return CompressedMatrix(m, method); });
  } else {
    Copy<In>(in, out, options, std::identity());
  }
}

}  // namespace

int main(int argc, char** argv) {
  return RunMain("copy-feats", [&] {
    Options options;
    CommandLine command_line(kUsage);
    command_line.Add("binary", &options.binary,
                     "Write a single file in binary; a table follows its specifier");
    command_line.Add("compress", &options.compress, "Write compressed matrices, which is lossy");
    command_line.Add("compression-method", &options.compression_method,
                     "With --compress: 1 automatic; 2 speech features; 3 two bytes; 4 two-byte "
                     "integers; 5 one byte; 6 one-byte integers; 7 one byte from 0 to 1");
    command_line.Add("htk-in", &options.htk_in, "Read HTK's feature files");
    command_line.Add("sphinx-in", &options.sphinx_in, "Read Sphinx's feature files");
    command_line.Add("write-num-frames", &options.write_num_frames,
                     "A table for each utterance's number of frames, as in ark,t:utt2num_frames");
    const auto [in, out] = command_line.Parse<2>(argc, argv);
    DeclareOutputs({.main = out,
                    .may_replace = {in},
                    .sides = {{"--write-num-frames", options.write_num_frames}}});

    Require(!options.htk_in || !options.sphinx_in, "give --htk-in or --sphinx-in, not both");
    if (options.htk_in) {
      Copy<HtkFeatures>(in, out, options);
    } else if (options.sphinx_in) {
      Copy<SphinxFeatures>(in, out, options);
    } else {
      Copy<Matrix>(in, out, options);
    }
  });
}
