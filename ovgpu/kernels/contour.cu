// The active contour. One block a plane runs every iteration. See contour.py.

// Leaves the count and the sum of the pixels inside in sums[0] and sums[1].
__device__ void tally(const unsigned char* pixels, const unsigned char* inside, int length,
                      unsigned long long* sums) {
    __syncthreads();
    if (threadIdx.x < 2) sums[threadIdx.x] = 0;
    __syncthreads();
    unsigned long long count = 0, total = 0;
    for (int i = threadIdx.x; i < length; i += blockDim.x) {
        count += inside[i];
        total += inside[i] * pixels[i];
    }
    if (count) {
        atomicAdd(sums, count);
        atomicAdd(sums + 1, total);
    }
    __syncthreads();
}

__device__ void smooth(const unsigned char* within, const unsigned char* inside,
                       unsigned char* out, int length, int wide, int value) {
    __syncthreads();
    for (int i = threadIdx.x; i < length; i += blockDim.x) {
        if (!within[i]) continue;
        const auto both = [=](int step) {
            return inside[i - step] == value && inside[i + step] == value;
        };
        const bool straight = both(1) || both(wide) || both(wide + 1) || both(wide - 1);
        out[i] = inside[i] == value && straight ? value : 1 - value;
    }
}

extern "C" __global__ void evolve_contour(unsigned char* layers, unsigned char* spare, int length,
                                          int wide, int iterations) {
    static __shared__ unsigned long long sums[2];
    const long long plane = (long long)blockIdx.x * length, layer = (long long)gridDim.x * length;
    const unsigned char* pixels = layers + plane;
    const unsigned char* within = pixels + layer;
    unsigned char* inside = layers + plane + 2 * layer;
    unsigned char* moved = spare + plane;
    unsigned char* smoothed = moved + layer;
    tally(pixels, within, length, sums);
    const unsigned long long area = sums[0], light = sums[1];
    for (int step = 0; step < iterations; ++step) {
        tally(pixels, inside, length, sums);
        if (sums[0] == 0 || sums[0] == area) break;  // the same for every thread
        const double inner = (double)sums[1] / (double)sums[0];
        const double outer = (double)(light - sums[1]) / (double)(area - sums[0]);
        const int middle = (int)((inner + outer) / 2);
        for (int i = threadIdx.x; i < length; i += blockDim.x) {
            if (!within[i]) continue;
            const bool moves = inside[i - 1] != inside[i + 1] || inside[i - wide] != inside[i + wide];
            moved[i] = moves ? (pixels[i] <= middle) == (inner <= outer) : inside[i];
        }
        smooth(within, moved, smoothed, length, wide, step % 2);
        smooth(within, smoothed, inside, length, wide, 1 - step % 2);
    }
}
