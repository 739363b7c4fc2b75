#include "runtime/cpu/loops.h"

#include <algorithm>

namespace prune::cpu {
namespace {

/// Vectors have the same order in either layout, and this one has the long inner loop.
View with_long_runs(View view) {
  if (view.shape.area() == 1 && view.lanes == 1) view.lanes = view.shape.c;
  return view;
}

template <class F>
void run_flat(F f, Views views) {
  float* result = views[0].data;
  const int64_t size = views[0].size();
#pragma omp parallel for simd firstprivate(f, views, \
                                               result) if (parallel : size > kParallelElements)
  for (int64_t i = 0; i < size; ++i) result[i] = body::value_of(f, views, i, 0);
}

template <class F>
void run_by_channel(F f, Views views) {
  const View result = with_long_runs(views[0]);
#pragma omp parallel for firstprivate(f, views, result) if (result.size() > kParallelElements)
  for (int plane = 0; plane < result.planes(); ++plane) {
    const int first = plane % result.blocks() * result.lanes;
    const int channels = std::min(result.lanes, result.shape.c - first);
    const int64_t begin = plane * result.plane_size();
    const int64_t end = begin + result.plane_size();
    if (result.lanes == 1) {
#pragma omp simd
      for (int64_t i = begin; i < end; ++i) result.data[i] = body::value_of(f, views, i, first);
      continue;
    }
    for (int64_t pixel = begin; pixel < end; pixel += result.lanes) {
#pragma omp simd
      for (int lane = 0; lane < channels; ++lane)
        result.data[pixel + lane] = body::value_of(f, views, pixel + lane, first + lane);
      for (int lane = channels; lane < result.lanes; ++lane) result.data[pixel + lane] = 0;
    }
  }
}

template <class F>
void run_positional(F f, Views views) {
  const View places = views[0];
#pragma omp parallel for collapse(2) schedule(static, 8) \
    firstprivate(f, views, places) if (views[1].size() > kParallelElements)
  for (int plane = 0; plane < places.planes(); ++plane) {
    for (int y = 0; y < places.shape.h; ++y) {
      const int image = plane / places.blocks();
      const int first = plane % places.blocks() * places.lanes;
      int64_t index = (int64_t{plane} * places.shape.h + y) * places.shape.w * places.lanes;
      for (int x = 0; x < places.shape.w; ++x) {
        for (int lane = 0; lane < places.lanes; ++lane)
          body::run_at(f, views, index++, {image, first + lane, y, x});
      }
    }
  }
}

/// In float within an image and in double across images. The order does not depend on the threads.
template <class Term>
void run_sum(Term term, Views views) {
  constexpr int kRun = 16;
  const View terms = with_long_runs(views[1]);
  const int run = std::min(terms.lanes, kRun);
#pragma omp parallel for firstprivate(term, views, terms) if (terms.size() > kParallelElements)
  for (int first = 0; first < terms.shape.c; first += run) {
    const int channels = std::min(run, terms.shape.c - first);
    double totals[kRun] = {};
    for (int image = 0; image < terms.batch; ++image) {
      const int64_t begin = terms.offset(image, first);
      const int64_t end = begin + terms.plane_size();
      float sums[kRun] = {};
      if (terms.lanes == 1) {
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t i = begin; i < end; ++i) sum += body::value_of(term, views, i, first);
        sums[0] = sum;
      } else {
        for (int64_t pixel = begin; pixel < end; pixel += terms.lanes) {
#pragma omp simd
          for (int lane = 0; lane < channels; ++lane)
            sums[lane] += body::value_of(term, views, pixel + lane, first + lane);
        }
      }
      for (int lane = 0; lane < channels; ++lane) totals[lane] += sums[lane];
    }
    for (int lane = 0; lane < channels; ++lane)
      views[0].data[first + lane] = static_cast<float>(totals[lane]);
  }
}

template <class F>
void run_one(const F& f, const Views& views) {
  if constexpr (requires { run_quickly(f, views); }) {
    if (run_quickly(f, views)) return;
  }
  if constexpr (body::kIsSum<F>) {
    run_sum(f.term, views);
  } else if constexpr (body::SignatureOf<F>::kPositional) {
    run_positional(f, views);
  } else if constexpr (body::SignatureOf<F>::kByChannel) {
    run_by_channel(f, views);
  } else {
    run_flat(f, views);
  }
}

}  // namespace

void run_body(const body::Body& body, const Views& views) {
  std::visit([&](const auto& f) { run_one(f, views); }, body);
}

}  // namespace prune::cpu
