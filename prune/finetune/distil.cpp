#include "prune/finetune/distil.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "proto/caffe/snapshots.h"
#include "prune/calibrate/draw.h"
#include "prune/calibrate/views.h"
#include "prune/context/fingerprint.h"
#include "prune/evaluate/answers.h"
#include "prune/evaluate/evaluate.h"
#include "prune/finetune/augment.h"
#include "prune/finetune/image_order.h"
#include "prune/finetune/rate_trial.h"
#include "runtime/error.h"
#include "runtime/graph/parameters.h"
#include "runtime/threads.h"

namespace prune {
namespace {

constexpr double kTemperature = 4;
constexpr double kMixedShare = 0.5;
constexpr double kLabelWeight = 0.05;

/// The teacher sees exactly the student's images, so any distortion of them is a fair lesson.
class Distillation final : public Task {
 public:
  Distillation(const Graph& teacher, const Graph& student, const DistillationData& data,
               const Finetuning& settings, bool labelled, Context& context)
      : teacher_(teacher),
        student_(student),
        data_(data),
        images_(inputs_for(teacher, data.source)),
        settings_(settings),
        labelled_(labelled),
        context_(context),
        wanted_(answers_of(teacher)),
        given_(answers_of(student)),
        random_(Random(context.seed).fork("finetune")),
        order_(data.training, true, random_.fork("order")),
        share_(context.team->share(settings.batch).second),
        teaching_(context.device->compile(
            teacher, {teacher.fed_inputs(), wanted_.values, {std::max(share_, 1)}})) {}

  std::vector<ValueId> outputs() const override { return given_.values; }

  Batch batch(int64_t number, int first, int count) const override {
    const Shape shape = images_.shape();
    const size_t size = shape.size();
    Batch batch{std::vector<float>(count * size), decltype(Batch::labels)(count)};
    std::vector<int> indices(settings_.batch);
    for (int slot = 0; slot < settings_.batch; ++slot)
      indices[slot] = order_.at(number * settings_.batch + slot);
    in_parallel(count, decoding_workers(), [&](int i) {
      Random random = random_.fork(number).fork(first + i);
      const std::span<float> target(&batch.images[i * size], size);
      if (settings_.augment && wanted_.any(&Traits::is_local) && teacher_.fed == 1) {
        if (labelled_) batch.labels[i].emplace_back(images_.label(indices[first + i]), 1);
        return load_for_places(indices[first + i], random, target);
      }
      const float other_weight =
          settings_.augment && random.uniform() < kMixedShare ? random.uniform() / 2 : 0;
      std::vector<float> image(size);
      for (const auto& [index, weight] : {std::pair{indices[first + i], 1 - other_weight},
                                          {indices[random.below(settings_.batch)], other_weight}}) {
        if (weight == 0) continue;
        images_.load(index, settings_.augment ? image : target);
        if (settings_.augment) add_jittered(image, shape, weight, random, target);
        if (labelled_) batch.labels[i].emplace_back(images_.label(index), weight);
      }
    });
    return batch;
  }

  double loss(Program& program, const Batch& batch) override {
    return compare(program, batch, 1.0 / settings_.batch, true);
  }

  CurvePoint test(const Graph& graph, int iteration) {
    const auto program =
        context_.device->compile(graph, {graph.fed_inputs(), given_.values, {share_}});
    BatchReader reader(images_, data_.held_out, share_);
    CurvePoint point{iteration};
    for (int number = 0; number < reader.batches(); ++number) {
      Batch batch{reader.read(number), {}};
      for (const int index : reader.indices(number)) {
        auto& labels = batch.labels.emplace_back();
        if (labelled_) labels.emplace_back(images_.label(index), 1);
      }
      feed(*program, graph, batch.images);
      program->run();
      point.loss +=
          compare(*program, batch, 1.0 / static_cast<double>(data_.held_out.size()), false);
    }
    return point;
  }

 private:
  /// Two pictures laid over each other would hide each other's objects, so this makes mosaics.
  void load_for_places(int index, Random& random, std::span<float> target) const {
    std::vector<float> image(target.size());
    images_.load(index, image);
    if (random.uniform() < kMixedShare)
      return fill_with_mosaic(image, images_.shape(), images_.frame(index), random, target);
    add_jittered(image, images_.shape(), 1, random, target);
  }

  double compare(Program& program, const Batch& batch, double weight, bool learning) {
    feed(*teaching_, teacher_, batch.images);
    teaching_->run();
    double total = 0;
    for (size_t k = 0; k < given_.all.size(); ++k) {
      const Shape& shape = given_.all[k].shape;
      const size_t size = shape.size();
      std::vector<float> wanted =
          read_answer(*teaching_, teacher_, wanted_.all[k], batch.labels.size());
      std::vector<float> given = read_answer(program, student_, given_.all[k], batch.labels.size());
      std::vector<float> gradient(wanted.size());
      for (size_t i = 0; i < batch.labels.size(); ++i) {
        const auto of = [&](std::vector<float>& all) {
          return std::span(all).subspan(i * size, size);
        };
        total += wanted_.all[k].kind->loss({of(wanted), of(given), shape},
                                           learning ? kTemperature : 1, weight, of(gradient));
        if (wanted_.all[k].values.front() != wanted_.classes) continue;
        for (const auto& [label, share] : batch.labels[i])
          total += wanted_.all[k].kind->label_loss(of(given), label, kLabelWeight * share * weight,
                                                   of(gradient));
      }
      if (learning) write_answer_gradient(program, student_, given_.all[k], gradient);
    }
    return total;
  }

  const Graph& teacher_;
  const Graph& student_;
  const DistillationData& data_;
  ResizedImages images_;
  const Finetuning& settings_;
  bool labelled_;
  Context& context_;
  Answers wanted_;
  Answers given_;
  Random random_;
  ImageOrder order_;
  int share_;
  std::unique_ptr<Program> teaching_;
};

/// Folding and splitting leave each tensor at an arbitrary scale. Adam's steps all have one size,
/// so each tensor's rate is set by the size of its values.
Graph with_relative_rates(Graph graph) {
  for (Node& node : graph.nodes) {
    for (Parameter& parameter : node.parameters) {
      double sum = 0;
      for (const double value : parameter.tensor.values()) sum += value * value;
      if (parameter.rate_factor != 0)
        parameter.rate_factor =
            static_cast<float>(std::sqrt(sum / static_cast<double>(parameter.tensor.size())));
    }
  }
  return graph;
}

/// Labels that the teacher itself cannot predict are probably in another order, and would do harm.
bool has_useful_labels(const Graph& teacher, const Graph& student, const DistillationData& data,
                       Context& context) {
  const Quality accuracy =
      evaluate({&teacher, &student}, data.source, data.held_out, 16, context).front();
  const int classes = class_count(teacher);
  const auto is_class = [&](int index) {
    return data.source.label(index) >= 0 && data.source.label(index) < classes;
  };
  return accuracy.top1 && accuracy.labelled == accuracy.images && accuracy.near_chance.empty() &&
         std::all_of(data.training.begin(), data.training.end(), is_class);
}

/// Trains to the end, and gives the held-out loss.
double loss_after(Trainer& trainer, Distillation& task, Context& context) {
  const int steps = trainer.settings().schedule.iterations;
  Stage stage(context.log, "Trial", steps);
  try {
    for (; trainer.iteration() < steps; stage.advance()) trainer.step();
  } catch (const Diverged&) {
    return kRuinedLoss;
  }
  return context.agreed(
      [&] { return std::fmin(task.test(trainer.graph(), steps).loss, kRuinedLoss); });
}

}  // namespace

DistillationData::DistillationData(const ImageSource& image_source, const Finetuning& settings,
                                   const std::vector<int>& seen, Context& context)
    : source(image_source) {
  Drawn drawn = draw_images(source, settings.images > 0 ? settings.images : source.size(), context);
  training = std::move(drawn.indices);
  checksums = std::move(drawn.checksums);
  Random hash(drawn.fingerprint);
  for (const int index : training) hash = hash.fork(source.label(index));
  fingerprint = hash.next();
  if (training.size() < 2) refuse("finetuning needs at least 2 images");
  const std::set<int> fitted(seen.begin(), seen.end());
  std::stable_partition(training.begin(), training.end(),
                        [&](int index) { return fitted.contains(index); });
  const auto first_held =
      training.end() - std::clamp(static_cast<int>(training.size()) / 20, 1, 500);
  held_out.assign(first_held, training.end());
  training.erase(first_held, training.end());
}

Trained distil(const Graph& teacher, const Graph& student, const DistillationData& data,
               const Finetuning& settings, const Path& snapshot, bool resume, Context& context) {
  constexpr int kTests = 10;
  const bool labelled = has_useful_labels(teacher, student, data, context) && settings.labels;
  context.log.note(fmt::format("Finetuning on {} images{}, with {} held out.", data.training.size(),
                               labelled ? " and their labels" : ", without labels",
                               data.held_out.size()));
  const int iterations = static_cast<int>(std::clamp(
      std::ceil(settings.epochs * static_cast<double>(data.training.size()) / settings.batch), 1.0,
      1e9));
  Distillation task(teacher, student, data, settings, labelled, context);
  const auto trainer_for = [&](double rate, int steps) {
    const UpdateRule adam{UpdateRule::Method::adam, 0.9F, 0.99F, 1e-6F};
    return Trainer(
        *context.device, *context.team, with_relative_rates(student), task,
        {adam, {Schedule::Policy::cosine, rate, steps}, settings.batch, 1, -1, true, context.seed});
  };
  const auto fingerprint_at = [&](double rate) {
    return fingerprint_of(
        fmt::format("{} {} {} {} {} {} {} {}", iterations, settings.batch, rate, settings.augment,
                    labelled, data.training.size(), context.seed, fingerprint_of("", teacher)),
        student);
  };
  caffe::RollingSnapshot store(snapshot);
  resume = resume && !snapshot.empty();
  double rate = settings.rate;
  if (rate == 0 && resume) {
    rate = context.agreed([&] {
      const auto earlier = std::ranges::find(kTrialRates, store.fingerprint(), fingerprint_at);
      return earlier == kTrialRates.end() ? 0 : *earlier;
    });
  }
  if (rate == 0)
    rate = best_rate(
        [&](double tried) {
          Trainer trial = trainer_for(tried, trial_steps(iterations));
          return loss_after(trial, task, context);
        },
        iterations, context.log);
  Trainer trainer = trainer_for(rate, iterations);
  Trained trained = run_training(
      trainer,
      {.fingerprint = fingerprint_at(rate),
       .images = data.fingerprint,
       .resume = resume,
       .test = [&](const Graph& graph, int iteration) { return task.test(graph, iteration); },
       .test_interval = (iterations + kTests - 1) / kTests,
       .keep_best = true,
       .snapshot_seconds = snapshot.empty() ? 0.0 : 30.0},
      store, context);
  trained.graph = with_parameters(student, parameters_of(trained.graph));
  return trained;
}

}  // namespace prune
