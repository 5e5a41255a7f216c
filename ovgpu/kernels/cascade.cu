// One stage of the tree cascade. See cascade.py for the layout of a bank.

enum { MEAN, MAXIMUM, MINIMUM, TAPS = 9, DEPTH = 6 };

// One block a plane, since each map may read the maps before it.
extern "C" __global__ void apply_windows(unsigned char* bank, const int* windows, int count,
                                         int maps, int side, int reach) {
    const int wide = side + reach;
    bank += (long long)blockIdx.x * maps * wide * wide + reach * wide + reach;
    for (const int* window = windows; window < windows + count * (2 + TAPS); window += 2 + TAPS) {
        for (int i = threadIdx.x; i < side * side; i += blockDim.x) {
            unsigned char* pixel = bank + i / side * wide + i % side;
            int total = 4, peak = 0, least = 255;
            for (int k = 0; k < TAPS; ++k) {
                const int value = pixel[window[2 + k]];
                total += value;
                peak = max(peak, value);
                least = min(least, value);
            }
            pixel[window[0] * wide * wide] =
                window[1] == MEAN ? total * 7282 >> 16 : window[1] == MAXIMUM ? peak : least;
        }
        __syncthreads();
    }
}

// One thread a pixel. The trees are oblivious, so a warp never diverges within them.
extern "C" __global__ void run_trees(const unsigned char* bank, const int* splits,
                                     const int* leaves, const int* start,
                                     const unsigned char* sigmoid, unsigned char* out, int trees,
                                     int gate, int belief, int planes, int maps, int side,
                                     int reach) {
    const long long at = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= (long long)planes * side * side) return;
    const int wide = side + reach;
    const unsigned char* pixel = bank + at / side / side * maps * wide * wide +
                                 (reach + at / side % side) * wide + reach + at % side;
    if (!pixel[gate * wide * wide]) return;
    int score = start[pixel[belief * wide * wide]];
    for (int t = 0; t < trees; ++t) {
        int code = 0;
        for (int k = 0; k < DEPTH; ++k, splits += 3) {
            code += code + ((pixel[splits[0]] + 256 - pixel[splits[1]]) >> 1 > splits[2]);
        }
        score += leaves[(t << DEPTH) + code];
    }
    out[at] = sigmoid[min(max((score >> 4) + 512, 0), 1023)];
}
