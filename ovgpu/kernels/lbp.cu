// Histograms of local binary patterns. Grid: (plane, share of its pixels).

extern "C" __global__ void count_patterns(const unsigned char* __restrict__ pixels,
                                          const unsigned char* __restrict__ mask,
                                          unsigned int* counts, int rows, int columns) {
  static __shared__ unsigned int histogram[256];
  for (int i = threadIdx.x; i < 256; i += blockDim.x) histogram[i] = 0;
  __syncthreads();

  const long long origin = (long long)blockIdx.x * rows * columns;
  const int around[8] = {-columns - 1, -columns, -columns + 1, 1, columns + 1, columns, columns - 1, -1};
  for (int i = columns + blockIdx.y * blockDim.x + threadIdx.x; i < (rows - 1) * columns;
       i += gridDim.y * blockDim.x) {
    const long long at = origin + i;
    const int column = i % columns;
    if (column == 0 || column == columns - 1 || !mask[at]) continue;
    int code = 0;
    bool whole = true;
#pragma unroll
    for (int k = 0; k < 8; ++k) {
      code |= (pixels[at + around[k]] > pixels[at]) << k;
      whole &= mask[at + around[k]] != 0;
    }
    if (whole) atomicAdd(&histogram[code], 1u);
  }
  __syncthreads();

  for (int i = threadIdx.x; i < 256; i += blockDim.x)
    if (histogram[i]) atomicAdd(&counts[blockIdx.x * 256LL + i], histogram[i]);
}
