// Count what planes and their objects hold. See tallies.py.

// One block a plane.
extern "C" __global__ void plane_extents(const unsigned char* __restrict__ mask, int* out,
                                         int rows, int columns) {
    static __shared__ int found[5];
    if (threadIdx.x < 5) found[threadIdx.x] = threadIdx.x == 1 ? rows : threadIdx.x == 2 ? columns : 0;
    __syncthreads();
    mask += (long long)blockIdx.x * rows * columns;
    int area = 0, top = rows, left = columns, bottom = 0, right = 0;
    for (int r = threadIdx.x / 32; r < rows; r += blockDim.x / 32) {  // a warp a row
        for (int c = threadIdx.x % 32; c < columns; c += 32) {
            if (!mask[r * columns + c]) continue;
            ++area;
            top = min(top, r), bottom = r + 1;
            left = min(left, c), right = max(right, c + 1);
        }
    }
    if (area) {
        atomicAdd(found, area);
        atomicMin(found + 1, top), atomicMin(found + 2, left);
        atomicMax(found + 3, bottom), atomicMax(found + 4, right);
    }
    __syncthreads();
    if (threadIdx.x < 5) out[threadIdx.x * gridDim.x + blockIdx.x] = found[0] ? found[threadIdx.x] : 0;
}

// One thread a row. It adds whole runs of a label, so few threads meet at one object's counters.
extern "C" __global__ void object_extents(const int* labels, const unsigned char* weight,
                                          unsigned long long* out, int rows, int columns,
                                          int entries) {
    for (int r = blockIdx.y * blockDim.x + threadIdx.x; r < rows; r += gridDim.y * blockDim.x) {
        const long long line = ((long long)blockIdx.x * rows + r) * columns;
        unsigned long long total = 0, start = 0;
        for (int c = 0; c < columns; ++c) {
            const int label = labels[line + c];
            total += weight[line + c];
            if (c + 1 < columns && labels[line + c + 1] == label) continue;
            if (label) {
                unsigned long long* entry = out + label;
                atomicAdd(entry, total);
                atomicMin(entry + entries, (unsigned long long)r);
                atomicMin(entry + 2LL * entries, start);
                atomicMax(entry + 3LL * entries, r + 1ULL);
                atomicMax(entry + 4LL * entries, c + 1ULL);
                atomicMax(entry + 5LL * entries, (unsigned long long)blockIdx.x);
            }
            total = 0, start = c + 1;
        }
    }
}

// Grid: (plane, share of its pixels).
extern "C" __global__ void plane_histograms(const unsigned char* planes,
                                            const unsigned char* weight, unsigned long long* out,
                                            int pixels) {
    static __shared__ unsigned int counts[256];
    for (int i = threadIdx.x; i < 256; i += blockDim.x) counts[i] = 0;
    __syncthreads();
    const long long plane = (long long)blockIdx.x * pixels;
    for (int i = blockIdx.y * blockDim.x + threadIdx.x; i < pixels; i += gridDim.y * blockDim.x) {
        if (weight[plane + i]) atomicAdd(counts + planes[plane + i], (unsigned)weight[plane + i]);
    }
    __syncthreads();
    for (int i = threadIdx.x; i < 256; i += blockDim.x) {
        if (counts[i]) atomicAdd(out + 256LL * blockIdx.x + i, (unsigned long long)counts[i]);
    }
}
