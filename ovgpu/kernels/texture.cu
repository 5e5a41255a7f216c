// Co-occurrences and runs of a stack in one launch; texture.py describes the tables.
// Grid: (plane or volume, direction, share of the lines). A thread walks whole lines, so it knows
// each run's length. Lines wrap round at the borders, which makes them all equally long and keeps
// the threads of a warp on neighbouring pixels.

extern __shared__ unsigned int shared_words[];

__device__ __forceinline__ bool step(int& position, int by, int size) {
  position += by;
  const bool wrapped = position < 0 || position == size;
  if (wrapped) position = by < 0 ? size - 1 : 0;
  return wrapped;
}

extern "C" __global__ void count_texture(
    const unsigned char* __restrict__ pixels, const unsigned char* __restrict__ mask,
    const unsigned char* __restrict__ level_table, unsigned int* tables, unsigned int* histograms,
    int planes, int rows, int columns, int levels, int table_rows, int band, int short_runs) {
  // Shared rows: level differences from -band to band, the region's edge, then short runs.
  unsigned int* level_of = shared_words;
  unsigned int* histogram = shared_words + 256;
  unsigned int* near = shared_words + 512;
  const int edge_row = 2 * band + 1;
  const int near_size = (edge_row + 1 + short_runs) * levels;
  for (int i = threadIdx.x; i < 512 + near_size; i += blockDim.x)
    shared_words[i] = i < 256 ? level_table[i] : 0;
  __syncthreads();

  const int direction = blockIdx.y;
  const int plane_step = direction >= 4;
  const int row_step = plane_step ? (direction - 4) / 3 - 1 : direction > 0;
  const int column_step = direction ? (direction - 1) % 3 - 1 : 1;
  const int length = plane_step ? planes : row_step ? rows : columns;
  const long long size = (long long)planes * rows * columns;
  const long long origin = blockIdx.x * size;
  const int stride = levels + 1;
  unsigned int* table =
      tables + ((long long)blockIdx.x * gridDim.y + direction) * table_rows * stride;

  for (long long line = blockIdx.z * blockDim.x + threadIdx.x; line < size / length;
       line += gridDim.z * blockDim.x) {
    const int across = direction ? columns : rows;
    const int major = line / across, minor = line % across;
    int plane = plane_step ? 0 : major;
    int row = plane_step ? major : direction ? 0 : minor;
    int column = direction ? minor : 0;
    int before = -1, run = 0;
    for (int i = 0; i < length; ++i) {
      const long long at = origin + ((long long)plane * rows + row) * columns + column;
      int level = -1;
      if (!mask || mask[at]) {
        const int value = pixels[at];
        level = level_of[value];
        if (direction == 2) atomicAdd(&histogram[value], 1u);
        run = level == before ? run + 1 : 0;
        if (run > short_runs)
          atomicAdd(&table[(long long)(levels + run) * stride + level], 1u);
        else if (run || before < 0)
          atomicAdd(&near[(edge_row + run) * levels + level], 1u);
        else if (abs(before - level) <= band)
          atomicAdd(&near[(band + before - level) * levels + level], 1u);
        else
          atomicAdd(&table[before * stride + level], 1u);
      }
      plane += plane_step;
      const bool wrapped = step(row, row_step, rows) | step(column, column_step, columns);
      before = wrapped ? -1 : level;
    }
  }
  __syncthreads();

  for (int i = threadIdx.x; i < near_size; i += blockDim.x) {
    if (!near[i]) continue;
    const int near_row = i / levels, level = i % levels;
    const int row = near_row < edge_row ? level + near_row - band : levels + near_row - edge_row;
    atomicAdd(&table[row * stride + level], near[i]);
  }
  for (int i = threadIdx.x; i < 256; i += blockDim.x)
    if (histogram[i]) atomicAdd(&histograms[blockIdx.x * 257LL + i], histogram[i]);
}
