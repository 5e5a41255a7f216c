// Derivatives and weighted moments of patches. See fields.py.

// Grid: (patch, share of its cells). The axis has `length` cells, `step` apart.
extern "C" __global__ void derivative(const double* field, double* out, int cells, int length,
                                      int step) {
    const long long patch = (long long)blockIdx.x * cells;
    for (int i = blockIdx.y * blockDim.x + threadIdx.x; i < cells; i += gridDim.y * blockDim.x) {
        const int place = i / step % length, back = place > 0, on = place < length - 1;
        const double rise = field[patch + i + on * step] - field[patch + i - back * step];
        out[patch + i] = back && on ? rise / 2 : rise;
    }
}

// The sum over a block, for every thread. The order is fixed, so the rounding is too.
__device__ double block_sum(double value, double* warps) {
    for (int step = 16; step; step /= 2) value += __shfl_down_sync(0xffffffffu, value, step);
    __syncthreads();
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = value;
    __syncthreads();
    double total = 0;
    for (int warp = 0; warp < blockDim.x / 32; ++warp) total += warps[warp];
    return total;
}

// One block a field. Each row of weights serves `fields` rows of values.
extern "C" __global__ void weighted_moments(const double* values, const double* weights,
                                            double* out, int cells, int fields, double least) {
    static __shared__ double warps[32];
    values += (long long)blockIdx.x * cells;
    weights += (long long)(blockIdx.x / fields) * cells;
    double mass = 0, total = 0, squares = 0;
    for (int i = threadIdx.x; i < cells; i += blockDim.x) {
        mass += weights[i];
        total += weights[i] * values[i];
    }
    mass = block_sum(mass, warps);
    total = block_sum(total, warps);
    const double mean = mass > least ? total / mass : nan("");
    for (int i = threadIdx.x; i < cells; i += blockDim.x) {
        squares += weights[i] * (values[i] - mean) * (values[i] - mean);
    }
    squares = block_sum(squares, warps);
    if (threadIdx.x == 0) {
        out[blockIdx.x] = mean;
        out[gridDim.x + blockIdx.x] = sqrt(squares / mass);
    }
}
