// Work on bool stacks that differs from plane to plane. Grid: (plane, share of it). See masks.py.

// Dilates along the rows, or down the columns.
extern "C" __global__ void dilate_lines(const unsigned char* mask, const int* radii,
                                        unsigned char* out, int rows, int columns, int down) {
    const long long plane = (long long)blockIdx.x * rows * columns;
    const int radius = radii[blockIdx.x], step = down ? columns : 1, length = down ? rows : columns;
    for (int i = blockIdx.y * blockDim.x + threadIdx.x; i < rows * columns; i += gridDim.y * blockDim.x) {
        const int place = down ? i / columns : i % columns;
        unsigned char any = 0;
        for (int k = -min(radius, place); k <= min(radius, length - 1 - place); ++k) {
            any |= mask[plane + i + k * step];
        }
        out[plane + i] = any;
    }
}

// A row of `boxes` is top, left, height, width, and the box's first byte in `out`.
extern "C" __global__ void pack_boxes(const unsigned char* mask, const long long* boxes,
                                      unsigned char* out, int rows, int columns) {
    const long long* box = boxes + 5LL * blockIdx.x;
    const int width = box[3], row_bytes = (width + 7) / 8, bytes = box[2] * row_bytes;
    mask += ((long long)blockIdx.x * rows + box[0]) * columns + box[1];
    for (int i = blockIdx.y * blockDim.x + threadIdx.x; i < bytes; i += gridDim.y * blockDim.x) {
        const int row = i / row_bytes, first = i % row_bytes * 8;
        int bits = 0;
        for (int c = first; c < first + 8; ++c) bits += bits + (c < width && mask[row * columns + c]);
        out[box[4] + i] = bits;
    }
}
