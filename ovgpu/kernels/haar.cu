// A cascade of Haar stumps. One thread a pixel. See haar.py.

extern "C" __global__ void run_stumps(const short* integrals, const short* corners,
                                      const short* splits, const short* stages,
                                      unsigned char* alive, int planes, int rows, int columns,
                                      int window, int stage_count) {
    const long long at = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= (long long)planes * rows * columns || !alive[at]) return;
    const int wide = columns + window;
    const long long row = at / columns / rows * (rows + window) + at / columns % rows;
    const short* sums = integrals + row * wide + at % columns;
    for (int stage = 0, s = 0; stage < stage_count; ++stage) {
        short votes = 0;
        for (; s < stages[2 * stage]; ++s) {
            short feature = 0;
            for (const short* corner = corners + 27 * s; corner < corners + 27 * (s + 1); corner += 3) {
                feature += sums[corner[0] * wide + corner[1]] * corner[2];
            }
            if (feature > splits[2 * s]) votes += splits[2 * s + 1];
        }
        if (votes < stages[2 * stage + 1]) {
            alive[at] = 0;
            return;
        }
    }
}
