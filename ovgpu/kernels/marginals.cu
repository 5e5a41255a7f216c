// Fold texture tables into the sums of marginals.py. One thread takes one level of one table.

__device__ __forceinline__ double n_log_n(double n) { return n > 0 ? n * log2(n) : 0; }

struct Table {
  const unsigned int* counts;
  int rows, levels;

  __device__ double at(int row, int level) const {
    return row < rows ? counts[(long long)row * (levels + 1) + level] : 0;
  }

  // Runs of a level that are `length` pixels long or longer.
  __device__ double runs_from(int length, int level) const {
    if (length > 1) return at(levels + length - 1, level);
    double runs = 0;
    for (int before = 0; before <= levels; ++before) runs += at(before, level);
    return runs;
  }

  // An entry of the symmetric co-occurrence matrix.
  __device__ double pairs(int i, int j) const {
    if (i != j) return at(i, j) + at(j, i);
    double within_runs = 0;
    for (int row = levels + 1; at(row, i) > 0; ++row) within_runs += at(row, i);
    return 2 * within_runs;
  }
};

extern "C" __global__ void fold_tables(const unsigned int* __restrict__ tables, double* sums,
                                       int matrices, int rows, int levels) {
  const long long entry = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  const long long entries = (long long)matrices * levels;
  if (entry >= entries) return;
  const int i = entry % levels;
  const Table table{tables + entry / levels * rows * (levels + 1), rows, levels};

  double pairs = 0, largest = 0, squares = 0, pair_logs = 0, differences = 0, low = 0, high = 0;
  for (int j = 0; j < levels; ++j) {
    const double count = table.pairs(i, j);
    pairs += count;
    if (j >= i) {
      largest = max(largest, count);
      squares += (j > i ? 2 : 1) * count * count;
      pair_logs += (j > i ? 2 : 1) * n_log_n(count);
    }
    if (i + j < levels) differences += (i ? 2 : 1) * table.pairs(j, i + j);
    if (j <= i) low += table.pairs(j, i - j);
    else high += table.pairs(j, levels + i - j);
  }

  const double runs = table.runs_from(1, i);
  double pixels = 0, short_runs = 0, long_runs = 0, run_logs = 0, at_least = runs;
  for (int length = 1; at_least > 0; ++length) {
    const double longer = table.runs_from(length + 1, i), count = at_least - longer;
    const double square = (double)length * length;
    pixels += count * length;
    short_runs += count / square;
    long_runs += count * square;
    run_logs += n_log_n(count);
    at_least = longer;
  }

  double length_squares = 0;
  for (int length = i + 1;; length += levels) {
    double from_here = 0, longer = 0;
    for (int level = 0; level < levels; ++level) {
      from_here += table.runs_from(length, level);
      longer += table.runs_from(length + 1, level);
    }
    length_squares += (from_here - longer) * (from_here - longer);
    if (longer == 0) break;
  }

  const double fields[] = {pairs, largest, squares,    pair_logs, differences, low,           high,
                           runs,  pixels,  short_runs, long_runs, run_logs,    length_squares};
#pragma unroll
  for (int field = 0; field < 13; ++field) sums[field * entries + entry] = fields[field];
}
