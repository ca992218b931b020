#include "cumatrix/cpu/blas-product.h"

#include <cblas.h>
#include <dlfcn.h>
#include <omp.h>

#include <utility>
#include <vector>

#include "base/error.h"
#include "cumatrix/cpu/blas-library.h"
#include "cumatrix/cpu/loops.h"

namespace doppio {
namespace {

// OpenBLAS is loaded for its first product, and not with the program: it reserves 128 MB of
// addresses for each core, and tries for ever if `ulimit -v` refuses them.
template <typename Function>
Function* Load(const char* name) {
  void* library = dlopen(kBlasLibrary, RTLD_LAZY);
  void* function = library == nullptr ? nullptr : dlsym(library, name);
  if (function == nullptr) Fail("OpenBLAS can't be loaded ({})", dlerror());
  return reinterpret_cast<Function*>(function);
}

/// A variant without OpenMP has a number of threads of its own.
void UseOurThreads() {
  static auto* const set = Load<decltype(openblas_set_num_threads)>("openblas_set_num_threads");
  thread_local int told = 0;
  const int threads = omp_get_max_threads();
  if (std::exchange(told, threads) != threads) set(threads);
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
  const auto& [alpha, a, b, beta, c, next] = op;
  if (c.empty()) return;
  thread_local std::vector<float> a_scratch;
  thread_local std::vector<float> b_scratch;
  const ConstMatrixView left = AsFloats(a, a_scratch);
  const ConstMatrixView right = AsFloats(b, b_scratch);
  static auto* const sgemm = Load<decltype(cblas_sgemm)>("cblas_sgemm");
  UseOurThreads();
  sgemm(CblasRowMajor, Transposition(a), Transposition(b), c.rows(), c.cols(), a.cols(), alpha,
        left.data(), std::max(left.stride(), 1), right.data(), std::max(right.stride(), 1), beta,
        c.data(), c.stride());
}

}  // namespace doppio
