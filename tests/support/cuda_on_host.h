// Just enough of CUDA to run a kernel's unchanged source on the host: one real thread for each
// thread of a block, blocks one after another. Arguments arrive on standard input, each buffer in
// an allocation of its exact size, and the writable ones leave on standard output.
#include <math.h>
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <thread>
#include <tuple>
#include <type_traits>
#include <vector>

#define __global__
#define __device__
#define __host__
#define __shared__
#define __constant__
#define __forceinline__ inline
#define __launch_bounds__(...)

struct dim3 { unsigned x, y, z; };
static thread_local dim3 threadIdx, blockIdx;
static dim3 blockDim, gridDim;
constexpr int warpSize = 32;

namespace host {
constexpr size_t shared_limit = 48 * 1024;
alignas(16) char shared[shared_limit + 4096] asm("host_shared");
pthread_barrier_t block_barrier, warp_barrier[32];
unsigned long long lanes[1024];
thread_local unsigned thread;
thread_local bool synchronised;
}  // namespace host

inline void __syncthreads() {
  host::synchronised = true;
  pthread_barrier_wait(&host::block_barrier);
}

template <class T> T __shfl_down_sync(unsigned, T value, unsigned delta) {
  pthread_barrier_t* warp = &host::warp_barrier[host::thread / 32];
  memcpy(&host::lanes[host::thread], &value, sizeof value);
  pthread_barrier_wait(warp);
  if (host::thread % 32 + delta < 32) memcpy(&value, &host::lanes[host::thread + delta], sizeof value);
  pthread_barrier_wait(warp);
  return value;
}

// Relaxed, as on the device: an atomic orders nothing, so it hides no race from the sanitizer.
template <class T, class F> T update(T* at, F change) {
  T old = __atomic_load_n(at, __ATOMIC_RELAXED);
  while (!__atomic_compare_exchange_n(at, &old, change(old), true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {}
  return old;
}
template <class A, class B> std::common_type_t<A, B> min(A a, B b) { return b < a ? b : a; }
template <class A, class B> std::common_type_t<A, B> max(A a, B b) { return a < b ? b : a; }
#define ATOMIC(name, result)                                         \
  template <class T> T name(T* at, std::common_type_t<T> value) {    \
    return update(at, [value](T old) -> T { return result; });       \
  }
ATOMIC(atomicAdd, old + value)
ATOMIC(atomicMax, max(old, value))
ATOMIC(atomicMin, min(old, value))
ATOMIC(atomicOr, old | value)
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }

namespace host {
struct Buffer { void* data; size_t bytes; };
std::vector<Buffer> written;

inline void fail(const char* message, int position) {
  fprintf(stderr, "argument %d: %s\n", position, message);
  exit(3);
}

template <class T> T take() {
  T value;
  if (fread(&value, sizeof value, 1, stdin) != 1) fail("input ended", -1);
  return value;
}

template <class T> T argument(int position) {
  using Item = std::remove_pointer_t<T>;
  enum Form : long long { scalar, array, null };
  struct Head { Form form; long long item_size, is_float, bytes; };
  const Head head = take<Head>();
  if ((head.form != scalar) != std::is_pointer_v<T>) fail("pointer and scalar mixed up", position);
  if (head.form != null && (head.item_size != sizeof(Item) || head.is_float != std::is_floating_point_v<Item>))
    fail("its dtype is not the parameter's type", position);
  if constexpr (std::is_pointer_v<T>) {
    if (head.form == null) return nullptr;
    void* data = malloc(head.bytes);
    if (fread(data, 1, head.bytes, stdin) != size_t(head.bytes)) fail("input ended", position);
    written.push_back({data, std::is_const_v<Item> ? 0 : size_t(head.bytes)});
    return static_cast<T>(data);
  } else {
    return take<T>();
  }
}

template <class... Parameters> int run(void (*kernel)(Parameters...)) {
  gridDim = take<dim3>();
  blockDim = take<dim3>();
  const unsigned shared_bytes = take<unsigned>();
  if (take<unsigned>() != sizeof...(Parameters)) fail("wrong number of arguments", -1);
  int position = 0;
  const std::tuple<Parameters...> arguments{argument<Parameters>(position++)...};

  const unsigned threads = blockDim.x * blockDim.y * blockDim.z;
  pthread_barrier_init(&block_barrier, nullptr, threads);
  for (unsigned first = 0; first < threads; first += 32)
    pthread_barrier_init(&warp_barrier[first / 32], nullptr, min(32u, threads - first));
  memset(shared, 0xAB, shared_bytes);  // a block finds rubbish there
  ASAN_POISON_MEMORY_REGION(shared + shared_bytes, sizeof shared - shared_bytes);

  std::vector<std::thread> block;
  for (unsigned t = 0; t < threads; ++t)
    block.emplace_back([&, t] {
      thread = t;
      threadIdx = {t % blockDim.x, t / blockDim.x % blockDim.y, t / blockDim.x / blockDim.y};
      for (unsigned z = 0; z < gridDim.z; ++z)
        for (unsigned y = 0; y < gridDim.y; ++y)
          for (unsigned x = 0; x < gridDim.x; ++x) {
            blockIdx = {x, y, z};
            synchronised = false;
            std::apply(kernel, arguments);
            if (synchronised) pthread_barrier_wait(&block_barrier);  // hand shared memory on
          }
    });
  for (std::thread& t : block) t.join();

  for (const Buffer& buffer : written) {
    fwrite(&buffer.bytes, sizeof buffer.bytes, 1, stdout);
    fwrite(buffer.data, 1, buffer.bytes, stdout);
    free(buffer.data);
  }
  return 0;
}
}  // namespace host
