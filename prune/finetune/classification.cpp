#include "prune/finetune/classification.h"

#include <algorithm>

#include "prune/evaluate/scores.h"
#include "runtime/error.h"
#include "runtime/threads.h"

namespace prune {

Classification::Classification(const Graph& graph, std::vector<caffe::Loss> losses,
                               const ImageSource& images, const caffe::DataLayer& layer,
                               bool random_crop, uint64_t seed)
    : graph_(graph),
      losses_(std::move(losses)),
      images_(images),
      layer_(layer),
      random_crop_(random_crop),
      random_(Random(seed).fork("variations")),
      order_(first_indices(images.size()), layer.shuffle, Random(seed).fork("order")) {
  // A test net may have only an Accuracy layer.
  if (losses_.empty()) losses_.push_back({graph.scores()});
  for (const caffe::Loss& loss : losses_) {
    const Value& scores = graph.values[loss.scores];
    if (scores.shape.area() != 1)
      refuse("'{}' is {}, and only one label for each image is supported", scores.name,
             to_string(scores.shape));
    for (int index = 0; index < images.size(); ++index) {
      const int label = images.label(index);
      if (label == loss.ignored_label || (label >= 0 && label < scores.shape.c)) continue;
      if (label == kNoLabel)
        refuse("layer '{}': its images have no labels; a recipe's finetune block needs none",
               layer.name);
      refuse("layer '{}': image {} has the label {}, but '{}' has only {} classes", layer.name,
             index + 1, label, scores.name, scores.shape.c);
    }
  }
}

std::vector<ValueId> Classification::outputs() const {
  std::vector<ValueId> values;
  for (const caffe::Loss& loss : losses_) {
    if (!contains(values, loss.scores)) values.push_back(loss.scores);
  }
  return values;
}

Batch Classification::batch(int64_t number, int first, int count) const {
  const size_t size = images_.shape().size();
  Batch batch{std::vector<float>(count * size), {}};
  std::vector<int> indices;
  for (int slot = 0; slot < layer_.batch; ++slot)
    batch.all_labels.push_back(
        images_.label(indices.emplace_back(order_.at(number * layer_.batch + slot))));
  for (int slot = first; slot < first + count; ++slot)
    batch.labels.push_back({{batch.all_labels[slot], 1}});
  in_parallel(count, decoding_workers(), [&](int i) {
    Random random = random_.fork(number).fork(first + i);
    Variation variation{.mirror = layer_.mirror && random.below(2) == 1};
    if (random_crop_) variation.crop = {random.uniform(), random.uniform()};
    images_.load_varied(indices[first + i], variation, {&batch.images[i * size], size});
  });
  return batch;
}

double Classification::judge(Program& program, const Batch& batch, bool write_gradients) {
  double total = 0;
  for (const ValueId output : outputs()) {
    const size_t classes = graph_.shape(output).c;
    std::vector<float> scores(batch.labels.size() * classes);
    std::vector<float> gradient(scores.size());
    program.read(output, scores);
    for (const caffe::Loss& loss : losses_) {
      if (loss.scores != output) continue;
      const auto counted = std::count_if(batch.all_labels.begin(), batch.all_labels.end(),
                                         [&](int label) { return label != loss.ignored_label; });
      using Divisor = caffe::Loss::Divisor;
      const double weight = loss.weight / (loss.divisor == Divisor::none ? 1.0
                                           : loss.divisor == Divisor::batch
                                               ? layer_.batch
                                               : std::max(1.0, static_cast<double>(counted)));
      for (size_t i = 0; i < batch.labels.size(); ++i) {
        const int label = batch.labels[i][0].first;
        if (label == loss.ignored_label) continue;
        const std::span<const float> own(&scores[i * classes], classes);
        total += cross_entropy(own, label, weight, {&gradient[i * classes], classes});
        if (&loss != &losses_.back() || write_gradients) continue;
        ++judged_;
        right_ += std::max_element(own.begin(), own.end()) - own.begin() == label ? 1 : 0;
      }
    }
    if (write_gradients) program.write_gradient(output, gradient);
  }
  return total;
}

CurvePoint Classification::test(Device& device, const Graph& graph, int64_t first, int count) {
  const auto program = device.compile(graph, {graph.fed_inputs(), outputs(), {layer_.batch}});
  right_ = judged_ = 0;
  double loss = 0;
  for (int64_t number = first; number < first + count; ++number) {
    const Batch images = batch(number, 0, layer_.batch);
    feed(*program, graph, images.images);
    program->run();
    loss += judge(*program, images, false) / count;
  }
  return {0, loss, 100.0 * right_ / std::max(judged_, 1)};
}

}  // namespace prune
