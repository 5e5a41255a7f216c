// Segmented reductions. Grid: (group, share of the columns). See groups.py.

extern "C" __global__ void reduce_groups(const double* table, const long long* edges, double* out,
                                         int columns, int largest) {
    const long long first = edges[blockIdx.x], stop = edges[blockIdx.x + 1];
    for (int k = blockIdx.y * blockDim.x + threadIdx.x; k < columns; k += gridDim.y * blockDim.x) {
        double result = table[first * columns + k];
        for (long long row = first + 1; row < stop; ++row) {
            const double value = table[row * columns + k];
            result = largest ? max(result, value) : result + value;
        }
        out[(long long)blockIdx.x * columns + k] = result;
    }
}
