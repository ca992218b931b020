// From Hopper on, a kernel may start while the one before it in its stream still runs, which hides
// the time that a start takes (NVIDIA's "programmatic dependent launch"). A kernel that is launched
// with Start::kEarly must call WaitForLastKernel() before it touches global memory.
#pragma once

namespace doppio {

/// Until that has ended, and all that it wrote can be seen.
__device__ inline void WaitForLastKernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// The next kernel starts once every block has called this or ended.
__device__ inline void LetNextKernelStart() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// In this order, no more than one kernel is ever waiting.
__device__ inline void TakeTurn() {
  WaitForLastKernel();
  LetNextKernelStart();
}

}  // namespace doppio
