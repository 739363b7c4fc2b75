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
#include "prune/finetune/image_order.h"
#include "prune/finetune/rate_trial.h"
#include "prune/finetune/step_sizes.h"
#include "runtime/error.h"
#include "runtime/graph/parameters.h"
#include "runtime/threads.h"

namespace prune {
namespace {

constexpr double kTemperature = 4;
constexpr double kLabelWeight = 0.05;
constexpr int kTests = 10;
/// How many of the features' numbers an image's answers count for.
constexpr double kNumbersOfAnswers = 300;

/// The images on which the networks are measured before training.
std::vector<int> first_images(const DistillationData& data) {
  constexpr int64_t kImages = 32;
  return {data.training.begin(),
          data.training.begin() + std::min(kImages, std::ssize(data.training))};
}

class Distillation final : public Task {
 public:
  Distillation(const Lesson& lesson, const DistillationData& data, const Finetuning& settings,
               bool labelled, Context& context)
      : teacher_(lesson.teacher),
        guide_(lesson.guide),
        student_(lesson.student),
        data_(data),
        images_(inputs_for(teacher_, data.source)),
        settings_(settings),
        labelled_(labelled),
        zooms_(lesson.has_photographs),
        context_(context),
        wanted_(answers_of(teacher_)),
        given_(answers_of(student_)),
        features_(guide_, student_, lesson.features),
        random_(Random(context.seed).fork("finetune")),
        order_(data.training, true, random_.fork("order")),
        share_(context.team->share(settings.batch).second) {
    const auto compiled = [&](const Graph& graph, std::vector<ValueId> outputs) {
      return context.device->compile(
          graph, {graph.fed_inputs(), std::move(outputs), {std::max(share_, 1)}});
    };
    const std::vector<ValueId> features = features_.teacher_values();
    const bool has_guide = &guide_ != &teacher_ && !features.empty();
    teaching_ = compiled(teacher_, has_guide ? wanted_.values : joined(wanted_.values, features));
    if (has_guide) guiding_ = compiled(guide_, features);
    if (!features.empty()) weigh_features(*compiled(student_, outputs()));
  }

  std::vector<ValueId> outputs() const override {
    return joined(given_.values, features_.student_values());
  }

  StepSizes step_sizes() const {
    return measured_step_sizes(student_, features_.errors(), images_, first_images(data_),
                               settings_.batch, *context_.device);
  }

  Batch batch(int64_t number, int first, int count) const override {
    const size_t size = images_.shape().size();
    Batch batch{std::vector<float>(count * size), decltype(Batch::labels)(count)};
    std::vector<int> indices(settings_.batch);
    for (int slot = 0; slot < settings_.batch; ++slot)
      indices[slot] = order_.at(number * settings_.batch + slot);
    in_parallel(count, decoding_workers(), [&](int i) {
      Random random = random_.fork(number).fork(first + i);
      const std::span<float> target(&batch.images[i * size], size);
      const int index = indices[first + i];
      Blend blend{{index, 1}};
      if (!settings_.augment) {
        images_.load(index, target);
      } else if (wanted_.any(&Traits::is_local) && teacher_.fed == 1) {
        blend = load_for_places(images_, index, random, target);
      } else {
        blend = load_blend(images_, index, indices, zooms_, random, target);
      }
      for (const auto& [part, share] : blend) {
        if (labelled_) batch.labels[i].emplace_back(images_.label(part), share);
      }
    });
    return batch;
  }

  double loss(Program& program, const Batch& batch) override {
    const double weight = 1.0 / settings_.batch;
    const double of_answers = compare(program, batch, weight, Purpose::learning);
    const double share = static_cast<double>(features_.size()) / kNumbersOfAnswers;
    const double of_features =
        weight * features_.of_batch(guided(batch), program, batch.size(), share * weight);
    return (of_answers + share * of_features) / (1 + share);
  }

  /// The features' loss, which starts at about that of the answers, is far steadier.
  enum class Judged { answers, answers_and_features };

  double held_out_loss(const Graph& graph, Judged judged) {
    const bool has_features = judged == Judged::answers_and_features;
    const auto program = context_.device->compile(
        graph, {graph.fed_inputs(), has_features ? outputs() : given_.values, {share_}});
    BatchReader reader(images_, data_.held_out, share_);
    double total = 0;
    for (int number = 0; number < reader.batches(); ++number) {
      Batch batch{reader.read(number), {}};
      for (const int index : reader.indices(number)) {
        auto& labels = batch.labels.emplace_back();
        if (labelled_) labels.emplace_back(images_.label(index), 1);
      }
      feed(*program, graph, batch.images);
      program->run();
      total += compare(*program, batch, 1, Purpose::testing);
      if (has_features) total += features_.of_batch(guided(batch), *program, batch.size());
    }
    return total / static_cast<double>(data_.held_out.size());
  }

 private:
  enum class Purpose { learning, weighing, testing };

  static std::vector<ValueId> joined(std::vector<ValueId> values,
                                     const std::vector<ValueId>& more) {
    values.insert(values.end(), more.begin(), more.end());
    return values;
  }

  /// The program that has the guide's features, for a batch that was just compared.
  Program& guided(const Batch& batch) {
    if (!guiding_) return *teaching_;
    feed(*guiding_, guide_, batch.images);
    guiding_->run();
    return *guiding_;
  }

  void weigh_features(Program& program) {
    BatchReader reader(images_, first_images(data_), std::max(share_, 1));
    double total = 0;
    for (int number = 0; number < reader.batches(); ++number) {
      const Batch batch{reader.read(number),
                        decltype(Batch::labels)(reader.indices(number).size())};
      feed(program, student_, batch.images);
      program.run();
      total += compare(program, batch, 1, Purpose::weighing);
      features_.observe(guided(batch), program, batch.size());
    }
    features_.fit(total);
  }

  double compare(Program& program, const Batch& batch, double weight, Purpose purpose) {
    feed(*teaching_, teacher_, batch.images);
    teaching_->run();
    double total = 0;
    for (size_t k = 0; k < given_.all.size(); ++k) {
      const Shape& shape = given_.all[k].shape;
      const size_t size = shape.size();
      std::vector<float> wanted = read_answer(*teaching_, teacher_, wanted_.all[k], batch.size());
      std::vector<float> given = read_answer(program, student_, given_.all[k], batch.size());
      std::vector<float> gradient(wanted.size());
      for (int i = 0; i < batch.size(); ++i) {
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
  const Graph& guide_;
  const Graph& student_;
  const DistillationData& data_;
  ResizedImages images_;
  const Finetuning& settings_;
  bool labelled_;
  bool zooms_;
  Context& context_;
  Answers wanted_;
  Answers given_;
  FeatureLoss features_;
  Random random_;
  ImageOrder order_;
  int share_;
  std::unique_ptr<Program> teaching_;
  std::unique_ptr<Program> guiding_;  ///< Null if `teaching_` has the features.
};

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

double trial_loss(const Graph& graph, Distillation& task, Pace& pace, Context& context) {
  return context.agreed([&] {
    const Stopwatch stopwatch;
    const double loss = task.held_out_loss(graph, Distillation::Judged::answers_and_features);
    pace.seconds_of_test = stopwatch.seconds();
    return std::fmin(loss, kRuinedLoss);
  });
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
  return trial_loss(trainer.graph(), task, pace, context);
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
  const uint64_t of_teacher = fingerprint_of("", lesson.teacher);
  const uint64_t of_student = fingerprint_of("", student);
  const bool is_timed = settings.minutes > 0;
  const auto fingerprint_at = [&](const Course& course) {
    const std::string text =
        fmt::format("{} {} {} {} {} {} {} {}{}", course.steps, settings.batch, course.rate,
                    settings.augment, labelled, data.training.size(), context.seed, of_teacher,
                    course.is_plain ? "" : " whitened");
    // The snapshot of a timed run is sought among hundreds of courses, which must be quick.
    return is_timed
               ? Random(of_student).fork(fmt::format("{} {}", text, settings.minutes)).next() | 1U
               : fingerprint_of(text, student);
  };
  caffe::RollingSnapshot store(snapshot);
  resume = resume && !snapshot.empty();
  Course course = given_course(settings, data.training.size());
  course.is_plain = lesson.teacher.has_first_defaults;
  if (resume) {
    const uint64_t earlier = context.agreed([&] { return store.fingerprint(); });
    for (const Course& open : courses_within(course)) {
      if (fingerprint_at(open) == earlier) course = open;
    }
  }
  Distillation task(course.is_plain ? Lesson{lesson.teacher, student} : lesson, data, settings,
                    labelled, context);
  warn_of_cut_layers(student, task.outputs(), context.log);
  const StepSizes sizes =
      course.is_plain ? StepSizes{with_relative_rates(student)} : task.step_sizes();
  const auto trainer_for = [&](double rate, int steps) {
    const UpdateRule adam{UpdateRule::Method::adam, 0.9F, 0.99F, 1e-6F, 0, false, sizes.whitenings};
    return Trainer(
        *context.device, *context.team,
        course.is_plain ? sizes.student : with_vector_rates(sizes.student, rate), task,
        {adam, {Schedule::Policy::cosine, rate, steps}, settings.batch, 1, -1, true, context.seed});
  };
  // The speed is measured by a few steps, and then better by the trials.
  Pace pace;
  const auto trial = [&](double rate, int steps) {
    Trainer trainer = trainer_for(rate, steps);
    return loss_after(trainer, task, pace, context);
  };
  const auto steps_left = [&] {
    return context.agreed(
        [&] { return pace.steps_within(60 * settings.minutes - stopwatch.seconds(), kTests + 3); });
  };
  if (course.steps == 0) trial(kTrialRates.back(), 3);
  if (course.rate == 0) {
    const int expected = course.steps > 0 ? course.steps : steps_left();
    course.rate = best_rate([&](double rate) { return trial(rate, trial_steps(expected)); },
                            trial_loss(student, task, pace, context), context.log);
  }
  if (course.steps == 0) course.steps = steps_left();
  Trainer trainer = trainer_for(course.rate, course.steps);
  Trained trained = run_training(
      trainer,
      {.fingerprint = fingerprint_at(course),
       .images = data.fingerprint,
       .resume = resume,
       .test =
           [&](const Graph& graph, int iteration) {
             return CurvePoint{
                 iteration, task.held_out_loss(graph, Distillation::Judged::answers_and_features)};
           },
       .test_interval = (course.steps + kTests - 1) / kTests,
       .keep_best = true,
       .snapshot_seconds = snapshot.empty() ? 0.0 : 30.0},
      store, context);
  // The features pick the model, since the answers alone would pick a lucky one. But these must
  // gain.
  const bool has_gained = context.agreed([&] {
    return trained.kept_iteration > 0 &&
           task.held_out_loss(trained.graph, Distillation::Judged::answers) <
               task.held_out_loss(student, Distillation::Judged::answers);
  });
  trained.graph = has_gained ? with_parameters(student, parameters_of(trained.graph)) : student;
  if (!has_gained) trained.kept_iteration = 0;
  return trained;
}

}  // namespace prune
