// Binds the commands of prune.h. The package in prune/ makes them pleasant.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <atomic>

#include "prune/commands/result_folder.h"
#include "prune/prune.h"
#include "prune/settings.h"
#include "runtime/timing/stopwatch.h"

namespace prune {
namespace {

namespace py = pybind11;

/// Calls into Python from a run, which does not hold the GIL. The first exception cancels the run,
/// and is raised again once that has unwound.
class Callbacks {
 public:
  Callbacks(py::object progress, py::object metric)
      : progress_(std::move(progress)), metric_(std::move(metric)) {}

  void add_to(Settings& settings) {
    settings.progress = [this](const Progress& news) {
      return call([&] { progress_(news.kind, py::bytes(news.text), news.stage, news.share); });
    };
    settings.is_cancelled = [this] { return is_interrupted(); };
    if (metric_.is_none()) return;
    settings.metric = [this](const Model& model) {
      const std::string file = model.to_onnx();
      double value = 0;
      if (!call([&] { value = metric_(py::bytes(file)).cast<double>(); })) throw Cancelled();
      return value;
    };
  }

  void raise_any() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  template <class Work>
  bool call(const Work& work) {
    const py::gil_scoped_acquire lock;
    try {
      if (!failure_) work();
    } catch (const py::error_already_set&) {
      failure_ = std::current_exception();
      has_failed_ = true;
    }
    return !failure_;
  }

  /// Taking the GIL may mean waiting for another thread, so it is done only now and then.
  bool is_interrupted() {
    constexpr double kSeconds = 0.1;
    if (since_check_.seconds() > kSeconds) {
      since_check_ = {};
      call([] {
        if (PyErr_CheckSignals() != 0) throw py::error_already_set();
      });
    }
    return has_failed_;
  }

  py::object progress_;
  py::object metric_;
  std::exception_ptr failure_;  ///< Guarded by the GIL.
  std::atomic<bool> has_failed_ = false;
  Stopwatch since_check_;
};

/// Gives the text, the JSON, and whether the result fell short.
template <class Own>
void bind_command(py::module_& module, const char* name, Result (*command)(const Own&)) {
  const py::handle input_error = module.attr("InputError");
  module.def(name, [command, input_error](Own options, py::object progress, py::object metric) {
    Callbacks callbacks(std::move(progress), std::move(metric));
    options.adjust_settings = [&](Settings& settings) { callbacks.add_to(settings); };
    options.strict = true;
    Result result;
    bool fell_short = false;
    try {
      const py::gil_scoped_release unlocked;
      result = command(options);
    } catch (const FellShort& shortfall) {
      result = shortfall.result();
      fell_short = true;
    } catch (const std::invalid_argument& error) {
      // As bytes, since a file's or a layer's name need not be UTF-8.
      PyErr_SetObject(input_error.ptr(), py::bytes(error.what()).ptr());
      throw py::error_already_set();
    } catch (const Cancelled&) {
      callbacks.raise_any();
      throw;
    }
    callbacks.raise_any();
    return py::make_tuple(py::bytes(result.text), py::bytes(result.json), fell_short);
  });
}

void bind_options(py::module_& module) {
  py::class_<Options>(module, "Options")
      .def(py::init())
      .def_readwrite("model", &Options::model)
      .def_readwrite("weights", &Options::weights)
      .def_readwrite("data", &Options::data)
      .def_readwrite("test_data", &Options::test_data)
      .def_readwrite("preprocess", &Options::preprocess)
      .def_readwrite("input_shape", &Options::input_shape)
      .def_readwrite("outputs", &Options::outputs)
      .def_readwrite("device", &Options::device)
      .def_readwrite("memory", &Options::memory)
      .def_readwrite("pin", &Options::pin)
      .def_readwrite("threads", &Options::threads)
      .def_readwrite("batch", &Options::batch)
      .def_readwrite("seed", &Options::seed)
      .def_readwrite("labels", &Options::labels)
      .def_readwrite("detection_layout", &Options::detection_layout)
      .def_readwrite("verbose", &Options::verbose);
  py::class_<TestOptions, Options>(module, "TestOptions")
      .def(py::init())
      .def_readwrite("baseline", &TestOptions::baseline)
      .def_readwrite("baseline_weights", &TestOptions::baseline_weights)
      .def_readwrite("save_outputs", &TestOptions::save_outputs)
      .def_readwrite("iterations", &TestOptions::iterations);
  py::class_<TimingOptions, Options>(module, "TimingOptions")
      .def(py::init())
      .def_readwrite("algorithm", &TimingOptions::algorithm)
      .def_readwrite("layout", &TimingOptions::layout)
      .def_readwrite("math", &TimingOptions::math)
      .def_readwrite("workspace_limit", &TimingOptions::workspace_limit)
      .def_readwrite("precision", &TimingOptions::precision);
  py::class_<CompressOptions, TimingOptions>(module, "CompressOptions")
      .def(py::init())
      .def_readwrite("recipe", &CompressOptions::recipe)
      .def_readwrite("out", &CompressOptions::out)
      .def_readwrite("set", &CompressOptions::set)
      .def_readwrite("resume", &CompressOptions::resume)
      .def_readwrite("allow_command", &CompressOptions::allow_command)
      .def_readwrite("gpu_profile", &CompressOptions::gpu_profile);
  py::class_<MeasureOptions, TimingOptions>(module, "MeasureOptions")
      .def(py::init())
      .def_readwrite("gpu_profile", &MeasureOptions::gpu_profile)
      .def_readwrite("batches", &MeasureOptions::batches)
      .def_readwrite("iterations", &MeasureOptions::iterations)
      .def_readwrite("forward_only", &MeasureOptions::forward_only);
  py::class_<TimeOptions, MeasureOptions>(module, "TimeOptions")
      .def(py::init())
      .def_readwrite("runtime", &TimeOptions::runtime)
      .def_readwrite("experiments", &TimeOptions::experiments)
      .def_readwrite("whole_only", &TimeOptions::whole_only);
  py::class_<ExplainOptions, MeasureOptions>(module, "ExplainOptions")
      .def(py::init())
      .def_readwrite("baseline", &ExplainOptions::baseline)
      .def_readwrite("baseline_weights", &ExplainOptions::baseline_weights)
      .def_readwrite("out", &ExplainOptions::out)
      .def_readwrite("runtime", &ExplainOptions::runtime);
}

}  // namespace
}  // namespace prune

PYBIND11_MODULE(_native, module) {
  using namespace prune;
  using Path = std::filesystem::path;
  bind_options(module);
  py::exception<std::invalid_argument>(module, "InputError").release();
  py::enum_<Progress::Kind>(module, "News")
      .value("note", Progress::Kind::note)
      .value("warning", Progress::Kind::warning)
      .value("advanced", Progress::Kind::advanced)
      .value("finished", Progress::Kind::finished)
      .value("stopped", Progress::Kind::stopped);
  bind_command(module, "compress", compress);
  bind_command(module, "info", info);
  bind_command(module, "test", test);
  bind_command(module, "time", prune::time);
  bind_command(module, "explain", explain);
  module.def("version", version);
  module.def("copy_result", [](const Path& from, const Path& to) {
    Log log;
    copy_result(from, to, log);
    return std::vector<py::bytes>(log.warnings().begin(), log.warnings().end());
  });
  module.def("as_onnx", [](const Path& file) { return py::bytes(Model::load(file).to_onnx()); });
  module.def("copy_recipe",
             [](const Path& from, const Path& to, const std::vector<std::string>& settings) {
               Recipe::load(from, settings).save(to);
             });
}
