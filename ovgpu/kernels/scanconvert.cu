// Trilinear scan conversion, a thread a voxel. scanconvert.py describes the arguments.

// Weights sum to ONE^3 = 2^24, so a weighted byte and its rounding fit 32 unsigned bits.
static const int ONE = 256;

extern "C" __global__ void scan_convert(
    const unsigned char* samples, const int* planes, const double* along, const double* x,
    const int* beams, unsigned char* pixels, bool* valid,
    double low, double gain, double first_radius,
    int nk, int nj, int ni, int lines, int columns, int entries)
{
    const long long voxel = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (voxel >= (long long)lines * columns) return;
    const int plane = planes[voxel / columns];
    if (plane < 0) return;

    const double u = along[voxel / columns], across = x[voxel % columns];
    const double radius = sqrt(across * across + u * u);
    const double depth = radius - first_radius;
    const double entry = (across / (radius + u) - low) * gain;
    if (!(0 <= depth && depth <= ni - 1 && 0 <= entry && entry < entries)) return;

    const int beam = beams[(int)entry], sample = (int)(depth * ONE + 0.5);
    const int k = min(plane / ONE, nk - 2), j = min(beam / ONE, nj - 2);
    const int i = min(sample / ONE, ni - 2);
    const unsigned wk = plane - k * ONE, wj = beam - j * ONE, wi = sample - i * ONE;
    unsigned total = ONE * ONE * ONE / 2;
    for (int dk = 0; dk < 2; ++dk) {
        for (int dj = 0; dj < 2; ++dj) {
            const unsigned char* near = samples + ((long long)(k + dk) * nj + j + dj) * ni + i;
            const unsigned line = near[0] * (ONE - wi) + near[1] * wi;
            total += line * (dj ? wj : ONE - wj) * (dk ? wk : ONE - wk);
        }
    }
    pixels[voxel] = total / (ONE * ONE * ONE);
    valid[voxel] = true;
}
