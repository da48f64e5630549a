// Each thread writes one pack of its output: N neighbouring channels. None is written twice, so results repeat exactly.
#include <cuda_fp16.h>

// As in launch.rs.
struct Sizes {
  int input[3], output[3], kernel[3], stride[3], padding[3], dilation[3];
  int channels, groups, first, positions, flag;
  float memories[2], rate, epsilon, kept;
};

template <class T, int N> struct alignas(sizeof(T) * N) Pack {
  T at[N];
};

// A pixel of a batch.
struct Place {
  int item, at[3];

  __device__ Place(unsigned index, const int* size) {
    for (int axis = 2; axis >= 0; axis--) {
      at[axis] = index % size[axis];
      index /= size[axis];
    }
    item = index;
  }
};

#define EACH for (int lane = 0; lane < N; lane++)

// The input's pixel under a tap of the window at a position, or -1 in the padding.
__device__ __forceinline__ int source(const Sizes& s, const Place& position, int z, int y, int x) {
  int index = position.item, tap[3] = {z, y, x};
  for (int axis = 0; axis < 3; axis++) {
    int at = position.at[axis] * s.stride[axis] + tap[axis] * s.dilation[axis] - s.padding[axis];
    if (at < 0 || at >= s.input[axis]) return -1;
    index = index * s.input[axis] + at;
  }
  return index;
}

// The position along an axis whose tap lies on a pixel, or -1.
__device__ __forceinline__ int reader(const Sizes& s, const Place& pixel, int axis, int tap) {
  int moved = pixel.at[axis] + s.padding[axis] - tap * s.dilation[axis];
  return moved >= 0 && moved % s.stride[axis] == 0 && moved / s.stride[axis] < s.output[axis] ? moved / s.stride[axis] : -1;
}

// Calls visit with each position whose window covers a pixel, and the tap that does.
template <class F> __device__ __forceinline__ void each_reader(const Sizes& s, const Place& pixel, F visit) {
  for (int z = 0; z < s.kernel[0]; z++) {
    int at_z = reader(s, pixel, 0, z);
    for (int y = 0; y < s.kernel[1] && at_z >= 0; y++) {
      int at_y = reader(s, pixel, 1, y);
      for (int x = 0; x < s.kernel[2] && at_y >= 0; x++) {
        int at_x = reader(s, pixel, 2, x);
        int position = ((pixel.item * s.output[0] + at_z) * s.output[1] + at_y) * s.output[2] + at_x;
        if (at_x >= 0) visit(position, (z * s.kernel[1] + y) * s.kernel[2] + x);
      }
    }
  }
}

template <class T, int N> struct Kernels {
  using P = Pack<T, N>;
  const P *a, *b, *c;
  void* out;
  const Sizes& s;
  // This thread's pack, as a row of the output and a place among the row's.
  unsigned row, pack, packs;

  __device__ int taps() const { return s.kernel[0] * s.kernel[1] * s.kernel[2]; }

  __device__ int under(const Place& position, unsigned tap) const {
    Place offset(tap, s.kernel);
    return source(s, position, offset.at[0], offset.at[1], offset.at[2]);
  }

  __device__ void write(const float (&values)[N]) const {
    P rounded;
    EACH rounded.at[lane] = T(values[lane]);
    static_cast<P*>(out)[row * packs + pack] = rounded;
  }

  __device__ void unfold() const {
    int pixel = under(Place(s.first + row / taps(), s.output), row % taps());
    P values = {};
    if (pixel >= 0) values = a[pixel * packs + pack];
    static_cast<P*>(out)[row * packs + pack] = values;
  }

  // Of the patches in a, added to any earlier sum in b.
  __device__ void fold() const {
    float sum[N];
    EACH sum[lane] = b ? float(b[row * packs + pack].at[lane]) : 0;
    each_reader(s, Place(row, s.input), [&](int position, int tap) {
      if (position < s.first || position >= s.first + s.positions) return;
      P values = a[((position - s.first) * taps() + tap) * packs + pack];
      EACH sum[lane] += float(values.at[lane]);
    });
    write(sum);
  }

  // The flag asks for the maximum.
  __device__ void pool() const {
    Place position(row, s.output);
    float pooled[N], share = 1.0f / taps();
    EACH pooled[lane] = s.flag ? -INFINITY : 0;
    for (int z = 0; z < s.kernel[0]; z++)
      for (int y = 0; y < s.kernel[1]; y++)
        for (int x = 0; x < s.kernel[2]; x++) {
          int pixel = source(s, position, z, y, x);
          if (pixel < 0) continue;
          P values = a[pixel * packs + pack];
          EACH pooled[lane] = s.flag ? fmaxf(pooled[lane], values.at[lane]) : pooled[lane] + share * float(values.at[lane]);
        }
    write(pooled);
  }

  // From the input, the output and the pulls. Of equal maxima the first takes the pull.
  __device__ void unpool() const {
    float sum[N] = {};
    P own = a[row * packs + pack];
    each_reader(s, Place(row, s.input), [&](int position, int tap) {
      P most = b[position * packs + pack], pulls = c[position * packs + pack];
      EACH {
        bool takes = !s.flag || own.at[lane] == most.at[lane];
        for (int earlier = 0; s.flag && takes && earlier < tap; earlier++) {
          int pixel = under(Place(position, s.output), earlier);
          takes = pixel < 0 || a[pixel * packs + pack].at[lane] != most.at[lane];
        }
        if (takes) sum[lane] += float(pulls.at[lane]) / (s.flag ? 1 : taps());
      }
    });
    write(sum);
  }

  // From the input, the scale and shift in single precision, and any residual. The flag asks for a ReLU.
  __device__ void affine() const {
    const Pack<float, N>* pair = reinterpret_cast<const Pack<float, N>*>(b) + row / s.positions * packs + pack;
    Pack<float, N> scale = pair[0], shift = pair[s.groups * packs];
    P values = a[row * packs + pack], added = {};
    if (c) added = c[row * packs + pack];
    float sum[N];
    EACH {
      sum[lane] = scale.at[lane] * float(values.at[lane]) + shift.at[lane] + float(added.at[lane]);
      if (s.flag && sum[lane] < 0) sum[lane] = 0;
    }
    write(sum);
  }

  // The output's rows are the products and then the totals, of each group, in as many shares as the flag says.
  __device__ void sums() const {
    int group = row / s.flag % s.groups, is_total = row / s.flag / s.groups;
    double sum[N] = {};
    for (int position = row % s.flag; position < s.positions; position += s.flag) {
      unsigned at = (group * s.positions + position) * packs + pack;
      P one = a[at], other = is_total ? one : b[at];
      EACH sum[lane] += double(float(one.at[lane])) * (is_total ? 1.0 : double(float(other.at[lane])));
    }
    EACH static_cast<double*>(out)[(row * packs + pack) * N + lane] = sum[lane];
  }

  // From the pulls and a ReLU's outputs.
  __device__ void gate() const {
    P pulls = a[row * packs + pack], outputs = b[row * packs + pack];
    float passed[N];
    EACH passed[lane] = float(outputs.at[lane]) > 0 ? float(pulls.at[lane]) : 0;
    write(passed);
  }

  // From the weights, their gradient, and the moments, which it updates.
  __device__ void adam() const {
    unsigned at = row * packs + pack;
    P weights = a[at], pulls = b[at], &means = const_cast<P*>(c)[at], &squares = const_cast<P*>(c)[s.positions * packs + at];
    P mean = means, square = squares;
    float moved[N];
    EACH {
      mean.at[lane] = s.memories[0] * mean.at[lane] + (1 - s.memories[0]) * pulls.at[lane];
      square.at[lane] = s.memories[1] * square.at[lane] + (1 - s.memories[1]) * pulls.at[lane] * pulls.at[lane];
      moved[lane] = s.kept * weights.at[lane] - s.rate * mean.at[lane] / (sqrtf(square.at[lane]) + s.epsilon);
    }
    means = mean, squares = square;
    write(moved);
  }
};

#define KERNEL(name, T, precision, N)                                                                                \
  extern "C" __global__ void name##_##precision##_##N(const Pack<T, N>* a, const Pack<T, N>* b, const Pack<T, N>* c, \
                                                      void* out, unsigned count, const __grid_constant__ Sizes s) {  \
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x, packs = s.channels / N;                                  \
    if (index < count) Kernels<T, N>{a, b, c, out, s, index / packs, index % packs, packs}.name();                   \
  }
// Training is in single precision, so only what predicts is built for half.
#define SINGLE(name) KERNEL(name, float, f32, 1) KERNEL(name, float, f32, 4)
#define BOTH(name) SINGLE(name) KERNEL(name, __half, f16, 1) KERNEL(name, __half, f16, 8)

BOTH(unfold) BOTH(pool) BOTH(affine) SINGLE(fold) SINGLE(unpool) SINGLE(sums) SINGLE(gate) SINGLE(adam)
