#pragma once

#include "proto/caffe/solver.h"
#include "prune/finetune/image_order.h"

namespace prune {

/// Learning from labels, fed as a Caffe data layer feeds it.
class Classification final : public Task {
 public:
  /// Refuses images without a label that the network can give. `random_crop` is for training.
  Classification(const Graph& graph, std::vector<caffe::Loss> losses, const ImageSource& images,
                 const caffe::DataLayer& layer, bool random_crop, uint64_t seed);

  std::vector<ValueId> outputs() const override;
  Batch batch(int64_t number, int first, int count) const override;
  double loss(Program& program, const Batch& batch) override { return judge(program, batch, true); }

  /// The mean loss, and the last output's accuracy, over `count` batches from number `first`.
  CurvePoint test(Device& device, const Graph& graph, int64_t first, int count);

 private:
  double judge(Program& program, const Batch& batch, bool write_gradients);

  const Graph& graph_;
  std::vector<caffe::Loss> losses_;
  const ImageSource& images_;
  caffe::DataLayer layer_;
  bool random_crop_;
  Random random_;
  ImageOrder order_;
  int right_ = 0;
  int judged_ = 0;
};

}  // namespace prune
