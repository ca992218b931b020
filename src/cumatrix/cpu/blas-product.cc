#include "cumatrix/cpu/blas-product.h"

#include <cblas.h>
#include <dlfcn.h>

#include <utility>
#include <vector>

#include "base/load-function.h"
#include "cumatrix/cpu/blocked-product.h"
#include "cumatrix/cpu/loops.h"
#include "cumatrix/library-paths.h"

namespace doppio {
namespace {

// OpenBLAS is loaded for its first product, and not with the program: it reserves 128 MB of
// addresses for each core, and tries for ever if `ulimit -v` refuses them.
template <typename Function>
Function* Load(const char* name) {
  return LoadFunction<Function>(dlopen(kBlasLibrary, RTLD_LAZY), "OpenBLAS", name);
}

/// OpenBLAS's own threads spin while they wait, which is ruinous on a busy machine. Its OpenMP
/// variant must be told so by each of ours.
void KeepBlasToThisThread() {
  static auto* const set = Load<decltype(openblas_set_num_threads)>("openblas_set_num_threads");
  thread_local bool is_told = false;
  if (!std::exchange(is_told, true)) set(1);
}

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
  if (op.c.empty()) return;
  thread_local std::vector<float> a_scratch;
  thread_local std::vector<float> b_scratch;
  const ConstMatrixView left = AsFloats(op.a, a_scratch);
  const ConstMatrixView right = AsFloats(op.b, b_scratch);
  static auto* const sgemm = Load<decltype(cblas_sgemm)>("cblas_sgemm");
  // The blocks don't depend on the number of threads, so neither does the rounding.
  constexpr int kBlock = 256;
  const int across = CeilDiv(op.c.cols(), kBlock);
  const int blocks = across * CeilDiv(op.c.rows(), kBlock);
  const int parts = std::min(
      blocks, ThreadsWorthUsing(ProductNanoseconds(op.c.rows(), op.c.cols(), op.a.cols())));
  ForEachPart(parts, [&](int part) {
    KeepBlasToThisThread();
    for (int block = part; block < blocks; block += parts) {
      const int row = block / across * kBlock;
      const int col = block % across * kBlock;
      sgemm(CblasRowMajor, Transposition(op.a), Transposition(op.b),
            std::min(kBlock, op.c.rows() - row), std::min(kBlock, op.c.cols() - col), op.a.cols(),
            op.alpha, left.data() + row * (op.a.is_transposed() ? 1 : int64_t{left.stride()}),
            std::max(left.stride(), 1),
            right.data() + col * (op.b.is_transposed() ? int64_t{right.stride()} : 1),
            std::max(right.stride(), 1), op.beta, op.c.data() + int64_t{row} * op.c.stride() + col,
            op.c.stride());
    }
  });
}

}  // namespace doppio
