// Just enough of CUDA to run a kernel's unchanged source on the host, blocks one after another.
// Under a sanitizer each thread of a block is a real thread. Otherwise they are coroutines, whose
// barriers are a hundred times cheaper. Arguments arrive on standard input, each buffer in an
// allocation of its exact size, and the writable ones leave on standard output.
#undef _FORTIFY_SOURCE  // It forbids jumping from one stack to another.
#include <math.h>
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include <functional>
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
unsigned long long lanes[1024];
thread_local unsigned thread;
thread_local bool synchronised;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
struct Barrier {
  pthread_barrier_t barrier;
  void init(unsigned count) { pthread_barrier_init(&barrier, nullptr, count); }
  void wait() { pthread_barrier_wait(&barrier); }
};

inline void run_threads(unsigned count, std::function<void(unsigned)> body) {
  std::vector<std::thread> all;
  for (unsigned t = 0; t < count; ++t) all.emplace_back(body, t);
  for (std::thread& one : all) one.join();
}
#else
jmp_buf scheduler, paused[1024];
std::function<void(unsigned)> coroutine;

struct Barrier {
  unsigned count, arrived, round;
  void init(unsigned threads) { count = threads; }
  void wait() {
    const unsigned mine = round;
    if (++arrived == count) arrived = 0, ++round;
    const auto own = std::tuple(thread, threadIdx, blockIdx, synchronised);
    while (*(volatile unsigned*)&round == mine)
      if (!_setjmp(paused[std::get<0>(own)])) _longjmp(scheduler, 1);
    std::tie(thread, threadIdx, blockIdx, synchronised) = own;
  }
};

inline void run_threads(unsigned count, std::function<void(unsigned)> body) {
  static unsigned turn, left;
  static bool started[1024], ended[1024];
  static ucontext_t context;
  coroutine = body;
  for (turn = 0, left = count; left; turn = (turn + 1) % count) {
    if (ended[turn] || _setjmp(scheduler)) continue;
    if (started[turn]) _longjmp(paused[turn], 1);
    started[turn] = true;
    getcontext(&context);
    context.uc_stack = {malloc(1 << 16), 0, 1 << 16};
    makecontext(&context, [] {
      coroutine(turn);
      ended[turn] = true, --left;
      _longjmp(scheduler, 1);
    }, 0);
    setcontext(&context);
  }
}
#endif
Barrier block_barrier, warp_barrier[32];
}  // namespace host

inline void __syncthreads() {
  host::synchronised = true;
  host::block_barrier.wait();
}

template <class T> T __shfl_down_sync(unsigned, T value, unsigned delta) {
  host::Barrier* warp = &host::warp_barrier[host::thread / 32];
  memcpy(&host::lanes[host::thread], &value, sizeof value);
  warp->wait();
  if (host::thread % 32 + delta < 32) memcpy(&value, &host::lanes[host::thread + delta], sizeof value);
  warp->wait();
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
  block_barrier.init(threads);
  for (unsigned first = 0; first < threads; first += 32)
    warp_barrier[first / 32].init(min(32u, threads - first));
  memset(shared, 0xAB, shared_bytes);  // a block finds rubbish there
  ASAN_POISON_MEMORY_REGION(shared + shared_bytes, sizeof shared - shared_bytes);

  run_threads(threads, [&](unsigned t) {
    thread = t;
    threadIdx = {t % blockDim.x, t / blockDim.x % blockDim.y, t / blockDim.x / blockDim.y};
    for (unsigned z = 0; z < gridDim.z; ++z)
      for (unsigned y = 0; y < gridDim.y; ++y)
        for (unsigned x = 0; x < gridDim.x; ++x) {
          blockIdx = {x, y, z};
          synchronised = false;
          std::apply(kernel, arguments);
          if (synchronised) block_barrier.wait();  // hand shared memory on
        }
  });

  for (const Buffer& buffer : written) {
    fwrite(&buffer.bytes, sizeof buffer.bytes, 1, stdout);
    fwrite(buffer.data, 1, buffer.bytes, stdout);
    free(buffer.data);
  }
  return 0;
}
}  // namespace host
