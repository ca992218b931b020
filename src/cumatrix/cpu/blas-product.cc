#include "cumatrix/cpu/blas-product.h"

#include <cblas.h>

#include <vector>

#include "cumatrix/cpu/loops.h"

namespace doppio {
namespace {

struct Widen {
  BasicMatrixView<const Bf16> from;
  MatrixView to;

  void Element(int r, int c) const { to(r, c) = ToFloat(from(r, c)); }
};

// OpenBLAS multiplies floats, so bfloat16 is widened first. That gives the GPU's results, up to
// the order of the sums, but none of its speed.
ConstMatrixView AsFloats(const Factor& factor, std::vector<float>& scratch) {
  if (!factor.is_bf16()) return factor.stored<float>();
  const BasicMatrixView<const Bf16> from = factor.stored<Bf16>();
  if (std::ssize(scratch) < from.size()) scratch.resize(from.size());
  const MatrixView to(scratch.data(), from.rows(), from.cols(), from.cols());
  ForEachElement(to, Widen{from, to});
  return to;
}

CBLAS_TRANSPOSE Transposition(const Factor& factor) {
  return factor.is_transposed() ? CblasTrans : CblasNoTrans;
}

}  // namespace

void MultiplyWithBlas(const AddMatMat& op) {
  const auto& [alpha, a, b, beta, c, next] = op;
  if (c.empty()) return;
  thread_local std::vector<float> a_scratch;
  thread_local std::vector<float> b_scratch;
  const ConstMatrixView left = AsFloats(a, a_scratch);
  const ConstMatrixView right = AsFloats(b, b_scratch);
  cblas_sgemm(CblasRowMajor, Transposition(a), Transposition(b), c.rows(), c.cols(), a.cols(),
              alpha, left.data(), std::max(left.stride(), 1), right.data(),
              std::max(right.stride(), 1), beta, c.data(), c.stride());
}

}  // namespace doppio
