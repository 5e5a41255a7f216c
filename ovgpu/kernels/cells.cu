// Between a scan's own pixels and a coarse grid of cells. See cells.py.

__device__ int cell_edge(int cell, int pixels, int cells) {
    return (int)((2LL * cell * pixels + cells) / (2 * cells));
}

// One thread a cell.
extern "C" __global__ void summarise_cells(const unsigned char* values, const unsigned char* keep,
                                           unsigned char* out, int planes, int rows, int columns,
                                           int high, int wide) {
    const long long cells = (long long)planes * high * wide;
    const long long at = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= cells) return;
    const int j = at % wide, i = at / wide % high;
    const long long plane = at / wide / high * rows * columns;
    const int top = min(cell_edge(i, rows, high), rows - 1);
    const int bottom = max(cell_edge(i + 1, rows, high), top + 1);
    const int left = min(cell_edge(j, columns, wide), columns - 1);
    const int right = max(cell_edge(j + 1, columns, wide), left + 1);
    long long count = 0, total = 0, square = 0;
    for (int r = top; r < bottom; ++r) {
        for (int c = left; c < right; ++c) {
            const long long pixel = plane + (long long)r * columns + c;
            const int value = values[pixel] * keep[pixel];
            count += keep[pixel];
            total += value;
            square += value * value;
        }
    }
    const float some = fmaxf((float)count, 1.0f);
    out[at] = (int)ceilf((float)count / (float)((bottom - top) * (right - left)) * 255.0f);
    out[cells + at] = (int)((float)total / some + 0.5f);
    const float spread = sqrtf((float)(count * square - total * total)) / some * 4.0f;
    out[2 * cells + at] = (int)fminf(spread, 255.0f);
}

// One thread a pixel.
extern "C" __global__ void outline_cells(const unsigned char* levels, const unsigned char* within,
                                         const int* row_at, const int* column_at,
                                         unsigned char* out, int planes, int rows, int columns,
                                         int high, int wide) {
    const long long at = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= (long long)planes * rows * columns) return;
    const int row = row_at[at / columns % rows], column = column_at[at % columns];
    const unsigned char* plane = levels + at / columns / rows * high * wide;
    const unsigned char* above = plane + (row >> 8) * wide;
    const unsigned char* below = plane + min((row >> 8) + 1, high - 1) * wide;
    const int left = column >> 8, right = min(left + 1, wide - 1);
    const int across = column & 255, down = row & 255;
    const int upper = above[left] * (256 - across) + above[right] * across;
    const int lower = below[left] * (256 - across) + below[right] * across;
    out[at] = within[at] && upper * (256 - down) + lower * down > 255 * 32768;
}
