// The adaptive Wiener filter. Grid: (plane, share of its pixels). See wiener.py.

struct Window { int total, variance; };  // the variance is times the window's area squared

struct Plane {
    const unsigned char* pixels;
    int rows, columns, stride;

    __device__ Plane(const unsigned char* stack, const int* sizes, int most_rows, int stride)
        : pixels(stack + (long long)blockIdx.x * most_rows * stride),
          rows(sizes[2 * blockIdx.x]), columns(sizes[2 * blockIdx.x + 1]), stride(stride) {}

    __device__ Window window(int pixel, int size) const {
        const int top = pixel / columns - size / 2, left = pixel % columns - size / 2;
        int total = 0, square = 0;
        for (int r = top; r < top + size; ++r) {
            for (int c = left; c < left + size; ++c) {
                const int value = pixels[min(max(r, 0), rows - 1) * stride + min(max(c, 0), columns - 1)];
                total += value;
                square += value * value;
            }
        }
        return {total, size * size * square - total * total};
    }
};

extern "C" __global__ void wiener_noise(const unsigned char* pixels, const int* sizes,
                                        unsigned long long* noise, int most_rows, int stride,
                                        int size) {
    const Plane plane(pixels, sizes, most_rows, stride);
    unsigned long long sum = 0;
    for (int i = blockIdx.y * blockDim.x + threadIdx.x; i < plane.rows * plane.columns; i += gridDim.y * blockDim.x) {
        sum += plane.window(i, size).variance;
    }
    for (int step = 16; step; step /= 2) sum += __shfl_down_sync(0xffffffffu, sum, step);
    if (threadIdx.x % 32 == 0) atomicAdd(noise + blockIdx.x, sum);
}

extern "C" __global__ void wiener_blend(const unsigned char* pixels, const int* sizes,
                                        const unsigned long long* noise, unsigned char* out,
                                        int most_rows, int stride, int size) {
    const Plane plane(pixels, sizes, most_rows, stride);
    const int least = max((int)(noise[blockIdx.x] / (plane.rows * plane.columns)), 1);
    out += (long long)blockIdx.x * most_rows * stride;
    for (int i = blockIdx.y * blockDim.x + threadIdx.x; i < plane.rows * plane.columns; i += gridDim.y * blockDim.x) {
        const Window window = plane.window(i, size);
        const int at = i / plane.columns * stride + i % plane.columns;
        const float mean = (float)window.total * (float)(1.0 / (size * size));
        const float pull = (float)least / (float)max(window.variance, least);
        const float value = plane.pixels[at];
        out[at] = (int)(value + pull * (mean - value) + 0.5f);
    }
}
