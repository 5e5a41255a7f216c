// The fan's outline, and burned-in marks. See fan.py.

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

// One block a plane.
extern "C" __global__ void wrap_echoes(const unsigned char* echo, const unsigned char* body,
                                       int* work, unsigned char* fan, int rows, int columns,
                                       int high, int wide) {
    static __shared__ int ends[2];
    echo += (long long)blockIdx.x * rows * columns;
    fan += (long long)blockIdx.x * rows * columns;
    body += (long long)blockIdx.x * high * wide;
    int* left = work + (long long)blockIdx.x * 4 * rows;
    int* right = left + rows;
    const auto counts = [=](int r, int c) {
        return echo[r * columns + c] &&
               body[(2 * r + 1) * high / (2 * rows) * wide + (2 * c + 1) * wide / (2 * columns)];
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
            fan[r * columns + c] = c >= left[r] && c < columns - right[r];
        }
    }
}

// One thread a pixel.
extern "C" __global__ void erase_marks(const unsigned char* pixels, unsigned char* clean,
                                       int planes, int rows, int columns, int bright, int white,
                                       int step, int width, int halo) {
    const long long at = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= (long long)planes * rows * columns || !clean[at]) return;
    const int row = at / columns % rows, column = at % columns;
    for (int r = max(row - halo, width); r <= min(row + halo, rows - 1 - width); ++r) {
        for (int c = max(column - halo, width); c <= min(column + halo, columns - 1 - width); ++c) {
            const unsigned char* pixel = pixels + at + (r - row) * columns + (c - column);
            if (*pixel < bright) continue;
            const int limit = *pixel - step;
            const bool upright = pixel[-width] <= limit && pixel[width] <= limit;
            const bool level = pixel[-width * columns] <= limit && pixel[width * columns] <= limit;
            if (upright || (level && *pixel >= white)) {
                clean[at] = 0;
                return;
            }
        }
    }
}
