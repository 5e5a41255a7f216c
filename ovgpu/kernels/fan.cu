// Speckle, the fan's outline, and burned-in marks. See fan.py.

__device__ void straighten(int* margins, int rows, int empty, int* corners) {
    int count = 0;
    for (int r = 0; r < rows; ++r) {
        if (margins[r] == empty) continue;
        for (; count > 1; --count) {
            const int a = corners[count - 2], b = corners[count - 1];
            if ((margins[b] - margins[a]) * (r - a) < (margins[r] - margins[a]) * (b - a)) break;
        }
        corners[count++] = r;
    }
    for (int k = 0; k + 1 < count; ++k) {
        const int a = corners[k], b = corners[k + 1];
        for (int r = a + 1; r < b; ++r) {
            margins[r] = (margins[a] * (b - r) + margins[b] * (r - a) + b - a - 1) / (b - a);
        }
    }
}

// Grid: (plane, share of its pixels).
extern "C" __global__ void find_speckle(const unsigned char* __restrict__ pixels,
                                        const int* __restrict__ sizes, unsigned char* speckle,
                                        int rows, int columns, int black, int jump) {
    const long long plane = (long long)blockIdx.x * rows * columns;
    const int width = sizes[2 * blockIdx.x + 1];
    for (int i = blockIdx.y * blockDim.x + threadIdx.x; i < rows * columns; i += gridDim.y * blockDim.x) {
        const unsigned char* pixel = pixels + plane + i;
        const auto drifts = [=](int by) { return pixel[by] != *pixel && abs(pixel[by] - *pixel) <= jump; };
        const int column = i % columns;
        const bool found = *pixel > black && ((column >= 2 && drifts(-2)) || (column + 2 < width && drifts(2)));
        speckle[plane + i] = found ? 255 : 0;
    }
}

// One block a plane.
extern "C" __global__ void wrap_echoes(const unsigned char* echo, const unsigned char* body,
                                       const int* sizes, const int* cells, int* work,
                                       unsigned char* fan, int most_rows, int stride,
                                       int most_high, int cell_stride) {
    static __shared__ int ends[2];
    const int rows = sizes[2 * blockIdx.x], columns = sizes[2 * blockIdx.x + 1];
    const int high = cells[2 * blockIdx.x], wide = cells[2 * blockIdx.x + 1];
    echo += (long long)blockIdx.x * most_rows * stride;
    fan += (long long)blockIdx.x * most_rows * stride;
    body += (long long)blockIdx.x * most_high * cell_stride;
    int* left = work + (long long)blockIdx.x * 4 * most_rows;
    int* right = left + rows;
    const auto counts = [=](int r, int c) {
        return echo[r * stride + c] &&
               body[(2 * r + 1) * high / (2 * rows) * cell_stride + (2 * c + 1) * wide / (2 * columns)];
    };
    if (threadIdx.x == 0) {
        ends[0] = rows;
        ends[1] = 0;
    }
    __syncthreads();
    for (int r = threadIdx.x; r < rows; r += blockDim.x) {
        int before = 0, after = 0;
        while (before < columns && !counts(r, before)) ++before;
        while (after < columns && !counts(r, columns - 1 - after)) ++after;
        left[r] = before;
        right[r] = after;
        if (before < columns) {
            atomicMin(ends, r);
            atomicMax(ends + 1, r + 1);
        }
    }
    __syncthreads();
    if (threadIdx.x < 2) {
        straighten(left + threadIdx.x * rows, rows, columns, left + (2 + threadIdx.x) * rows);
    }
    __syncthreads();
    const int top = ends[0], bottom = ends[1], face = top + (bottom - top) / 7;
    for (int c = threadIdx.x; c < columns; c += blockDim.x) {
        int first = top;
        while (first < face && !counts(first, c)) ++first;
        for (int r = first < face ? first : top; r < bottom; ++r) {
            fan[r * stride + c] = c >= left[r] && c < columns - right[r];
        }
    }
}

// Grid: (plane, share of its pixels). Each thread looks for a stroke within its pixel's halo.
extern "C" __global__ void erase_marks(const unsigned char* __restrict__ pixels,
                                       const int* __restrict__ sizes, unsigned char* clean,
                                       int most_rows, int stride, int bright, int white, int step,
                                       int width, int halo) {
    const int rows = sizes[2 * blockIdx.x], columns = sizes[2 * blockIdx.x + 1];
    pixels += (long long)blockIdx.x * most_rows * stride;
    clean += (long long)blockIdx.x * most_rows * stride;
    for (int i = blockIdx.y * blockDim.x + threadIdx.x; i < rows * stride; i += gridDim.y * blockDim.x) {
        if (!clean[i]) continue;
        const int row = i / stride, column = i % stride;
        for (int r = max(row - halo, width); r <= min(row + halo, rows - 1 - width); ++r) {
            for (int c = max(column - halo, width); c <= min(column + halo, columns - 1 - width); ++c) {
                const unsigned char* pixel = pixels + r * stride + c;
                if (*pixel < bright) continue;
                const int limit = *pixel - step;
                const bool upright = pixel[-width] <= limit && pixel[width] <= limit;
                const bool level = pixel[-width * stride] <= limit && pixel[width * stride] <= limit;
                if (upright || (level && *pixel >= white)) clean[i] = 0;
            }
        }
    }
}
