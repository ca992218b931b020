#include "nnet/components/legacy/multi-basis.h"

#include "cumatrix/ops/over-time.h"
#include "cumatrix/ops/rows.h"
#include "nnet/components/affine-transform.h"

namespace doppio {
namespace {

constexpr std::string_view kSelector = "<Selector>";
constexpr std::string_view kCount = "<NumBasis>";
constexpr std::string_view kEach = "<Basis>";

Components Identity(int dim) {
  CheckedMatrixSize(dim, dim);
  Matrix weights(dim, dim);
  for (int i = 0; i < dim; ++i) weights(i, i) = 1;
  Components components;
  components.push_back(AffineTransform::Of(std::move(weights), Matrix(1, dim)));
  return components;
}

}  // namespace

MultiBasis::MultiBasis(Dims dims) : Container(kType, dims) {
  Declare({{"<SelectorLearnRateCoef>", &selector_coef_}});
}

void MultiBasis::Initialize(PrototypeLine& line, InitialValues& values) {
  std::string selector_prototype;
  std::string selector_file;
  std::string basis_prototype;
  std::string basis_file;
  std::vector<std::string_view> basis_files;
  line.ReadOptions(options(),
                   {{"<SelectorProto>", &selector_prototype},
                    {"<SelectorFilename>", &selector_file},
                    {"<BasisProto>", &basis_prototype},
                    {"<BasisFilename>", &basis_file}},
                   [&] {
                     if (!line.Accept("<BasisFilenameVector>")) return false;
                     basis_files = line.TakeUntil("</BasisFilenameVector>");
                     return true;
                   });
  Require(selector_prototype.empty() != selector_file.empty(),
          "give either <SelectorProto> or <SelectorFilename>");
  Require(int{!basis_prototype.empty()} + int{!basis_file.empty()} + int{!basis_files.empty()} <= 1,
          "give only one of <BasisProto>, <BasisFilename> and <BasisFilenameVector>");

  const auto load = [&](const std::string& file, const std::string& prototype) {
    return Load(file.empty() ? prototype : file, /*is_prototype=*/file.empty(), values);
  };
  const int count = Nest(load(selector_file, selector_prototype)).output_dim();
  for (const std::string_view file : basis_files) Nest(Load(file, /*is_prototype=*/false, values));
  const bool has_source = !basis_file.empty() || !basis_prototype.empty();
  for (int k = 0; k < count && basis_files.empty(); ++k) {
    Nest(has_source ? load(basis_file, basis_prototype) : Identity(output_dim()));
  }
  CheckDims();
}

void MultiBasis::Read(ModelReader& reader) {
  reader.ReadOptions(options());
  reader.Expect(kSelector);
  InContext(kSelector, [&] { Nest(ReadComponents(reader)); });
  ReadList(reader, kCount, kEach);
  CheckDims();
}

void MultiBasis::Write(ObjectWriter& writer) const {
  WriteOptions(writer);
  writer.EndLine();
  writer.EndLine();
  writer.WriteToken(kSelector);
  writer.EndLine();
  WriteComponents(writer, nested()[0].components());
  WriteList(writer, kCount, kEach, 1);
}

void MultiBasis::CheckDims() const {
  Require(nested()[0].output_dim() == basis_count(),
          "the selector has {} outputs, but there are {} bases", nested()[0].output_dim(),
          basis_count());
  for (int k = 1; k <= basis_count(); ++k) {
    Require(nested()[k].input_dim() == basis_dim() && nested()[k].output_dim() == output_dim(),
            "basis {} leads from {} values to {}, not from {} to {}", k, nested()[k].input_dim(),
            nested()[k].output_dim(), basis_dim(), output_dim());
  }
}

void MultiBasis::Reserve(Device& device, const Capacity& capacity) {
  Container::Reserve(device, capacity);
  sums_ = CuMatrix(device, capacity.streams, basis_count());
  weights_ = CuMatrix(device, capacity.rows, basis_count());
}

void MultiBasis::Propagate(const Pass& pass) {
  const MatrixView sums = sums_.view().RowRange(0, pass.sequences.streams());
  const MatrixView weights = weights_.view().RowRange(0, pass.in.rows());
  const MatrixView selected =
      selector().Propagate(pass, pass.in.ColRange(basis_dim(), selector().input_dim()));
  pass.device.Run(SumOverTime{.x = selected, .sequences = pass.sequences, .sums = sums});
  pass.device.Run(DropWeakColumns{selected, sums, kLeastWeight, weights});
  for (int k = 0; k < basis_count(); ++k) {
    const MatrixView result = basis(k).Propagate(pass, pass.in.ColRange(0, basis_dim()));
    pass.device.Run(AddScaledRows{weights.ColRange(k, 1), result, k == 0 ? 0.0F : 1.0F, pass.out});
  }
}

void MultiBasis::BeginBackward(const Pass& pass) {
  const MatrixView weights = weights_.view().RowRange(0, pass.in.rows());
  const MixedView weight_diffs = selector().OutputDiff();
  for (int k = 0; k < basis_count(); ++k) {
    pass.device.Run(
        DotRows{selector_coef_, pass.out_diff, basis(k).Output(), weight_diffs.ColRange(k, 1)});
    pass.device.Run(AddScaledRows{weights.ColRange(k, 1), pass.out_diff, 0, basis(k).OutputDiff()});
    basis(k).Backward();
  }
  pass.device.Run(DropWeakColumns{weight_diffs, sums_.view().RowRange(0, pass.sequences.streams()),
                                  kLeastWeight, weight_diffs});
  UpdateRounded(pass.device, weight_diffs);
  selector().Backward();
}

void MultiBasis::Backpropagate(const Pass& pass) {
  for (int k = 0; k < basis_count(); ++k) {
    pass.device.Run(AddMat{.x = basis(k).InputDiff(),
                           .beta = k == 0 ? 0.0F : 1.0F,
                           .y = pass.in_diff.ColRange(0, basis_dim())});
  }
  pass.device.Run(AddMat{.x = selector().InputDiff(),
                         .beta = 0,
                         .y = pass.in_diff.ColRange(basis_dim(), selector().input_dim())});
}

}  // namespace doppio
