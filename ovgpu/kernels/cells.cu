// Between a scan's own pixels and a coarse grid of cells. Grid: (plane, share of it). See cells.py.

__device__ int cell_edge(int cell, int pixels, int cells) {
    return (int)((2LL * cell * pixels + cells) / (2 * cells));
}

// A row of `layout` is the box's top, left, height and width, then its cells down and across.
extern "C" __global__ void summarise_cells(const unsigned char* __restrict__ values,
                                           const unsigned char* __restrict__ keep,
                                           const int* __restrict__ layout, unsigned char* out,
                                           int rows, int columns, int high, int wide) {
    const int* own = layout + 6LL * blockIdx.x;
    const long long corner = ((long long)blockIdx.x * rows + own[0]) * columns + own[1];
    const long long layer = (long long)gridDim.x * high * wide;
    out += (long long)blockIdx.x * high * wide;
    for (int at = blockIdx.y * blockDim.x + threadIdx.x; at < high * wide; at += gridDim.y * blockDim.x) {
        const int i = at / wide, j = at % wide;
        if (i >= own[4] || j >= own[5]) continue;
        const int top = min(cell_edge(i, own[2], own[4]), own[2] - 1);
        const int bottom = max(cell_edge(i + 1, own[2], own[4]), top + 1);
        const int left = min(cell_edge(j, own[3], own[5]), own[3] - 1);
        const int right = max(cell_edge(j + 1, own[3], own[5]), left + 1);
        long long count = 0, total = 0, square = 0;
        for (int r = top; r < bottom; ++r) {
            for (int c = left; c < right; ++c) {
                const long long pixel = corner + r * columns + c;
                const int value = values[pixel] * keep[pixel];
                count += keep[pixel];
                total += value;
                square += value * value;
            }
        }
        const float some = fmaxf((float)count, 1.0f);
        out[at] = (int)ceilf((float)count / (float)((bottom - top) * (right - left)) * 255.0f);
        out[layer + at] = (int)((float)total / some + 0.5f);
        const float spread = sqrtf((float)(count * square - total * total)) / some * 4.0f;
        out[2 * layer + at] = (int)fminf(spread, 255.0f);
    }
}

extern "C" __global__ void outline_cells(const unsigned char* __restrict__ levels,
                                         const unsigned char* __restrict__ within,
                                         const int* __restrict__ row_at,
                                         const int* __restrict__ column_at, unsigned char* out,
                                         int rows, int columns, int high, int wide) {
    const long long plane = blockIdx.x, first = plane * rows * columns;
    levels += plane * high * wide;
    for (int at = blockIdx.y * blockDim.x + threadIdx.x; at < rows * columns; at += gridDim.y * blockDim.x) {
        if (!within[first + at]) continue;
        const int row = row_at[plane * rows + at / columns];
        const int column = column_at[plane * columns + at % columns];
        const unsigned char* above = levels + (row >> 8) * wide;
        const unsigned char* below = levels + min((row >> 8) + 1, high - 1) * wide;
        const int left = column >> 8, right = min(left + 1, wide - 1);
        const int across = column & 255, down = row & 255;
        const int upper = above[left] * (256 - across) + above[right] * across;
        const int lower = below[left] * (256 - across) + below[right] * across;
        out[first + at] = upper * (256 - down) + lower * down > 255 * 32768;
    }
}
