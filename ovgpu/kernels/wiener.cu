// The adaptive Wiener filter. One thread a pixel; a block stays within a plane. See wiener.py.

struct Window {
    int plane, pixel;  // pixel is -1 past the plane's end
    int total, variance;  // the variance is times the window's area squared
};

__device__ Window read_window(const unsigned char* pixels, int rows, int columns, int size) {
    const int per_plane = (rows * columns + blockDim.x - 1) / blockDim.x;
    const int plane = blockIdx.x / per_plane;
    const int pixel = blockIdx.x % per_plane * blockDim.x + threadIdx.x;
    if (pixel >= rows * columns) return {plane, -1, 0, 0};
    pixels += (long long)plane * rows * columns;
    const int top = pixel / columns - size / 2, left = pixel % columns - size / 2;
    int total = 0, square = 0;
    for (int r = top; r < top + size; ++r) {
        for (int c = left; c < left + size; ++c) {
            const int value = pixels[min(max(r, 0), rows - 1) * columns + min(max(c, 0), columns - 1)];
            total += value;
            square += value * value;
        }
    }
    return {plane, pixel, total, size * size * square - total * total};
}

extern "C" __global__ void wiener_noise(const unsigned char* pixels, unsigned long long* noise,
                                        int rows, int columns, int size) {
    const Window window = read_window(pixels, rows, columns, size);
    unsigned long long sum = window.variance;
    for (int step = 16; step; step /= 2) sum += __shfl_down_sync(0xffffffffu, sum, step);
    if (threadIdx.x % 32 == 0) atomicAdd(noise + window.plane, sum);
}

extern "C" __global__ void wiener_blend(const unsigned char* pixels,
                                        const unsigned long long* noise, unsigned char* out,
                                        int rows, int columns, int size) {
    const Window window = read_window(pixels, rows, columns, size);
    if (window.pixel < 0) return;
    const long long at = (long long)window.plane * rows * columns + window.pixel;
    const int least = max((int)(noise[window.plane] / (rows * columns)), 1);
    const float mean = (float)window.total * (float)(1.0 / (size * size));
    const float pull = (float)least / (float)max(window.variance, least);
    const float value = pixels[at];
    out[at] = (int)(value + pull * (mean - value) + 0.5f);
}
