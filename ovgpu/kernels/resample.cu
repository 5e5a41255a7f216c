// Resample a box of each plane to one grid. One thread takes one cell; edges are in 16ths of a pixel.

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
                                    const long long* __restrict__ boxes, unsigned char* cells,
                                    int planes, int rows, int columns, int height, int width) {
  const long long cell = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  const long long count = (long long)planes * height * width;
  if (cell >= count) return;
  const long long plane = cell / width / height;
  const long long* box = boxes + 4 * plane;
  const Span down = edges(box[0], box[2], cell / width % height, height);
  const Span across = edges(box[1], box[3], cell % width, width);

  long long grey = 0, seen = 0, covered = 0;
  for (long long row = max(down.low >> 4, 0LL); row < rows && row * 16 < down.high; ++row)
    for (long long column = max(across.low >> 4, 0LL); column < columns && column * 16 < across.high; ++column) {
      const long long at = (plane * rows + row) * columns + column;
      const long long weight = overlap(down, row) * overlap(across, column);
      grey += weight * usable[at] * pixels[at];
      seen += weight * usable[at];
      covered += weight * mask[at];
    }

  const double area = (down.high - down.low) * (across.high - across.low);
  cells[cell] = (int)(grey / (double)max(seen, 1LL) + 0.5);
  cells[count + cell] = (int)(255 * seen / area + 0.5);
  cells[2 * count + cell] = (int)(255 * covered / area + 0.5);
}
