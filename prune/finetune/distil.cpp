#include "prune/finetune/distil.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "proto/caffe/snapshots.h"
#include "prune/calibrate/draw.h"
#include "prune/calibrate/views.h"
#include "prune/context/fingerprint.h"
#include "prune/evaluate/answers.h"
#include "prune/evaluate/evaluate.h"
#include "prune/finetune/augment.h"
#include "prune/finetune/course.h"
#include "prune/finetune/features.h"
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
constexpr int kTests = 10;

/// The teacher sees exactly the student's images, so any distortion of them is a fair lesson.
class Distillation final : public Task {
 public:
  Distillation(const Lesson& lesson, const DistillationData& data, const Finetuning& settings,
               bool labelled, Context& context)
      : teacher_(lesson.teacher),
        student_(lesson.student),
        data_(data),
        images_(inputs_for(teacher_, data.source)),
        settings_(settings),
        labelled_(labelled),
        context_(context),
        wanted_(answers_of(teacher_)),
        given_(answers_of(student_)),
        features_(lesson.shares_values && !teacher_.has_first_defaults
                      ? FeatureLoss(teacher_, student_)
                      : FeatureLoss()),
        random_(Random(context.seed).fork("finetune")),
        order_(data.training, true, random_.fork("order")),
        share_(context.team->share(settings.batch).second),
        teaching_(context.device->compile(
            teacher_,
            {teacher_.fed_inputs(), with_features(wanted_.values), {std::max(share_, 1)}})) {
    if (!features_.values().empty()) weigh_features();
  }

  std::vector<ValueId> outputs() const override { return with_features(given_.values); }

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
    const double weight = 1.0 / settings_.batch;
    const double of_answers = compare(program, batch, weight, Purpose::learning);
    return of_answers +
           features_.learn(*teaching_, program, static_cast<int>(batch.labels.size()), weight);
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
      point.loss += compare(*program, batch, 1.0 / static_cast<double>(data_.held_out.size()),
                            Purpose::testing);
    }
    return point;
  }

 private:
  enum class Purpose { learning, weighing, testing };

  std::vector<ValueId> with_features(std::vector<ValueId> values) const {
    std::ranges::copy(features_.values(), std::back_inserter(values));
    return values;
  }

  /// So that at first they count as much as the answers do.
  void weigh_features() {
    constexpr int kImages = 32;
    const int share = std::max(share_, 1);
    const auto program = context_.device->compile(
        student_, {student_.fed_inputs(), with_features(given_.values), {share}});
    BatchReader reader(
        images_,
        {data_.training.begin(),
         data_.training.begin() + std::min<int64_t>(kImages, std::ssize(data_.training))},
        share);
    double total = 0;
    for (int number = 0; number < reader.batches(); ++number) {
      const Batch batch{reader.read(number),
                        decltype(Batch::labels)(reader.indices(number).size())};
      feed(*program, student_, batch.images);
      program->run();
      total += compare(*program, batch, 1, Purpose::weighing);
      features_.observe(*teaching_, *program, static_cast<int>(batch.labels.size()));
    }
    features_.fit(total);
  }

  /// Two pictures laid over each other would hide each other's objects, so this makes mosaics.
  void load_for_places(int index, Random& random, std::span<float> target) const {
    std::vector<float> image(target.size());
    images_.load(index, image);
    if (random.uniform() < kMixedShare)
      return fill_with_mosaic(image, images_.shape(), images_.frame(index), random, target);
    add_jittered(image, images_.shape(), 1, random, target);
  }

  double compare(Program& program, const Batch& batch, double weight, Purpose purpose) {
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
                                           purpose == Purpose::testing ? 1 : kTemperature, weight,
                                           of(gradient));
        if (wanted_.all[k].values.front() != wanted_.classes) continue;
        for (const auto& [label, share] : batch.labels[i])
          total += wanted_.all[k].kind->label_loss(of(given), label, kLabelWeight * share * weight,
                                                   of(gradient));
      }
      if (purpose == Purpose::learning)
        write_answer_gradient(program, student_, given_.all[k], gradient);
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
  FeatureLoss features_;
  Random random_;
  ImageOrder order_;
  int share_;
  std::unique_ptr<Program> teaching_;
};

/// Folding and splitting leave each tensor at an arbitrary scale. Adam's steps all have one size,
/// so each tensor's rate is set by the size of its values. `vector_factor` is for biases and
/// scales.
Graph with_relative_rates(Graph graph, double vector_factor) {
  for (Node& node : graph.nodes) {
    for (Parameter& parameter : node.parameters) {
      if (parameter.rate_factor == 0) continue;
      const Tensor& tensor = parameter.tensor;
      double sum = 0;
      for (const double value : tensor.values()) sum += value * value;
      parameter.rate_factor =
          static_cast<float>((tensor.dims().size() == 1 ? vector_factor : 1) *
                             std::sqrt(sum / static_cast<double>(tensor.size())));
    }
  }
  return graph;
}

/// Biases and scales are too few to learn a batch's noise, so they keep a high rate where the
/// weights need a low one.
double vector_factor_at(double rate) {
  constexpr double kHighRate = 1e-3;
  constexpr double kMostFactor = 10;
  return std::clamp(kHighRate / rate, 1.0, kMostFactor);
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

/// Of the layers that reach an answer only through one that passes no gradient.
void warn_of_cut_layers(const Graph& student, const std::vector<ValueId>& outputs, Log& log) {
  std::set<ValueId> reached(outputs.begin(), outputs.end());
  std::vector<std::string> cut;
  std::string cause;
  const std::vector<int> run = student.schedule(student.fed_inputs(), outputs);
  for (const int index : std::views::reverse(run)) {
    const Node& node = student.nodes[index];
    if (!reached.contains(node.output())) {
      if (node.learns()) cut.push_back(node.name);
    } else if (node.is<Borrowed>()) {
      cause = fmt::format("'{}' ({})", node.name, type_name(node.op));
    } else {
      reached.insert(node.inputs.begin(), node.inputs.end());
    }
  }
  if (!cut.empty())
    log.warn(fmt::format("no gradient passes {}, so {} of the layers are not trained: '{}'{}",
                         cause, cut.size(), cut.back(),
                         cut.size() > 1 ? fmt::format(" to '{}'", cut.front()) : ""));
}

/// Trains to the end, and gives the held-out loss.
double loss_after(Trainer& trainer, Distillation& task, Pace& pace, Context& context) {
  const int steps = trainer.settings().schedule.iterations;
  Stage stage(context.log, "Trial", steps);
  try {
    for (; trainer.iteration() < steps; stage.advance()) {
      const Stopwatch stopwatch;
      trainer.step();
      if (trainer.iteration() > 1) pace.add_step(stopwatch.seconds());
    }
  } catch (const Diverged&) {
    return kRuinedLoss;
  }
  return context.agreed([&] {
    const Stopwatch stopwatch;
    const double loss = task.test(trainer.graph(), steps).loss;
    pace.seconds_of_test = stopwatch.seconds();
    return std::fmin(loss, kRuinedLoss);
  });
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

Trained distil(const Lesson& lesson, const DistillationData& data, const Finetuning& settings,
               const Path& snapshot, bool resume, Context& context) {
  const Stopwatch stopwatch;
  const Graph& student = lesson.student;
  const bool labelled =
      has_useful_labels(lesson.teacher, student, data, context) && settings.labels;
  context.log.note(fmt::format("Finetuning on {} images{}, with {} held out.", data.training.size(),
                               labelled ? " and their labels" : ", without labels",
                               data.held_out.size()));
  Distillation task(lesson, data, settings, labelled, context);
  warn_of_cut_layers(student, task.outputs(), context.log);
  const auto trainer_for = [&](double rate, int steps) {
    const UpdateRule adam{UpdateRule::Method::adam, 0.9F, 0.99F, 1e-6F};
    const double vector_factor = lesson.teacher.has_first_defaults ? 1 : vector_factor_at(rate);
    return Trainer(
        *context.device, *context.team, with_relative_rates(student, vector_factor), task,
        {adam, {Schedule::Policy::cosine, rate, steps}, settings.batch, 1, -1, true, context.seed});
  };
  const uint64_t of_teacher = fingerprint_of("", lesson.teacher);
  const uint64_t of_student = fingerprint_of("", student);
  const bool is_timed = settings.minutes > 0;
  const auto fingerprint_at = [&](const Course& course) {
    const std::string text =
        fmt::format("{} {} {} {} {} {} {} {}", course.steps, settings.batch, course.rate,
                    settings.augment, labelled, data.training.size(), context.seed, of_teacher);
    // The snapshot of a timed run is sought among hundreds of courses, which must be quick.
    return is_timed
               ? Random(of_student).fork(fmt::format("{} {}", text, settings.minutes)).next() | 1U
               : fingerprint_of(text, student);
  };
  caffe::RollingSnapshot store(snapshot);
  resume = resume && !snapshot.empty();
  Course course = given_course(settings, data.training.size());
  if (resume) {
    const uint64_t earlier = context.agreed([&] { return store.fingerprint(); });
    for (const Course& open : courses_within(course)) {
      if (fingerprint_at(open) == earlier) course = open;
    }
  }
  // The speed is measured by a few steps, and then better by the trials.
  Pace pace;
  const auto trial = [&](double rate, int steps) {
    Trainer trainer = trainer_for(rate, steps);
    return loss_after(trainer, task, pace, context);
  };
  const auto steps_left = [&] {
    return context.agreed(
        [&] { return pace.steps_within(60 * settings.minutes - stopwatch.seconds(), kTests + 1); });
  };
  if (course.steps == 0) trial(kTrialRates.back(), 3);
  if (course.rate == 0) {
    const int expected = course.steps > 0 ? course.steps : steps_left();
    course.rate = best_rate([&](double rate) { return trial(rate, trial_steps(expected)); },
                            expected, context.log);
  }
  if (course.steps == 0) course.steps = steps_left();
  Trainer trainer = trainer_for(course.rate, course.steps);
  Trained trained = run_training(
      trainer,
      {.fingerprint = fingerprint_at(course),
       .images = data.fingerprint,
       .resume = resume,
       .test = [&](const Graph& graph, int iteration) { return task.test(graph, iteration); },
       .test_interval = (course.steps + kTests - 1) / kTests,
       .keep_best = true,
       .snapshot_seconds = snapshot.empty() ? 0.0 : 30.0},
      store, context);
  trained.graph = with_parameters(student, parameters_of(trained.graph));
  return trained;
}

}  // namespace prune
