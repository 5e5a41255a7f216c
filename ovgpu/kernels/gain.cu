// Grid: (plane, share of its pixels). See gain.py.

extern "C" __global__ void scale_planes(const unsigned char* __restrict__ pixels,
                                        const float* __restrict__ factors, unsigned char* out,
                                        int size) {
    const long long plane = (long long)blockIdx.x * size;
    for (int i = blockIdx.y * blockDim.x + threadIdx.x; i < size; i += gridDim.y * blockDim.x) {
        out[plane + i] = min((int)(pixels[plane + i] * factors[blockIdx.x] + 0.5f), 255);
    }
}
