// Count the edges of drawn strokes. Grid: (plane, share of its pixels). See strokes.py.
// A row of `boxes` is top, left, height and width.

// Whether a pixel is in the box, with the fan reaching `margin` beyond it on all sides.
__device__ bool inland(const unsigned char* fan, const int* box, int r, int c, int rows,
                       int columns, int margin, int face_part) {
    if (r < max(box[0], margin) || r >= min(box[0] + box[2], rows - margin)) return false;
    if (c < max(box[1], margin) || c >= min(box[1] + box[3], columns - margin)) return false;
    fan += r * columns + c;
    const int drop = box[2] / face_part;
    const unsigned char* lower = r + drop < rows ? fan + drop * columns : fan;
    return fan[-margin * columns] && fan[margin * columns] && (fan[-margin] || lower[-margin]) &&
           (fan[margin] || lower[margin]);
}

// A row of `sums` is the pixels seen, and their differences sideways and downward.
extern "C" __global__ void sum_differences(const unsigned char* __restrict__ pixels,
                                           const unsigned char* __restrict__ fan,
                                           const int* __restrict__ boxes, unsigned long long* sums,
                                           int rows, int columns, int margin, int face_part,
                                           int sampled_rows) {
    const long long plane = (long long)blockIdx.x * rows * columns;
    const int* box = boxes + 4 * blockIdx.x;
    unsigned long long seen = 0, sideways = 0, downward = 0;
    for (int i = blockIdx.y * blockDim.x + threadIdx.x; i < rows * columns; i += gridDim.y * blockDim.x) {
        const int r = i / columns, c = i % columns;
        if ((r - box[0]) % sampled_rows || !inland(fan + plane, box, r, c, rows, columns, margin, face_part)) continue;
        const unsigned char* pixel = pixels + plane + i;
        ++seen;
        sideways += abs(pixel[1] - *pixel);
        downward += abs(pixel[columns] - *pixel);
    }
    if (!seen) return;
    atomicAdd(sums + 3 * blockIdx.x, seen);
    atomicAdd(sums + 3 * blockIdx.x + 1, sideways);
    atomicAdd(sums + 3 * blockIdx.x + 2, downward);
}

struct Range { int low, high; };

__device__ Range range_along(const unsigned char* pixel, int along) {
    const int before = pixel[-along], here = *pixel, after = pixel[along];
    return {min(min(before, here), after), max(max(before, here), after)};
}

extern "C" __global__ void count_edges(const unsigned char* __restrict__ pixels,
                                       const unsigned char* __restrict__ fan,
                                       const int* __restrict__ boxes,
                                       const unsigned long long* __restrict__ sums,
                                       const int* __restrict__ grids, int* counts, int rows,
                                       int columns, int margin, int face_part, int high, int wide,
                                       int lowest, int roughness_halves, int slope, int dark_range) {
    const long long plane = (long long)blockIdx.x * rows * columns;
    const int* box = boxes + 4 * blockIdx.x;
    sums += 3 * blockIdx.x;
    const int least = lowest + (int)(roughness_halves * min(sums[1], sums[2]) / max(2 * sums[0], 1ULL));
    for (int i = blockIdx.y * blockDim.x + threadIdx.x; i < rows * columns; i += gridDim.y * blockDim.x) {
        const int r = i / columns, c = i % columns;
        if (!inland(fan + plane, box, r, c, rows, columns, margin, face_part)) continue;
        const unsigned char* pixel = pixels + plane + i;
        for (int level = 0; level < 2; ++level) {
            const int along = level ? 1 : columns, across = level ? columns : 1;
            const int up = pixel[-across] > pixel[across] ? -across : across;  // to the bright side
            const Range bright = range_along(pixel + up, along), dark = range_along(pixel - up, along);
            const int runs_on = max(pixel[2 * up] - pixel[up], 0) + max(pixel[-up] - pixel[-2 * up], 0);
            const int uneven = min(bright.high - bright.low, dark_range * (dark.high - dark.low));
            if (bright.low - dark.high <= least + slope * runs_on + uneven) continue;
            const int cell_row = (r - box[0]) * grids[2 * blockIdx.x] / box[2];
            const int cell_column = (c - box[1]) * grids[2 * blockIdx.x + 1] / box[3];
            atomicAdd(counts + (((long long)level * gridDim.x + blockIdx.x) * high + cell_row) * wide + cell_column, 1);
        }
    }
}
