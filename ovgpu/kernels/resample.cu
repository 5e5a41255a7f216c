// Resample a box of each plane to one grid. Grid: (plane, share of its cells).
// Edges are in 16ths of a pixel.

struct Span { long long low, high; };

__device__ __forceinline__ Span edges(long long origin, long long extent, int cell, int cells) {
  const long long low = origin + cell * extent / cells, high = origin + (cell + 1) * extent / cells;
  const long long missing = max(16 - (high - low), 0LL);
  return {low - missing / 2, high + (missing + 1) / 2};
}

__device__ __forceinline__ long long overlap(Span span, long long pixel) {
  return min(span.high, (pixel + 1) * 16) - max(span.low, pixel * 16);
}

extern "C" __global__ void resample(const unsigned char* __restrict__ pixels,
                                    const unsigned char* __restrict__ usable,
                                    const unsigned char* __restrict__ mask,
                                    const long long* __restrict__ boxes,
                                    const int* __restrict__ grids, unsigned char* cells, int rows,
                                    int columns, int height, int width) {
  const long long plane = blockIdx.x, layer = (long long)gridDim.x * height * width;
  const long long* box = boxes + 4 * plane;
  const int high = grids[2 * plane], wide = grids[2 * plane + 1];
  for (int i = blockIdx.y * blockDim.x + threadIdx.x; i < high * wide; i += gridDim.y * blockDim.x) {
    const Span down = edges(box[0], box[2], i / wide, high);
    const Span across = edges(box[1], box[3], i % wide, wide);

    long long grey = 0, seen = 0, covered = 0;
    for (long long row = max(down.low >> 4, 0LL); row < rows && row * 16 < down.high; ++row)
      for (long long column = max(across.low >> 4, 0LL); column < columns && column * 16 < across.high; ++column) {
        const long long at = (plane * rows + row) * columns + column;
        const int weight = overlap(down, row) * overlap(across, column);
        grey += weight * usable[at] * pixels[at];
        seen += weight * usable[at];
        covered += weight * mask[at];
      }

    const double area = (down.high - down.low) * (across.high - across.low);
    unsigned char* cell = cells + (plane * height + i / wide) * width + i % wide;
    cell[0] = (int)(grey / (double)max(seen, 1LL) + 0.5);
    cell[layer] = (int)(255 * seen / area + 0.5);
    cell[2 * layer] = (int)(255 * covered / area + 0.5);
  }
}
