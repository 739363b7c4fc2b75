#include "reconstruct/rectified.h"

#include "reconstruct/least_squares.h"

namespace prune {
namespace {

constexpr int kMaxIterations = 40;
constexpr float kCoupling = 0.01F;  // ρ

/// The z that minimises (relu(y) - relu(z))² + ρ (z - predicted)².
float best_target(float y, float predicted) {
  const float wanted = std::max(y, 0.0F);
  const float off = std::min(predicted, 0.0F);
  const float on = std::max((wanted + kCoupling * predicted) / (1 + kCoupling), 0.0F);
  const float off_cost = wanted * wanted + kCoupling * (off - predicted) * (off - predicted);
  const float on_cost =
      (wanted - on) * (wanted - on) + kCoupling * (on - predicted) * (on - predicted);
  return off_cost < on_cost ? off : on;
}

}  // namespace

void refit_rectified(Samples samples, const Affine& start, double relative_ridge,
                     const std::function<FloatMatrix(FloatMatrix, const Matrix&)>& constrain,
                     const std::function<bool(const Affine&)>& offer) {
  FloatMatrix predicted = predict(start, samples.x);
  FloatMatrix previous = predicted;
  const std::vector<double> x_mean = centre_columns(samples.x);
  const Matrix xx = covariance(samples.x);
  const Cholesky factor(xx, relative_ridge);
  // The ridge pulls toward the last iterate: it limits each step, and the caller how far they go.
  FloatMatrix weight = start.weight;
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    // Nesterov's momentum: plain alternation needs several times as many steps.
    const float momentum = static_cast<float>(iteration) / static_cast<float>(iteration + 2);
    const std::span<float> z = previous.values();
    const std::span<const float> now = predicted.values();
    const std::span<const float> y = samples.y.values();
#pragma omp parallel for simd
    for (size_t i = 0; i < z.size(); ++i)
      z[i] = best_target(y[i], now[i] + momentum * (now[i] - z[i]));
    const std::vector<double> z_mean = centre_columns(previous);
    weight = constrain(ridge_solve(factor, covariance(samples.x, previous), weight), xx);
    if (!offer(through_means(weight, x_mean, z_mean))) return;
    previous =
        std::exchange(predicted, predict({weight, {z_mean.begin(), z_mean.end()}}, samples.x));
  }
}

}  // namespace prune
